"""Asks schedds for their waiting jobs, in sets of jobs that get the same diagnosis."""

from collections.abc import Iterable, Mapping, Sequence

from condorscope.analysis.pool.live_ads import live_submitters
from condorscope.analysis.why.answer import PoolFacts, Situation
from condorscope.analysis.why.doubts import ACCESS_POINT_PATIENCE, patience
from condorscope.analysis.why.one_job import ScheddQueue, needs_slots
from condorscope.analysis.why.preemption import priority_policy
from condorscope.analysis.why.schedd_limits import job_attributes_of_policy
from condorscope.analysis.why.situation import MatchSource
from condorscope.collect.snapshot import PoolState, ScheddState
from condorscope.model.ads.ad import Ad, number, text
from condorscope.model.vocabulary import LOCAL_UNIVERSE, SCHEDULER_UNIVERSE
from condorscope.sources.classad.clauses import references
from condorscope.sources.classad.expressions import equals
from condorscope.sources.classad.matching import MatchableSlots
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.htcondor.pool_access import LikeJobs

_IDLE, _HELD = "JobStatus == 1", "JobStatus == 5"
_IDLE_ATTRIBUTES = (
    *("Owner", "User", "JobStatus", "JobUniverse", "Requirements", "AccountingGroup"),
    *("RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs", "ConcurrencyLimits"),
    *("DeferralTime", "JobCoolDownExpiration", "JobPrio", "ProjectName", "IsNoopJob"),
    *("WantParallelScheduling", "OCUWanted", "NumShadowStarts", "NumJobStarts"),
)
# How long a startd may take to tell the collector of a claim.
_SLOT_AD_LAG_SECONDS = 2
_REASON = "LastRejMatchReason"
_HELD_ATTRIBUTES = ("Owner", "JobStatus", "HoldReasonCode", "HoldReasonSubCode")
# By hold code, what else its advice depends on. For other holds it would only split the sets.
_HOLD_DETAILS = {
    (1,): ("HoldReason",),
    (21, 34): (
        *("RequestMemory", "MemoryUsage", "MemoryProvisioned"),
        *("RequestDisk", "DiskUsage", "DiskProvisioned"),
    ),
}


def slots_job_attributes(pools: Iterable[PoolFacts]) -> set[str]:
    """The job attributes that these pools' slots and negotiators refer to."""
    names: set[str] = set()
    for pool in pools:
        slots = MatchableSlots(pool.slot_ads.ads)
        for attribute in slots.ads.attributes:
            names |= {r.name for r in slots.references(attribute) if r.scope != "my"}
        wanted = pool.negotiator and pool.negotiator.policy.get("NEGOTIATOR_JOB_CONSTRAINT")
        for expression in (wanted, priority_policy(pool)):
            names |= {reference.name for reference in references(expression or "")}
    return names


def idle_attributes(situation: Situation, of_slots: set[str]) -> list[str]:
    """The attributes in which idle jobs must agree to get the same diagnosis."""
    return sorted({*_IDLE_ATTRIBUTES, *of_slots, *job_attributes_of_policy(situation.schedd)})


def _job_number(job_id: str) -> tuple[int, ...]:
    return tuple(int(part) for part in job_id.split(".") if part.isdecimal())


def _with_one_reason(sets: Iterable[LikeJobs]) -> list[LikeJobs]:
    """Joins sets that differ only in the negotiator's reason, which just one like job is given."""
    joined: dict[object, LikeJobs] = {}
    for like in sets:
        # A schedd adds each set's size, ids and number to its ad.
        own = (_REASON.lower(), "jobcount", "jobids", "id", "autoclusterid", "servertime")
        key = frozenset((name, it) for name, it in like.ad.items() if name.lower() not in own)
        if known := joined.get(key):
            ids = [each for s in (known, like) for each in (s.first_job_id, s.last_job_id) if each]
            first, last = min(ids, key=_job_number), max(ids, key=_job_number)
            like = LikeJobs(known.ad | like.ad, known.jobs + like.jobs, first, last)
        joined[key] = like
    return list(joined.values())


def _newly_started(situation: Situation) -> str:
    """The constraint for the jobs that have started since the slots were read.

    The slots' ads still show the room that they took, so they are rivals as if they were idle.
    """
    times = [pool.slot_ads.as_of for pool in situation.pools if pool.slot_ads.as_of]
    if not times:
        return "false"
    return f"(JobStatus == 2 && EnteredCurrentStatus >= {int(min(times)) - _SLOT_AD_LAG_SECONDS})"


