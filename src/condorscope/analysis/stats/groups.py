"""Sums up measures for each group, a part of the jobs or machines at a time."""

import math
from collections.abc import Hashable, Sequence
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from condorscope.analysis.stats.measures import Floats, Measure, Numbers, Quantity, Read
from condorscope.analysis.stats.quantiles import GroupedNumbers
from condorscope.analysis.stats.result import Figure
from condorscope.model.ads.values import JsonValue, Values, distinct_rows
from condorscope.model.errors import LimitExceeded

MOST_GROUPS = 100_000
Key = tuple[JsonValue, ...]
Groups = NDArray[np.intp]


def identity(key: Key) -> Hashable:
    """To Python, true is 1. Here only 1 and 1.0 are the same."""
    return tuple((isinstance(value, bool), value) for value in key)


def _grown(array: Floats, size: int, fill: float) -> Floats:
    return np.concatenate([array, np.full(size - len(array), fill)])


class _Tally:
    """What is needed of one quantity, for each group."""

    def __init__(self, measures: Sequence[Measure], stack: ExitStack) -> None:
        self._functions = {measure.function for measure in measures}
        self._shares = sorted({m.quantile for m in measures if m.function == "quantile"})
        self._numbers = GroupedNumbers(stack) if self._shares else None
        self._sums = {name: np.zeros(0) for name in ("known", "weight", "sum")}
        # `growing` is the least of the numbers that still grow. `max` is kept as the least of -x.
        self._least = {name: np.zeros(0) for name in ("min", "max", "growing")}

    def _grow(self, size: int) -> None:
        self._sums = {name: _grown(sums, size, 0) for name, sums in self._sums.items()}
        self._least = {name: _grown(least, size, math.inf) for name, least in self._least.items()}

    def add(self, groups: Groups, counts: Floats, numbers: Numbers) -> None:
        """`counts` says how often each group is among `groups`."""
        self._grow(size := len(counts))
        values, known, weights, growing = numbers
        if growing is not None:
            np.minimum.at(self._least["growing"], groups[growing & known], values[growing & known])
        if not known.all():
            rows = np.flatnonzero(known)
            groups, values = groups.take(rows), values.take(rows)
            weights = None if weights is None else weights.take(rows)
            counts = np.bincount(groups, minlength=size).astype(np.float64)
        self._sums["known"] += counts
        self._sums["weight"] += counts if weights is None else np.bincount(groups, weights, size)
        if self._functions & {"sum", "mean"}:
            self._sums["sum"] += np.bincount(
                groups, values if weights is None else values * weights, size
            )
        for function, sign in (("min", 1), ("max", -1)):
            if function in self._functions:
                np.minimum.at(self._least[function], groups, sign * values)
        if self._numbers:
            self._numbers.add(groups, values)

    def finish(self, size: int) -> None:
        """Works out the quantiles, and appends to each array the figure of all groups together."""
        self._grow(size)
        if self._numbers:
            counts = self._sums["known"].astype(np.int64)
            self._quantiles, self._above = self._numbers.quantiles(counts, self._shares)
        self._sums = {name: np.append(sums, sums.sum()) for name, sums in self._sums.items()}
        self._least = {n: np.append(a, a.min(initial=math.inf)) for n, a in self._least.items()}

    def figure(self, measure: Measure, group: int, members: int) -> Figure:
        known, weight, value = (
            float(self._sums[name][group]) for name in ("known", "weight", "sum")
        )
        # A figure can still rise if a growing number is at or below this.
        decided_by = math.inf
        if measure.function == "quantile":
            place = group, self._shares.index(measure.quantile)
            value, decided_by = self._quantiles[place], self._above[place]
        elif measure.function == "mean":
            value = value / weight if weight else math.nan
        elif measure.function == "min":
            value = decided_by = self._least["min"][group]
        elif measure.function == "max":
            value = -self._least["max"][group]
        if not math.isfinite(value) or not (known or (measure.is_total and not members)):
            return Figure(None, int(known))
        growing = self._least["growing"][group]
        can_rise = (math.isfinite(growing) and growing <= decided_by) or (
            measure.is_total and known < members
        )
        return Figure(float(value) + 0.0, int(known), bool(can_rise))


class GroupTotals:
    """The groups found so far, each with its measures. The group -1 is all of them together."""

    def __init__(self, measures: Sequence[Measure], stack: ExitStack) -> None:
        self.keys: list[Key] = []
        self._places: dict[Hashable, int] = {}
        self._counts = np.zeros(0)
        self._quantities: dict[str, Quantity] = {
            m.quantity.name: m.quantity for m in measures if m.quantity
        }
        self._tallies = {
            name: _Tally([m for m in measures if m.quantity and m.quantity.name == name], stack)
            for name in self._quantities
        }

    def _place_of(self, key: Key) -> int:
        if (place := self._places.setdefault(identity(key), len(self.keys))) == len(self.keys):
            self.keys.append(key)
        return place

    def _groups_of(self, keys: Sequence[Values], size: int) -> Groups:
        by_key = [values.distinct() for values in keys]
        if len(by_key) == 1:
            positions, examples = by_key[0][0], [by_key[0][1]]
        else:
            positions, rows = distinct_rows((own for own, _ in by_key), size)
            examples = [values.take(own[rows]) for own, values in by_key]
        places = [self._place_of(())] if not keys else []
        if examples and len(examples[0]) <= MOST_GROUPS:
            places = list(
                map(self._place_of, zip(*(each.to_json() for each in examples), strict=True))
            )
        if not places or len(self.keys) > MOST_GROUPS:
            raise LimitExceeded(
                f"That makes over {MOST_GROUPS:,} groups. Group by fewer keys, by a longer period "
                "or by rounded values, as in floor(DiskUsage / 1000000), or ask for a histogram."
            )
        return np.array(places, np.intp).take(positions)

    def add(self, size: int, keys: Sequence[Values], read: Read) -> None:
        """Adds so many members, given their keys, and a way to read what is measured."""
        if not size:
            return
        groups = self._groups_of(keys, size)
        counts = np.bincount(groups, minlength=len(self.keys)).astype(np.float64)
        self._counts = _grown(self._counts, len(counts), 0) + counts
        for name, tally in self._tallies.items():
            tally.add(groups, counts, self._quantities[name].numbers(read))

    def finish(self) -> None:
        self._counts = np.append(self._counts, self._counts.sum())
        for tally in self._tallies.values():
            tally.finish(len(self.keys))

    def count(self, group: int) -> int:
        return int(self._counts[group])

    def figure(self, measure: Measure, group: int) -> Figure:
        if measure.quantity is None:
            return Figure(self.count(group), self.count(group))
        return self._tallies[measure.quantity.name].figure(measure, group, self.count(group))
