"""Opens files whose paths a job's owner chose, and which therefore cannot be trusted."""

import os
import pwd
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Protocol

from condorscope.model.errors import Forbidden


class Files(Protocol):
    """A way to open users' files, with its own rule for which may be read."""

    def open(self, path: str) -> BinaryIO:
        """Opens a file to read. Raises FileNotFoundError, or Forbidden with the reason."""


def is_absolute(path: str) -> bool:
    """Tells whether a path is absolute, on Unix or on Windows."""
    return bool(re.match(r"/|\\\\|[A-Za-z]:[\\/]", path))


def within(folder: str, path: str) -> str:
    """Joins a path to a folder, unless the path is absolute on Unix or on Windows."""
    return path if is_absolute(path) or not folder else f"{folder.rstrip('/')}/{path}"


def _path_descriptor(path: str) -> int:
    """Opens a path with O_PATH, so that a FIFO cannot block and a device is not touched."""
    try:
        return os.open(path, os.O_PATH)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise FileNotFoundError(path) from None
    except OSError as error:
        raise Forbidden(f"{path} cannot be opened: {error.strerror}.") from None


def _open_regular(handle: int, path: str) -> BinaryIO:
    if not stat.S_ISREG(os.fstat(handle).st_mode):
        raise Forbidden(f"{path} is not a regular file.")
    try:
        return open(f"/proc/self/fd/{handle}", "rb")
    except OSError as error:
        raise Forbidden(f"{path} cannot be read by Condorscope's user: {error.strerror}.") from None


@dataclass(frozen=True)
class OwnFiles:
    """Opens any regular file. It is for commands, which have the rights of whoever runs them."""

    def open(self, path: str) -> BinaryIO:
        handle = _path_descriptor(path)
        try:
            return _open_regular(handle, path)
        finally:
            os.close(handle)


@dataclass(frozen=True)
class OwnerFiles:
    """Opens only a job owner's regular files under the allowed folders. It is for servers.

    The checks are made on the opened file, so that swapping a link cannot get past them.
    """

    owner: str
    folders: tuple[Path, ...]
    mounts: Mapping[str, Path] = field(default_factory=dict)
    accounts: Mapping[str, str] = field(default_factory=dict)

    def _local(self, path: str) -> str:
        forward = path.replace("\\", "/")
        for prefix in sorted(self.mounts, key=len, reverse=True):
            start = prefix.replace("\\", "/").rstrip("/") + "/"
            if forward.lower().startswith(start.lower()):
                return f"{self.mounts[prefix]}/{forward[len(start) :]}"
        if not path.startswith("/"):
            raise Forbidden(
                f"{path} is no path on this host. An admin can map it in `files.mounts`."
            )
        return path

    def _uid(self) -> int:
        account = self.accounts.get(self.owner) or self.accounts.get("*") or self.owner
        try:
            return (
                int(account)
                if account != self.owner and account.isdigit()
                else pwd.getpwnam(account).pw_uid
            )
        except (KeyError, ValueError):
            raise Forbidden(
                f"{self.owner} has no account on this host, so their files cannot be told from "
                "others'. An admin can name one in `files.accounts`."
            ) from None

    def _is_allowed(self, path: str) -> bool:
        return any(Path(path).is_relative_to(os.path.realpath(folder)) for folder in self.folders)

    def require_folders(self) -> None:
        """Raises Forbidden if the admin has allowed no folder at all."""
        if not self.folders:
            raise Forbidden(
                "This server reads no job's files. An admin can allow folders in `files.folders`."
            )

    def open(self, path: str) -> BinaryIO:
        self.require_folders()
        local, uid = self._local(path), self._uid()
        outside = Forbidden(f"{path} is not under a folder that `files.folders` allows.")
        # First by name, so that not even the existence of a file elsewhere is given away.
        if "\0" in local or not self._is_allowed(os.path.realpath(local)):
            raise outside
        handle = _path_descriptor(local)
        try:
            if not self._is_allowed(os.readlink(f"/proc/self/fd/{handle}")):
                raise outside
            if os.fstat(handle).st_uid != uid:
                raise Forbidden(f"{path} does not belong to {self.owner}.")
            return _open_regular(handle, path)
        finally:
            os.close(handle)
