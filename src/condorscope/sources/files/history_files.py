"""A schedd's history file and its rotated predecessors, read on from where a cursor stands."""

import mmap
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.model.history import Cursor
from condorscope.sources.files.decoding import clean_chunks
from condorscope.sources.files.long_format import (
    BANNER,
    BLOCK_BYTES,
    AdBlock,
    end_of_records,
    parse_long,
)
from condorscope.sources.files.problems import TOO_LARGE, FileProblem

_ROTATED = r"\.[0-9]{8}T[0-9]{6}"


@dataclass(frozen=True)
class HistoryChunk:
    """Some whole records of a history, and the banner and offset at which to go on."""

    block: AdBlock
    problems: list[FileProblem]
    banner: str | None
    offset: int
    # False if what the cursor last read is in no file any more.
    continues: bool
    rotated_files: int
    more: bool


def _rotated(path: Path) -> list[Path]:
    pattern = re.compile(re.escape(path.name) + _ROTATED)
    return sorted(file for file in path.parent.iterdir() if pattern.fullmatch(file.name))


@contextmanager
def _mapped(path: Path) -> Iterator[list[tuple[Path, mmap.mmap]]]:
    """Maps the history and its rotated files, oldest first. It starts over if they rotate."""
    while True:
        with ExitStack() as opened:
            rotated, files = _rotated(path), []
            for file in (*rotated, path):
                with suppress(FileNotFoundError), file.open("rb") as stream:
                    if os.fstat(stream.fileno()).st_size:
                        content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
                        files.append((file, opened.enter_context(content)))
            if _rotated(path) == rotated:
                yield files
                return


def _locate(files: list[tuple[Path, mmap.mmap]], cursor: Cursor) -> tuple[int, int] | None:
    """Returns the file's position and the offset just after the cursor's record, if it is there."""
    for number, (_, content) in reversed(list(enumerate(files))):
        if cursor.banner:
            banner = cursor.banner.encode("latin-1")
            if content[max(0, cursor.offset - len(banner)) : cursor.offset] == banner:
                return number, cursor.offset
    # It was last read remotely. That job's earliest record is a safe place to go on from.
    for number, (_, content) in enumerate(files if cursor.marks else ()):
        found = content.find(f'GlobalJobId = "{cursor.marks[0].global_job_id}"'.encode())
        if found >= 0:
            banner_at = content.rfind(BANNER, 0, found)
            return number, content.find(b"\n", banner_at + 1) + 1 if banner_at >= 0 else 0
    return None


def read_history_chunk(path: Path, cursor: Cursor) -> HistoryChunk:
    """Reads up to 16 MiB of records after the cursor. A half-written one is left for later."""
    try:
        with _mapped(path) as files:
            return _next_chunk(path, files, cursor)
    except OSError as error:
        raise SourceError(Cause.FILE, f"{error.filename or path}: {error.strerror}") from error


def _end_of_next_record(content: mmap.mmap, offset: int) -> int:
    """Returns where the record at `offset` ends, or 0 while it is half written."""
    banner = content.find(BANNER, offset)
    return content.find(b"\n", banner + 1) + 1 if banner >= 0 else 0


def _next_chunk(path: Path, files: list[tuple[Path, mmap.mmap]], cursor: Cursor) -> HistoryChunk:
    place = _locate(files, cursor)
    first, offset = place or (0, 0)
    text, file, more, skipped = b"", path, False, []
    for number, (file, content) in enumerate(files[first:], first):
        text = content[offset : offset + BLOCK_BYTES]
        text = text[: end_of_records(text, bannered=True)]
        if not text and (after := _end_of_next_record(content, offset)):
            # Or else the follower would stand before it for good.
            skipped = [FileProblem(f"{file}, from byte {offset}", 1, TOO_LARGE)]
            offset = content.rfind(BANNER, 0, after)
            text = content[offset:after]
        if text:
            more = number < len(files) - 1 or len(content) > offset + BLOCK_BYTES or bool(skipped)
            break
        offset = 0
    clean = b"".join(clean_chunks(BytesIO(text)))
    block, problems = parse_long(clean, f"{file}, from byte {offset}", bannered=True)
    banner = text[text.rfind(BANNER) + 1 :].decode("latin-1") if text else cursor.banner
    return HistoryChunk(
        block,
        skipped + problems,
        banner,
        offset + len(text) if text else cursor.offset,
        continues=place is not None,
        rotated_files=sum(name != path for name, _ in files),
        more=more,
    )


def newest_schedd(path: Path) -> str | None:
    """Returns the name of the schedd that wrote the history's newest record."""
    with suppress(OSError), _mapped(path) as files:
        for _, content in reversed(files):
            start = content.rfind(b'GlobalJobId = "')
            if start >= 0 and (
                found := re.match(rb'[^"]*"([^"#]+)#', content[start : start + 999])
            ):
                return found[1].decode(errors="backslashreplace")
    return None
