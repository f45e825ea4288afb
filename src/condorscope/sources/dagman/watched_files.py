"""Opens a DAG's files, and remembers how each was, so that a change in any shows."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple, TypeVar

from condorscope.model.errors import Forbidden
from condorscope.sources.files.decoding import DamagedFile
from condorscope.sources.files.user_files import Files

T = TypeVar("T")


class FileStamp(NamedTuple):
    """What tells one version of a file from the next."""

    inode: int
    size: int
    modified: float


class WatchedFiles:
    """Opens files, and remembers the stamp of each, or that it was missing."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._stamps: dict[str, FileStamp | None] = {}
        # Why files could not be opened, where they are there.
        self.refusals: list[str] = []

    @contextmanager
    def opened(self, path: str) -> Iterator[BinaryIO | None]:
        """Opens a file for a `with` block. It gives None if the file is missing or forbidden."""
        file = None
        try:
            file = self._files.open(path)
        except Forbidden as error:
            self.refusals.append(str(error))
        except FileNotFoundError:
            pass
        stat = os.fstat(file.fileno()) if file else None
        self._stamps[path] = FileStamp(stat.st_ino, stat.st_size, stat.st_mtime) if stat else None
        try:
            yield file
        finally:
            if file:
                file.close()

    def stamp(self, path: str) -> FileStamp | None:
        """Starts to watch a file. Returns its stamp, or None if it cannot be opened."""
        with self.opened(path):
            return self._stamps[path]

    def whole(self, path: str, read: Callable[[BinaryIO], T]) -> T | None:
        """Returns what `read` makes of a file, or None if it cannot be opened or is damaged."""
        with self.opened(path) as file, suppress(DamagedFile):
            return read(file) if file else None
        return None

    def have_changed(self) -> bool:
        """Tells whether any file has changed, come or gone since it was last opened."""
        before, refusals = dict(self._stamps), list(self.refusals)
        changed = any(self.stamp(path) != stamp for path, stamp in before.items())
        self._stamps, self.refusals = before, refusals
        return changed
