"""Writes batches to the embedded store, with their cursors, gaps and counts of finished jobs."""

import json
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.history import (
    Coverage,
    Cursor,
    Gap,
    JobBatch,
    Ledger,
    StoredExtent,
    WriteCounts,
)
from condorscope.model.units.times import moment
from condorscope.store.duckdb.database import Database
from condorscope.store.duckdb.job_writes import write_batch
from condorscope.store.duckdb.jobs import DuckDbJobs
from condorscope.store.duckdb.whole_ads import WholeAds
from condorscope.store.history import (
    DELETED_BEFORE,
    RETENTION,
    HistoryProgress,
    HistoryStore,
    HistoryStream,
    JobWrite,
    cursor_from,
    gap_from,
    gap_row,
)
from condorscope.store.sql.session import Session


class DuckDbHistory(HistoryStore):
    """Implements `HistoryStore`. Jobs, cursor, gap and counters commit in one transaction."""

    def __init__(self, database: Database, ads: WholeAds, jobs: DuckDbJobs) -> None:
        self._database, self._ads, self._jobs = database, ads, jobs
        self.ledger: Ledger | None = None
        # Held until `ledger` is renewed. Or an earlier write's could replace a later one's, and
        # the counters would go backwards.
        self._ledger_lock = threading.Lock()

    @contextmanager
    def updating_ledger(self, added: pa.Table | None = None) -> Iterator[Session]:
        """Opens a transaction, and renews `ledger` once it has committed.

        `added` has the jobs of a transaction that deletes none, which spares a scan of all jobs.
        """
        with self._ledger_lock:
            with self._database.writing() as session:
                yield session
                if self.ledger and added is not None:
                    after = read_ledger(session, self.ledger.extent.with_jobs(added))
                else:
                    after = read_ledger(session, read_extent(session))
            self.ledger = after

    def write(
        self,
        batch: JobBatch,
        progress: HistoryProgress | None = None,
        count_for: HistoryStream | None = None,
    ) -> WriteCounts:
        return self._write([JobWrite(batch, progress, count_for)])

    def write_together(self, writes: Sequence[JobWrite]) -> None:
        self._write(writes)

    def _write(self, writes: Sequence[JobWrite]) -> WriteCounts:
        batch = JobBatch.joined([write.batch for write in writes])
        schedds = batch.jobs["schedd"].unique().to_pylist()
        with ExitStack() as committing, self.updating_ledger(batch.jobs) as session:
            written, new = write_batch(session, self._ads, batch)
            counted = []
            for own, progress, stream in writes:
                is_own = pc.is_in(new["global_job_id"], own.jobs["global_job_id"].combine_chunks())
                counted += [(stream, new["outcome"].filter(is_own))] if stream else []
                new = new.select(["global_job_id", "outcome"]).filter(pc.invert(is_own))
                if progress:
                    _write_progress(session, progress)
            _count_finished(session, counted)
            # No sooner, since every reader checks the queues against the store anew meanwhile.
            committing.enter_context(self._jobs.revisions.writing(schedds))
        return written

    def cursor(self, stream: HistoryStream) -> Cursor | None:
        with self._database.reading() as session:
            text = session.value(
                "SELECT cursor FROM cursors WHERE (pool, schedd, kind) = (?, ?, ?)",
                [stream.pool, stream.schedd, stream.kind.value],
            )
        return None if text is None else cursor_from(json.loads(text))

    def replace_gap(self, gap: Gap, rest: Gap | None) -> None:
        with self.updating_ledger() as session:
            key = [gap.pool, gap.before_job]
            session.run("DELETE FROM gaps WHERE (pool, before_job) = (?, ?)", key)
            if rest:
                _add_gap(session, rest)


def _write_progress(session: Session, progress: HistoryProgress) -> None:
    stream, cursor = progress.stream, json.dumps(asdict(progress.cursor))
    key = [stream.pool, stream.schedd, stream.kind.value]
    update = "UPDATE cursors SET cursor = ? WHERE (pool, schedd, kind) = (?, ?, ?)"
    if not session.value(update, [cursor, *key]):
        insert = "INSERT INTO cursors VALUES (?, ?, ?, ?, ?)"
        session.run(insert, [*key, progress.covered_since, cursor])
    if progress.gap:
        _add_gap(session, progress.gap)


def _add_gap(session: Session, gap: Gap) -> None:
    session.run("INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?, ?)", gap_row(gap))


def _count_finished(
    session: Session, outcomes: Sequence[tuple[HistoryStream, pa.ChunkedArray]]
) -> None:
    ended = [
        {"pool": stream.pool, "schedd": stream.schedd, "outcome": outcome, "jobs": jobs}
        for stream, own in outcomes
        for outcome, jobs in Counter(own.to_pylist()).items()
    ]
    if ended:
        session.run(
            """MERGE INTO finished_counts c
               USING (SELECT pool, schedd, outcome, sum(jobs) AS jobs FROM ended GROUP BY ALL) e
               USING (pool, schedd, outcome)
               WHEN MATCHED THEN UPDATE SET jobs = c.jobs + e.jobs
               WHEN NOT MATCHED THEN INSERT""",
            ended=pa.Table.from_pylist(ended),
        )


def record_deletion(session: Session, limit: float) -> None:
    """Records that retention has deleted the jobs that ended before `limit`."""
    key, before = [RETENTION, DELETED_BEFORE], _deleted_before(session)
    session.run("DELETE FROM notes WHERE (kind, key) = (?, ?)", key)
    session.run("INSERT INTO notes VALUES (?, ?, ?)", [*key, json.dumps(max(limit, before or 0))])


def _deleted_before(session: Session) -> float | None:
    key = [RETENTION, DELETED_BEFORE]
    text = session.value("SELECT value FROM notes WHERE (kind, key) = (?, ?)", key)
    return None if text is None else float(text)


def read_extent(session: Session) -> StoredExtent:
    firsts = "SELECT schedd, min(finished_at) FROM jobs WHERE finished_at IS NOT NULL GROUP BY ALL"
    return StoredExtent(dict(session.rows(firsts)), _deleted_before(session))


def read_ledger(session: Session, extent: StoredExtent) -> Ledger:
    covered = "SELECT pool, schedd, covered_since FROM cursors WHERE kind = 'jobs' ORDER BY ALL"
    return Ledger(
        tuple(Coverage(pool, name, moment(since)) for pool, name, since in session.rows(covered)),
        tuple(map(gap_from, session.rows("FROM gaps ORDER BY until DESC, schedd"))),
        {row[:3]: row[3] for row in session.rows("FROM finished_counts")},
        extent,
    )
