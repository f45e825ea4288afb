"""Every idle and held job by cause, and why free cores stay free. It runs in a worker."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from condorscope.analysis.why.answer import Diagnosis, PoolFacts, Verdict
from condorscope.analysis.why.competition import Rival, allot
from condorscope.analysis.why.judging import Judgement, SlotMatches
from condorscope.analysis.why.one_job import (
    ScheddQueue,
    as_rival,
    diagnose,
    has_started,
    needs_slots,
    prepared_slots,
    unread_rivals,
)
from condorscope.analysis.why.pool_slots import PoolSlots
from condorscope.analysis.why.queues import is_behind
from condorscope.analysis.why.shortage import WAITS_FOR_ROOM, Claimants, RoomNeeds, room_needs
from condorscope.model.ads.ad import MIB, text
from condorscope.model.ads.texts import Mask, as_mask
from condorscope.model.slots import SMALLEST_USEFUL_MEMORY
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.htcondor.pool_access import LikeJobs, PoolAccess

_EXAMPLES = 5
# By cause, in place of summaries that count each job's own slots. They quote nothing from a job's
# ad, so anyone may see them.
PLAIN_TITLES = {
    "full": "It fits once running jobs end.",
    "gpus_assigned": "Every GPU share that suits it is assigned.",
    "free_slots": "It fits a free slot, and starts within three negotiation cycles.",
}
_NOT_ANALYSED = Diagnosis(
    Verdict.UNKNOWN, "not_analysed", "There was no time left to analyse these. Ask about one."
)
_FREE_REASONS = {
    "unavailable": "Their machine is draining, in use by its owner, or not reporting.",
    "stranded": "No memory is left beside them.",
    "matchable": "Waiting jobs fit them, and can be given them at the next negotiation.",
    "passed_over": "Waiting jobs fit them, and no start can be promised to those.",
    "held_back": "The jobs that fit them are held back by a limit, or deferred.",
    "too_small": "What is left of the machine is too small for the jobs that would run there.",
    "refusing": "Their START policy refuses the jobs that want them.",
    "unwanted": "No waiting job fits them, by its requests or its other Requirements.",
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


@dataclass(frozen=True)
class _JudgedJobs:
    like: LikeJobs
    schedd: str
    judgement: Judgement
    matches: dict[str, SlotMatches]

    @cached_property
    def has_started(self) -> bool:
        """Such jobs are only rivals, for the room that the slots' ads still show."""
        return has_started(self.like.ad)

    @cached_property
    def owner(self) -> str:
        return text(bound_ad(self.like.ad), "Owner") or UNKNOWN_NAME

    def as_claimants(self, waiting: int) -> Claimants:
        """`waiting` says how many of the jobs wait only for room."""
        like, opening = self.like, self.judgement.opening
        may_start = int(min(like.jobs, opening.most_jobs)) if opening else 0
        who = self.owner, self.schedd, like.last_job_id or like.first_job_id
        return Claimants(like.ad, *who, self.matches, like.jobs, may_start, waiting)


class _Demand:
    """Records which of one pool's slots the waiting jobs match, to explain its free cores."""

    def __init__(self, slots: PoolSlots) -> None:
        self.slots = slots
        names = ("matchable", "passed_over", "held_back", "too_small", "refusing")
        self.marks = {name: np.zeros(len(slots.now.all), np.bool_) for name in names}

    def add(self, finding: Diagnosis, matches: SlotMatches) -> None:
        reasons = {Verdict.LIMIT: "held_back", Verdict.UNKNOWN: "passed_over"}
        self.marks[reasons.get(finding.verdict, "matchable")][matches.free] = True
        self.marks["too_small"][matches.willing] = True
        self.marks["refusing"][matches.admitted] = True

    def free_cores(self, otherwise: str) -> list[FreeCores]:
        """Sorts the free cores by the first reason that applies, or else under `otherwise`."""
        slots = self.slots.now
        cores = np.nan_to_num(slots.numbers("cpus"))
        state, machines = slots.columns.text("State"), slots.columns.text("Machine").array
        is_free = as_mask(state.among(["Unclaimed", "Owner", "Drained"]).array) & (cores > 0)
        for flag in ("BackfillSlot", "Offline"):
            is_free &= ~as_mask(slots.columns.flag(flag).array)
        sure = otherwise != "unknown"
        marks: Mapping[str, Mask] = {
            "unavailable": ~self.slots.unclaimed,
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
                        self.slots.pool.name, reason, summary, total, len(names), names[:_EXAMPLES]
                    )
                )
                is_free &= ~mark
        return found


