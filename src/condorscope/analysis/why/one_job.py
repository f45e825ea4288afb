"""The answer for one job. It evaluates ads, and may ask a collector, so it runs in a worker."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from shlex import join

from condorscope.analysis.why import doubts, schedd_limits
from condorscope.analysis.why.answer import Diagnosis, PoolFacts, Situation, Verdict, WhyAnswer
from condorscope.analysis.why.competition import Opening, Rival, allot
from condorscope.analysis.why.holds import explain_hold
from condorscope.analysis.why.judging import JobInPool, Judgement, SlotMatches
from condorscope.analysis.why.pool_slots import PoolSlots
from condorscope.collect.pool.match_schedd import user_of
from condorscope.model.ads.ad import Ad, is_set, number, text
from condorscope.model.jobs.endings import exit_name, signal_name
from condorscope.model.units.formatting import plural
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import (
    GRID_UNIVERSE,
    JOB_STATUSES,
    LOCAL_UNIVERSE,
    SCHEDULER_UNIVERSE,
    UNKNOWN,
)
from condorscope.sources.classad.clauses import references
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.htcondor.pool_access import LikeJobs, PoolAccess

# Of a job that can run in several pools, the best prospect counts.
_BEST_FIRST = (
    *(Verdict.WILL_START, Verdict.UNKNOWN, Verdict.BUSY),
    *(Verdict.LIMIT, Verdict.REFUSED, Verdict.NO_MATCH),
)
_SPOOLING = "spooling_input"


@dataclass(frozen=True)
class ScheddQueue:
    """Waiting jobs of one schedd, in sets of like jobs."""

    situation: Situation
    jobs: list[LikeJobs]
    # True for the later jobs of the submitter whose job is asked about.
    is_behind: bool = False


@dataclass(frozen=True)
class RivalQueues:
    """The idle jobs that one job competes with, and the time there is to judge them."""

    queues: list[ScheddQueue]
    # The idle jobs that schedds have told the collector of, and that were not read.
    unread_jobs: int
    seconds: float


@dataclass(frozen=True)
class JobExplanation:
    """The answer for one job, with what the caller needs in order to ask better next time."""

    answer: WhyAnswer
    # By pool, the slot attributes that it took.
    attributes_used: dict[str, frozenset[str]]
    # True if nothing holds the job back, so that the answer depends on the other waiting jobs.
    competes: bool


def _status(values: Mapping[str, str]) -> float | None:
    """A job's JobStatus. It is nearly always a plain number, which spares parsing the ad."""
    if re.fullmatch("[1-7]", plain := values.get("JobStatus", "")):
        return int(plain)
    return number(bound_ad(dict(values)), "JobStatus")


def needs_slots(values: Mapping[str, str]) -> bool:
    """Whether a job is idle, and of a universe that runs in a slot."""
    elsewhere = (SCHEDULER_UNIVERSE, LOCAL_UNIVERSE, GRID_UNIVERSE)
    return _status(values) == 1 and number(bound_ad(dict(values)), "JobUniverse") not in elsewhere


def has_started(values: Mapping[str, str]) -> bool:
    return _status(values) == 2


def as_rival(values: Mapping[str, str]) -> Mapping[str, str]:
    """A job's ad. One that has just started is made idle again, to ask for the room it took."""
    if not has_started(values):
        return values
    return {name: it for name, it in values.items() if name.lower() != "jobstatus"} | {
        "JobStatus": "1"
    }


def as_released(
    values: Mapping[str, str], edits: Mapping[str, int] | None = None
) -> dict[str, str]:
    """A held job's ad as it would be after these edits and a release. Any other's is unchanged."""
    if _status(values) != 5:
        return dict(values)
    changes = {"JobStatus": "1", **{name: str(value) for name, value in (edits or {}).items()}}
    dropped = {
        *map(str.lower, changes),
        "enteredcurrentstatus",
        "lastrejmatchtime",
        "numshadowstarts",
    }
    return {name: it for name, it in values.items() if name.lower() not in dropped} | changes


def asks_for_gpus(values: Mapping[str, str]) -> bool:
    return bool(number(bound_ad(dict(values)), "RequestGPUs"))


def prepared_slots(
    access: PoolAccess, pools: Iterable[PoolFacts], queues: Iterable[ScheddQueue]
) -> dict[str, PoolSlots]:
    """Readies each pool's slots, by its name, for the idle jobs of these queues."""
    distinct: dict[object, Mapping[str, str]] = {}
    for queue in queues:
        idle = [ad for like in queue.jobs if needs_slots(ad := as_rival(like.ad))]
        for ad in idle:
            distinct[frozenset((name, it) for name, it in ad.items() if references(it))] = ad
        if idle and (policy := schedd_limits.start_vanilla(bound_ad({}), queue.situation.schedd)):
            distinct[policy] = {"Requirements": policy}
    return {pool.name: PoolSlots(access, pool, distinct.values()) for pool in pools}


