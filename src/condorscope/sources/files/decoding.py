"""Any saved text as clean UTF-8 with LF line ends: gzip, UTF-16, CRLF and stray bytes undone."""

import codecs
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np

CHUNK_BYTES = 1 << 20
# Of one ad, event or line. Real ones have some thousand bytes.
LARGEST_RECORD = 16 << 20
TOO_LARGE = "the record that starts here is larger than 16 MiB; it is left out"
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class FileProblem:
    """Something in a file that could not be read."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class DamagedFile(Exception):
    """Raised after everything before the damage has been given out."""


def clean_chunks(stream: BinaryIO) -> Iterator[bytes]:
    head, chunks = _peek(iter(partial(stream.read, CHUNK_BYTES), b""))
    if head.startswith(_GZIP_MAGIC):
        head, chunks = _peek(_gunzipped(chunks))
    encoding = _encoding(head)
    decoder = codecs.getincrementaldecoder(encoding)("backslashreplace")
    carried = ""
    for chunk in chunks:
        if encoding == "utf-8" and not carried and not decoder.getstate()[0] and _is_clean(chunk):
            yield chunk
            continue
        text = carried + decoder.decode(chunk)
        # A CRLF can straddle two chunks.
        text, carried = (text[:-1], "\r") if text.endswith("\r") else (text, "")
        yield _cleaned(text)
    yield _cleaned(carried + decoder.decode(b"", final=True))


def _is_clean(chunk: bytes) -> bool:
    return chunk.isascii() and not any(stray in chunk for stray in (b"\r", b"\0", b"\x1a"))


def _cleaned(text: str) -> bytes:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # NULs pad a file after a crash, ^Z ends one on DOS, and joined files have a mark each.
    for stray in "\0\x1a\ufeff":
        if stray in text:
            text = text.replace(stray, "")
    return text.encode()


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= 64:
            break
    return head, chain([head], chunks)


def _encoding(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = head[0:32:2], head[1:32:2]
    if len(odd) >= 4 and all(even) and not any(odd):
        return "utf-16-le"
    if len(odd) >= 4 and all(odd) and not any(even):
        return "utf-16-be"
    return "utf-8"


def _gunzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    member = zlib.decompressobj(zlib.MAX_WBITS | 16)
    try:
        for pending in chunks:
            while pending:
                if member.eof:
                    if not (pending := pending.lstrip(b"\0")):
                        break
                    member = zlib.decompressobj(zlib.MAX_WBITS | 16)
                yield member.decompress(pending, CHUNK_BYTES)
                pending = member.unused_data if member.eof else member.unconsumed_tail
        yield member.flush()
    except zlib.error as error:
        raise DamagedFile(f"the gzip data is damaged ({error}); copy the file again") from error
    if not member.eof:
        raise DamagedFile("the gzip data is cut off; copy the file again")


def lines_of(chunks: Iterable[bytes]) -> Iterator[str]:
    """Of a line that is larger than any record may be, the middle is left out."""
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
    """Several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
