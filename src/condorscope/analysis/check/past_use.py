"""Compares a file's requests with what the same work used when it last ran."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from condorscope.analysis.check.job_sets import Work
from condorscope.model.jobs.job import Job
from condorscope.model.units.formatting import count, plural, size
from condorscope.sources.classad.expressions import equals, has_argument

MOST_PAST_JOBS, _LEAST_PAST_JOBS = 200, 3
# A job's use of cores is measured too seldom to judge a shorter run by.
_LEAST_SECONDS = 60


class _Resource(NamedTuple):
    used: Callable[[Job], float | None]
    worded: Callable[[float], str]
    # A request is far too large if it is over so many times the most used, and over by so much.
    times: float
    excess: float
    # It is too small if the median use is over so many times the request.
    tolerance: float = 1


def _cores_used(job: Job) -> float | None:
    if job.cpu_efficiency is None or job.cores is None or job.cpu_implausible:
        return None
    return job.cpu_efficiency * job.cores if (job.wall_seconds or 0) >= _LEAST_SECONDS else None


def _cores(cores: float) -> str:
    return f"{count(round(cores, 1))} core{'s' * (round(cores, 1) != 1)}"


_RESOURCES = {
    # A job that keeps its cores busy measures a little over them.
    "request_cpus": _Resource(_cores_used, _cores, 3.5, 2.5, tolerance=1.5),
    "request_memory": _Resource(lambda job: job.memory_used_bytes, size, 4, 2 << 30),
    "request_disk": _Resource(lambda job: job.disk_used_bytes, size, 10, 20 << 30),
}


def past_runs_constraint(owner: str, work: Work) -> str:
    """The constraint for an owner's successful jobs with this executable or batch name."""
    same = equals("Cmd", work.executable)
    if work.script:
        same += f" && {has_argument(work.script)}"
    if work.batch:
        same = f"({same}) || {equals('JobBatchName', work.batch)}"
    return f"{equals('Owner', owner)} && JobStatus == 4 && ExitCode =?= 0 && ({same})"


def far_request(
    command: str, asked: float | None, work: Work, past: Sequence[Job], may_grow: bool
) -> str | None:
    """Says that a request is far from the work's past use, if it is.

    With `may_grow`, a job that needs more is run again with more, so a small request is meant.
    """
    of_batch = [job for job in past if work.batch and job.workflow == work.batch]
    name = work.script or work.executable.rpartition("/")[2]
    if len(of_batch) >= _LEAST_PAST_JOBS:
        past, name = of_batch, f"the batch {work.batch}"
    resource = _RESOURCES[command]
    used = [amount for job in past if (amount := resource.used(job))]
    if not asked or len(used) < _LEAST_PAST_JOBS:
        return None
    most, usual, worded = max(used), median(used), resource.worded
    jobs = f"your last {plural(len(used), 'successful job')} of {name}"
    if usual > asked * resource.tolerance and not may_grow:
        advice = f"Raise `{command}` above {worded(most)}, the most that one used."
        return f"It asks for {worded(asked)}, and {jobs} used a median of {worded(usual)}. {advice}"
    if asked > most * resource.times and asked - most > resource.excess:
        advice = f"Lower `{command}`, so that more jobs can run at once."
        return f"It asks for {worded(asked)}, and {jobs} used at most {worded(most)}. {advice}"
    return None
