"""What the pages about the past need worked out."""

import time
from collections.abc import Iterator
from datetime import datetime

from condorscope.analysis.machines.mosaic import LABELS
from condorscope.analysis.past.machine import PastMachine
from condorscope.analysis.past.samples import PastRecord
from condorscope.model.units.times import DAY, iso_time

_STEPS = {"5 min": 300, "1 h": 3600, "1 d": DAY}


def state_label(state: str) -> str:
    return LABELS[state]


def cores_beyond_sample(past: PastMachine) -> float | None:
    """The cores that the listed jobs held at the very moment, if the sample has fewer."""
    held = sum(block.cores or 0 for block in past.blocks if block.global_job_id)
    sampled = (past.sizes or {}).get("cores")
    return held if sampled and held > (sampled.allocated or 0) else None


def steps(at: datetime) -> Iterator[tuple[str, str]]:
    """Yields the label and the `at` of each step to an earlier time, and to a later one."""
    then = at.timestamp()
    for label, seconds in reversed(_STEPS.items()):
        if then >= seconds:
            yield f"\N{MINUS SIGN}{label}", iso_time(then - seconds)
    for label, seconds in _STEPS.items():
        if then + seconds <= time.time():
            yield f"+{label}", iso_time(then + seconds)


def nearest_records(gap: PastRecord) -> Iterator[tuple[str, str]]:
    """Yields the label and the `at` of the records on either side of a gap."""
    if gap.since:
        yield "The record before", iso_time(gap.since.timestamp() - 1)
    if gap.until:
        yield "The next record", iso_time(gap.until.timestamp())