def idle_jobs(
    source: MatchSource, schedd: ScheddState, situation: Situation, of_slots: set[str]
) -> list[LikeJobs]:
    """A schedd's idle jobs. Those that have waited long are told apart, as of that one age.

    Those that have only just started come with them.
    """
    attributes = [*idle_attributes(situation, of_slots), _REASON]
    in_slot = int(situation.now - max(map(patience, situation.pools), default=0)) - 1
    on_access_point = int(situation.now - ACCESS_POINT_PATIENCE) - 1
    needs_no_slot = f"JobUniverse == {SCHEDULER_UNIVERSE} || JobUniverse == {LOCAL_UNIVERSE}"
    is_old = f"EnteredCurrentStatus <= ifThenElse({needs_no_slot}, {on_access_point}, {in_slot})"
    old, new = (
        _with_one_reason(source.like_jobs(schedd, constraint, attributes))
        for constraint in (
            f"{_IDLE} && ({is_old}) =?= true",
            f"({_IDLE} && ({is_old}) =!= true) || {_newly_started(situation)}",
        )
    )

    def dated(like: LikeJobs) -> LikeJobs:
        universe = number(bound_ad(like.ad), "JobUniverse")
        since = on_access_point if universe in (SCHEDULER_UNIVERSE, LOCAL_UNIVERSE) else in_slot
        return like._replace(ad={"EnteredCurrentStatus": str(since)} | like.ad)

    return [*map(dated, old), *new]


def held_jobs(source: MatchSource, schedd: ScheddState) -> list[LikeJobs]:
    """A schedd's held jobs, with the details that the advice for their kind of hold depends on."""
    sets = source.like_jobs(schedd, _HELD, _HELD_ATTRIBUTES)
    for codes, details in _HOLD_DETAILS.items():
        others = [s for s in sets if number(bound_ad(s.ad), "HoldReasonCode") not in codes]
        if len(others) < len(sets):
            chosen = f"{_HELD} && ({' || '.join(f'HoldReasonCode == {code}' for code in codes)})"
            sets = others + source.like_jobs(schedd, chosen, (*_HELD_ATTRIBUTES, *details))
    return sets


def is_behind(like: LikeJobs, other: LikeJobs) -> bool:
    """Whether a schedd offers all of one submitter's jobs in `like` after all those in `other`."""
    priority, others = (number(bound_ad(each.ad), "JobPrio") or 0 for each in (like, other))
    last = _job_number(other.last_job_id or other.first_job_id)
    return priority < others or (priority == others and _job_number(like.first_job_id) > last)


def _same(job: Ad, attribute: str) -> str:
    """The constraint that an attribute has the same text as in this job, or is absent as there."""
    value = text(job, attribute)
    return equals(attribute, value) if value else f"{attribute} is undefined"


def rival_jobs(
    source: MatchSource,
    schedd: ScheddState,
    situation: Situation,
    of_slots: set[str],
    job: Mapping[str, str] | None,
) -> list[ScheddQueue]:
    """A schedd's idle jobs but this `job` of it, with those that come after it kept apart."""

    def read(constraint: str, is_behind: bool = False) -> ScheddQueue:
        jobs = source.like_jobs(schedd, constraint, idle_attributes(situation, of_slots))
        # Of a job that needs no slot, only others that need none are rivals.
        kept = [like for like in jobs if situation.pools or not needs_slots(like.ad)]
        return ScheddQueue(situation, kept, is_behind)

    started = _newly_started(situation)
    if job is None:
        return [read(f"{_IDLE} || {started}")]
    ad, policy = bound_ad(dict(job)), situation.schedd
    priority, cluster, proc = (int(number(ad, n) or 0) for n in ("JobPrio", "ClusterId", "ProcId"))
    later = f"ClusterId > {cluster} || (ClusterId == {cluster} && ProcId > {proc})"
    after = f"(JobPrio ?: 0) < {priority} || ((JobPrio ?: 0) == {priority} && ({later}))"
    behind = f"{_same(ad, 'Owner')} && {_same(ad, 'AccountingGroup')} && ({after})"
    is_other = f"ClusterId != {cluster} || ProcId != {proc}"
    found = [read(f"(({_IDLE} && !({behind})) || {started}) && ({is_other})")]
    if policy.user_caps or policy.project_caps or "START_VANILLA_UNIVERSE" in policy.settings:
        # Only under these limits can a later job take the place of an earlier one.
        found.append(read(f"{_IDLE} && {behind}", is_behind=True))
    return found


def with_rejection(
    source: MatchSource, schedd: ScheddState, job: Mapping[str, str]
) -> Mapping[str, str]:
    """Adds the negotiator's last reason, which only one job of an autocluster is given."""
    ad = bound_ad(dict(job))
    if (autocluster := number(ad, "AutoClusterId")) is None:
        return job
    constraint = (
        f"{_IDLE} && AutoClusterId == {int(autocluster)} && {_same(ad, 'Owner')} "
        f"&& LastRejMatchTime > {int(number(ad, 'LastRejMatchTime') or 0)}"
    )
    names = _REASON, "LastRejMatchTime"
    found = [like.ad for like in source.like_jobs(schedd, constraint, names)]
    newest = max(found, key=lambda like: number(bound_ad(like), names[1]) or 0, default={})
    return {**job, **{name: newest[name] for name in names if name in newest}}


def advertised_idle_jobs(pools: Sequence[PoolState]) -> dict[str, int]:
    """How many idle jobs each schedd has told these pools' collectors of, by the schedd's name."""
    jobs: dict[str, int] = {}
    for reading in filter(None, (pool.ads.last for pool in pools)):
        for submitter in live_submitters(reading.value):
            idle = int(submitter.jobs.get("idle", 0))
            jobs[submitter.schedd] = jobs.get(submitter.schedd, 0) + idle
    return jobs
