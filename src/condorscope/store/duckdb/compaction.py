"""Merges small files of ads into large ones, since a search pays for each file that it opens.

Each ad is rewritten once, when there are enough for a large file. That also gives the files of
earlier formats their typed columns.
"""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from condorscope.model.ads.texts import AdTexts, joined
from condorscope.store.duckdb.ad_files import AdFile, DamagedAds, write_ads
from condorscope.store.duckdb.database import Database
from condorscope.store.duckdb.whole_ads import ListedFile, WholeAds, set_aside_unlisted
from condorscope.store.jobs import ADS_PER_LARGE_FILE, VALUES_PER_LARGE_FILE

log = logging.getLogger(__name__)


def _full_runs(small: Sequence[ListedFile], end: int) -> Iterator[list[ListedFile]]:
    """Yields the runs of adjoining files that can grow no more. The next will start at `end`."""
    run: list[ListedFile] = []
    for file in small:
        if run and run[-1].first + run[-1].size != file.first:
            yield run
            run = []
        run.append(file)
        if file.first + file.size - run[0].first >= ADS_PER_LARGE_FILE:
            yield run
            run = []
    if run and run[-1].first + run[-1].size != end:
        yield run


class Compaction:
    """Merges files, and deletes the obsolete ones. Its caller keeps others from changing files."""

    def __init__(self, database: Database, ads: WholeAds) -> None:
        self._database, self._ads = database, ads
        self._damaged: set[Path] = set()
        # The sessions that began before a file became obsolete, and so may yet read it.
        self._readers: frozenset[object] = frozenset()

    def merge_next(self) -> bool:
        """Merges one run of files. Returns False if there was none."""
        with self._database.reading() as session:
            small = self._ads.files(session, "NOT is_compacted")
            end = session.value("SELECT first_staged_seq FROM sequence")
        run = next(
            _full_runs([file for file in small if file.path not in self._damaged], end), None
        )
        if run and (parts := self._read(run)):
            self._replace(run[: len(parts)], joined(parts))
        return run is not None

    def _read(self, run: Sequence[ListedFile]) -> list[AdTexts]:
        """Reads a run as far as memory allows. It reads none if a file is damaged."""
        parts: list[AdTexts] = []
        for file in run:
            try:
                if len(ads := AdFile(file.path).read()) != file.size:
                    raise DamagedAds(file.path, "it has another number of ads than is listed")
            except DamagedAds as error:
                log.warning("%s. Run `condorscope verify`.", error.failure.detail)
                self._damaged.add(file.path)
                return []
            parts.append(ads)
            if sum(part.value_count for part in parts) >= VALUES_PER_LARGE_FILE:
                break
        return parts

    def _replace(self, files: Sequence[ListedFile], ads: AdTexts) -> None:
        first, last = files[0].first, files[0].first + len(ads) - 1
        path = self._ads.folder / f"{first:012}-{last:012}.parquet"
        # Listed as obsolete first, so that a crash leaves nothing that cannot be deleted.
        with self._database.writing() as session:
            if not session.value("SELECT 1 FROM obsolete_ad_files WHERE name = ?", [path.name]):
                set_aside_unlisted(path)
                session.run("INSERT INTO obsolete_ad_files VALUES (?, ?)", [first, path.name])
        # Outside the write lock, so that jobs are stored meanwhile.
        with self._database.outside_transaction():
            write_ads(path, ads)
        with self._database.writing() as session:
            merged = "FROM ad_files WHERE first_seq BETWEEN ? AND ?", [first, last]
            session.run("DELETE FROM obsolete_ad_files WHERE name = ?", [path.name])
            session.run(
                f"INSERT INTO obsolete_ad_files SELECT first_seq, name {merged[0]}", merged[1]
            )
            session.run(f"DELETE {merged[0]}", merged[1])
            session.run("INSERT INTO ad_files VALUES (?, ?, ?, true)", [first, len(ads), path.name])
        self.note_obsolete_files()

    def note_obsolete_files(self) -> None:
        """Follows each commit that makes files obsolete."""
        self._readers = self._database.open_sessions()

    def delete_obsolete_files(self) -> None:
        """Deletes the obsolete files, unless a search or an export may still need one."""
        with self._database.reading() as session:
            is_due = session.value("SELECT 1 FROM obsolete_ad_files LIMIT 1")
        if is_due and self._readers.isdisjoint(self._database.open_sessions()):
            with self._database.writing() as session:
                self._ads.delete_obsolete_files(session)
