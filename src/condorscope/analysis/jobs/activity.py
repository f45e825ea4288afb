"""What a running job is doing, by what its slot last told the collector."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.jobs.job import Job
from condorscope.model.tables import rows_of, where
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import UNKNOWN

# Less than this is a job that only wakes now and then.
_WORKING_CORES = 0.05
# A little over two of a startd's usual updates.
_GOOD_FOR_SECONDS = 660


@dataclass(frozen=True)
class UsageSample:
    """A running job's use at one time."""

    time: datetime
    cpu_cores: float | None
    memory_bytes: float | None


def samples_of(slots: Iterable[Mapping[str, Any]]) -> list[UsageSample]:
    """The use that a job's slots report, given as rows of `Slot`. A parallel job has several."""
    slots = list(slots)
    if not slots or not (heard := moment(min(slot["heard_at"] or 0 for slot in slots) or None)):
        return []

    def total(name: str) -> float | None:
        values = [slot[name] for slot in slots]
        return None if None in values else sum(values)

    return [UsageSample(heard, total("used_cores"), total("used_memory_bytes"))]


def is_current(samples: Sequence[UsageSample]) -> bool:
    return bool(samples) and time.time() - samples[-1].time.timestamp() < _GOOD_FOR_SECONDS


def activity_of(job: Job, samples: Sequence[UsageSample]) -> str | None:
    """`working` if it uses CPU, else `unknown`, as it may wait for I/O. None unless it runs."""
    if job.status != "running":
        return None
    is_busy = is_current(samples) and (samples[-1].cpu_cores or 0) >= _WORKING_CORES
    return "working" if is_busy else UNKNOWN


def watched_samples(snapshot: Snapshot, job: Job) -> list[UsageSample]:
    """A running job's latest sample, from a server's fresh slots."""
    readings = (pool.fresh_slots(clock()) for pool in snapshot.pools if job.status == "running")
    tables = (reading.value.slots for reading in readings if reading)
    found = (where(t, global_job_id=job.global_job_id) for t in tables if t is not None)
    return samples_of(next((rows_of(slots) for slots in found if len(slots)), []))
