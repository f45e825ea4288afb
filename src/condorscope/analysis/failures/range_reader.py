"""Reads the endings of a range from the store and the queues, in parts of a bounded size."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.failures.endings import (
    FIELDS,
    earlier_endings,
    failed_attempts,
    last_endings,
)
from condorscope.collect.job_reader import JobReader
from condorscope.model.tables import kept
from condorscope.store.query import Selection

JOBS_IN_A_PART = 100_000
# A range with more jobs is cut into so many equal periods, and each of those again if need be.
_CUTS = 16
_KEYS_IN_A_QUERY, _NO_LIMIT = 10_000, 10**12
_WORK = {"role": ["work"]}


def _periods(reader: JobReader, start: float, end: float) -> list[tuple[float, int]]:
    """Cuts a range into periods of at most a part's jobs, and returns their starts and sizes."""
    starts = np.linspace(start, end, _CUTS, endpoint=False).tolist()
    with reader.select(Selection(_WORK, start, end)) as selected:
        sizes = -np.diff([*selected.counts_since(starts), 0])
    periods: list[tuple[float, int]] = []
    for (since, until), size in zip(pairwise([*starts, end]), sizes.tolist(), strict=True):
        is_too_large = size > JOBS_IN_A_PART and until - since > 1
        periods += _periods(reader, since, until) if is_too_large else [(since, size)]
    return periods


def _parts(reader: JobReader, start: float, end: float) -> Iterator[tuple[float, float]]:
    """Joins neighbouring periods into as few parts as will hold them, each a start and an end."""
    starts, filled = [start], 0
    for since, size in _periods(reader, start, end):
        if filled and size and filled + size > JOBS_IN_A_PART:
            starts.append(since)
            filled = 0
        filled += size
    return pairwise([*starts, end])


def _changed_between(queued: pa.Table, start: float, end: float) -> pa.ChunkedArray:
    changed = queued["status_since"]
    return pc.and_(pc.greater_equal(changed, start), pc.less(changed, end))


class RangeReader:
    """Reads the endings of one range, a part at a time."""

    def __init__(
        self,
        reader: JobReader,
        queued: pa.Table,
        posts: Mapping[tuple[str, int], int],
        start: float,
        end: float,
    ) -> None:
        self._reader, self._start, self._end = reader, start, end
        self._posts = posts
        queued = queued.select([*FIELDS, "role", "starts"])
        self._held = self._in_range(kept(queued, pc.equal(queued["status"], "held")))
        self._started = kept(queued, pc.greater(queued["starts"], 0))

    def _in_range(self, queued: pa.Table) -> pa.Table:
        is_work = pc.equal(queued["role"], "work")
        wanted = pc.and_(is_work, _changed_between(queued, self._start, self._end))
        return queued.select(FIELDS).filter(wanted)

    def _stored(self, selection: Selection) -> pa.Table:
        with self._reader.select(selection) as selected:
            jobs = selected.fields(FIELDS, _NO_LIMIT).cast(self._held.schema)
        # A job that has been stored since the queues were looked at counts once, as it was then.
        return kept(jobs, pc.invert(pc.is_in(jobs["global_job_id"], self._held["global_job_id"])))

    def _jobs_of(self, attempts: pa.Table, at_hand: pa.Table, until: float) -> pa.Table:
        """The range's jobs that some attempts are of: at hand, still queued, or finished later."""
        keys = attempts["global_job_id"].unique()

        def among(jobs: pa.Table) -> pa.Table:
            return jobs.filter(pc.is_in(jobs["global_job_id"], keys))

        found = [among(at_hand), among(self._held), self._in_range(among(self._started))]
        known = pa.concat_tables(found)["global_job_id"]
        later = keys.filter(pc.invert(pc.is_in(keys, known))).to_pylist()
        for first in range(0, len(later), _KEYS_IN_A_QUERY) if until != self._end else ():
            named = {**_WORK, "global_job_id": later[first : first + _KEYS_IN_A_QUERY]}
            found.append(self._stored(Selection(named, until, self._end)))
        return pa.concat_tables(found)

    def endings(self) -> Iterator[pa.Table]:
        """Yields at least one table. Each is unsorted, and later than the one before."""
        for since, until in _parts(self._reader, self._start, self._end):
            stored = self._stored(Selection(_WORK, since, until))
            held = self._held.filter(_changed_between(self._held, since, until))
            endings = [last_endings(pa.concat_tables([stored, held]), self._posts)]
            if len(
                attempts := failed_attempts(self._reader.stored.troubled_attempts(since, until))
            ):
                endings.append(earlier_endings(attempts, self._jobs_of(attempts, stored, until)))
            yield pa.concat_tables(endings)
