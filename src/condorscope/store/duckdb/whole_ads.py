"""Keeps each job's ad under its sequence number: in a table at first, then many to a file."""

import logging
import os
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from condorscope.model.ads.texts import AdTexts, joined
from condorscope.store.duckdb.ad_files import AdFile, write_ads
from condorscope.store.jobs import ADS_PER_FILE, ADS_PER_LARGE_FILE
from condorscope.store.sql.session import Session

log = logging.getLogger(__name__)


class ListedFile(NamedTuple):
    """A file that holds the ads of `size` sequence numbers, from `first` on."""

    first: int
    size: int
    path: Path


class WholeAds:
    """The stored ads. The newest are staged in the table `staged_ads` until they fill a file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._last_written: Path | None = None

    def files(self, session: Session, where: str = "true") -> list[ListedFile]:
        listed = f"SELECT first_seq, ads, name FROM ad_files WHERE {where} ORDER BY first_seq"
        return [ListedFile(first, n, self.folder / name) for first, n, name in session.rows(listed)]

    def staged(self, session: Session) -> tuple[int, int, pa.Table]:
        """Returns the first sequence number, the number and the cells of the ads in no file yet."""
        ((end, first),) = session.rows("FROM sequence")
        cells = "SELECT (seq - $1)::INT AS row, name, value FROM staged_ads WHERE seq >= $1"
        return first, end - first, session.table(cells, [first])

    def append(self, session: Session, ads: AdTexts) -> int:
        """Stores ads under the next sequence numbers, and returns the first of those."""
        ((first, first_staged),) = session.rows("FROM sequence")
        end = first + len(ads)
        if end - first_staged < ADS_PER_FILE:
            insert = "INSERT INTO staged_ads SELECT row + ?, name, value FROM cells"
            session.run(insert, [first], cells=ads.cells())
        else:
            if first > first_staged:
                ads = joined([AdTexts.from_cells(*self.staged(session)[1:]), ads])
                session.run("DELETE FROM staged_ads")
            # The file counts only once this row commits.
            self._write_file(path := self.folder / f"{first_staged:012}.parquet", ads)
            row = [first_staged, len(ads), path.name, 2 * len(ads) > ADS_PER_LARGE_FILE]
            session.run("INSERT INTO ad_files VALUES (?, ?, ?, ?)", row)
            first_staged = end
        session.run("UPDATE sequence SET next_seq = ?, first_staged_seq = ?", [end, first_staged])
        return int(first)

    def _write_file(self, path: Path, ads: AdTexts) -> None:
        """Writes a file of ads. It overwrites only what this process's failed transaction left."""
        if path != self._last_written:
            set_aside_unlisted(path)
        write_ads(path, ads)
        self._last_written = path

    def end_of_file(self, session: Session, seq: int) -> int:
        """Returns the first sequence number past the file, or the staged ads, that hold `seq`."""
        starts = """SELECT first_seq FROM ad_files
            UNION ALL SELECT unnest([first_staged_seq, next_seq]) FROM sequence"""
        return int(
            session.value(f"SELECT min(first_seq) FROM ({starts}) WHERE first_seq > ?", [seq])
        )

    def some(
        self, session: Session, seqs: NDArray[np.int64], attributes: Collection[str] | None = None
    ) -> Iterator[AdTexts]:
        """Yields these sequence numbers' ads in rising order, whole or with some attributes."""
        if not len(seqs := np.unique(seqs)):
            return
        wanted = None if attributes is None else {name.lower() for name in attributes}
        within = f"first_seq <= {seqs[-1]} AND first_seq + ads > {seqs[0]}"
        for first, size, path in self.files(session, within):
            if len(own := seqs[(seqs >= first) & (seqs < first + size)]):
                yield AdFile(path).read(wanted, own - first)
        if len(own := seqs[seqs >= session.value("SELECT first_staged_seq FROM sequence")]):
            cells = """SELECT row, name, value FROM staged_ads JOIN places USING (seq)
                WHERE $1::TEXT[] IS NULL OR list_contains($1, lower(name))"""
            places = pa.table({"seq": own, "row": np.arange(len(own), dtype=np.int32)})
            names = None if wanted is None else sorted(wanted)
            yield AdTexts.from_cells(len(own), session.table(cells, [names], places=places))

    def forget_unused(self, session: Session) -> None:
        """Deletes the staged ads that no job has, and lists such files as obsolete."""
        session.run("DELETE FROM staged_ads WHERE seq NOT IN (SELECT seq FROM jobs)")
        session.run("""
            INSERT INTO obsolete_ad_files SELECT first_seq, name FROM ad_files
            WHERE first_seq NOT IN
                (SELECT f.first_seq FROM (SELECT seq FROM jobs) j
                 ASOF JOIN ad_files f ON j.seq >= f.first_seq)""")
        session.run("DELETE FROM ad_files WHERE name IN (SELECT name FROM obsolete_ad_files)")

    def delete_obsolete_files(self, session: Session) -> None:
        """Deletes the files that a committed transaction has listed as obsolete, and no others."""
        for (name,) in session.rows("DELETE FROM obsolete_ad_files RETURNING name"):
            (self.folder / name).unlink(missing_ok=True)


def set_aside_unlisted(path: Path) -> None:
    """Makes room for a new file. One that the database does not list is kept under another name."""
    if os.path.lexists(path):
        aside = path.rename(f"{path}.unlisted-{uuid.uuid4().hex[:8]}")
        log.warning("The database does not list %s, so it is kept as %s", path, aside.name)


def replace_file(path: Path, ads: AdTexts) -> None:
    """Writes a file of ads anew, and keeps the old one under another name."""
    with suppress(FileNotFoundError):
        path.rename(f"{path}.damaged-{uuid.uuid4().hex[:8]}")
    write_ads(path, ads)
