"""The embedded store: DuckDB and Parquet files in one folder, held by one process."""

import json
import math
import os
import shutil
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.causes import Failure
from condorscope.model.errors import StoreError, UserError
from condorscope.model.history import Cursor, Gap, JobBatch, WriteCounts
from condorscope.model.jobs.attempts import ATTEMPT_SCHEMA
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.units.times import DAY
from condorscope.store.duckdb import ledger, machines, trends, usage, verification, workflow_runs
from condorscope.store.duckdb.ad_files import read_whole_file
from condorscope.store.duckdb.database import Database, Session
from condorscope.store.duckdb.job_reads import DuckDbSelection
from condorscope.store.duckdb.job_writes import (
    attempts_among,
    delete_jobs,
    stored_among,
    write_batch,
)
from condorscope.store.duckdb.schema import COUNTED_BY, KEY_HASH
from condorscope.store.duckdb.verification import Verification
from condorscope.store.duckdb.whole_ads import Runner, WholeAds, in_this_process
from condorscope.store.folder import ADS_FOLDER, DATABASE_FILE, DataFolder, PartMissing
from condorscope.store.migrations.embedded_jobs import recompute_outdated
from condorscope.store.migrations.recomputing import Evaluator
from condorscope.store.query import Selection
from condorscope.store.store import JobWrite, NextJobs, Store

_WORTH_REMEMBERING = 7 * DAY
# Only sums older than this are remembered, so only a sample older than this spoils them.
_SETTLED_AFTER = 3600
_THIS_JOB = f"key_hash = {KEY_HASH.format('$1')} AND global_job_id = $1"


