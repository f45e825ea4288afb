"""Exact quantiles of each group, with the numbers kept in temporary files and not in memory."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from condorscope.analysis.stats.measures import Floats

Counts = NDArray[np.int64]


def scratch_file() -> BinaryIO:
    return tempfile.TemporaryFile()


def _quantiles(numbers: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Interpolates between the two nearest numbers, as NumPy does. Also returns the upper ones."""
    places = shares * (len(numbers) - 1)
    below, above = np.floor(places).astype(np.intp), np.ceil(places).astype(np.intp)
    # With one place at a time, NumPy uses the processor's vector instructions.
    start = 0
    for place in sorted({*below, *above}):
        numbers[start:].partition(place - start)
        start = place + 1
    return numbers[below] + (numbers[above] - numbers[below]) * (places - below), numbers[above]


class GroupedNumbers:
    """Gathers numbers with their groups. Its files last until `stack` closes."""

    def __init__(self, stack: ExitStack) -> None:
        self._by_part, self._by_group = (stack.enter_context(scratch_file()) for _ in range(2))
        # For each part: its groups, and how many numbers of each it has.
        self._parts: list[tuple[NDArray[np.intp], Counts]] = []

    def add(self, groups: NDArray[np.intp], numbers: Floats) -> None:
        counts = np.bincount(groups)
        present = np.flatnonzero(counts)
        if len(present) > 1:
            # NumPy sorts 16-bit keys in linear time.
            keys = groups.astype(np.uint16) if len(counts) <= 2**16 else groups
            numbers = numbers.take(np.argsort(keys, kind="stable"))
        self._by_part.write(np.ascontiguousarray(numbers).data)
        self._parts.append((present, counts[present]))

    def quantiles(self, counts: Counts, shares: Sequence[float]) -> tuple[Floats, Floats]:
        """Returns a row for each group and a last one for all, with a column for each share.

        The second table has the nearest number at or above each quantile.
        """
        found = np.full((2, len(counts) + 1, len(shares)), np.nan)
        if not (total := int(counts.sum())):
            return found[0], found[1]
        numbers = np.asarray(np.memmap(self._by_group, np.float64, "w+", shape=total))
        free = np.cumsum(counts) - counts
        self._by_part.seek(0)
        for groups, sizes in self._parts:
            part = np.frombuffer(self._by_part.read(8 * int(sizes.sum())))
            shifts = np.repeat(free[groups] - (np.cumsum(sizes) - sizes), sizes)
            numbers[shifts + np.arange(len(part))] = part
            free[groups] += sizes
        wanted = np.array(shares)
        for group in np.flatnonzero(counts):
            found[:, group] = _quantiles(numbers[free[group] - counts[group] : free[group]], wanted)
        found[:, -1] = _quantiles(numbers, wanted)
        return found[0], found[1]
