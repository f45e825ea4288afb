"""Judges running jobs by the trends of their curves. Each test is of all jobs at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from condorscope.analysis.curves.findings import FindingKind, JobFinding, roughly
from condorscope.analysis.jobs.sizing import request_line
from condorscope.model.curves.trends import NO_USE, WORKING, CurveTiming, Rows
from condorscope.model.units.formatting import count, plural, size, span
from condorscope.model.units.times import moment

Mask = NDArray[np.bool_]
Figures = NDArray[np.float64]
Found = Iterator[tuple[int, JobFinding]]

_LEAST_QUIET_POINTS = 3
# One thread's readings scatter a little above one core.
_ONE_CORE = 1.25
_LEAST_SIBLINGS = 5


@dataclass(frozen=True)
class RunningJobs:
    """Running jobs whose latest point is current, as arrays of one length. NaN is unknown."""

    trends: Rows
    # A number that siblings share.
    family: NDArray[np.int32]
    # By the schedd: the means over its whole run, which may be longer than its curve.
    mean_cores: Figures
    mean_gpus: Figures
    # Of its siblings that succeeded: how many there are, and their longest run.
    succeeded: Figures
    longest_sibling: Figures

    @cached_property
    def age(self) -> Figures:
        return np.asarray(self.trends["time"] - self.trends["started_at"], float)

    def in_family(self, which: Mask) -> Figures:
        """For each job, how many of it and its running siblings a mask holds for."""
        return np.bincount(self.family, which)[self.family].astype(float)


def _places(which: Mask) -> list[int]:
    return list(map(int, np.flatnonzero(which)))


def stalled(jobs: RunningJobs, timing: CurveTiming, siblings_worked: Mask) -> Found:
    """`siblings_worked` marks the jobs with a sibling that used CPU and has ended."""
    trends = jobs.trends
    worked = (trends["peak_cores"] >= WORKING) | (jobs.mean_cores >= WORKING)
    is_quiet = trends["quiet_seconds"] >= timing.stalled_after
    is_quiet &= trends["quiet_points"] >= _LEAST_QUIET_POINTS
    for place in _places(is_quiet & ((jobs.in_family(worked) > 0) | siblings_worked)):
        quiet = float(trends["quiet_seconds"][place])
        ground = "It used CPU before" if worked[place] else "Its siblings use CPU"
        finding = JobFinding(
            FindingKind.STALLED,
            f"It is stalled. {ground}, but for {span(quiet)} it has been seen to use none "
            "and to write nothing.",
            "Look at it with `condor_ssh_to_job`, or start it again with `condor_vacate_job`.",
            moment(trends["time"][place] - quiet),
        )
        yield place, finding


def memory_growing(jobs: RunningJobs, timing: CurveTiming) -> Found:
    """Growth counts if it was steady from mark to mark, has not slowed down, and goes on."""
    trends = jobs.trends
    ages, marks = trends["mark_ages"], trends["mark_bytes"]
    used, limit = trends["memory_bytes"], trends["slot_memory_bytes"]
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = np.diff(marks) / np.diff(ages)
        growing = jobs.age - ages[:, 0]
        mean_rate = (used - marks[:, 0]) / growing
        left = (limit - used) / mean_rate
    is_steady = (rates.min(axis=1) > 0.4 * mean_rate) & (rates[:, -1] > 0.6 * rates[:, 0])
    goes_on = jobs.age - trends["grew_at_age"] <= np.fmax(timing.mark_seconds, trends["step"])
    # Beyond this a straight line says little.
    is_near = (mean_rate > 0) & (left > 0) & (left < 4 * jobs.age)
    ends_first = (jobs.succeeded >= _LEAST_SIBLINGS) & (jobs.age < jobs.longest_sibling)
    ends_first &= jobs.age + left > 1.5 * jobs.longest_sibling
    for place in _places(is_steady & goes_on & is_near & ~ends_first):
        seconds, has, most = (float(each[place]) for each in (left, used, limit))
        grown = size(has - float(marks[place, 0]))
        finding = JobFinding(
            FindingKind.MEMORY_GROWING,
            f"Its memory grew by {grown} in the last {span(float(growing[place]))}, to "
            f"{size(has)}. At that rate it reaches its limit of {size(most)} in about "
            f"{roughly(seconds)}, unless it ends before.",
            "Most pools then hold a job. Look for a leak, or raise `request_memory`.",
            moment(trends["time"][place] + seconds),
        )
        yield place, finding


def one_core(jobs: RunningJobs, timing: CurveTiming) -> Found:
    trends = jobs.trends
    watched = trends["watched"]
    uses_one = (trends["peak_cores"] <= _ONE_CORE) & (trends["core_seconds"] >= 0.5 * watched)
    uses_one &= ~(jobs.mean_cores > _ONE_CORE) & (watched >= timing.stalled_after)
    for place in _places(uses_one & (trends["slot_cores"] >= 2)):
        finding = JobFinding(
            FindingKind.ONE_CORE,
            f"It holds {count(float(trends['slot_cores'][place]))} cores, and has used one for "
            f"the {span(float(watched[place]))} that it was watched.",
            f"Tell the program to use more threads, or set `{request_line('cores', 1)}`.",
        )
        yield place, finding


def gpu_unused(jobs: RunningJobs, timing: CurveTiming) -> Found:
    trends = jobs.trends
    is_unused = (trends["peak_gpus"] < NO_USE / 2) & ~(jobs.mean_gpus >= NO_USE / 2)
    is_unused &= (trends["slot_gpus"] > 0) & (trends["gpus_watched"] >= timing.stalled_after)
    for place in _places(is_unused):
        held, watched = (float(trends[name][place]) for name in ("slot_gpus", "gpus_watched"))
        finding = JobFinding(
            FindingKind.GPU_UNUSED,
            f"It holds {plural(held, 'GPU')}, and has used none for the {span(watched)} "
            "that it was watched.",
            "Check that the program finds the GPU, or leave out `request_gpus`.",
        )
        yield place, finding


def overdue(jobs: RunningJobs, timing: CurveTiming) -> Found:
    """The first siblings to end are the quickest, so most must have ended."""
    is_late = (jobs.age > 2 * jobs.longest_sibling) & (jobs.age >= timing.stalled_after)
    is_rare = jobs.succeeded >= np.maximum(_LEAST_SIBLINGS, 3 * jobs.in_family(is_late))
    for place in _places(is_late & is_rare):
        finding = JobFinding(
            FindingKind.OVERDUE,
            f"It has run for {span(jobs.age[place])}. Of its {jobs.succeeded[place]:,.0f} "
            f"siblings that succeeded, the slowest took {span(jobs.longest_sibling[place])}.",
            "Check whether its input is larger than theirs, or its machine slower.",
        )
        yield place, finding