class EmbeddedStore(Store):
    def __init__(
        self,
        folder: DataFolder,
        memory_mb: int = 1000,
        run: Runner = in_this_process,
        evaluate: Evaluator | None = None,
        as_it_is: bool = False,
    ) -> None:
        """Without `evaluate`, jobs that an upgrade has left outdated stay so.

        `as_it_is` opens it even with files of ads missing, so that it can be verified.
        """
        self.folder, self.disk = folder, folder.disk()
        self.database = Database(self.folder, memory_mb)
        self._ads, self._run = WholeAds(folder.path / ADS_FOLDER), run
        self._files_lock = threading.Lock()
        self._revisions: Counter[str | None] = Counter()
        self._past_trends: dict[tuple[object, ...], pa.Table] = {}
        missing: list[Path] = []
        try:
            folder.require_database()
            _refuse_question_mark(folder.path)
            with suppress(StoreError), self._writing_ledger() as session:
                missing = sorted(p for p in self._ads.files_in_use(session) if not p.is_file())
            self._refuse_without([] if as_it_is else missing)
            if evaluate and not self.failure:
                recompute_outdated(self.database, self._ads, evaluate)
        except UserError:
            self.__exit__()
            raise

    def _refuse_without(self, ad_files: Sequence[Path]) -> None:
        if ad_files:
            names = ", ".join(f"{ADS_FOLDER}/{path.name}" for path in ad_files[:5])
            more = f" and {len(ad_files) - 5:,} more files of ads" if ad_files[5:] else ""
            way_out = "If it is lost, `condorscope verify --repair` keeps the rest of the store."
            raise PartMissing(self.folder.path, names + more, way_out)

    def _close(self) -> None:
        self.database.close()

    @property
    def failure(self) -> Failure | None:
        return self.database.failure

    @contextmanager
    def _writing_ledger(self) -> Iterator[Session]:
        with self.database.writing() as session:
            yield session
            after = ledger.read_ledger(session)
        self.ledger = after

    def write(
        self,
        batch: JobBatch,
        progress: ledger.HistoryProgress | None = None,
        count_for: ledger.HistoryStream | None = None,
    ) -> WriteCounts:
        return self._write([JobWrite(batch, progress, count_for)])

    def write_together(self, writes: Sequence[JobWrite]) -> None:
        self._write(writes)

    def _write(self, writes: Sequence[JobWrite]) -> WriteCounts:
        batch = JobBatch.joined([write.batch for write in writes])
        with self._writing_ledger() as session:
            written, new = write_batch(session, self._ads, batch)
            counted = []
            for own, progress, stream in writes:
                is_own = pc.is_in(new["global_job_id"], own.jobs["global_job_id"].combine_chunks())
                counted += [(stream, new["outcome"].filter(is_own))] if stream else []
                new = new.select(["global_job_id", "outcome"]).filter(pc.invert(is_own))
                if progress:
                    ledger.write_progress(session, progress)
            ledger.count_finished(session, counted)
        if written.new_jobs or written.replaced_jobs:
            self._revisions.update(batch.jobs["schedd"].unique().to_pylist())
        return written

    def revision_of(self, schedds: Iterable[str | None]) -> int:
        return self.revision + sum(self._revisions[schedd] for schedd in schedds)

    def cursor(self, stream: ledger.HistoryStream) -> Cursor | None:
        with self.database.reading() as session:
            return ledger.read_cursor(session, stream)

    def replace_gap(self, gap: Gap, rest: Gap | None) -> None:
        with self._writing_ledger() as session:
            ledger.remove_gap(session, gap)
            if rest:
                ledger.add_gap(session, rest)

    @contextmanager
    def select(
        self,
        selection: Selection,
        queued: pa.Table | None = None,
        seconds: float | None = None,
        streams: bool = False,
    ) -> Iterator[DuckDbSelection]:
        with self.database.reading(None if streams else seconds and 2 * seconds) as session:
            selected = DuckDbSelection(session, selection, queued)
            selected.apply_constraint(self._ads, self._run, seconds or 86400)
            yield selected

    def finished_among(self, keys: pa.Table, since: float | None = None) -> pa.Array:
        with self.database.reading() as session:
            if since is None:
                return stored_among(session, keys)["global_job_id"].combine_chunks()
            return session.table(
                "SELECT global_job_id FROM jobs WHERE finished_at >= ? "
                "AND global_job_id IN (SELECT global_job_id FROM keys)",
                [since],
                keys=keys,
            )["global_job_id"].combine_chunks()

    def job(self, global_job_id: str) -> tuple[pa.Table, dict[str, str]] | None:
        with self.database.reading() as session:
            row = session.table(f"FROM jobs WHERE {_THIS_JOB}", [global_job_id])
            if not len(row):
                return None
            ad = self._ads.get(session, row["seq"][0].as_py())
            return row.select(JOB_SCHEMA.names).cast(JOB_SCHEMA), ad

    def jobs_after(self, seq: int, limit: int) -> NextJobs:
        with self.database.reading() as session:
            first = session.value("SELECT min(seq) FROM jobs WHERE seq > ?", [seq])
            if first is None:
                return NextJobs([], JobBatch())
            start, ads = self._ads.around(session, first)
            jobs = session.table(
                "FROM jobs WHERE seq >= ? AND seq < ? ORDER BY seq",
                [first, min(first + limit, start + len(ads))],
            )
        kept = np.zeros(len(ads), np.bool_)
        kept[np.asarray(jobs["seq"]) - start] = True
        batch = JobBatch(jobs.select(JOB_SCHEMA.names).cast(JOB_SCHEMA), ads.filter(kept))
        return NextJobs(jobs["seq"].to_pylist(), batch)

    def count_after(self, seq: int) -> tuple[int, int]:
        with self.database.reading() as session:
            after = "SELECT count(*), coalesce(max(seq), $1) FROM jobs WHERE seq > $1"
            count, last = session.rows(after, [seq])[0]
            return count, last

    def attempts(self, global_job_id: str) -> pa.Table:
        with self.database.reading() as session:
            found = session.table(
                f"FROM attempts WHERE {_THIS_JOB} ORDER BY number", [global_job_id]
            )
            return found.select(ATTEMPT_SCHEMA.names)

    def troubled_attempts(self, since: float, until: float) -> pa.Table:
        with self.database.reading() as session:
            troubled = (
                "FROM attempts WHERE ended_at >= ? AND ended_at < ? AND exit_code IS "
                "DISTINCT FROM 0"
            )
            return session.table(troubled, [since, until]).select(ATTEMPT_SCHEMA.names)

    def attempts_among(self, keys: pa.Table) -> pa.Table:
        with self.database.reading() as session:
            return attempts_among(session, keys)

    def usage(self, query: usage.UsageQuery, seconds: float | None = None) -> pa.Table:
        with self.database.reading(seconds) as session:
            return usage.read_usage(session, query)

    def usage_span(self) -> tuple[float, float] | None:
        with self.database.reading() as session:
            return usage.span(session)

    def keep_run(
        self, key: str, schedd: str, packed: bytes, is_over: bool, posts: Mapping[int, int]
    ) -> None:
        if self.kept_run(key) != (packed, is_over):
            with self.database.writing() as session:
                workflow_runs.keep(session, key, schedd, packed, is_over, posts)

    def kept_run(self, key: str) -> tuple[bytes, bool] | None:
        with self.database.reading() as session:
            return workflow_runs.kept(session, key)

    def runs_kept_whole(self) -> set[str]:
        with self.database.reading() as session:
            return workflow_runs.kept_whole(session)

    def post_results(self, since: float) -> dict[tuple[str, int], int]:
        with self.database.reading() as session:
            return workflow_runs.post_results(session, since)

    def add_samples(
        self, start: float, seconds: float, step: int, samples: Sequence[trends.TrendSample]
    ) -> None:
        self.disk = self.folder.disk()
        with self.database.writing() as session:
            rows = trends.sample_rows(session, start, seconds, step, samples)
            session.run("INSERT INTO trends FROM rows", rows=rows)
        if start < time.time() - _SETTLED_AFTER:
            self._past_trends = {}

    def trend(self, query: trends.TrendQuery) -> trends.TrendRows:
        with self.database.reading() as session:
            return trends.read_trend(session, query)

    def trend_part(
        self,
        topics: Sequence[str],
        since: float,
        until: float,
        step: int,
        names: Sequence[str] = (),
    ) -> pa.Table:
        first, end = (
            math.ceil(since / DAY) * DAY,
            min(until, time.time() - _SETTLED_AFTER) // DAY * DAY,
        )
        with self.database.reading() as session:
            if step or names or end - first < _WORTH_REMEMBERING:
                return trends.read_part(session, topics, since, until, step, names)
            # Each page of accounting sums a year of every site, and the past days do not change.
            remembered, key = self._past_trends, (*topics, first, end)
            if (past := remembered.get(key)) is None:
                past = remembered[key] = trends.read_part(session, topics, first, end, 0, ())
            edges = ((since, first), (end, until))
            parts = [past, *(trends.read_part(session, topics, a, b, 0, ()) for a, b in edges)]
            session.register(trends=pa.concat_tables(parts))
            return trends.read_part(session, topics, since, until, 0, ())

    def machine_sites(self, names: Sequence[str]) -> dict[str, str]:
        with self.database.reading() as session:
            return machines.sites(session, names)

    def add_machines(self, now: float, seen: Sequence[machines.MachineAd]) -> None:
        with self.database.writing() as session:
            machines.record(session, now, seen)

    def machines_seen(self, since: float) -> pa.Table:
        with self.database.reading() as session:
            return machines.latest(session, since)

    def machine_versions(self, machine: str) -> pa.Table:
        with self.database.reading() as session:
            return machines.versions(session, machine)

    def notes(self, kind: str) -> dict[str, Any]:
        with self.database.reading() as session:
            rows = session.rows("SELECT key, value FROM notes WHERE kind = ?", [kind])
        return {key: json.loads(value) for key, value in rows}

    def put_note(self, kind: str, key: str, value: Any) -> None:
        with self.database.writing() as session:
            session.run("DELETE FROM notes WHERE (kind, key) = (?, ?)", [kind, key])
            if value is not None:
                session.run("INSERT INTO notes VALUES (?, ?, ?)", [kind, key, json.dumps(value)])

    def tidy(self, now: float, keep_jobs: float | None, keep_trends: float | None) -> None:
        with self._writing_ledger() as session:
            trends.thin(session, now, keep_trends)
            machines.thin(session, now, keep_trends)
            if keep_jobs:
                self._delete_before(session, now - keep_jobs)
            _merge_counts(session)
            usage.merge_days(session)
        self.revision += 1
        self._past_trends = {}
        with self._files_lock, self.database.writing() as session:
            self._ads.delete_obsolete_files(session)

    def _delete_before(self, session: Session, limit: float) -> None:
        if session.value("SELECT 1 FROM jobs WHERE finished_at < ? LIMIT 1", [limit]):
            delete_jobs(session, "finished_at < ?", [limit])
            self._ads.forget_unused(session)
        session.run(
            "DELETE FROM attempts WHERE ended_at < ? "
            "AND key_hash NOT IN (SELECT key_hash FROM jobs)",
            [limit],
        )
        workflow_runs.delete_before(session, limit)
        session.run("DELETE FROM gaps WHERE until < ?", [limit])
        session.run("UPDATE cursors SET covered_since = $1 WHERE covered_since < $1", [limit])

    def verify(self, repair: bool) -> Verification:
        with self._files_lock:
            with self.database.reading() as session:
                verification.read_every_table(session)
                damaged = verification.damaged_files(session, self._ads)
            for first, size in damaged if repair else ():
                # In two steps, so that a stand-in is never taken for a job's ad.
                with self.database.writing() as session:
                    verification.mark_ads_as_lost(session, first, size)
                with self.database.reading() as session:
                    self._ads.replace_file(first, verification.stand_ins(session, first, size))
            with self.database.reading() as session:
                return Verification(
                    jobs=session.value("SELECT count(*) FROM jobs"),
                    files=session.value("SELECT count(*) FROM ad_files"),
                    damaged=list(damaged.values()),
                    repaired=repair and bool(damaged),
                    jobs_without_ads=verification.jobs_without_ads(session),
                    unlisted_files=verification.unlisted_files(session, self._ads),
                )

    def backup(self, destination: Path) -> int:
        try:
            if destination.exists() and any(destination.iterdir()):
                raise UserError(f"{destination} is not empty. Name a new folder for the backup.")
            _refuse_question_mark(destination)
            destination.parent.mkdir(parents=True, exist_ok=True)
            partial = Path(tempfile.mkdtemp(".partial", f"{destination.name}.", destination.parent))
        except OSError as error:
            raise UserError(f"Cannot make {destination}: {error.strerror}.") from None
        try:
            jobs = self._copy_to(partial)
            partial.rename(destination)
        except (OSError, StoreError) as error:
            shutil.rmtree(partial, ignore_errors=True)
            reason = error.__cause__ or error
            raise UserError(f"The backup failed, and was removed: {reason}") from None
        return jobs

    def _copy_to(self, folder: Path) -> int:
        quoted = str(folder / DATABASE_FILE).replace("'", "''")
        (folder / ADS_FOLDER).mkdir(mode=0o700)
        with self._files_lock, self.database.outside_transaction() as session:
            session.run(f"ATTACH '{quoted}' AS backup")
            try:
                session.run(
                    f"BEGIN; COPY FROM DATABASE {Path(DATABASE_FILE).stem} TO backup; COMMIT"
                )
                for first, size in session.rows("FROM backup.ad_files"):
                    copy = shutil.copy(self._ads.path(first), folder / ADS_FOLDER)
                    read_whole_file(Path(copy), size)
                jobs: int = session.value("SELECT count(*) FROM backup.jobs")
                session.run("CHECKPOINT backup")
            finally:
                with suppress(Exception):
                    session.run("ROLLBACK")
                session.run("DETACH backup")
        self.folder.write_marker(folder, has_database=True)
        os.sync()
        return jobs


def _refuse_question_mark(folder: Path) -> None:
    """DuckDB takes it for the start of a URL's query, and puts its log in another folder."""
    if "?" in str(folder.resolve()):
        raise UserError(f"The database cannot be kept in {folder}. Name a path with no ? in it.")


def _merge_counts(session: Session) -> None:
    """Each write adds its own rows."""
    keys = f"day, {', '.join(COUNTED_BY)}"
    days = session.table(
        f"SELECT DISTINCT day FROM (SELECT {keys} FROM job_counts GROUP BY ALL HAVING count(*) > 1)"
    )
    merged = session.table(
        f"SELECT {keys}, sum(jobs)::BIGINT FROM job_counts WHERE day IN (FROM days) "
        "GROUP BY ALL HAVING sum(jobs) != 0 ORDER BY day",
        days=days,
    )
    session.run("DELETE FROM job_counts WHERE day IN (FROM days)")
    session.run("INSERT INTO job_counts FROM merged", merged=merged)
