"""The data folder: its format, and the lock that gives it to one process."""

import fcntl
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from condorscope.model.failure import UserError

FORMAT_VERSION = 1
FORMAT_FILE, DATABASE_FILE, ADS_FOLDER = "format.json", "condorscope.duckdb", "ads"
REAL = "live"
_SOCKET = "server.sock"


class FolderBusy(UserError):
    pass


class Disk(NamedTuple):
    free_bytes: int
    size_bytes: int


def write_durably(path: Path, content: bytes | memoryview) -> None:
    """The file is whole or absent, also after a power cut."""
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as stream:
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
    """Where the folder's server listens. An address holds 108 bytes, which a path may exceed."""
    with _opened(folder) as descriptor:
        yield f"/proc/self/fd/{descriptor}/{_SOCKET}"


class Folder:
    """`mode` is live, demo or replay. None takes what the folder holds, or live if it is new."""

    def __init__(self, path: Path, mode: str | None = None) -> None:
        self.path, self.mode = path, mode or REAL
        # Tells apart the servers that write to one cluster.
        self.identity = uuid.uuid4().hex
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
        marker = self.path / FORMAT_FILE
        if not marker.exists():
            if wanted not in (None, REAL) and any(self.path.iterdir()):
                raise UserError(
                    f"{self.path} is not empty. A {wanted} needs an empty --data folder."
                )
            return
        try:
            content = json.loads(marker.read_bytes())
            version, self.mode = int(content["version"]), str(content.get("mode", REAL))
            self.identity = str(content.get("identity", self.identity))
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{marker} is damaged. Restore it from a backup.") from None
        if version > FORMAT_VERSION:
            raise UserError(
                f"{self.path} has format {version}, and this Condorscope reads up to "
                f"{FORMAT_VERSION}. Nothing was changed. Upgrade Condorscope."
            )
        if wanted not in (None, self.mode):
            raise UserError(
                f"{self.path} holds {self.mode} data, which must not mix with {wanted} data. "
                "Name another folder with --data DIR."
            )

    def mark(self, path: Path | None = None) -> None:
        marker = (path or self.path) / FORMAT_FILE
        if not marker.exists():
            if not any(marker.parent.iterdir()):
                with suppress(PermissionError):
                    marker.parent.chmod(0o700)
            content = {"version": FORMAT_VERSION, "mode": self.mode, "identity": self.identity}
            write_durably(marker, json.dumps(content).encode())

    def disk(self) -> Disk | None:
        with suppress(OSError):
            usage = shutil.disk_usage(self.path)
            return Disk(usage.free, usage.used + usage.free)
        return None

    def release(self) -> None:
        if self._lock >= 0:
            os.close(self._lock)
        self._lock = -1
