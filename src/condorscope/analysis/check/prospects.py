"""Judges each set of a file's jobs as `why` would judge it once queued. It runs in a worker."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from condorscope.analysis.check.answer import JobProspect
from condorscope.analysis.check.job_sets import JobSet
from condorscope.analysis.check.schedd_rules import UnmetRequirement, unmet_requirements
from condorscope.analysis.why.answer import Diagnosis, Situation, Verdict
from condorscope.analysis.why.judging import JobInPool
from condorscope.analysis.why.mismatch import CHANGING_ATTRIBUTES
from condorscope.analysis.why.one_job import ScheddQueue, diagnose, needs_slots, prepared_slots
from condorscope.analysis.why.pool_slots import PoolSlots
from condorscope.model.ads.ad import number, text
from condorscope.model.daemons import limit_amounts
from condorscope.sources.classad.clauses import references
from condorscope.sources.classad.literals import written
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.htcondor.pool_access import LikeJobs, PoolAccess

# Higher than any real one, so that the job is behind all that are queued.
_NEW_CLUSTER = 2**31 - 2
_MOST_JUDGED = 1000


@dataclass(frozen=True)
class JudgedSet:
    """A set of jobs with its ad in the queue, its prospect, and the schedd's objections."""

    jobs: JobSet
    ad: dict[str, str]
    prospect: JobProspect
    unmet: list[UnmetRequirement]


def as_queued(ad: Mapping[str, str], user: str) -> dict[str, str]:
    """Adds what a schedd adds to a new job's ad. One that is submitted on hold is released."""
    owner = written(user.partition("@")[0])
    queued = {"owner": owner, "user": written(user), "clusterid": str(_NEW_CLUSTER)}
    return {**ad, **queued, "jobstatus": "1"}


def requests_of(ad: Mapping[str, str]) -> list[float | None]:
    """Returns a job's cores, memory and disk in bytes, and GPUs. One may depend on the slot."""
    job = bound_ad(dict(ad))
    units = {"Cpus": 1, "Memory": 1 << 20, "Disk": 1 << 10, "GPUs": 1}
    asked = [(number(job, f"Request{name}"), unit) for name, unit in units.items()]
    return [None if amount is None else amount * unit for amount, unit in asked]


def _never_runs(ad: Mapping[str, str], finding: Diagnosis, situation: Situation) -> bool:
    if finding.verdict is Verdict.REFUSED and finding.cause == "start":
        # A machine that refuses jobs while it is in use takes them later.
        named = {r.name.lower() for clause in finding.blocking for r in references(clause)}
        return named.isdisjoint(CHANGING_ATTRIBUTES) and "time(" not in "".join(finding.blocking)
    if finding.cause == "concurrency_limit":
        amounts = limit_amounts(text(bound_ad(dict(ad)), "ConcurrencyLimits")).items()
        return all(
            pool.negotiator
            and any(
                (cap := pool.negotiator.cap(n)) is not None and need > cap for n, need in amounts
            )
            for pool in situation.pools
        )
    return finding.verdict is Verdict.NO_MATCH


def _room(
    ad: Mapping[str, str], situation: Situation, slots: Mapping[str, PoolSlots]
) -> tuple[float, float]:
    """Counts the room for such jobs in all pools: now, and if their slots were empty."""
    in_pools = [JobInPool(ad, slots[pool.name], situation) for pool in situation.pools]
    openings = [opening for each in in_pools if (opening := each.opening())]
    # The pools share the limits of the schedd.
    of_schedd = [
        a.jobs() for o in openings for a in o.allowances if a.scope == situation.schedd.name
    ]
    now = min([sum(opening.most_jobs for opening in openings), *of_schedd])
    return now, sum(each.room_when_empty() for each in in_pools)


def _prospect(
    jobs: JobSet, ad: Mapping[str, str], situation: Situation, slots: Mapping[str, PoolSlots]
) -> JobProspect:
    judged = diagnose(ad, situation, slots)[0]
    finding, now, when_empty = judged.diagnosis, math.inf, math.inf
    if not needs_slots(ad):
        now = judged.opening.most_jobs if judged.opening else math.inf
    elif situation.pools and not situation.unread_pools:
        now, when_empty = _room(ad, situation, slots)
    if finding.verdict is Verdict.UNKNOWN:
        now, when_empty = math.inf, when_empty or math.inf
    cores, memory, disk, gpus = requests_of(ad)
    return JobProspect(
        first=jobs.first,
        jobs=jobs.jobs if jobs.is_counted else None,
        cores=cores,
        memory_bytes=memory,
        disk_bytes=disk,
        gpus=gpus,
        verdict=finding.verdict,
        cause=finding.cause,
        summary=finding.summary,
        never_runs=_never_runs(ad, finding, situation),
        room_now=int(now) if math.isfinite(now) else None,
        room_when_empty=int(when_empty) if math.isfinite(when_empty) else None,
    )


def _largest_first(sets: Sequence[JobSet]) -> list[JobSet]:
    """Orders sets so that those with the largest request of any one resource come first."""
    requests = [[amount or 0 for amount in requests_of(each.ad)] for each in sets]
    largest = [max(column) or 1 for column in zip(*requests, strict=True)]
    shares = [[amount / most for amount, most in zip(r, largest, strict=True)] for r in requests]
    return [sets[n] for n in sorted(range(len(sets)), key=lambda n: -sum(shares[n]))]


def judge_sets(
    access: PoolAccess,
    sets: Sequence[JobSet],
    user: str,
    situation: Situation,
    settings: Mapping[str, str],
    seconds: float,
) -> list[JudgedSet]:
    """Judges as many sets as there is time for, the largest requests first."""
    until, ordered = time.monotonic() + seconds, _largest_first(sets)[:_MOST_JUDGED]
    ads = [as_queued(each.ad, user) for each in ordered]
    queue = ScheddQueue(situation, [LikeJobs(ad, 1, "") for ad in ads])
    slots, judged = prepared_slots(access, situation.pools, [queue]), list[JudgedSet]()
    for jobs, ad in zip(ordered, ads, strict=True):
        if judged and time.monotonic() > until:
            break
        unmet = list(unmet_requirements(settings, situation.schedd.ad, ad))
        judged.append(JudgedSet(jobs, ad, _prospect(jobs, ad, situation, slots), unmet))
    return judged
