"""Turns times into periods and numbers into the bins of a histogram, so that each is a key."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from itertools import count, takewhile

import numpy as np

from condorscope.analysis.stats.measures import Floats
from condorscope.model.ads.texts import Mask
from condorscope.model.ads.values import REAL, UNDEFINED, Values, distinct_rows

PERIODS = ("hour", "day", "week", "month", "year")
# Every zone's periods begin at a multiple of this.
_QUARTER_HOUR = 900
_BINS, _MOST_DECADES, _SKEWED = 20, 9, 20
_A_LITTLE_MORE = {"hour": 1.01 / 24, "day": 1.5, "week": 7.5, "month": 32, "year": 367}


def period_start(time: float, unit: str, zone: tzinfo) -> float:
    """Returns when the period began that a time lies in. A week begins on Monday."""
    local = datetime.fromtimestamp(time, zone).replace(minute=0, second=0, microsecond=0)
    if unit != "hour":
        local = local.replace(hour=0, fold=0) - timedelta(local.weekday() if unit == "week" else 0)
    if unit in ("month", "year"):
        local = local.replace(day=1, month=local.month if unit == "month" else 1)
    return local.timestamp()


def period_end(start: float, unit: str, zone: tzinfo) -> float:
    return period_start(start + _A_LITTLE_MORE[unit] * 86400, unit, zone)


def _keys(numbers: Floats, known: Mask) -> Values:
    return Values.of_numbers(np.where(known, np.int8(REAL), np.int8(UNDEFINED)), numbers)


def periods(times: Floats, known: Mask, unit: str, zone: tzinfo) -> Values:
    """Returns the start of each time's period."""
    quarters = times.astype(np.int64) // _QUARTER_HOUR * known
    positions, examples = distinct_rows([quarters], len(times))
    starts = [
        period_start(quarter * _QUARTER_HOUR, unit, zone) for quarter in quarters[examples].tolist()
    ]
    return _keys(np.array(starts).take(positions), known)


def _round_steps(first_power: int) -> Iterator[float]:
    """1, 2, 5, 10, 20 and so on, from a power of ten."""
    return (float(f"{(1, 2, 5)[n % 3]}e{first_power + n // 3}") for n in count())


def bin_edges(least: float, median: float, most: float, unit: float = 1) -> list[float]:
    """Chooses round edges around some numbers, in multiples of `unit`.

    The bins are equally wide, unless a few large numbers would then leave all others in one.
    """
    least, median, most = (min(max(x / unit, -1e300), 1e300) for x in (least, median, most))
    if least >= 0 and most > _SKEWED * median and most > 1e-290:
        lowest = max(least or median / 10, most / 10**_MOST_DECADES)
        steps = _round_steps(math.floor(math.log10(lowest)))
        edges = [0.0, *takewhile(lambda edge: edge <= 2.5 * most, steps)]
        edges = edges[: int(np.searchsorted(edges, most, "right")) + 1]
        edges = edges[int(np.searchsorted(edges, least, "right")) - 1 :]
    else:
        width = (
            max((most - least) / _BINS, abs(most) * 1e-9, 1e-290)
            if most > least
            else abs(most) or 1
        )
        step = next(step for step in _round_steps(math.floor(math.log10(width))) if step >= width)
        wanted = range(math.floor(least / step) - 1, math.floor(most / step) + 3)
        edges = [float(f"{number * step:.12g}") for number in wanted]
    return [edge * unit for edge in edges]


def bins(values: Values, edges: list[float]) -> Values:
    """Returns the number of each value's bin. 0 is below the first edge."""
    places = np.searchsorted(edges, values.numbers, "right").astype(np.float64)
    return _keys(places, values.is_number)
