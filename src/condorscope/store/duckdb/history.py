"""Writes batches to the embedded store, with their cursors, gaps and counts of finished jobs."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.history import (
    Coverage,
    Cursor,
    Gap,
    JobBatch,
    Ledger,
    WriteCounts,
)
from condorscope.model.units.times import moment
from condorscope.store.duckdb.database import Database
from condorscope.store.duckdb.job_writes import write_batch
from condorscope.store.duckdb.jobs import DuckDbJobs
from condorscope.store.duckdb.whole_ads import WholeAds
from condorscope.store.history import (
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

    @contextmanager
    def updating_ledger(self) -> Iterator[Session]:
        """Opens a transaction, and renews `ledger` once it has committed."""
        with self._database.writing() as session:
            yield session
            after = read_ledger(session)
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
        with self.updating_ledger() as session:
            written, new = write_batch(session, self._ads, batch)
            counted = []
            for own, progress, stream in writes:
                is_own = pc.is_in(new["global_job_id"], own.jobs["global_job_id"].combine_chunks())
                counted += [(stream, new["outcome"].filter(is_own))] if stream else []
                new = new.select(["global_job_id", "outcome"]).filter(pc.invert(is_own))
                if progress:
                    _write_progress(session, progress)
            _count_finished(session, counted)
        if written.new_jobs or written.replaced_jobs:
            self._jobs.mark_changed(batch.jobs["schedd"].unique().to_pylist())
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


def read_ledger(session: Session) -> Ledger:
    covered = "SELECT pool, schedd, covered_since FROM cursors WHERE kind = 'jobs' ORDER BY ALL"
    return Ledger(
        tuple(Coverage(pool, name, moment(since)) for pool, name, since in session.rows(covered)),
        tuple(map(gap_from, session.rows("FROM gaps ORDER BY until DESC, schedd"))),
        {row[:3]: row[3] for row in session.rows("FROM finished_counts")},
    )
