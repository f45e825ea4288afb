"""Keeps each job's ad under its sequence number: in a table at first, then many to a file."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from cachetools import LRUCache
from numpy.typing import NDArray

from condorscope.model.ads.texts import AdTexts, Mask, joined
from condorscope.model.errors import LimitExceeded
from condorscope.store.duckdb.ad_files import AdFile, scan, scan_staged, write_ads
from condorscope.store.jobs import ADS_PER_FILE, Runner
from condorscope.store.query import Matcher
from condorscope.store.sql.session import Session

_FILES_PER_SCAN = 16
_SEARCHES_REMEMBERED = 16

log = logging.getLogger(__name__)


class WholeAds:
    """The stored ads. The newest are staged in the table `staged_ads` until they fill a file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Files never change, so what a search found in one holds for good.
        self._found: LRUCache[str, dict[tuple[int, int], bytes]] = LRUCache(_SEARCHES_REMEMBERED)
        self._found_lock = threading.Lock()
        self._last_written: Path | None = None

    def path(self, first_seq: int) -> Path:
        return self.folder / f"{first_seq:012}.parquet"

    def append(self, session: Session, ads: AdTexts) -> int:
        """Stores ads under the next sequence numbers, and returns the first of those."""
        ((first, first_staged),) = session.rows("FROM sequence")
        end = first + len(ads)
        if end - first_staged < ADS_PER_FILE:
            insert = "INSERT INTO staged_ads SELECT row + ?, name, value FROM cells"
            session.run(insert, [first], cells=ads.cells())
        else:
            if first > first_staged:
                staged = self._staged_cells(session, first_staged)
                ads = joined([AdTexts.from_cells(first - first_staged, staged), ads])
                session.run("DELETE FROM staged_ads")
            # The file counts only once this row commits.
            self._write_file(self.path(first_staged), ads)
            session.run("INSERT INTO ad_files VALUES (?, ?)", [first_staged, len(ads)])
            first_staged = end
        session.run("UPDATE sequence SET next_seq = ?, first_staged_seq = ?", [end, first_staged])
        return int(first)

    def _write_file(self, path: Path, ads: AdTexts) -> None:
        """Writes a file of ads. It overwrites only what this process's failed transaction left."""
        if path != self._last_written and os.path.lexists(path):
            aside = path.rename(f"{path}.unlisted-{uuid.uuid4().hex[:8]}")
            log.warning("The database does not list %s, so it is kept as %s", path, aside.name)
        write_ads(path, ads)
        self._last_written = path

    def replace_file(self, first_seq: int, ads: AdTexts) -> None:
        """Writes a file of ads anew, and keeps the old one under another name."""
        path = self.path(first_seq)
        with suppress(FileNotFoundError):
            path.rename(f"{path}.damaged-{uuid.uuid4().hex[:8]}")
        write_ads(path, ads)

    def _staged_cells(self, session: Session, first: int) -> pa.Table:
        cells = "SELECT (seq - $1)::INT AS row, name, value FROM staged_ads WHERE seq >= $1"
        return session.table(cells, [first])

    def _file_of(self, session: Session, seq: int) -> int | None:
        first: int | None = session.value(
            "SELECT first_seq FROM ad_files WHERE ? BETWEEN first_seq AND first_seq + ads - 1",
            [seq],
        )
        return first

    def end_of_file(self, session: Session, seq: int) -> int:
        """Returns the first sequence number past the file, or the staged ads, that hold `seq`."""
        starts = """SELECT first_seq FROM ad_files
            UNION ALL SELECT unnest([first_staged_seq, next_seq]) FROM sequence"""
        return int(
            session.value(f"SELECT min(first_seq) FROM ({starts}) WHERE first_seq > ?", [seq])
        )

    def around(self, session: Session, seq: int) -> tuple[int, AdTexts]:
        """Returns the first sequence number and the ads of a range that includes `seq`."""
        if (first := self._file_of(session, seq)) is not None:
            return first, AdFile(self.path(first)).read()
        end = session.value("SELECT next_seq FROM sequence")
        return seq, AdTexts.from_cells(end - seq, self._staged_cells(session, seq))

    def get(self, session: Session, seq: int) -> dict[str, str]:
        if (first := self._file_of(session, seq)) is not None:
            return AdFile(self.path(first)).read().ad(seq - first)
        staged = "SELECT name, value FROM staged_ads WHERE seq = ? ORDER BY lower(name)"
        return dict(session.rows(staged, [seq]))

    def some(
        self, session: Session, seqs: NDArray[np.int64], attributes: Sequence[str]
    ) -> list[AdTexts]:
        """Returns at least these attributes of the ads with these sequence numbers."""
        ((end, first_staged),) = session.rows("FROM sequence")
        wanted, parts = {name.lower() for name in attributes}, []
        for first, size in (*session.rows("FROM ad_files"), (first_staged, end - first_staged)):
            if len(own := seqs[(seqs >= first) & (seqs < first + size)]):
                if first < first_staged:
                    ads = AdFile(self.path(first)).read(wanted)
                else:
                    cells = """SELECT (seq - $1)::INT AS row, name, value FROM staged_ads
                        WHERE seq >= $1 AND list_contains($2, lower(name))"""
                    ads = AdTexts.from_cells(size, session.table(cells, [first, sorted(wanted)]))
                parts.append(ads.filter(np.isin(np.arange(first, first + size), own)))
        return parts

    def matching(
        self, session: Session, matcher: Matcher, among: range, run: Runner, seconds: float
    ) -> tuple[Mask, list[tuple[int, int]]]:
        """Says by sequence number which ads match, looking at least at those in `among`.

        It also returns the first number and the size of each file that is damaged.
        """
        deadline = time.monotonic() + seconds
        with self._found_lock:
            found = self._found.setdefault(matcher.written, {})
        ((end, first_staged),) = session.rows("FROM sequence")
        files = session.rows(
            "FROM ad_files WHERE first_seq < ? AND first_seq + ads > ?", [among.stop, among.start]
        )
        unread = [file for file in files if file not in found]
        for start in range(0, len(unread), _FILES_PER_SCAN):
            if (left := deadline - time.monotonic()) <= 0:
                raise LimitExceeded(
                    f"The search read {1 - (len(unread) - start) / len(files):.0%} of the ads in "
                    f"{seconds:.0f} s. Repeat it to go on from there, narrow its time range, or "
                    "raise `search.seconds`."
                )
            some = unread[start : start + _FILES_PER_SCAN]
            paths = [self.path(first) for first, _ in some]
            scanned = zip(some, run(scan, paths, matcher, deadline=left + 5), strict=True)
            found |= ((file, bits) for file, bits in scanned if bits is not None)
        parts = {file: found[file] for file in files if file in found}
        damaged = [file for file in files if file not in parts]
        if among.stop > first_staged:
            size, cells = end - first_staged, self._staged_cells(session, first_staged)
            parts[first_staged, size] = run(scan_staged, size, cells, matcher, deadline=seconds)
        matches = np.zeros(end, np.bool_)
        for (first, size), bits in parts.items():
            matches[first : first + size] = np.unpackbits(np.frombuffer(bits, np.uint8), count=size)
        return matches, damaged

    def forget_unused(self, session: Session) -> None:
        """Deletes the staged ads that no job has, and lists such files as obsolete."""
        session.run("DELETE FROM staged_ads WHERE seq NOT IN (SELECT seq FROM jobs)")
        session.run("""
            INSERT INTO obsolete_ad_files SELECT first_seq FROM ad_files WHERE first_seq NOT IN
                (SELECT f.first_seq FROM (SELECT seq FROM jobs) j
                 ASOF JOIN ad_files f ON j.seq >= f.first_seq)""")
        session.run("DELETE FROM ad_files WHERE first_seq IN (FROM obsolete_ad_files)")

    def delete_obsolete_files(self, session: Session) -> None:
        """Deletes the files that a committed `forget_unused` has listed, and no others."""
        for (first_seq,) in session.rows("DELETE FROM obsolete_ad_files RETURNING first_seq"):
            self.path(first_seq).unlink(missing_ok=True)

    def files_in_use(self, session: Session) -> set[Path]:
        return {self.path(n) for (n,) in session.rows("SELECT first_seq FROM ad_files")}