def _ending(job: Ad) -> str | None:
    if job.get("ExitBySignal") is True:
        signal = number(job, "ExitSignal")
        return signal_name(int(signal)) if signal else None
    code = number(job, "ExitCode")
    return None if code is None else exit_name(int(code))


def _without_matching(job: Ad) -> Diagnosis | None:
    """Diagnoses a job that is not idle, or that no daemon of this pool will start."""
    status = JOB_STATUSES.get(int(number(job, "JobStatus") or -1), UNKNOWN)
    if status == "held":
        return explain_hold(job)
    if status != "idle":
        host = (text(job, "RemoteHost") or "").rpartition("@")[2]
        state = f"{status.replace('_', ' ')}{f' on {host}' if host else ''}"
        if status == "completed" and (ending := _ending(job)):
            state += f", with {ending}"
        return Diagnosis(Verdict.NOT_WAITING, status, f"It is not waiting: it is {state}.")
    if is_set(job, "IsNoopJob"):
        summary = "It is a noop_job, which its schedd marks as completed without running it."
        return Diagnosis(Verdict.NOT_WAITING, "noop", summary)
    if number(job, "JobUniverse") == GRID_UNIVERSE:
        summary = "It is handed to another system, so why it waits there is unknown."
        said = text(job, "GridJobStatus")
        return Diagnosis(
            Verdict.UNKNOWN, "grid", summary, evidence=[f"That says: {said}"] * bool(said)
        )
    return None


def _on_access_point(values: Mapping[str, str], situation: Situation) -> Judgement:
    """Diagnoses an idle job of the scheduler or the local universe, which needs no slot."""
    job, schedd = bound_ad(dict(values)), situation.schedd
    if later := schedd_limits.deferral(job, situation.now):
        return Judgement(later)
    if (policy := schedd_limits.start_universe(job, schedd)) is None:
        summary = (
            "It runs on the access point, and whether its schedd's policy admits it is unknown."
        )
        return Judgement(Diagnosis(Verdict.UNKNOWN, "schedd_policy", summary))
    allowances = [policy, *schedd_limits.running_caps(job, schedd)]
    unmet = schedd_limits.unmet_on_access_point(values, schedd)
    bars = [each.when_reached for each in allowances if not each.jobs()] + (
        [unmet] if unmet else []
    )
    if bars:
        bars.sort(key=lambda bar: bar.verdict is not Verdict.NO_MATCH)
        return Judgement(replace(bars[0], evidence=[other.summary for other in bars[1:]]))
    fits = "needs no slot, and its schedd has room for it"
    promise = Diagnosis(Verdict.WILL_START, "access_point", f"It {fits}.")
    doubt = next(doubts.doubts(job, situation, None, fits), None)
    opening = Opening(promise, (schedd.name, user_of(job)), allowances, doubt=doubt)
    return Judgement(doubt or promise, opening)


def diagnose(
    values: Mapping[str, str], situation: Situation, slots: Mapping[str, PoolSlots]
) -> tuple[Judgement, dict[str, SlotMatches]]:
    """Diagnoses a job in any status, and returns the slots that it matches in each pool too."""
    if finding := _without_matching(bound_ad(dict(values))):
        return Judgement(finding), {}
    if not needs_slots(values):
        return _on_access_point(values, situation), {}
    in_pools = {p.name: JobInPool(values, slots[p.name], situation) for p in situation.pools}
    judged = (each.judge() for each in in_pools.values())
    best = min(judged, key=lambda j: _BEST_FIRST.index(j.diagnosis.verdict), default=None)
    if best is None or (situation.unread_pools and best.opening is None):
        summary = (
            f"Why it waits is unknown, since the slots of {situation.unread_pools[0]} "
            "cannot be read."
        )
        evidence = [f"In the other pools: {best.diagnosis.summary}"] if best else []
        best = Judgement(Diagnosis(Verdict.UNKNOWN, "slots_unknown", summary, evidence=evidence))
    return best, {name: each.matches for name, each in in_pools.items()}


def unread_rivals(own: Opening, jobs: int) -> list[Rival]:
    """Stands in for idle jobs that cannot be read, by so many that want just what `own` wants."""
    return [Rival(replace(own, submitter=("", "")), jobs)] if jobs and own.room else []


