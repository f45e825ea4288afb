"""Keeps the directory as its files are now, reading only those that have changed."""

import io
import threading
from collections.abc import Sequence
from pathlib import Path

from cachetools import TTLCache, cached

from condorscope.model.directory import Directory, DirectoryEntry
from condorscope.sources.files.decoding import DamagedFile, cleaned, decompressed
from condorscope.sources.files.problems import FileProblem
from condorscope.sources.files.saved_text import WORKBOOK_STARTS, decode_saved
from condorscope.sources.names.tables import parse_csv, parse_toml
from condorscope.sources.names.topology import parse_topology, topology_files

# A checkout has thousands of files.
_CHECKOUT_SECONDS = 10
_MOST_BYTES = 20 << 20
Version = tuple[int, int, int] | None


def _version(path: Path) -> Version:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


def _versions_under(checkout: Path) -> dict[Path, Version]:
    return {path: _version(path) for path in topology_files(checkout) or [checkout]}


def _read(path: Path, named: Path) -> list[DirectoryEntry | FileProblem]:
    try:
        with path.open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES or content.startswith(WORKBOOK_STARTS):
            return [FileProblem(str(path), 1, "it is no list of names. Save a spreadsheet as CSV")]
        saved = decode_saved(b"".join(decompressed(io.BytesIO(content))))
    except IsADirectoryError:
        return [
            FileProblem(str(path), 1, "it has no topology/ or projects/. Name the checkout itself")
        ]
    except (OSError, DamagedFile) as error:
        reason = getattr(error, "strerror", None) or error
        return [FileProblem(str(path), 1, f"the names cannot be read: {reason}")]
    text = cleaned(saved.text)
    if path != named:
        found = parse_topology(text, path, path.parent == named / "projects")
    else:
        found = (parse_toml if path.suffix.lower() == ".toml" else parse_csv)(text, str(path))
    doubts = [FileProblem(str(path), *saved.doubt)] if saved.doubt else []
    return [*doubts, *found]


class DirectoryReader:
    """Reads the name files and Topology checkouts. Later ones override `built_in` entries."""

    def __init__(self, paths: Sequence[Path], built_in: Sequence[DirectoryEntry] = ()) -> None:
        self._paths, self._built_in = paths, built_in
        self._lock = threading.Lock()
        self._checkout_versions = cached(TTLCache(len(paths), _CHECKOUT_SECONDS))(_versions_under)
        self._files: dict[Path, tuple[Version, list[DirectoryEntry | FileProblem]]] = {}
        self._directory = Directory(built_in)

    def _versions(self, named: Path) -> dict[Path, Version]:
        return self._checkout_versions(named) if named.is_dir() else {named: _version(named)}

    def current(self) -> Directory:
        """Returns the directory, after reading again each file that has changed."""
        with self._lock:
            files, before = {}, self._files
            for named in self._paths:
                for path, version in self._versions(named).items():
                    is_same = path in before and before[path][0] == version
                    files[path] = before[path] if is_same else (version, _read(path, named))
            if files != before:
                found = [item for _, items in files.values() for item in items]
                entries = [item for item in found if isinstance(item, DirectoryEntry)]
                problems = [str(item) for item in found if isinstance(item, FileProblem)]
                self._files = files
                self._directory = Directory([*self._built_in, *entries], problems)
            return self._directory
