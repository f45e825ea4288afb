"""The embedded store: DuckDB and Parquet files in one folder, held by one process."""

import os
import shutil
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from condorscope.model.causes import Failure
from condorscope.model.errors import StoreError, UserError
from condorscope.store.duckdb import usage, verification, workflows
from condorscope.store.duckdb.ad_files import read_whole_file
from condorscope.store.duckdb.compaction import Compaction
from condorscope.store.duckdb.curves import DuckDbCurves
from condorscope.store.duckdb.database import Database
from condorscope.store.duckdb.history import DuckDbHistory, record_deletion
from condorscope.store.duckdb.job_writes import (
    delete_jobs,
)
from condorscope.store.duckdb.jobs import DuckDbJobs
from condorscope.store.duckdb.machines import DuckDbMachines
from condorscope.store.duckdb.records import DuckDbRecords, SoleLeases
from condorscope.store.duckdb.trends import DuckDbTrends
from condorscope.store.duckdb.whole_ads import WholeAds, replace_file
from condorscope.store.folder import ADS_FOLDER, DATABASE_FILE, DataFolder, DiskSpace, PartMissing
from condorscope.store.jobs import ADS_PER_LARGE_FILE, Runner, in_this_process
from condorscope.store.migrations.duckdb_jobs import recompute_outdated
from condorscope.store.migrations.recomputing import Evaluator
from condorscope.store.records import AccountStore, PositionStore, ProblemStore
from condorscope.store.sql import machines, trends
from condorscope.store.sql.selection import COUNTED_BY
from condorscope.store.sql.session import Session
from condorscope.store.store import Store
from condorscope.store.verification import Verification


class EmbeddedStore(Store):
    """The default store. If the disk fails it on opening, it opens with `failure` set."""

    jobs_per_write = ADS_PER_LARGE_FILE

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
        self.folder = folder
        self.database = database = Database(folder, memory_mb)
        self._ads, self._files_lock = WholeAds(folder.path / ADS_FOLDER), threading.Lock()
        self._compaction = Compaction(database, self._ads)
        self.jobs: DuckDbJobs = DuckDbJobs(database, self._ads, run)
        self.history: DuckDbHistory = DuckDbHistory(database, self._ads, self.jobs)
        self.trends: DuckDbTrends = DuckDbTrends(database)
        self.usage = usage.DuckDbUsage(database)
        self.workflows = workflows.DuckDbWorkflows(database)
        self.curves = DuckDbCurves(database)
        self.machines = DuckDbMachines(database)
        self.accounts = AccountStore(lambda kind: DuckDbRecords(database, kind))
        self.positions = PositionStore(lambda kind: DuckDbRecords(database, kind))
        self.problems = ProblemStore(lambda kind: DuckDbRecords(database, kind), SoleLeases())
        self.schedds = DuckDbRecords(database, "schedd")
        self.forecasts = DuckDbRecords(database, "forecast")
        self.sources = DuckDbRecords(database, "source")
        missing: list[Path] = []
        try:
            folder.require_database()
            _refuse_question_mark(folder.path)
            with suppress(StoreError), self.history.updating_ledger() as session:
                missing = [
                    file.path for file in self._ads.files(session) if not file.path.is_file()
                ]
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

    @property
    def disk(self) -> DiskSpace | None:
        return self.database.disk

    def tidy(self, now: float, keep_jobs: float | None, keep_trends: float | None) -> None:
        with self._files_lock:
            self._thin_and_delete(now, keep_jobs, keep_trends)
            self._compaction.note_obsolete_files()
            self._compaction.delete_obsolete_files()

    def compact(self) -> bool:
        with self._files_lock:
            has_merged = self._compaction.merge_next()
            self._compaction.delete_obsolete_files()
            return has_merged

    def _thin_and_delete(
        self, now: float, keep_jobs: float | None, keep_trends: float | None
    ) -> None:
        with self.history.updating_ledger() as session:
            trends.thin(session, now, keep_trends)
            machines.thin(session, now, keep_trends)
            if keep_jobs:
                self._delete_before(session, now - keep_jobs)
            _merge_counts(session)
            usage.merge_days(session)
        self.jobs.revisions.raise_all()
        self.trends.forget_sums()

    def _delete_before(self, session: Session, limit: float) -> None:
        if session.value("SELECT 1 FROM jobs WHERE finished_at < ? LIMIT 1", [limit]):
            delete_jobs(session, "finished_at < ?", [limit])
            self._ads.forget_unused(session)
            record_deletion(session, limit)
        session.run(
            "DELETE FROM attempts WHERE ended_at < ? "
            "AND key_hash NOT IN (SELECT key_hash FROM jobs)",
            [limit],
        )
        workflows.delete_before(session, limit)
        session.run("DELETE FROM gaps WHERE until < ?", [limit])
        session.run("UPDATE cursors SET covered_since = $1 WHERE covered_since < $1", [limit])

    def verify(self, repair: bool) -> Verification:
        with self._files_lock:
            with self.database.reading() as session:
                verification.read_every_table(session)
                damaged = verification.damaged_files(session, self._ads)
            for first, size, path in damaged if repair else ():
                # In two steps, so that a stand-in is never taken for a job's ad.
                with self.database.writing() as session:
                    verification.mark_ads_as_lost(session, first, size)
                with self.database.reading() as session:
                    replace_file(path, verification.stand_ins(session, first, size))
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
                for name, size in session.rows("SELECT name, ads FROM backup.ad_files"):
                    copy = shutil.copy(self._ads.folder / name, folder / ADS_FOLDER)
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
    """Refuses a path with `?`, which DuckDB takes for a URL's query and so misplaces its log."""
    if "?" in str(folder.resolve()):
        raise UserError(f"The database cannot be kept in {folder}. Name a path with no ? in it.")


def _merge_counts(session: Session) -> None:
    """Merges the rows of `job_counts` that have the same keys, since each write adds its own."""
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
