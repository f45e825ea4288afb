"""The data folder: its format, its parts, and the lock that gives it to one process."""

import fcntl
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from condorscope.model.errors import UserError
from condorscope.store.migrations.steps import FORMAT_VERSION

FORMAT_FILE, DATABASE_FILE, ADS_FOLDER = "format.json", "condorscope.duckdb", "ads"
REAL = "live"
_SOCKET = "server.sock"
_WRITE_AHEAD_LOG = f"{DATABASE_FILE}.wal"
_AD_FILE = re.compile(r"[0-9]{12}(-[0-9]{12})?\.parquet")


class FolderBusy(UserError):
    """Another process holds the data folder's lock."""


class PartMissing(UserError):
    """A file of the store is gone. Going on without it would show a part as the whole."""

    def __init__(self, folder: Path, part: str, other_way: str = "") -> None:
        super().__init__(
            f"The data folder {folder} lacks {part}. Nothing was changed. Put that back, or use a "
            "backup as --data. "
            + (other_way or "To start afresh, name an empty folder, and import the history there.")
        )


class DiskSpace(NamedTuple):
    """The room on the file system that holds the data folder."""

    free_bytes: int
    size_bytes: int


def write_durably(path: Path, content: bytes | memoryview) -> None:
    """Writes a file so that it is either whole or absent, also after a power cut."""
    descriptor, name = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)
    partial = Path(name)
    try:
        with open(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    with _opened(path.parent) as folder:
        os.fsync(folder)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def socket_address(folder: Path) -> Iterator[str]:
    """Yields a short path to the server's socket, since an address holds only 108 bytes."""
    with _opened(folder) as descriptor:
        yield f"/proc/self/fd/{descriptor}/{_SOCKET}"


def stored_parts(folder: Path) -> list[str]:
    """Names what an embedded store has written in a folder, apart from format.json."""
    parts = [name for name in (DATABASE_FILE, _WRITE_AHEAD_LOG) if (folder / name).exists()]
    has_ads = any(_AD_FILE.fullmatch(path.name) for path in (folder / ADS_FOLDER).glob("*"))
    return [*parts, f"{ADS_FOLDER}/"] if has_ads else parts


class DataFolder:
    """A data folder that this process has checked and locked.

    `mode` is live, demo or replay. None takes what the folder holds, or live if it is new.
    """

    def __init__(self, path: Path, mode: str | None = None) -> None:
        self.path, self.mode = path, mode or REAL
        # Tells apart the servers that write to one OpenSearch.
        self.identity = uuid.uuid4().hex
        # What format.json says. It is empty while there is none.
        self._marker: dict[str, object] = {}
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._check(mode)
            # On the folder itself, so that it can be taken on a full disk.
            self._lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise UserError(
                f"Cannot use {path} as the data folder: {error.strerror}. Run as the user who "
                "owns it, or name another with --data DIR."
            ) from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.release()
            raise FolderBusy(
                f"Another Condorscope is using {path}. Let it end, or name another folder "
                "with --data DIR."
            ) from None

    def _check(self, wanted: str | None) -> None:
        """Reads format.json, and refuses a folder that lacks it, is newer, or has another mode."""
        marker = self.path / FORMAT_FILE
        # In this order, since another process that makes the folder writes the marker first.
        parts = stored_parts(self.path)
        if not marker.exists():
            if parts:
                content = json.dumps({"version": FORMAT_VERSION, "mode": REAL})
                raise PartMissing(
                    self.path,
                    f"{FORMAT_FILE}, though it has {' and '.join(parts)}",
                    f"If it is lost, and the data is a real pool's, write {content} into it.",
                )
            if wanted not in (None, REAL) and any(self.path.iterdir()):
                raise UserError(
                    f"{self.path} is not empty. A {wanted} needs an empty --data folder."
                )
            return
        try:
            self._marker = said = json.loads(marker.read_bytes())
            version, self.mode = int(said["version"]), str(said.get("mode", REAL))
            self.identity = str(said.get("identity", self.identity))
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{marker} is damaged. Restore it from a backup.") from None
        if version > FORMAT_VERSION:
            raise UserError(self.too_new(version))
        if wanted not in (None, self.mode):
            raise UserError(
                f"{self.path} holds {self.mode} data, which must not mix with {wanted} data. "
                "Name another folder with --data DIR."
            )

    def too_new(self, version: int) -> str:
        """Returns the message that refuses a format from a later release."""
        return (
            f"{self.path} has format {version}, and this Condorscope reads up to "
            f"{FORMAT_VERSION}. Nothing was changed. Upgrade Condorscope."
        )

    def require_database(self) -> None:
        """Refuses a folder that has had a database, and has none now."""
        if (self.path / DATABASE_FILE).exists():
            return
        # Format 1 did not record its database, but made the ads' folder along with it.
        had_ads_folder = self._marker.get("version") == 1 and (self.path / ADS_FOLDER).is_dir()
        if self._marker.get("database") or had_ads_folder or stored_parts(self.path):
            raise PartMissing(self.path, f"its database, {DATABASE_FILE}")

    def mark(self) -> None:
        """Writes format.json, if there is none yet."""
        if not (self.path / FORMAT_FILE).exists():
            if not any(self.path.iterdir()):
                with suppress(PermissionError):
                    self.path.chmod(0o700)
            self._marker = self.write_marker(self.path, has_database=False)

    def record_database(self) -> None:
        """Notes in format.json that there is a database, so that its loss will be noticed."""
        if not self._marker.get("database") or self._marker["version"] != FORMAT_VERSION:
            self._marker = self.write_marker(self.path, has_database=True)

    def write_marker(self, folder: Path, has_database: bool) -> dict[str, object]:
        """Writes this folder's format.json, here or into a backup. Returns its content."""
        content = {"version": FORMAT_VERSION, "mode": self.mode, "identity": self.identity}
        content["database"] = has_database
        write_durably(folder / FORMAT_FILE, json.dumps(content).encode())
        return content

    def disk(self) -> DiskSpace | None:
        with suppress(OSError):
            usage = shutil.disk_usage(self.path)
            return DiskSpace(usage.free, usage.used + usage.free)
        return None

    def release(self) -> None:
        if self._lock >= 0:
            os.close(self._lock)
        self._lock = -1