def _diagnoses(
    own: _JudgedJobs, competing: Sequence[_JudgedJobs], unread_jobs: int
) -> list[tuple[Diagnosis, int]]:
    """Divides like jobs into those that there is sure room for, and the rest."""
    if (opening := own.judgement.opening) is None:
        return [(own.judgement.diagnosis, own.like.jobs)]

    def rivals() -> Iterator[Rival]:
        for other in competing:
            if other is own or (theirs := other.judgement.opening) is None:
                continue
            is_own = theirs.submitter == opening.submitter
            yield Rival(
                theirs,
                other.like.jobs,
                is_own and not other.has_started and is_behind(other.like, own.like),
            )
        yield from unread_rivals(opening, unread_jobs)

    return allot(opening, own.like.jobs, rivals())


class _Rows:
    """Gathers jobs into groups, in each of which every job gets the same words and advice."""

    def __init__(self) -> None:
        self._groups: dict[object, WaitingGroup] = {}

    def add(self, finding: Diagnosis, jobs: int, judged: _JudgedJobs, example: str) -> None:
        title = PLAIN_TITLES.get(finding.cause, finding.summary)
        key = finding.cause, title, tuple(finding.blocking), tuple(finding.suggestions)
        new = WaitingGroup(
            verdict=finding.verdict,
            cause=finding.cause,
            summary=title,
            blocking=finding.blocking,
            suggestions=finding.suggestions,
            side=finding.side,
            example_job_id=example,
            example_schedd=judged.schedd,
        )
        group = self._groups.setdefault(key, new)
        group.jobs += jobs
        group.owners[judged.owner] = group.owners.get(judged.owner, 0) + jobs

    def largest_first(self) -> list[WaitingGroup]:
        for group in self._groups.values():
            group.owners = dict(Counter(group.owners).most_common())
        return sorted(self._groups.values(), key=lambda group: -group.jobs)


def diagnose_queues(
    access: PoolAccess,
    pools: Sequence[PoolFacts],
    queues: Sequence[ScheddQueue],
    whole: bool,
    seconds: float,
    unread_jobs: int = 0,
) -> tuple[list[WaitingGroup], list[FreeCores], RoomNeeds]:
    """Groups all waiting jobs by cause and the free cores by why they stay free, and finds what the
    jobs lack that wait only for room.

    The largest sets of like jobs go first, so that running out of `seconds` leaves out the fewest
    jobs. `whole` says whether every source could be read. `unread_jobs` are idle on other schedds.
    """
    start = time.monotonic()
    slots = prepared_slots(access, pools, queues)
    alike = ((like, queue.situation) for queue in queues for like in queue.jobs)
    judged = []
    for like, situation in sorted(alike, key=lambda pair: -pair[0].jobs):
        if time.monotonic() > start + seconds and needs_slots(as_rival(like.ad)):
            judged.append(_JudgedJobs(like, situation.schedd.name, Judgement(_NOT_ANALYSED), {}))
            whole, unread_jobs = False, unread_jobs + like.jobs
        else:
            judged.append(
                _JudgedJobs(
                    like, situation.schedd.name, *diagnose(as_rival(like.ad), situation, slots)
                )
            )
    competing = [each for each in judged if each.judgement.opening]
    claimants = [each.as_claimants(0) for each in competing if each.has_started]
    judged = [each for each in judged if not each.has_started]
    rows, demands = _Rows(), {name: _Demand(each) for name, each in slots.items()}
    for each in judged:
        if each.judgement.opening and time.monotonic() > start + 2 * seconds:
            parts, whole = [(_NOT_ANALYSED, each.like.jobs)], False
        else:
            parts = _diagnoses(each, competing, unread_jobs)
        examples = each.like.first_job_id, each.like.last_job_id or each.like.first_job_id
        for (finding, jobs), example in zip(parts, examples, strict=False):
            rows.add(finding, jobs, each, example)
        claimants.append(each.as_claimants(sum(n for d, n in parts if d.cause in WAITS_FOR_ROOM)))
        for pool, matches in each.matches.items():
            demands[pool].add(parts[0][0], matches)
    has_idle = any(needs_slots(each.like.ad) for each in judged)
    otherwise = "unknown" if not whole else "unwanted" if has_idle else "no_demand"
    free = [cores for demand in demands.values() for cores in demand.free_cores(otherwise)]
    return rows.largest_first(), sorted(free, key=lambda f: -f.cores), room_needs(slots, claimants)
