"""Evaluates expressions in stored ads, some files at a time, in a worker that can be stopped."""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from cachetools import TTLCache
from numpy.typing import NDArray

from condorscope.model.ads.texts import AdTexts, Mask
from condorscope.model.ads.values import FAILED, AdExpression, AdReader, Values
from condorscope.model.errors import LimitExceeded
from condorscope.runtime.parallel import side_by_side
from condorscope.store.duckdb.ad_files import AdFile, DamagedAds
from condorscope.store.duckdb.whole_ads import WholeAds
from condorscope.store.jobs import Runner
from condorscope.store.sql.session import Session

# The first call to a worker is short. Later ones grow to take about this long.
_FIRST_FILES, _SECONDS_PER_CALL = 8, 1.0
_ADS_PER_STEP = 500_000
# A file never changes. But an ad's own expressions can ask for the time.
_SEARCHES_REMEMBERED, _REMEMBERED_SECONDS = 16, 600
_THREADS = 2


@dataclass(frozen=True)
class _Part:
    """A file of ads, or the cells of those that are in no file yet."""

    first: int
    size: int
    source: Path | pa.Table

    def open(self) -> AdReader:
        if not isinstance(self.source, Path):
            return AdTexts.from_cells(self.size, self.source)
        if len(file := AdFile(self.source)) != self.size:
            raise DamagedAds(self.source, "it has another number of ads than is listed")
        return file


def _unpacked(bits: bytes, size: int) -> Mask:
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=size).view(np.bool_)


def _matches_in(constraint: AdExpression, part: _Part) -> bytes | None:
    try:
        is_true = constraint.evaluate(part.open()).is_true
    except DamagedAds:
        return None
    # With the bits in their places, the parts can be joined without unpacking them.
    return np.packbits(np.concatenate([np.zeros(part.first % 8, np.bool_), is_true])).tobytes()


def find_matches(parts: Sequence[_Part], constraint: AdExpression) -> list[bytes | None]:
    """Returns for each part a bit for each ad that says if it matches, or None if it is damaged."""
    return side_by_side(partial(_matches_in, constraint), parts, _THREADS)


def _values_in(
    expressions: Sequence[AdExpression], asked: tuple[_Part, bytes]
) -> list[Values] | None:
    part, bits = asked
    rows = _unpacked(bits, part.size)
    try:
        ads = part.open()
        found = [expression.evaluate(ads, rows) for expression in expressions]
    except DamagedAds:
        return None
    return found if rows.all() else [each.take(np.flatnonzero(rows)).trimmed() for each in found]


def find_values(
    asked: Sequence[tuple[_Part, bytes]], expressions: Sequence[AdExpression]
) -> list[list[Values] | None]:
    """Evaluates in the ads whose bits are set. A part that is damaged gives None."""
    return side_by_side(partial(_values_in, expressions), asked, _THREADS)


class RecentMatches:
    """What the latest constraints found in each file, so that a second page need not scan again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._found: TTLCache[object, dict[Path, bytes]] = TTLCache(
            _SEARCHES_REMEMBERED, _REMEMBERED_SECONDS
        )

    def of(self, constraint: AdExpression) -> dict[Path, bytes]:
        with self._lock:
            return self._found.setdefault((constraint, constraint.tree.text), {})


class AdScan:
    """Evaluates in the ads of one transaction."""

    def __init__(self, ads: WholeAds, session: Session, run: Runner, seconds: float) -> None:
        self._run, self._seconds = run, seconds
        self._parts = [_Part(*file) for file in ads.files(session)]
        first, size, cells = ads.staged(session)
        self._parts += [_Part(first, size, cells)] if size else []
        self._end = first + size
        # Their files hold stand-ins, since `verify --repair` found the ads damaged.
        self.lost = np.asarray(
            session.table("SELECT seq FROM jobs WHERE attribute_count = 0")["seq"]
        )

    def steps(self, among: range) -> Iterator[range]:
        """Cuts a range of sequence numbers, between files, into parts that fit in memory."""
        start = among.start
        for part in self._parts:
            if start + _ADS_PER_STEP <= part.first < among.stop:
                yield range(start, start := part.first)
        yield range(start, among.stop)

    def matching(
        self, constraint: AdExpression, among: range, recent: RecentMatches
    ) -> tuple[bytes, list[range]]:
        """Returns a bit for each sequence number, at least in `among`, and the damaged ranges."""
        deadline, known = time.monotonic() + self._seconds, recent.of(constraint)
        parts = [p for p in self._parts if p.first < among.stop and p.first + p.size > among.start]
        found = {p.first: known.get(p.source) for p in parts if isinstance(p.source, Path)}
        unread, at_once = [part for part in parts if found.get(part.first) is None], _FIRST_FILES
        while unread:
            if (left := deadline - (started := time.monotonic())) <= 0:
                raise LimitExceeded(
                    f"The search read {1 - len(unread) / len(parts):.0%} of the ads in "
                    f"{self._seconds:.0f} s. Repeat it to go on from there, narrow its time range, "
                    "or raise `search.seconds`."
                )
            some, unread = unread[:at_once], unread[at_once:]
            answers = self._run(
                find_matches, some, constraint, deadline=max(left, self._seconds / 2)
            )
            for part, bits in zip(some, answers, strict=True):
                found[part.first] = bits
                if bits is not None and isinstance(part.source, Path):
                    known[part.source] = bits
            pace = _SECONDS_PER_CALL / (time.monotonic() - started)
            at_once = max(_THREADS, int(at_once * min(pace, 16)))
        matches = np.zeros(self._end // 8 + 1, np.uint8)
        for first, bits in found.items():
            matches[first // 8 :][: len(bits or b"")] |= np.frombuffer(bits or b"", np.uint8)
        damaged = [range(p.first, p.first + p.size) for p in parts if found[p.first] is None]
        return matches.tobytes(), damaged

    def values_at(
        self, seqs: NDArray[np.int64], expressions: Sequence[AdExpression]
    ) -> tuple[list[Values], Mask]:
        """Evaluates in the ads of these sequence numbers. Also tells which could be read."""
        order = None if (seqs[1:] > seqs[:-1]).all() else np.argsort(seqs)
        rising, asked, counts = seqs if order is None else seqs[order], [], []
        ends = np.searchsorted(rising, [(p.first, p.first + p.size) for p in self._parts])
        for part, (low, high) in zip(self._parts, ends, strict=True):
            if high > low:
                rows = np.full(part.size, high - low == part.size)
                if high - low < part.size:
                    rows[rising[low:high] - part.first] = True
                asked.append((part, np.packbits(rows).tobytes()))
                counts.append(high - low)
        answers = (
            self._run(find_values, asked, expressions, deadline=self._seconds) if asked else []
        )
        is_read = np.repeat(np.array([answer is not None for answer in answers], np.bool_), counts)
        values = [
            Values.joined(
                [
                    answer[number] if answer else Values.repeated((FAILED, 0.0, ""), count)
                    for answer, count in zip(answers, counts, strict=True)
                ]
            )
            for number in range(len(expressions))
        ]
        if order is None:
            return values, is_read
        back = np.argsort(order)
        return [each.take(back) for each in values], is_read[back]
