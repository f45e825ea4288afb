"""A submit description's text as numbered lines, joined where HTCondor joins them."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from condorscope.model.errors import LimitExceeded
from condorscope.sources.files.user_files import OwnFiles

MOST_BYTES = 20_000_000
# HTCondor takes no other character for white space.
SPACES = " \t\r\n\f\v"


class Place(NamedTuple):
    """A line of a file. The line is None for the file as a whole."""

    file: str
    line: int | None = None


class SubmitLine(NamedTuple):
    """One statement or item, with its continued lines joined. It is at its first line."""

    place: Place
    text: str


class SubmitRefusal(Exception):
    """A description that condor_submit would not read to its end."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place, self.message = place, message


def read_bounded(path: str) -> bytes:
    """Reads a regular file. Raises FileNotFoundError, Forbidden or LimitExceeded."""
    with OwnFiles().open(path) as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise LimitExceeded(f"{path} is over {MOST_BYTES // 10**6} MB, the most that is checked.")
    return content


def joined_lines(path: str, numbered: Iterable[tuple[int, str]]) -> Iterator[SubmitLine]:
    """Drops comments and blank lines, and joins a line that ends in a backslash with the next."""
    start, parts = 0, list[str]()
    for number, raw in (*numbered, (0, "")):
        line = raw.strip(SPACES)
        if line.startswith("#"):
            # Inside a continued line, a comment ends that unless it is continued itself.
            parts = parts if any(parts) else []
            if not parts or line.endswith("\\"):
                continue
            line = line[-1]
        start = start if parts else number
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if text := "".join(parts).rstrip(SPACES + "\\").lstrip(SPACES):
                yield SubmitLine(Place(path, start), text)
            parts = []


def submit_lines(path: str, content: bytes) -> list[SubmitLine]:
    """Splits a submit file into lines. Bytes that are not UTF-8 are kept, as in a file's name."""
    if content.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in content:
        message = "This is UTF-16 or not text at all, which HTCondor cannot read. Save it as UTF-8."
        raise SubmitRefusal(Place(path, 1), message)
    if content.startswith(b"\xef\xbb\xbf"):
        message = (
            "It starts with a byte order mark, which HTCondor takes for a part of the first line. "
            "Save it as UTF-8 without one."
        )
        raise SubmitRefusal(Place(path, 1), message)
    if b"\r" in content.strip() and b"\n" not in content.strip():
        message = "Its lines end in CR alone, so HTCondor reads it as one. Save it with LF."
        raise SubmitRefusal(Place(path, 1), message)
    return list(joined_lines(path, enumerate(os.fsdecode(content).split("\n"), 1)))
