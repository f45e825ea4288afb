"""Reads jobs, their ads and their attempts from the embedded store."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.texts import AdTexts, joined
from condorscope.model.history import JobBatch
from condorscope.model.jobs.attempts import ATTEMPT_SCHEMA
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.units.times import DAY
from condorscope.store.duckdb.ad_scans import AdScan, RecentMatches
from condorscope.store.duckdb.database import Database
from condorscope.store.duckdb.job_writes import attempts_among, stored_among
from condorscope.store.duckdb.schema import KEY_HASH
from condorscope.store.duckdb.selection import DuckDbSelection
from condorscope.store.duckdb.whole_ads import WholeAds
from condorscope.store.jobs import JobStore, NextJobs, Runner
from condorscope.store.query import Selection, column
from condorscope.store.revisions import Revisions

_THIS_JOB = f"key_hash = {KEY_HASH.format('$1')} AND global_job_id = $1"
# More than can be stored between a caller's look at the queues and its selection.
_LATEST_JOBS = 20_000


class DuckDbJobs(JobStore):
    """Implements `JobStore` on the tables `jobs` and `attempts`, and the files of ads."""

    def __init__(self, database: Database, ads: WholeAds, run: Runner) -> None:
        self._database, self._ads, self._run = database, ads, run
        self.revisions, self._matches = Revisions(), RecentMatches()

    def revision_of(self, schedds: Iterable[str | None]) -> int:
        return self.revisions.of(schedds)

    @contextmanager
    def select(
        self,
        selection: Selection,
        queued: pa.Table | None = None,
        seconds: float | None = None,
        streams: bool = False,
    ) -> Iterator[DuckDbSelection]:
        with self._database.reading(None if streams else seconds and 2 * seconds) as session:
            ads = cache(lambda: AdScan(self._ads, session, self._run, seconds or DAY))
            sorting = self._database.outside_transaction
            selected = DuckDbSelection(session, selection, queued, ads, sorting)
            if queued is not None and len(queued):
                first = session.value("SELECT next_seq FROM sequence") - _LATEST_JOBS
                latest = session.table("SELECT global_job_id FROM jobs WHERE seq >= ?", [first])
                selected.drop_queued(latest["global_job_id"].combine_chunks())
            if selection.constraint is not None and (seqs := selected.seq_range()):
                selected.keep_matches(*ads().matching(selection.constraint, seqs, self._matches))
            yield selected

    def finished_among(self, keys: pa.Table, since: float | None = None) -> pa.Array:
        with self._database.reading() as session:
            if since is None:
                return stored_among(session, keys)["global_job_id"].combine_chunks()
            # A queue's keys all begin with its schedd's name, and few of them have finished.
            wanted = keys["global_job_id"]
            near = session.table(
                "SELECT global_job_id FROM jobs WHERE finished_at >= ? "
                "AND global_job_id BETWEEN ? AND ?",
                [since, *pc.min_max(wanted).as_py().values()],
            )["global_job_id"].combine_chunks()
        return wanted.filter(pc.is_in(wanted, near)).combine_chunks()

    def job(self, global_job_id: str) -> tuple[pa.Table, dict[str, str]] | None:
        with self._database.reading() as session:
            row = session.table(f"FROM jobs WHERE {_THIS_JOB}", [global_job_id])
            if not len(row):
                return None
            (ads,) = self._ads.some(session, np.asarray(row["seq"]))
            return row.select(JOB_SCHEMA.names).cast(JOB_SCHEMA), ads.ad(0)

    def ads_of(self, keys: Sequence[str], attributes: Sequence[str] | None) -> list[AdTexts]:
        wanted = pa.table({"global_job_id": pa.array(keys, pa.string())})
        with self._database.reading() as session:
            seqs = np.asarray(stored_among(session, wanted, "seq")["seq"], np.int64)
            return list(self._ads.some(session, seqs, attributes))

    def jobs_after(self, seq: int, limit: int) -> NextJobs:
        with self._database.reading() as session:
            first = session.value("SELECT min(seq) FROM jobs WHERE seq > ?", [seq])
            if first is None:
                return NextJobs([], JobBatch())
            jobs = session.table(
                "FROM jobs WHERE seq >= ? AND seq < ? ORDER BY seq",
                [first, min(first + limit, self._ads.end_of_file(session, first))],
            )
            ads = joined(list(self._ads.some(session, np.asarray(jobs["seq"]))))
        batch = JobBatch(jobs.select(JOB_SCHEMA.names).cast(JOB_SCHEMA), ads)
        return NextJobs(jobs["seq"].to_pylist(), batch)

    def count_after(self, seq: int) -> tuple[int, int]:
        with self._database.reading() as session:
            after = "SELECT count(*), coalesce(max(seq), $1) FROM jobs WHERE seq > $1"
            count, last = session.rows(after, [seq])[0]
            return count, last

    def under_way(self, at: float, fields: Sequence[str], machine: str | None = None) -> pa.Table:
        with self._database.reading() as session:
            return session.table(
                f"SELECT {', '.join(map(column, fields))} FROM jobs "
                "WHERE finished_at > $1 AND (started_at <= $1 OR last_started_at <= $1) "
                "AND ($2::TEXT IS NULL OR machine = $2 OR starts > 1)",
                [at, machine],
            )

    def attempts(self, global_job_id: str) -> pa.Table:
        with self._database.reading() as session:
            found = session.table(
                f"FROM attempts WHERE {_THIS_JOB} ORDER BY number", [global_job_id]
            )
            return found.select(ATTEMPT_SCHEMA.names)

    def troubled_attempts(self, since: float, until: float) -> pa.Table:
        with self._database.reading() as session:
            troubled = (
                "FROM attempts WHERE ended_at >= ? AND ended_at < ? AND exit_code IS "
                "DISTINCT FROM 0"
            )
            return session.table(troubled, [since, until]).select(ATTEMPT_SCHEMA.names)

    def attempts_among(self, keys: pa.Table) -> pa.Table:
        with self._database.reading() as session:
            return attempts_among(session, keys)
