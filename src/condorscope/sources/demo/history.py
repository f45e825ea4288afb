"""The simulated pool's finished jobs, and their attempts."""

from collections.abc import Iterator

from condorscope.model.units.times import DAY
from condorscope.sources.demo.dags import DagRun
from condorscope.sources.demo.job_ads import attempt_attributes, ended_run_attributes, submitted_ad
from condorscope.sources.demo.jobs import COMPLETED, REMOVED, RUNNING, SimulatedJob, Values
from condorscope.sources.demo.stories import story_work
from condorscope.sources.demo.story_times import HOUR
from condorscope.sources.demo.timetable import ended_between
from condorscope.sources.demo.transfers import transfer_attributes
from condorscope.sources.demo.world import SimulatedWorld

# A little over a week, so that a question about the last seven days has all of them.
KEPT_SECONDS = 7 * DAY + 2 * HOUR
FinishedJob = SimulatedJob | DagRun


def finished_jobs(world: SimulatedWorld, schedd: str, now: float) -> Iterator[FinishedJob]:
    """Yields the jobs that a schedd's history still has, the newest first."""
    streams = [stream for stream in world.streams if stream.schedd == schedd]
    until, oldest, span = int(now), int(now) - KEPT_SECONDS, 60
    while until > oldest:
        since = max(until - span, oldest)
        found: list[FinishedJob] = [j for s in streams for j in ended_between(s, since, until)]
        for work in story_work(world, since, until, schedd):
            own: list[FinishedJob] = [*work.jobs, *work.dag_runs]
            found += (job for job in own if since < job.leaves_at <= until)
        yield from sorted(found, key=lambda job: (-job.leaves_at, job.cluster.submitted_at))
        # Most questions are about the last minutes, and the others must not hold too many jobs.
        until, span = since, 2 * span if len(found) < 1000 else span


def _exit_attributes(job: SimulatedJob) -> Values:
    if job.is_removed:
        return {}
    if (result := job.result) < 0:
        return {"ExitBySignal": True, "ExitSignal": -result}
    return {"ExitBySignal": False, "ExitCode": result}


def attempt_spans(job: FinishedJob) -> list[tuple[int, int]]:
    """Returns when each of a job's attempts in a slot began and ended."""
    if isinstance(job, DagRun):
        return []
    evicted = job.evicted_at
    if evicted is None:
        return [(job.starts_at, job.ends_at)]
    return [(job.starts_at, evicted), (evicted, job.ends_at)]


def epoch_ad(job: SimulatedJob, started: int, ended: int) -> Values:
    """Returns the epoch record of one attempt."""
    ad = submitted_ad(job, RUNNING) | attempt_attributes(job, started, ended)
    ad |= {
        "RemoteHost": job.place.slot_name,
        "NumShadowStarts": ad["NumJobStarts"],
        "EpochWriteDate": ended,
        "ResidentSetSize_RAW": ad["ResidentSetSize"],
    }
    return ad | (_exit_attributes(job) if ended == job.ends_at else {"LastVacateTime": ended})


def history_ad(job: FinishedJob) -> Values:
    """Returns the ad that a schedd's history would have for a finished job."""
    if isinstance(job, DagRun):
        return job.ad(job.leaves_at)
    ad = submitted_ad(job, REMOVED if job.is_removed else COMPLETED)
    ad |= ended_run_attributes(job) | _exit_attributes(job) | transfer_attributes(job)
    if job.is_removed:
        reason = f"via condor_rm (by user {job.cluster.workload.owner})"
        return ad | {"RemoveReason": reason, "CommittedTime": 0}
    committed = job.ends_at - job.attempt_start(job.ends_at)
    return ad | {"CompletionDate": job.ends_at, "CommittedTime": committed}
