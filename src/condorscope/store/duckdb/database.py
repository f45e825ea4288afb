"""Transactions on the folder's DuckDB file, which is opened again after the disk failed it."""

import errno
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import TIME_LIMIT, LimitExceeded, StoreError
from condorscope.store.duckdb.schema import CREATE
from condorscope.store.folder import ADS_FOLDER, DATABASE_FILE, DataFolder, PartMissing
from condorscope.store.migrations.duckdb_tables import upgrade
from condorscope.store.sql.session import OFFLINE, Session

_LEAST_FREE_BYTES = 1 << 20
_DISK_ERRORS = (
    *(OSError, PartMissing, duckdb.IOException, duckdb.FatalException),
    *(duckdb.TransactionException, duckdb.ConnectionException, duckdb.SerializationException),
)


class Database:
    """The DuckDB file. Reads run side by side, and writes one at a time."""

    def __init__(self, folder: DataFolder, memory_mb: int) -> None:
        self.folder, self.disk = folder, folder.disk()
        # Why the last write failed, if it did.
        self.failure: Failure | None = None
        self._settings: dict[str, Any] = {
            "memory_limit": f"{memory_mb}MB",
            "threads": min(8, len(os.sched_getaffinity(0))),
            **OFFLINE,
        }
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._state = threading.Condition()
        self._sessions: set[duckdb.DuckDBPyConnection] = set()
        self._broken = self._closed = False
        self._write_lock = threading.Lock()

    def measure_disk(self) -> None:
        self.disk = self.folder.disk()

    def open_sessions(self) -> frozenset[object]:
        with self._state:
            return frozenset(self._sessions)

    def _open(self) -> duckdb.DuckDBPyConnection:
        self.folder.require_database()
        self.folder.mark()
        path = self.folder.path / DATABASE_FILE
        if not path.exists():
            # Made elsewhere first, since a half-made file could never be opened.
            with tempfile.TemporaryDirectory(".partial", "new.", self.folder.path) as scratch:
                partial = Path(scratch, DATABASE_FILE)
                with duckdb.connect(partial, config=self._settings) as new:
                    new.execute(CREATE + "CHECKPOINT")
                partial.chmod(0o600)
                partial.rename(path)
        connection = duckdb.connect(path, config=self._settings)
        try:
            connection.execute("SET enable_progress_bar = false")
            upgrade(connection, self.folder)
            (self.folder.path / ADS_FOLDER).mkdir(mode=0o700, exist_ok=True)
        except BaseException:
            connection.close()
            raise
        return connection

    @contextmanager
    def _session(self) -> Iterator[Session]:
        with self._state:
            if self._broken and self._connection and not self._sessions:
                with suppress(duckdb.Error):
                    self._connection.close()
                self._connection = None
            if self._closed:
                raise StoreError(Failure(Cause.OTHER, "shutting down"))
            if self._connection is None:
                self._connection, self._broken = self._open(), False
            own = self._connection.cursor()
            self._sessions.add(own)
        try:
            yield Session(own)
        except duckdb.FatalException:
            self._broken = True
            raise
        finally:
            with self._state:
                own.close()
                self._sessions.discard(own)
                self._state.notify_all()

    @contextmanager
    def outside_transaction(self) -> Iterator[Session]:
        """Opens a session, and turns DuckDB's errors of disk and memory into ours."""
        try:
            with self._session() as session:
                yield session
        except duckdb.OutOfMemoryException as error:
            raise LimitExceeded("This needs more memory than `store.memory_mb` allows.") from error
        except (*_DISK_ERRORS, duckdb.Error) as error:
            # A wrong checksum has no class of its own. The other classes are faults of a query.
            if not isinstance(error, _DISK_ERRORS) and type(error) is not duckdb.Error:
                raise
            said = str(error).partition("\n")[0]
            full = any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))
            failure = Failure(Cause.STORE, said)
            if full:
                failure = Failure(Cause.DISK_FULL, str(self.folder.path))
            raise StoreError(failure) from error

    @contextmanager
    def reading(self, seconds: float | None = None) -> Iterator[Session]:
        """Opens a transaction to read in, which raises LimitExceeded after `seconds`."""
        with self.outside_transaction() as session:
            timer = threading.Timer(seconds or 0, session.connection.interrupt)
            if seconds:
                timer.start()
            try:
                session.run("BEGIN")
                yield session
            except duckdb.InterruptException:
                raise LimitExceeded(TIME_LIMIT) from None
            finally:
                timer.cancel()

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """Opens a transaction that commits at the end, and records in `failure` how it went."""
        with self._write_lock:
            try:
                with self.outside_transaction() as session:
                    session.run("BEGIN")
                    yield session
                    session.run("COMMIT")
            except StoreError as error:
                self.failure, self._broken = error.failure, True
                raise
            except LimitExceeded as error:
                self.failure = Failure(Cause.STORE, "it needs more than `store.memory_mb` allows")
                raise StoreError(self.failure) from error
            if not self._is_still_full():
                self.failure = None

    def _is_still_full(self) -> bool:
        """A small write can succeed on a full disk, in room that a file has already."""
        was_full = self.failure is not None and self.failure.cause is Cause.DISK_FULL
        return was_full and shutil.disk_usage(self.folder.path).free < _LEAST_FREE_BYTES

    def close(self) -> None:
        """Interrupts the reads that are under way, and closes the file once they have ended."""
        with self._write_lock, self._state:
            self._closed = True
            for session in self._sessions:
                session.interrupt()
            if self._state.wait_for(lambda: not self._sessions, 5) and self._connection:
                with suppress(duckdb.Error):
                    self._connection.close()
