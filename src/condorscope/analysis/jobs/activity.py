"""What a job has used over time, and what it is doing now."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from condorscope.analysis.curves.findings import JobFinding
from condorscope.model.curves.trends import USUAL_LONGEST_GAP, WORKING
from condorscope.model.jobs.job import Job
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import UNKNOWN


@dataclass(frozen=True)
class UsageSample:
    """A job's use at one time. Its memory and its disk are the peaks of the attempt so far."""

    time: datetime
    cpu_cores: float | None
    memory_bytes: float | None
    disk_bytes: float | None = None
    # Lately, by the worker's own exporter; and since the attempt began, by HTCondor's monitor.
    busy_gpus: float | None = None
    mean_busy_gpus: float | None = None
    gpu_memory_bytes: float | None = None
    # The place of its attempt in the job's `curves`.
    curve: int | None = None

    @property
    def shows_work(self) -> bool:
        return max(self.cpu_cores or 0, self.busy_gpus or 0) >= WORKING


@dataclass(frozen=True)
class AttemptCurve:
    """An attempt of which there are samples, and what its slot had."""

    # None if no attempt on record began at that time.
    attempt: int | None
    started_at: datetime
    cores: float | None
    memory_bytes: float | None
    gpus: float | None
    # It has ended, and only some of its samples were kept.
    is_thinned: bool


@dataclass(frozen=True)
class JobActivity:
    """What is known of a job's use. `JobStory` explains the fields."""

    activity: str | None
    samples: list[UsageSample] = field(default_factory=list)
    curves: list[AttemptCurve] = field(default_factory=list)
    findings: list[JobFinding] = field(default_factory=list)


def samples_of(slots: Iterable[Mapping[str, Any]]) -> list[UsageSample]:
    """The use that a job's slots report, given as rows of `Slot`. A parallel job has several."""
    slots = list(slots)
    if not slots or not (heard := moment(min(slot["heard_at"] or 0 for slot in slots) or None)):
        return []

    def total(name: str) -> float | None:
        values = [slot[name] for slot in slots]
        return None if None in values else sum(values)

    used = map(total, ("used_cores", "used_memory_bytes", "used_disk_bytes"))
    return [UsageSample(heard, next(used), next(used), next(used))]


def is_current(samples: Sequence[UsageSample]) -> bool:
    return bool(samples) and time.time() - samples[-1].time.timestamp() < USUAL_LONGEST_GAP


def activity_by_latest(job: Job, samples: Sequence[UsageSample]) -> JobActivity:
    """All that one sample tells. A job that uses no CPU in it may only wait for I/O."""
    if job.status != "running":
        return JobActivity(None)
    is_working = is_current(samples) and samples[-1].shows_work
    return JobActivity("working" if is_working else UNKNOWN, list(samples))
