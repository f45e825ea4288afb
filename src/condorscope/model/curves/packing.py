"""Thins the curve of an attempt that has ended, and packs it into a few bytes.

Every point that is kept is one that was reported. The bytes are a list of variable-length
integers: the start, the slot's sizes, the number of points, which series follow, and then each
series as its steps from point to point.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from operator import sub
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from condorscope.model.ads.ad import KIB, MIB
from condorscope.model.curves.points import CurvePoint
from condorscope.model.rows import schema_of, to_table

# With its key, its date and the store's own needs, an attempt then stays under 200 bytes.
MOST_BYTES = 120
_MOST_POINTS = 14
# How many stored units make one of the field's. They are part of the store's format.
_SIZES = {"slot_cores": 100, "slot_memory_bytes": 1 / MIB, "slot_gpus": 100}
_SERIES = {
    "cpu_cores": 100,
    "memory_bytes": 1 / KIB,
    "disk_bytes": 1 / KIB,
    "busy_gpus": 100,
    "mean_busy_gpus": 100,
    "gpu_memory_bytes": 1 / MIB,
}
# For this long a slot may still show the memory that the job's ad had from an earlier attempt.
_INHERITED_SECONDS = 60
_UNKNOWN = -1


class PackedCurve(NamedTuple):
    """The thinned points of one attempt."""

    job: int
    # The time of its last point, by which retention goes.
    ended_at: int
    data: bytes


PACKED_SCHEMA = schema_of(PackedCurve)


def _encoded(numbers: Sequence[int]) -> bytes:
    data = bytearray()
    for number in numbers:
        rest = 2 * number if number >= 0 else -2 * number - 1
        while rest > 127:
            data.append(rest & 127 | 128)
            rest >>= 7
        data.append(rest)
    return bytes(data)


def _decoded(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield -(number + 1) // 2 if number % 2 else number // 2
            number = shift = 0


def _in_units(values: Sequence[float | None], scale: float) -> list[int]:
    if values.count(None) == len(values):
        return [_UNKNOWN] * len(values)
    return [_UNKNOWN if value is None else round(value * scale) for value in values]


def _by_importance(series: Sequence[list[int]], length: int) -> tuple[list[int], int]:
    """Ranks an attempt's points, and says how many must stay: its ends and each series' peak."""
    needed = dict.fromkeys([0, length - 1, *(each.index(max(each)) for each in series)])
    cpu, others = series[0], list[int]()
    if steps := [abs(after - before) for before, after in pairwise(cpu)]:
        # Both sides of the largest step show when a job stopped working, or began to.
        steepest = steps.index(max(steps))
        others += steepest, steepest + 1, cpu.index(min(cpu))
    others += (length * part // 16 for part in (8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15))
    return list(needed | dict.fromkeys(others)), len(needed)


def _packed(points: Sequence[CurvePoint]) -> bytes:
    columns: dict[str, Any] = dict(zip(CurvePoint._fields, zip(*points, strict=True), strict=True))
    series = [_in_units(columns[name], scale) for name, scale in _SERIES.items()]
    present = [each for each in series if max(each) != _UNKNOWN]
    which = sum(1 << place for place, each in enumerate(series) if max(each) != _UNKNOWN)
    start = points[0].started_at
    sizes = [_in_units(columns[name][-1:], scale)[0] for name, scale in _SIZES.items()]
    ages = [time - start for time in columns["time"]]
    ranked, needed = _by_importance(series, len(points))
    count = min(len(ranked), _MOST_POINTS)
    while True:
        kept, numbers = sorted(ranked[:count]), [start, *sizes, count, which]
        for each in (ages, *present):
            values = [each[place] for place in kept]
            numbers += map(sub, values, [0, *values])
        if len(data := _encoded(numbers)) <= MOST_BYTES or count == needed:
            return data
        count = max(needed, count * MOST_BYTES // len(data))


def unpacked(curve: PackedCurve) -> list[CurvePoint]:
    numbers = _decoded(curve.data)

    def value(units: int, scale: float) -> Any:
        return None if units == _UNKNOWN else units / scale

    def series() -> list[int]:
        return list(accumulate(next(numbers) for _ in range(count)))

    start = next(numbers)
    sizes = {name: value(next(numbers), scale) for name, scale in _SIZES.items()}
    count, which = next(numbers), next(numbers)
    ages = series()
    used = {name: series() for place, name in enumerate(_SERIES) if which >> place & 1}
    return [
        CurvePoint(
            job=curve.job,
            started_at=start,
            time=start + age,
            **{name: value(each[place], _SERIES[name]) for name, each in used.items()},
            **sizes,
        )
        for place, age in enumerate(ages)
    ]


def _without_inherited(points: list[CurvePoint]) -> list[CurvePoint]:
    """A peak cannot fall, so a higher one at the very start is an earlier attempt's."""
    later = points[-1].memory_bytes
    for place, point in enumerate(points):
        if point.time - point.started_at > _INHERITED_SECONDS:
            break
        following = (each.memory_bytes for each in points[place + 1 :] if each.memory_bytes)
        if later and (point.memory_bytes or 0) > min(following, default=later):
            points[place] = point._replace(memory_bytes=None)
    return points


def _as_list(column: pa.ChunkedArray) -> list[Any]:
    """Does what `to_pylist` does, several times as fast."""
    values: list[Any] = np.where(column.is_null(), np.array(None), column).tolist()
    return values


def attempts_of(points: pa.Table, packed: pa.Table | None = None) -> Iterator[list[CurvePoint]]:
    """Yields the points of each attempt in order of time, from whole and from packed curves."""
    rows = list(map(CurvePoint._make, zip(*map(_as_list, points.columns), strict=True)))
    for curve in packed.to_pylist() if packed else ():
        rows += unpacked(PackedCurve(**curve))
    # Two servers can have stored one point, and a write can have broken off before a deletion.
    distinct = {row[:3]: row for row in reversed(rows)}
    for _, places in groupby(sorted(distinct), key=lambda place: place[:2]):
        yield _without_inherited([distinct[place] for place in places])


def packed_curves(points: pa.Table) -> pa.Table:
    """Makes a row of `PackedCurve` for each attempt that has any of these points."""
    curves = [PackedCurve(own[0].job, own[-1].time, _packed(own)) for own in attempts_of(points)]
    return to_table(PackedCurve, curves)
