"""Groups the members that a scan yields, and puts the groups in order."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

from condorscope.analysis.stats.bins import bin_edges, bins
from condorscope.analysis.stats.groups import GroupTotals, Key, identity
from condorscope.analysis.stats.measures import Measure, Quantity, Read
from condorscope.analysis.stats.question import Grouping, StatsQuestion
from condorscope.analysis.stats.result import Figure, MeasureName
from condorscope.analysis.terms import Term
from condorscope.model.ads.ad import MIB
from condorscope.model.ads.values import Values

# Yields all members in parts: how many each has, and a way to read the given terms of them.
Scan = Callable[[Sequence[Term]], Iterable[tuple[int, Read]]]
_BEYOND = 1e308
# By the end of a field's name, the units in which a bin's edges should be round.
_BIN_UNITS = {"bytes": (MIB, 1024 * MIB), "seconds": (1, 60, 3600)}


class Group(NamedTuple):
    """One group's key, its period's start or its bin, its size, and its figures by measure."""

    key: Key
    period: float | None
    bin: tuple[float, float] | None
    members: int
    figures: dict[str, Figure]


@dataclass(frozen=True)
class GroupTable:
    """The groups within the limit, all of them as one, and how many keys are left out."""

    groups: list[Group]
    total: Group
    more_keys: int

    @property
    def more_count(self) -> int:
        return self.total.members - sum(group.members for group in self.groups)


def names_of(measures: Iterable[Measure]) -> list[MeasureName]:
    return [
        MeasureName(m.name, m.title, m.unit_field, m.is_total or m.function == "count")
        for m in measures
    ]


def _edges_for(term: Term, scan: Scan) -> list[float]:
    quantity = Quantity.of(term)
    measures = [Measure("", "", "quantile", quantity, share) for share in (0, 0.5, 1)]
    with ExitStack() as stack:
        totals = GroupTotals(measures, stack)
        for size, read in scan([term]):
            totals.add(size, [], read)
        totals.finish()
    least, median, most = (totals.figure(measure, -1).value or 0 for measure in measures)
    units = () if term.expression else _BIN_UNITS.get(term.written.rpartition("_")[2], ())
    unit = max((each for each in units if each <= median), default=min(units, default=1))
    return bin_edges(least, median, most, unit)


def _key_order(key: Key) -> list[tuple[Any, ...]]:
    """Numbers come first, then texts in any letter case, and undefined last."""
    return [(2,) if v is None else (1, v.lower(), v) if isinstance(v, str) else (0, v) for v in key]


def _ranked(by_key: Iterable[list[Group]], sort: str | None) -> list[list[Group]]:
    """Orders the keys. Where each has several groups, its largest figure places it."""
    ranked, name = (
        sorted(by_key, key=lambda groups: _key_order(groups[0].key)),
        (sort or "").removeprefix("-"),
    )
    sign = 1 if name == sort else -1

    def place(groups: list[Group]) -> float:
        if not name:
            return -sum(group.members for group in groups)
        known = [value for group in groups if (value := group.figures[name].value) is not None]
        return sign * max(known) if known else math.inf

    return ranked[::sign] if name == "key" else sorted(ranked, key=place)


def group_table(
    scan: Scan,
    question: StatsQuestion,
    grouping: Grouping,
    periods: tuple[Sequence[Term], Callable[[Read], Values]] | None = None,
) -> GroupTable:
    """`periods` gives the start of each member's period, and names the terms that it reads."""
    histogram, width = grouping.histogram, len(grouping.keys)
    edges = _edges_for(histogram, scan) if histogram else []
    with ExitStack() as stack:
        totals = GroupTotals(grouping.measures, stack)
        for size, read in scan([*grouping.terms, *(periods[0] if periods else ())]):
            keys = [read(term.written) for term in grouping.keys]
            keys += [bins(read(histogram.written), edges)] if histogram else []
            keys += [periods[1](read)] if periods else []
            totals.add(size, keys, read)
        totals.finish()
    bounds = [-_BEYOND, *edges, _BEYOND]

    def group(number: int, key: Key) -> Group:
        last = key[width] if len(key) > width else None
        assert not isinstance(last, str)
        own_bin = (
            (bounds[int(last)], bounds[int(last) + 1]) if histogram and last is not None else None
        )
        figures = {measure.name: totals.figure(measure, number) for measure in grouping.measures}
        return Group(key[:width], last if periods else None, own_bin, totals.count(number), figures)

    by_key: dict[Hashable, list[Group]] = {}
    for number, key in sorted(enumerate(totals.keys), key=lambda pair: _key_order(pair[1][width:])):
        by_key.setdefault(identity(key[:width]), []).append(group(number, key))
    shown = _ranked(by_key.values(), question.sort)[: question.limit]
    return GroupTable(
        [g for groups in shown for g in groups], group(-1, ()), len(by_key) - len(shown)
    )
