"""The answer for one job. It evaluates ads, and may ask a collector, so it runs in a worker."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from shlex import join

from condorscope.analysis.why import limits
from condorscope.analysis.why.answer import Diagnosis, PoolFacts, Situation, Verdict, WhyAnswer
from condorscope.analysis.why.holds import explain_hold
from condorscope.analysis.why.judging import PoolJudge, SlotMatches, needed_slot_attributes
from condorscope.collect.pool.match_reads import complete_slot_ads, read_attribute_names
from condorscope.model.ads.ad import Ad, number, text
from condorscope.model.jobs.endings import exit_name, signal_name
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import (
    GRID_UNIVERSE,
    JOB_STATUSES,
    LOCAL_UNIVERSE,
    SCHEDULER_UNIVERSE,
    UNKNOWN,
)
from condorscope.sources.classad.expressions import equals
from condorscope.sources.classad.matching import MatchableSlots
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.htcondor.pool_access import PoolAccess

# Of a job that can run in several pools, the best prospect counts.
_BEST_FIRST = (
    *(Verdict.WILL_START, Verdict.UNKNOWN, Verdict.BUSY),
    *(Verdict.LIMIT, Verdict.REFUSED, Verdict.NO_MATCH),
)
_SLOTS_SAMPLED = 20
_SPOOLING = "spooling_input"


def _attribute_names(access: PoolAccess, pool: PoolFacts) -> list[str]:
    """Lists the attribute names in the whole ads of a sample of the pool's slots."""
    names = MatchableSlots(pool.slot_ads.ads).columns.text("Name").array.drop_null().to_pylist()
    sample = sorted(names)[:: max(1, len(names) // _SLOTS_SAMPLED)]
    return read_attribute_names(
        access, pool.collector, " || ".join(equals("Name", n) for n in sample) or "false"
    )


def prepared_judge(access: PoolAccess, pool: PoolFacts, jobs: list[Mapping[str, str]]) -> PoolJudge:
    """Makes a pool's judge, after fetching each slot attribute that these jobs need."""
    ads = pool.slot_ads
    while len(ads.ads) and (
        more := needed_slot_attributes(jobs, MatchableSlots(ads.ads)) - ads.asked
    ):
        ads = complete_slot_ads(access, pool.collector, ads, more)
    pool = replace(pool, slot_ads=ads)
    return PoolJudge(pool, cache(partial(_attribute_names, access, pool)))


def needs_slots(values: Mapping[str, str]) -> bool:
    """Whether a job is idle, and of a universe that runs in a slot."""
    job = bound_ad(dict(values))
    elsewhere = (SCHEDULER_UNIVERSE, LOCAL_UNIVERSE, GRID_UNIVERSE)
    return number(job, "JobStatus") == 1 and number(job, "JobUniverse") not in elsewhere


def asks_for_gpus(values: Mapping[str, str]) -> bool:
    return bool(number(bound_ad(dict(values)), "RequestGPUs"))


def _ending(job: Ad) -> str | None:
    if job.get("ExitBySignal") is True:
        signal = number(job, "ExitSignal")
        return signal_name(int(signal)) if signal else None
    code = number(job, "ExitCode")
    return None if code is None else exit_name(int(code))


def diagnose(
    values: Mapping[str, str], situation: Situation, judges: Iterable[PoolJudge]
) -> tuple[Diagnosis, dict[str, SlotMatches]]:
    """Diagnoses a job in any status, and returns the slots that it matches in each pool too."""
    job = bound_ad(dict(values))
    status = JOB_STATUSES.get(int(number(job, "JobStatus") or -1), UNKNOWN)
    if status == "held":
        return explain_hold(job), {}
    if status != "idle":
        host = (text(job, "RemoteHost") or "").rpartition("@")[2]
        state = f"{status.replace('_', ' ')}{f' on {host}' if host else ''}"
        if status == "completed" and (ending := _ending(job)):
            state += f", with {ending}"
        return Diagnosis(Verdict.NOT_WAITING, status, f"It is not waiting: it is {state}."), {}
    if number(job, "JobUniverse") == GRID_UNIVERSE:
        summary = "It is handed to another system, so why it waits there is unknown."
        grid_status = text(job, "GridJobStatus")
        return Diagnosis(
            Verdict.UNKNOWN,
            "grid",
            summary,
            evidence=[f"That says: {grid_status}"] * bool(grid_status),
        ), {}
    if not needs_slots(values):
        return limits.deferral(job, situation.now) or limits.on_access_point(job, situation), {}
    judged = {judge.pool.name: judge.judge(values, situation) for judge in judges}
    findings = sorted(
        (found for found, _ in judged.values()), key=lambda f: _BEST_FIRST.index(f.verdict)
    )
    if situation.unread_pools and (not findings or findings[0].verdict is not Verdict.WILL_START):
        summary = (
            f"Why it waits is unknown, since the slots of {situation.unread_pools[0]} "
            "cannot be read."
        )
        evidence = [f"In the other pools: {finding.summary}" for finding in findings[:1]]
        findings = [Diagnosis(Verdict.UNKNOWN, "slots_unknown", summary, evidence=evidence)]
    return findings[0], {name: matches for name, (_, matches) in judged.items()}


def _commands(finding: Diagnosis, job_id: str, schedd: str | None) -> list[str]:
    where = ["-name", schedd] if schedd else []
    edits = [str(part) for pair in finding.edits.items() for part in pair]
    commands = [f"For this job: `{join(['condor_qedit', *where, job_id, *edits])}`"] * bool(edits)
    if finding.verdict is Verdict.HELD and finding.cause != _SPOOLING:
        commands.append(f"Then release it: `{join(['condor_release', *where, job_id])}`")
    return commands


def explain_job(
    access: PoolAccess, values: Mapping[str, str], schedd: str | None, situation: Situation
) -> tuple[WhyAnswer, dict[str, frozenset[str]]]:
    """Answers why a job waits, and returns the slot attributes that it used in each pool."""
    job = bound_ad(dict(values))
    judges = [prepared_judge(access, pool, [values]) for pool in situation.pools]
    finding = diagnose(values, situation, judges)[0]
    job_id = f"{job.get('ClusterId')}.{job.get('ProcId')}"
    evidence = list(finding.evidence)
    rejection = limits.recent_rejection(job, situation.now)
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
    return answer, {judge.pool.name: judge.pool.slot_ads.asked for judge in judges}
