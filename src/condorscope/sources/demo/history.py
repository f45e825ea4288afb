"""The simulated pool's finished jobs, and their attempts."""

from collections.abc import Iterator, Sequence

import numpy as np

from condorscope.sources.demo.jobs import EPOCH, RUNNING, SimulatedJob, Values, end_times, job_ad
from condorscope.sources.demo.transfers import transfer_attributes
from condorscope.sources.demo.world import SimulatedWorld, SubmissionStream

KEPT_SECONDS = 36 * 3600
_ENDING, _EVICTION = 3, 4
_REMOVED, _COMPLETED = 3, 4


def _ended_between(
    stream: SubmissionStream, start: int, end: int
) -> Iterator[tuple[int, SimulatedJob]]:
    seconds = stream.workload.round_seconds
    rounds = range(max(0, (start - EPOCH) // seconds - 2), (end - EPOCH) // seconds + 1)
    ends = end_times(stream, rounds)
    for lane, row in zip(*np.nonzero(((start <= ends) & (ends < end)).T), strict=True):
        yield int(ends[row, lane]), SimulatedJob(stream.lanes[lane], rounds[row])


def finished_jobs(streams: Sequence[SubmissionStream], now: float) -> Iterator[SimulatedJob]:
    """Yields the jobs of the last 36 hours, the newest first.

    A second's jobs come only once that second is over, so that their order never changes.
    """
    end, oldest, span = int(now), int(now) - KEPT_SECONDS, 60
    while end > oldest:
        start = max(end - span, oldest)
        ended = (found for stream in streams for found in _ended_between(stream, start, end))
        yield from (job for _, job in sorted(ended, key=lambda found: -found[0]))
        end, span = start, min(2 * span, 3600)


def _evicted_at(job: SimulatedJob) -> int | None:
    likely = 0.15 if job.lane.machine.hardware.glidein else 0.02
    if job.chance(_EVICTION) >= likely or job.is_swallowed:
        return None
    return job.starts_at + int((job.ends_at - job.starts_at) * (0.1 + job.chance(_ENDING) / 3))


def _ending(job: SimulatedJob) -> Values:
    if job.is_swallowed:
        return {"ExitBySignal": False, "ExitCode": 127}
    # Each night, one site loses its storage for half an hour.
    if job.lane.machine.hardware.site == "Coastal-Institute" and job.ends_at % 86400 // 1800 == 4:
        return {"ExitBySignal": True, "ExitSignal": 7}
    chance = job.chance(_ENDING) / job.lane.stream.workload.failure_rate
    if chance < 0.15:
        return {"ExitBySignal": True, "ExitSignal": 11}
    return {"ExitBySignal": False, "ExitCode": 0 if chance >= 1 else 1 if chance < 0.8 else 2}


def _run(job: SimulatedJob, start: int, end: int) -> Values:
    _, cpu_seconds, resident_kb = job.use_at(job.starts_at + end - start)
    return {
        "JobCurrentStartDate": start,
        "RemoteUserCpu": float(int(cpu_seconds)),
        "ResidentSetSize_RAW": resident_kb,
    }


def epoch_ads(world: SimulatedWorld, job: SimulatedJob) -> list[Values]:
    """Returns the epoch record of each of a job's attempts, the newest first."""
    ad, evicted = job_ad(world, job, RUNNING, job.ends_at), _evicted_at(job)
    start = job.starts_at if evicted is None else evicted + 20
    last = {"NumShadowStarts": 1 + (evicted is not None), "EpochWriteDate": job.ends_at}
    ads = [ad | _run(job, start, job.ends_at) | _ending(job) | last]
    if evicted is not None:
        first = {"NumShadowStarts": 1, "EpochWriteDate": evicted, "LastVacateTime": evicted}
        ads.append(ad | _run(job, job.starts_at, evicted) | first)
    return ads


def history_ad(world: SimulatedWorld, job: SimulatedJob) -> Values:
    """Returns the ad that a schedd's history would have for a finished job."""
    runs = epoch_ads(world, job)
    walls = [int(str(r["EpochWriteDate"])) - int(str(r["JobCurrentStartDate"])) for r in runs]
    ad = {k: v for k, v in runs[0].items() if k not in _ONLY_WHILE_RUNNING} | {
        "JobStatus": _COMPLETED,
        "LastJobStatus": RUNNING,
        "EnteredCurrentStatus": job.ends_at,
        "CompletionDate": job.ends_at,
        "NumJobStarts": len(runs),
        "LastRemoteHost": job.lane.slot_name,
        "RemoteWallClockTime": float(sum(walls)),
        "LastRemoteWallClockTime": float(walls[0]),
        "CommittedTime": walls[0],
        "CumulativeRemoteUserCpu": sum(float(str(run["RemoteUserCpu"])) for run in runs),
    }
    ad |= transfer_attributes(job, job.ends_at - walls[0], len(runs))
    if job.chance(_EVICTION) > 0.995:
        del ad["CompletionDate"]
        reason = f"via condor_rm (by user {job.lane.stream.workload.owner})"
        ad |= {"JobStatus": _REMOVED, "RemoveReason": reason, "CommittedTime": 0}
    return ad


_ONLY_WHILE_RUNNING = {"EpochWriteDate", "RemoteHost", "ServerTime", "ShadowBday"}
