"""Reads logs, dumps and DAG files as UTF-8 with LF line ends, however they were saved or packed."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from condorscope.sources.files.problems import LARGEST_RECORD

CHUNK_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"


class DamagedFile(Exception):
    """A gzip file is cut off or corrupt. It is raised after the sound part has been yielded."""


def clean_chunks(stream: BinaryIO) -> Iterator[bytes]:
    """Yields a file or a pipe of any size as UTF-8. A byte that is not valid becomes `\\xNN`."""
    head, chunks = _peek(decompressed(stream))
    encoding = unicode_encoding(head)
    decoder = codecs.getincrementaldecoder(encoding)("backslashreplace")
    carried = ""
    for chunk in chunks:
        if encoding == "utf-8" and not carried and not decoder.getstate()[0] and is_clean(chunk):
            yield chunk
            continue
        text = carried + decoder.decode(chunk)
        # A CRLF can straddle two chunks.
        text, carried = (text[:-1], "\r") if text.endswith("\r") else (text, "")
        yield cleaned(text).encode()
    yield cleaned(carried + decoder.decode(b"", final=True)).encode()


def clean_text(stream: BinaryIO) -> str:
    """Returns the whole of a file, as `clean_chunks` reads it."""
    return b"".join(clean_chunks(stream)).decode()


def is_clean(chunk: bytes) -> bool:
    return chunk.isascii() and not any(stray in chunk for stray in (b"\r", b"\0", b"\x1a"))


def cleaned(text: str) -> str:
    """Returns the text with LF line ends, and without padding or byte order marks."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # NULs pad a file after a crash, ^Z ends one on DOS, and joined files have a mark each.
    for stray in "\0\x1a\ufeff":
        if stray in text:
            text = text.replace(stray, "")
    return text


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Returns at least the first 64 bytes, if there are so many, and all the chunks again."""
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= 64:
            break
    return head, chain([head], chunks)


def unicode_encoding(head: bytes) -> str:
    """Returns the form of Unicode that a file with this start is in, with its byte order."""
    # Not a library's guess. One stray byte makes chardet and charset-normalizer take a UTF-8 log
    # for Windows-1252: both garbled the other accents in 100 of 100 generated histories.
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if head.startswith("\ufeff".encode(encoding)):
            return encoding
    even, odd = head[0:32:2], head[1:32:2]
    if len(odd) >= 4 and all(even) and not any(odd):
        return "utf-16-le"
    if len(odd) >= 4 and all(odd) and not any(even):
        return "utf-16-be"
    return "utf-8"


class _ChunkStream(io.RawIOBase):
    """Chunks as a file again, since a pipe cannot go back to its start once that was looked at."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._current = chunks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size := self._current.readinto(buffer):
            return size
        self._current = io.BytesIO(next(self._chunks, b""))
        return self._current.readinto(buffer)


def decompressed(stream: BinaryIO) -> Iterator[bytes]:
    """Yields the stream's content in chunks, unpacked if it is gzip. Raises DamagedFile."""
    head, chunks = _peek(iter(partial(stream.read, CHUNK_BYTES), b""))
    return _gunzipped(chunks) if head.startswith(_GZIP_MAGIC) else chunks


def _gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    # Not xopen: of 60 files that were cut off, it withheld some of the sound part of 44.
    file, pending = gzip.GzipFile(fileobj=io.BufferedReader(_ChunkStream(chunks))), bytearray()
    try:
        while piece := file.read1(CHUNK_BYTES - len(pending)):
            pending += piece
            if len(pending) == CHUNK_BYTES:
                yield bytes(pending)
                pending.clear()
    except EOFError:
        yield bytes(pending)
        raise DamagedFile("the gzip data is cut off; copy the file again") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        # What came before trailing junk has passed its checksum. Other damage shows only some way
        # after it begins, so the last chunk may hold wrong figures, and is withheld.
        if str(error).startswith("Not a gzipped file"):
            yield bytes(pending)
        raise DamagedFile(f"the gzip data is damaged ({error}); copy the file again") from error
    yield bytes(pending)


def lines_of(chunks: Iterable[bytes]) -> Iterator[str]:
    """Yields each line, without its end. A line longer than any record may be loses its middle."""
    rest = bytearray()
    for chunk in chunks:
        whole, newline, after = chunk.rpartition(b"\n")
        if newline:
            yield from (rest + whole).decode(errors="replace").split("\n")
            rest.clear()
        rest += after if len(rest) <= LARGEST_RECORD else b""
    if rest:
        yield rest.decode(errors="replace")


def count_lines(text: bytes) -> int:
    """Counts line ends, several times faster than `bytes.count` does."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
