"""Every idle and held job by cause, and why free cores stay free. It runs in a worker."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from condorscope.analysis.why.answer import Diagnosis, PoolFacts, Situation, Verdict
from condorscope.analysis.why.judging import PoolJudge, SlotMatches
from condorscope.analysis.why.one_job import diagnose, needs_slots, prepared_judge
from condorscope.model.ads.ad import MIB, text
from condorscope.model.ads.texts import Mask, as_mask
from condorscope.model.slots import SMALLEST_USEFUL_MEMORY
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.sources.classad.matching import MatchableSlots
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.htcondor.pool_access import LikeJobs, PoolAccess

IDLE_ATTRIBUTES = (
    *("Owner", "User", "JobStatus", "JobUniverse", "Requirements", "AccountingGroup"),
    *("RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs", "ConcurrencyLimits"),
    *("DeferralTime", "JobCoolDownExpiration"),
)
HELD_ATTRIBUTES = ("Owner", "JobStatus", "HoldReasonCode", "HoldReasonSubCode")
_EXAMPLES = 5
_TITLES = {
    Verdict.BUSY: "They fit once running jobs end.",
    Verdict.WILL_START: "They fit free slots, and start as their turn comes.",
}
_NOT_ANALYSED = Diagnosis(
    Verdict.UNKNOWN, "not_analysed", "There was no time left to analyse these. Ask about one."
)
_FREE_REASONS = {
    "unavailable": "Their machine is draining, in use by its owner, or not reporting.",
    "stranded": "No memory is left beside them.",
    "matchable": "A waiting job fits them, and should get them at the next negotiation.",
    "held_back": "The jobs that fit them are held back by a limit, or deferred.",
    "too_small": "What is left of the machine is too small for the jobs that would run there.",
    "refusing": "Their START policy refuses the jobs that want them.",
    "unwanted": "No waiting job's Requirements admit them.",
    "no_demand": "No job is waiting.",
    "unknown": "Unknown, since not every waiting job could be analysed.",
}


@dataclass
class WaitingGroup:
    """Idle or held jobs that wait for the same cause."""

    verdict: Verdict
    cause: str
    summary: str
    blocking: list[str]
    suggestions: list[str]
    side: str | None
    example_job_id: str
    example_schedd: str
    jobs: int = 0
    owners: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class FreeCores:
    """Cores of one pool that stay free for the same reason."""

    pool: str
    reason: str
    summary: str
    cores: float
    machines: int
    examples: list[str]


def job_attributes_of(pools: Sequence[PoolFacts]) -> list[str]:
    """The job attributes that a diagnosis or these slots refer to, and that tell jobs apart."""
    names = dict.fromkeys(IDLE_ATTRIBUTES)
    for pool in pools:
        slots = MatchableSlots(pool.slot_ads.ads)
        for attribute in slots.ads.attributes:
            names |= {r.name: None for r in slots.references(attribute) if r.scope != "my"}
    return sorted(names)


class _Demand:
    """Records which of one pool's slots the waiting jobs match, to explain its free cores."""

    def __init__(self, judge: PoolJudge) -> None:
        self.judge = judge
        names = ("matchable", "held_back", "too_small", "refusing")
        self.marks = {name: np.zeros(len(judge.now.all), np.bool_) for name in names}

    def add(self, finding: Diagnosis, matches: SlotMatches) -> None:
        self.marks["matchable" if finding.cause == "free_slots" else "held_back"][matches.free] = (
            True
        )
        self.marks["too_small"][matches.willing] = True
        self.marks["refusing"][matches.admitted] = True

    def free_cores(self, otherwise: str) -> list[FreeCores]:
        """Sorts the free cores by the first reason that applies, or else under `otherwise`."""
        slots = self.judge.now
        cores = np.nan_to_num(slots.numbers("cpus"))
        state, machines = slots.columns.text("State"), slots.columns.text("Machine").array
        is_free = as_mask(state.among(["Unclaimed", "Owner", "Drained"]).array) & (cores > 0)
        for flag in ("BackfillSlot", "Offline"):
            is_free &= ~as_mask(slots.columns.flag(flag).array)
        sure = otherwise != "unknown"
        marks: Mapping[str, Mask] = {
            "unavailable": ~self.judge.unclaimed,
            "stranded": slots.numbers("memory") * MIB < SMALLEST_USEFUL_MEMORY,
            **(self.marks if sure else {"matchable": self.marks["matchable"]}),
            otherwise: is_free.copy(),
        }
        found = []
        for reason, mark in marks.items():
            if (these := is_free & mark).any():
                names = sorted(set(machines.filter(these).drop_null().to_pylist()))
                total, summary = float(cores[these].sum()), _FREE_REASONS[reason]
                found.append(
                    FreeCores(
                        self.judge.pool.name, reason, summary, total, len(names), names[:_EXAMPLES]
                    )
                )
                is_free &= ~mark
        return found


# The titles of these causes quote nothing from a job's ad, so anyone may see them.
PLAIN_CAUSES = ("gpus_assigned", "full", "free_slots")


def _title(finding: Diagnosis) -> str:
    if finding.cause == "gpus_assigned":
        return "Every GPU share that suits them is assigned."
    return _TITLES[finding.verdict] if finding.cause in ("full", "free_slots") else finding.summary


def diagnose_queues(
    access: PoolAccess,
    pools: Sequence[PoolFacts],
    queues: Mapping[str, tuple[Situation, list[LikeJobs]]],
    whole: bool,
    seconds: float,
) -> tuple[list[WaitingGroup], list[FreeCores]]:
    """Groups all waiting jobs by cause, and the free cores by why they stay free.

    The largest sets of like jobs go first, so that running out of `seconds` leaves out the fewest
    jobs. `whole` says whether every source could be read.
    """
    deadline = time.monotonic() + seconds
    alike = sorted(
        ((g, s) for s, (_, groups) in queues.items() for g in groups), key=lambda p: -p[0].jobs
    )
    idle: list[Mapping[str, str]] = [group.ad for group, _ in alike if needs_slots(group.ad)]
    by_requirements = list({ad.get("Requirements"): ad for ad in idle}.values())
    demands = {pool.name: _Demand(prepared_judge(access, pool, by_requirements)) for pool in pools}
    groups: dict[object, WaitingGroup] = {}
    owners: dict[object, Counter[str]] = {}
    for like, schedd in alike:
        situation = queues[schedd][0]
        if time.monotonic() > deadline and needs_slots(like.ad):
            finding, whole = _NOT_ANALYSED, False
        else:
            finding, matches = diagnose(
                like.ad, situation, [demands[p.name].judge for p in situation.pools]
            )
            for pool, found in matches.items():
                demands[pool].add(finding, found)
        key = finding.cause, tuple(finding.blocking) or _title(finding)
        if key not in groups:
            groups[key] = WaitingGroup(
                verdict=finding.verdict,
                cause=finding.cause,
                summary=_title(finding),
                blocking=finding.blocking,
                suggestions=finding.suggestions,
                side=finding.side,
                example_job_id=like.first_job_id,
                example_schedd=schedd,
            )
        groups[key].jobs += like.jobs
        owners.setdefault(key, Counter())[text(bound_ad(like.ad), "Owner") or UNKNOWN_NAME] += (
            like.jobs
        )
    for known, group in groups.items():
        group.owners = dict(owners[known].most_common())
    otherwise = "unknown" if not whole else "unwanted" if idle else "no_demand"
    free = [cores for demand in demands.values() for cores in demand.free_cores(otherwise)]
    return sorted(groups.values(), key=lambda g: -g.jobs), sorted(free, key=lambda f: -f.cores)
