"""A page of a log of any size, and a search of it. Both go backwards from a place, or the end."""

import os
import re
import time
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from condorscope.model.errors import NotFound
from condorscope.sources.files.decoding import unicode_encoding
from condorscope.sources.files.user_files import Files

PAGE_BYTES = 64 << 10
_SEARCH_BYTES, _SEARCH_SECONDS, _MOST_HITS, _LONGEST_HIT = 4 << 20, 3, 200, 500
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


@dataclass(frozen=True)
class LogMatch:
    """A line of a log that has the text searched for."""

    # Where its line ends.
    end: int
    line: str


@dataclass(frozen=True)
class LogPage:
    """One page of a log's text, or the matches in one part of it."""

    size: int
    # The bytes that are shown, or that were searched.
    start: int
    end: int
    text: str = ""
    # The last first.
    hits: list[LogMatch] = field(default_factory=list)
    # When the file was last written, in epoch seconds.
    modified_at: float | None = None


def _text(content: bytes, encoding: str) -> str:
    return _CONTROL.sub("", content.decode(encoding, "replace").replace("\ufeff", ""))


def _lines_before(file: BinaryIO, end: int, most: int, encoding: str) -> tuple[int, bytes]:
    """Returns the offset and the bytes of the whole lines in the `most` bytes before `end`.

    A line that is longer than that is given in part.
    """
    newline = "\n".encode(encoding)
    start = max(0, end - most)
    start -= start % len(newline)
    content = os.pread(file.fileno(), end - start, start)
    cut = content.find(newline, 0, -len(newline))
    skipped = cut + len(newline) if start and cut >= 0 and cut % len(newline) == 0 else 0
    return start + skipped, content[skipped:]


def read_log(files: Files, path: str, end: int | None, find: str | None) -> LogPage:
    """Returns the page that ends at byte `end`, or with `find`, the matching lines before it."""
    try:
        file = files.open(path)
    except FileNotFoundError:
        raise NotFound(
            f"{path} is not there. A running job's output stays on its machine until it ends, "
            "unless it has stream_output or stream_error."
        ) from None
    with file:
        status = os.fstat(file.fileno())
        size = status.st_size
        encoding = unicode_encoding(file.read(32))
        end = size if end is None else min(end, size)
        if find:
            return replace(_search(file, size, end, find, encoding), modified_at=status.st_mtime)
        start, content = _lines_before(file, end, PAGE_BYTES, encoding)
        return LogPage(size, start, end, _text(content, encoding), modified_at=status.st_mtime)


def _search(file: BinaryIO, size: int, end: int, find: str, encoding: str) -> LogPage:
    wanted, newline = find.encode(encoding, "replace").lower(), "\n".encode(encoding)
    deadline, start = time.monotonic() + _SEARCH_SECONDS, end
    hits: list[LogMatch] = []
    while start and time.monotonic() < deadline:
        start, content = _lines_before(file, start, _SEARCH_BYTES, encoding)
        folded, before = content.lower(), len(content)
        while (at := folded.rfind(wanted, 0, before)) >= 0:
            before = max(0, folded.rfind(newline, 0, at))
            after = (
                found + len(newline) if (found := folded.find(newline, at)) >= 0 else len(content)
            )
            shown = content[max(before, at - _LONGEST_HIT) : min(after, at + _LONGEST_HIT)]
            hits.append(LogMatch(start + after, _text(shown, encoding).strip("\n")))
            if len(hits) == _MOST_HITS:
                return LogPage(size, start + before, end, hits=hits)
    return LogPage(size, start, end, hits=hits)
