"""Lays out the lines and the histogram of the Explore page, in percent of the drawing."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from condorscope.analysis.stats.bins import bin_edges, period_end
from condorscope.analysis.stats.groups import identity
from condorscope.analysis.stats.result import MeasureName, Stats, StatsRow
from condorscope.model.units import formatting
from condorscope.model.units.periods import time_zone
from condorscope.outputs.stats_columns import (
    edge_text,
    figure_text,
    key_cells,
    key_text,
    period_text,
)

TONES = 8
_MOST_LABELS, _MOST_MARKS = 4, 3000


class Mark(NamedTuple):
    """A point of a line, or the top left corner of a bar."""

    x: float
    y: float
    tone: int
    label: str
    row: StatsRow
    is_lower_bound: bool


@dataclass(frozen=True)
class Drawing:
    """The marks, the lines between them, and the labels of both axes with their places."""

    legend: list[tuple[int, str]]
    marks: list[Mark]
    lines: list[tuple[Mark, Mark]]
    bar_width: float
    # Of the value 0.
    base: float
    x_labels: list[tuple[float, str]]
    y_labels: list[tuple[float, str]]


def _series(stats: Stats) -> list[list[StatsRow]]:
    by_key: dict[Hashable, list[StatsRow]] = {}
    for row in stats.rows:
        if row.period or row.bin:
            by_key.setdefault(identity(tuple(row.key)), []).append(row)
    return list(by_key.values())[:TONES]


def _ticks(values: Sequence[float], measure: MeasureName) -> list[float]:
    """A few round values, from zero or below to just past the largest."""
    low, high = min(0, *values), max(0, *values)
    units = {"_seconds": (1, 60, 3600, 86400), "_bytes": (1, 2**10, 2**20, 2**30, 2**40)}
    sizes = next(
        (own for ending, own in units.items() if measure.unit_field.endswith(ending)), (1,)
    )
    unit = max(size for size in sizes if size == 1 or 2 * size <= high - low)
    # A histogram's edges for five times the range are about four steps of this one.
    wide = bin_edges(0, high - low or 1, 4 * (high - low) or 4, unit)
    step = max(wide[1] - wide[0], 1 if measure.is_amount and not measure.unit_field else 0)
    return [
        n * step
        for n in range(int(low // step), max(int(-(-high // step)), int(low // step) + 1) + 1)
    ]


def _spread(items: Sequence[tuple[float, str]]) -> Iterator[tuple[float, str]]:
    """Thins labels, so that they do not run into each other. A phone shows every second one."""
    last = -100.0
    for x, text in items:
        if x - last >= 100 / _MOST_LABELS:
            yield (last := x), text


def drawing(stats: Stats, measure: MeasureName) -> Drawing | None:
    """Lays out one measure over the periods or the bins. None if there is nothing to draw."""
    series = [
        [r for r in rows if r.figures[measure.name].value is not None] for rows in _series(stats)
    ]
    if not (rows := [row for own in series for row in own]) or len(rows) > _MOST_MARKS:
        return None
    ticks = _ticks([row.figures[measure.name].value or 0 for row in rows], measure)
    edges = sorted({edge for row in rows for edge in row.bin or ()})
    times = sorted({row.period.timestamp(): row.period for row in rows if row.period}.items())
    width = 100 / (len(edges) - 1) if edges else 0

    def y_of(value: float) -> float:
        return round(100 * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 2)

    def x_of_time(time: float) -> float:
        span = times[-1][0] - times[0][0]
        return round(100 * (time - times[0][0]) / span, 2) if span else 50

    def mark(tone: int, row: StatsRow) -> Mark:
        figure = row.figures[measure.name]
        label = f"{', '.join(key_cells(stats, row))}: {figure_text(stats, measure, figure)}"
        if row.bin:
            x = round(width * (edges.index(row.bin[0]) + 0.05 + 0.9 * tone / len(series)), 2)
        else:
            x = x_of_time(row.period.timestamp() if row.period else 0)
        return Mark(
            x, y_of(figure.value or 0), (tone + 1) % TONES, label, row, figure.is_lower_bound
        )

    def follows(before: StatsRow, after: StatsRow) -> bool:
        if not (before.period and after.period and stats.per):
            return False
        end = period_end(before.period.timestamp(), stats.per, time_zone(stats.zone))
        return end == after.period.timestamp()

    marks = [[mark(tone, row) for row in own] for tone, own in enumerate(series)]
    labels = [(round(n * width, 2), edge_text(stats, edge)) for n, edge in enumerate(edges)]
    labels += [(x_of_time(time), period_text(stats, start)) for time, start in times]
    write = formatting.in_unit_of(measure.unit_field)
    return Drawing(
        legend=[
            (own[0].tone, ", ".join(map(key_text, stats.by, own[0].row.key)))
            for own in marks
            if own and stats.by
        ],
        marks=[each for own in marks for each in own],
        lines=[(a, b) for own in marks for a, b in pairwise(own) if follows(a.row, b.row)],
        bar_width=round(0.9 * width / len(series), 2),
        base=y_of(0),
        x_labels=list(_spread(labels)),
        y_labels=[
            (y_of(tick), (formatting.span if write is formatting.duration else write)(tick))
            for tick in ticks
        ],
    )