def _opening(
    values: Mapping[str, str], situation: Situation, slots: Mapping[str, PoolSlots]
) -> Opening | None:
    """What an idle job would take, found without working out advice that nobody will read."""
    if not needs_slots(values):
        return diagnose(values, situation, slots)[0].opening
    openings = (JobInPool(values, slots[p.name], situation).opening() for p in situation.pools)
    return next(filter(None, openings), None)


def _rivals(own: Opening, others: RivalQueues, slots: Mapping[str, PoolSlots]) -> Iterator[Rival]:
    """Yields the jobs that could start. Those left when time runs out count as unread."""
    deadline, unread = time.monotonic() + others.seconds, others.unread_jobs
    alike = ((like, queue) for queue in others.queues for like in queue.jobs)
    for like, queue in sorted(alike, key=lambda pair: -pair[0].jobs):
        if time.monotonic() > deadline:
            unread += like.jobs
        elif opening := _opening(as_rival(like.ad), queue.situation, slots):
            yield Rival(opening, like.jobs, queue.is_behind)
    yield from unread_rivals(own, unread)


def _among_rivals(alone: Diagnosis, own: Opening, rivals: Sequence[Rival]) -> Diagnosis:
    """Gives the verdict of a job that competes, with the evidence that it had alone."""
    ((finding, _),) = allot(own, 1, rivals)
    evidence = list(alone.evidence)
    ahead = sum(r.jobs for r in rivals if not r.is_behind and own.shares_slots_with(r.opening))
    if own.room and ahead:
        evidence.append(
            f"There is room for {plural(own.room.jobs.sum(), 'job')} like it, and "
            f"{plural(ahead, 'other waiting job')} can be given those slots first."
        )
    return replace(finding, evidence=evidence, clauses=alone.clauses, slots=alone.slots)


def _with_outlook(
    hold: Diagnosis, values: Mapping[str, str], situation: Situation, slots: Mapping[str, PoolSlots]
) -> Diagnosis:
    """Warns if a held job would not start even once it is edited and released."""
    if not situation.pools:
        return hold
    then = diagnose(as_released(values, hold.edits), situation, slots)[0].diagnosis
    if then.verdict in (Verdict.WILL_START, Verdict.UNKNOWN):
        return hold
    warning = f"It may still wait once it is released. {then.summary}"
    return replace(hold, suggestions=[*hold.suggestions, warning])


def _commands(finding: Diagnosis, job_id: str, schedd: str | None) -> list[str]:
    where = ["-name", schedd] if schedd else []
    edits = [str(part) for pair in finding.edits.items() for part in pair]
    edits += ["Requirements", finding.new_requirements] if finding.new_requirements else []
    commands = [f"For this job: `{join(['condor_qedit', *where, job_id, *edits])}`"] * bool(edits)
    if finding.verdict is Verdict.HELD and finding.cause != _SPOOLING:
        commands.append(f"Then release it: `{join(['condor_release', *where, job_id])}`")
    return commands


def explain_job(
    access: PoolAccess,
    values: Mapping[str, str],
    situation: Situation,
    others: RivalQueues | None = None,
) -> JobExplanation:
    """Answers why a job waits. Without `others`, it answers as if no other job did."""
    job, schedd = bound_ad(dict(values)), situation.schedd.name or None
    job_id = f"{job.get('ClusterId')}.{job.get('ProcId')}"
    own = ScheddQueue(situation, [LikeJobs(as_released(values), 1, job_id)])
    slots = prepared_slots(access, situation.pools, [own, *(others.queues if others else ())])
    judged = diagnose(values, situation, slots)[0]
    finding = judged.diagnosis
    if judged.opening and others:
        rivals = list(_rivals(judged.opening, others, slots))
        finding = _among_rivals(finding, judged.opening, rivals)
    if finding.verdict is Verdict.HELD:
        finding = _with_outlook(finding, values, situation, slots)
    evidence = list(finding.evidence)
    rejection = doubts.recent_rejection(job, situation.now)
    if rejection and finding.slots and rejection not in finding.summary:
        evidence.append(f"The negotiator last said: {rejection}.")
    suggestions = [*finding.suggestions, *_commands(finding, job_id, schedd)]
    times = [pool.slot_ads.as_of for pool in situation.pools if pool.slot_ads.as_of]
    answer = WhyAnswer(
        **vars(replace(finding, suggestions=suggestions, evidence=evidence)),
        job_id=job_id,
        global_job_id=text(job, "GlobalJobId"),
        schedd=schedd,
        status=JOB_STATUSES.get(int(number(job, "JobStatus") or -1), UNKNOWN),
        slots_as_of=moment(min(times, default=None)) if finding.slots else None,
    )
    used = {name: each.pool.slot_ads.asked for name, each in slots.items()}
    return JobExplanation(answer, used, judged.opening is not None)
