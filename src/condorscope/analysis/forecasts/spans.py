"""The waits or the runs of many jobs as arrays, with what makes one job like another."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from condorscope.analysis.forecasts.survival import Flags, Floats

Codes = NDArray[np.int64]

# Like jobs that begin in the same quarter of an hour are one burst.
_BURST_SECONDS = 900


class Likeness(NamedTuple):
    """What a forecast knows of a job. Equal codes mean the same owner, work or request."""

    owner: int
    work: int
    request: int
    # For a wait: how many of the owner's jobs were waiting when this one joined them.
    ahead: float = 0


@dataclass(frozen=True)
class Spans:
    """Waits or runs, in the order in which they began, each with its job's `Likeness`."""

    begin: Floats
    # Infinite while it lasts.
    end: Floats
    # False if it was cut short, as by a removal, and so would have lasted longer.
    is_whole: Flags
    owner: Codes
    work: Codes
    request: Codes
    ahead: Floats
    # Each job's place in whatever the spans were made from.
    row: Codes

    @classmethod
    def of(
        cls,
        begin: Floats,
        end: Floats,
        is_whole: Flags,
        codes: tuple[Codes, Codes, Codes],
        jobs_in_line: int = 0,
    ) -> "Spans":
        """Orders the spans, and leaves out those with a NaN for a time or an end before the begin.

        `codes` has the owners, works and requests. For waits, `jobs_in_line` is how many waiting
        jobs each span stands for, which is more than one in a sample.
        """
        rows = np.flatnonzero(end >= begin)
        rows = rows[np.argsort(begin[rows], kind="stable")]
        owner, work, request = (code[rows] for code in codes)
        begin, end, ahead = begin[rows], end[rows], np.zeros(len(rows))
        if jobs_in_line:
            ahead = _count_ahead(begin, end, owner) * jobs_in_line
        return cls(begin, end, is_whole[rows], owner, work, request, ahead, rows)

    def __len__(self) -> int:
        return len(self.begin)

    def take(self, places: Codes) -> "Spans":
        return Spans(*(getattr(self, each.name)[places] for each in fields(self)))

    def likeness(self, place: int) -> Likeness:
        return Likeness(*(getattr(self, name)[place].item() for name in Likeness._fields))

    def ranks_in_bursts(self) -> Codes:
        """Numbers the jobs of each burst from 1. A rank depends on no later job."""
        keys = self.begin // _BURST_SECONDS, self.owner, self.work, self.request
        order, places = np.lexsort(keys), np.arange(len(self))
        is_first = np.ones(len(self), bool)
        is_first[1:] = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
        ranks = np.empty_like(places)
        ranks[order] = places - np.maximum.accumulate(places * is_first) + 1
        return ranks


def _count_ahead(begin: Floats, end: Floats, owner: Codes) -> Floats:
    """Counts for each span those of its owner that came before it and had not ended."""
    order = np.lexsort((np.concatenate([begin, end]), np.tile(owner, 2)))
    open_then = np.empty(len(order))
    open_then[order] = np.repeat([1.0, -1.0], len(begin))[order].cumsum()
    return open_then[: len(begin)] - 1
