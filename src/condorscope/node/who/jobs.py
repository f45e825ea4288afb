"""A running job's row, from its starter's files and the process table."""

import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from condorscope.model.ads.ad import KIB, MIB, instant, number, text
from condorscope.node.ancestry import Claim

SAMPLE_SECONDS = 1.0


@dataclass(frozen=True)
class RunningJob:
    """One row of `condorscope who`: a job, what it was given, and what it uses."""

    project: str | None
    user: str | None
    ap_hostname: str | None
    job_id: str | None
    slot: str | None
    runtime_seconds: float | None
    # What it was given.
    memory_bytes: float | None
    disk_bytes: float | None
    cpus: float | None
    # Cores in use by the startd's last sample, which is condor_who's EFCY, and by ours.
    cpus_usage: float | None
    measured_cores: float | None
    exceeds_cores: bool
    pid: int | None
    starter_pid: int | None


def _cpu_seconds(starter: psutil.Process) -> dict[int, float]:
    seconds = {}
    with suppress(psutil.Error):
        for process in starter.children(recursive=True):
            with suppress(psutil.Error):
                seconds[process.pid] = sum(process.cpu_times()[:2])
    return seconds


def busy_cores(starters: list[psutil.Process]) -> list[float | None]:
    """Measures the cores in use under each starter, over one second.

    A process that lives only between the two samples is missed, so the figure is never too high.
    """
    if not starters:
        return []
    began, before = time.monotonic(), list(map(_cpu_seconds, starters))
    time.sleep(SAMPLE_SECONDS)
    after, seconds = list(map(_cpu_seconds, starters)), time.monotonic() - began
    return [
        sum(max(0, then[pid] - first.get(pid, then[pid])) for pid in then) / seconds
        if then
        else None
        for first, then in zip(before, after, strict=True)
    ]


def _times(value: float | None, unit: int) -> float | None:
    return None if value is None else value * unit


def running_job(claim: Claim, starter: psutil.Process | None, measured: float | None) -> RunningJob:
    """Makes a job's row. `measured` is its figure from `busy_cores`."""
    started, first = instant(claim.machine, "JobStart"), None
    with suppress(psutil.Error):
        if starter:
            started = started or starter.create_time()
            first = min(starter.children(), key=psutil.Process.create_time, default=None)
    started = started or instant(claim.job, "JobCurrentStartDate")
    cpus, sampled = number(claim.machine, "Cpus"), number(claim.machine, "CpusUsage")
    most = max(sampled or 0, measured or 0)
    return RunningJob(
        project=text(claim.job, "ProjectName") or text(claim.machine, "ProjectName"),
        user=claim.owner,
        ap_hostname=text(claim.machine, "ClientMachine"),
        job_id=claim.job_id,
        slot=claim.slot,
        runtime_seconds=max(0, round(time.time() - started)) if started else None,
        memory_bytes=_times(number(claim.machine, "Memory"), MIB),
        disk_bytes=_times(number(claim.machine, "Disk"), KIB),
        cpus=cpus,
        cpus_usage=sampled,
        measured_cores=None if measured is None else round(measured, 2),
        # A tenth over, and a bit more for one core, is a job's own helpers.
        exceeds_cores=cpus is not None and most > 1.1 * cpus + 0.1,
        pid=first.pid if first else None,
        starter_pid=starter.pid if starter else None,
    )
