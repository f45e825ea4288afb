"""What the readers of DAGMan's logs share: their place in a growing file, and its times."""

import os
import time
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import BinaryIO

from condorscope.sources.files.local_times import LogClock, instants_of

_CHUNK_BYTES, _HEAD_BYTES = 8 << 20, 256


@lru_cache(maxsize=4096)
def _minute(written: str) -> tuple[float, float] | None:
    """Returns the earlier and the later instant that a local time, to the minute, can mean."""
    for form in ("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", "%m/%d/%y %H:%M"):
        try:
            return instants_of(datetime.strptime(written, form))  # noqa: DTZ007 - it is local
        except (ValueError, OverflowError):
            continue
    # No year: the latest in which that day has passed.
    for year in (time.localtime().tm_year - back for back in range(5)):
        found = _minute(f"{year}-{written.replace('/', '-')}") if len(written) == 11 else None
        if found and found[0] < time.time() + 86400:
            return found
    return None


def local_time(written: str, clock: LogClock | None = None) -> float | None:
    """Parses a log's time stamp. The `clock` tells which pass of a repeated hour is meant."""
    if written.isdecimal() and len(written) < 12:
        return float(written)
    if not (minute := _minute(written[:-3])) or not written[-2:].isdecimal():
        return None
    return (clock.choose(*minute) if clock else minute[0]) + int(written[-2:])


class Tail:
    """Where a reader stands in a file that grows, or is replaced."""

    def __init__(self) -> None:
        self.offset, self._head, self.clock = 0, b"", LogClock()

    def is_replaced(self, file: BinaryIO) -> bool:
        """Tells whether the file has shrunk or begins differently since it was last read."""
        shrunk = os.fstat(file.fileno()).st_size < self.offset
        return shrunk or os.pread(file.fileno(), len(self._head), 0) != self._head

    def pieces(
        self, file: BinaryIO, ending: bytes, until: int | None = None
    ) -> Iterator[tuple[int, bytes]]:
        """Yields the new bytes in pieces, with their offsets, as far as the last `ending`."""
        self._head = os.pread(file.fileno(), _HEAD_BYTES, 0)
        while piece := os.pread(
            file.fileno(), max(0, min(_CHUNK_BYTES, (until or 2**62) - self.offset)), self.offset
        ):
            end = piece.rfind(ending)
            if end < 0 and len(piece) < _CHUNK_BYTES:
                return
            start, size = self.offset, end + len(ending) if end >= 0 else len(piece)
            self.offset += size
            yield start, piece[:size]
