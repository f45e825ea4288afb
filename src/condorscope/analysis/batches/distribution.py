"""How one measure is spread over a batch's jobs."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

_BINS = 12


@dataclass(frozen=True)
class Distribution:
    """The spread of a measure over the jobs that have it. Each figure is some job's own."""

    jobs: int
    least: float
    median: float
    p90: float
    p99: float
    most: float
    # The jobs in each of 12 equal steps from zero to `most`.
    histogram: list[int]


def percentile(ordered: Sequence[float], percent: int) -> float:
    """The least of some sorted values that so many percent of them do not exceed."""
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]


def distribution_of(values: Iterable[float | None]) -> Distribution | None:
    """Describes the known values. It returns None if there is none."""
    ordered = sorted(value for value in values if value is not None)
    if not ordered:
        return None
    most = ordered[-1]
    starts = [bisect_left(ordered, (most or 1) * step / _BINS) for step in range(1, _BINS)]
    histogram = [end - start for start, end in pairwise([0, *starts, len(ordered)])]
    median, p90, p99 = (percentile(ordered, percent) for percent in (50, 90, 99))
    return Distribution(len(ordered), ordered[0], median, p90, p99, most, histogram)
