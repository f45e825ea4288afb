"""Answers a selection on the embedded store, with what expressions give in the jobs' ads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa

from condorscope.model.ads.values import FAILED, AdExpression, Values, values_in, with_values
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.store.duckdb.ad_scans import AdScan
from condorscope.store.jobs import ScannedJobs
from condorscope.store.query import Order, Selection, column
from condorscope.store.sql.expression_order import TIE_BREAKERS, sorted_handles
from condorscope.store.sql.selection import SqlSelection
from condorscope.store.sql.session import Session

# A job's handle is its sequence number, or -1 - its place among the queued jobs.
_HANDLE = "seq"
_FEW_HANDLES, _HANDLES_AT_ONCE = 1000, 100_000


class DuckDbSelection(SqlSelection):
    """Implements `SelectedJobs`. `sorting` opens a second session, for the keys of a sort."""

    def __init__(
        self,
        session: Session,
        selection: Selection,
        queued: pa.Table | None,
        ads: Callable[[], AdScan],
        sorting: Callable[[], AbstractContextManager[Session]],
    ) -> None:
        super().__init__(session, selection, queued)
        self._ads, self._sorting = ads, sorting
        # With a constraint: a bit for each job that meets it, and the other conditions.
        self._matches: tuple[bytes, str] | None = None

    def seq_range(self) -> range:
        """Returns the sequence numbers from the first selected job to the last."""
        ends = f"SELECT min(seq), max(seq) FROM jobs WHERE {self._where}"
        low, high = self._run(ends).fetchall()[0]
        return range(0) if low is None else range(low, high + 1)

    def _leave_out_unread(self, damaged: Sequence[range] = ()) -> None:
        """Counts and drops the jobs whose ads are lost, or in a file that cannot be read."""
        in_damaged = (f"seq BETWEEN {seqs.start} AND {seqs.stop - 1}" for seqs in damaged)
        unread = " OR ".join(["attribute_count = 0", *in_damaged])
        counting = f"SELECT count(*) FROM jobs WHERE {self._where} AND ({unread})"
        if jobs := self._run(counting).fetchall()[0][0]:
            self.unread_jobs += jobs
            self._where += f" AND NOT ({unread})"

    def keep_matches(self, bits: bytes, damaged: Sequence[range]) -> None:
        """Narrows the selection to the sequence numbers whose bit is set."""
        self._leave_out_unread(damaged)
        # The bounds let DuckDB skip most of the table where the matches lie close together.
        first, end = len(bits) - len(bits.lstrip(b"\0")), len(bits.rstrip(b"\0"))
        self._where += f" AND seq >= {8 * first} AND seq < {8 * end}"
        self._matches = bits, self._where
        self._where += f" AND get_bit({self._bound(bits)}::BIT, seq::INT) = 1"

    def counts(self, keys: Sequence[str]) -> pa.Table:
        if keys or self._matches is None:
            return super().counts(keys)
        # NumPy looks up the bits three times as fast as DuckDB does.
        bits, where = np.frombuffer(self._matches[0], np.uint8), self._matches[1]
        jobs = len(self.queued_places())
        for batch in self._run(f"SELECT seq::INT FROM jobs WHERE {where}").to_arrow_reader(250_000):
            if len(seqs := np.asarray(batch[0])):
                first = int(seqs.min()) // 8
                is_match = np.unpackbits(bits[first : seqs.max() // 8 + 1])
                jobs += int(np.count_nonzero(is_match.take(seqs - np.int32(8 * first))))
        return pa.table({"jobs": pa.array([jobs] if jobs else [], pa.int64())})

    def _evaluated(self, jobs: pa.Table, expressions: Sequence[AdExpression]) -> ScannedJobs:
        values, is_read = self._ads().values_at(np.asarray(jobs[_HANDLE]), expressions)
        if is_read.all():
            return ScannedJobs(jobs, values)
        self.unread_jobs += int((~is_read).sum())
        rows = np.flatnonzero(is_read)
        return ScannedJobs(jobs.take(rows), [each.take(rows) for each in values])

    def scan(
        self, fields: Sequence[str], expressions: Sequence[AdExpression]
    ) -> Iterator[ScannedJobs]:
        if len(places := self.queued_places()):
            queued = self._queued.take(places)
            own = queued.select(fields).append_column(_HANDLE, pa.array(-1 - places))
            yield ScannedJobs(own, values_in(queued, expressions))
        if expressions:
            self._leave_out_unread()
        reading = (
            f"SELECT {', '.join([*map(column, fields), _HANDLE])} FROM jobs WHERE {self._where}"
        )
        tables = (
            self._run(f"{reading} AND seq >= {step.start} AND seq < {step.stop}").to_arrow_table()
            for step in self._ads().steps(self.seq_range())
        )
        if not expressions:
            yield from (ScannedJobs(table, []) for table in tables)
            return
        # A worker evaluates each step while the one before it is being used.
        with ThreadPoolExecutor(1) as beside:
            evaluating = (beside.submit(self._evaluated, table, expressions) for table in tables)
            for step, _ in pairwise(chain(evaluating, [None])):
                assert step is not None
                yield step.result()

    def _in_order_of(self, order: Order, limit: int | None, offset: int = 0) -> Iterator[pa.Table]:
        """Yields the jobs as `sorted_with_handles` does, in the order of an expression."""
        assert order.expression
        parts = self.scan(TIE_BREAKERS, [order.expression])
        with self._sorting() as session:
            for some in sorted_handles(
                session, parts, _HANDLE, order.descending, limit, _HANDLES_AT_ONCE
            ):
                handles, offset = np.asarray(some)[offset:], max(0, offset - len(some))
                yield self._with_handles(handles)

    def _with_handles(self, handles: np.ndarray) -> pa.Table:
        self._session.register(
            wanted=pa.table({_HANDLE: handles, "place": np.arange(len(handles))})
        )
        queued = self._queued.select(JOB_SCHEMA.names).take(-1 - handles[handles < 0])
        self._session.register(picked=queued.append_column(_HANDLE, pa.array(handles[handles < 0])))
        # A list lets DuckDB skip the parts of the table that have none of them.
        few = (
            ", ".join(map(str, [-1, *handles]))
            if len(handles) <= _FEW_HANDLES
            else "SELECT seq FROM wanted"
        )
        columns = ", ".join([*JOB_SCHEMA.names, _HANDLE])
        both = f"SELECT {columns} FROM jobs WHERE seq IN ({few}) UNION ALL FROM picked"
        ordered = f"SELECT {columns} FROM ({both}) JOIN wanted USING (seq) ORDER BY place"
        return self._run(ordered).to_arrow_table()

    def _with_values(self, jobs: pa.Table, expressions: Sequence[AdExpression]) -> pa.Table:
        """Drops the handles, and adds the values. In an unreadable ad, each is an error."""
        rows, handles = jobs.select(JOB_SCHEMA.names).cast(JOB_SCHEMA), np.asarray(jobs[_HANDLE])
        if not expressions:
            return rows
        is_stored = handles >= 0
        stored, _ = self._ads().values_at(handles[is_stored], expressions)
        queued = values_in(self._queued.take(-1 - handles[~is_stored]), expressions)
        places = np.argsort(np.argsort(~is_stored, kind="stable"))
        values = (Values.joined(both).take(places) for both in zip(stored, queued, strict=True))
        is_lost, error = (
            np.isin(handles, self._ads().lost),
            Values.repeated((FAILED, 0.0, ""), len(rows)),
        )
        return with_values(rows, expressions, (each.replaced(is_lost, error) for each in values))

    def page(
        self, order: Order, limit: int, offset: int = 0, expressions: Sequence[AdExpression] = ()
    ) -> pa.Table:
        if not limit:
            parts = []
        elif order.expression:
            parts = list(self._in_order_of(order, offset + limit, offset))
        else:
            parts = [self.page_with_handles(order, limit, offset, _HANDLE)]
        if not parts:
            return with_values(
                JOB_SCHEMA.empty_table(), expressions, [Values.listed([])] * len(expressions)
            )
        return pa.concat_tables(self._with_values(part, expressions) for part in parts)

    def stream(
        self, order: Order, limit: int | None, expressions: Sequence[AdExpression] = ()
    ) -> Iterator[pa.Table]:
        if expressions:
            # It reads from the session, which would end a result that is being streamed.
            self._ads()
        if order.expression:
            parts = self._in_order_of(order, limit)
        else:
            parts = self.sorted_with_handles(order, limit, _HANDLE)
        return (self._with_values(part, expressions) for part in parts)
