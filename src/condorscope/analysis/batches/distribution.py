"""How one measure is spread over a batch's jobs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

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
    histogram, most = [0] * _BINS, ordered[-1]
    for value in ordered:
        histogram[min(_BINS - 1, int(value / most * _BINS)) if most else 0] += 1
    median, p90, p99 = (percentile(ordered, percent) for percent in (50, 90, 99))
    return Distribution(len(ordered), ordered[0], median, p90, p99, most, histogram)
