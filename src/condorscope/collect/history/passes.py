"""One pass over one history, remote or in files: stores what is new, and notes what was missed."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from condorscope.collect.history.reads import (
    HistoryRecords,
    fetch_records,
    list_records,
    read_local_records,
)
from condorscope.collect.history.writes import GatheredWrites
from condorscope.collect.intake import AdIntake
from condorscope.model.history import Cursor, Gap, GapCause, HistoryKind, JobBatch, RecordMark
from condorscope.model.units.times import moment
from condorscope.sources.htcondor.pool_access import (
    HistoryLimits,
    HistoryQuery,
    PoolAccess,
    ScheddAddress,
)
from condorscope.store.history import HistoryProgress, HistoryStream, JobWrite
from condorscope.store.store import Store

# The bindings hold a whole answer in memory, at some 20 KB an ad.
RECORDS_PER_QUERY = 5000
# A file rotates before the record that would overfill it, and records have banners besides.
ROTATION_SLACK = 0.7

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PassResult:
    """How much was new in one pass, which decides how soon the next is due."""

    new_records: int = 0
    text_bytes: int = 0


@dataclass(frozen=True)
class HistoryFollower:
    """Reads one history on from its cursor, and stores what it finds."""

    writes: GatheredWrites
    stream: HistoryStream
    intake: AdIntake
    limits: HistoryLimits
    # Runs a function in a worker.
    call: Callable[..., Any]

    @property
    def store(self) -> Store:
        return self.writes.store

    def gap_before(self, cursor: Cursor, before: RecordMark, cause: GapCause) -> Gap | None:
        """Logs and returns the gap between the cursor and a record. Epochs have no gaps."""
        # Without its epoch records a job is still whole, and its ad sums up its attempts.
        if self.stream.kind is HistoryKind.EPOCHS:
            return None
        after = cursor.marks[0] if cursor.marks else None
        gap = Gap(
            self.stream.pool,
            self.stream.schedd,
            since=moment(after.time if after else cursor.began_at),
            until=moment(before.time),
            after_job=after.global_job_id if after else None,
            before_job=before.global_job_id,
            cause=cause,
        )
        log.warning(
            "The history of %s has a gap before %s. %s", gap.schedd, gap.before_job, gap.remedy
        )
        return gap

    def write(
        self, batch: JobBatch, counted: bool, progress: HistoryProgress | None = None
    ) -> None:
        """Stores a batch. If it is `counted`, its new jobs add to the schedd's counters."""
        self.writes.write(JobWrite(batch, progress, self.stream if counted else None))

    def read_files(self, path: Path) -> PassResult:
        """Makes one pass over a history's local files, the rotated ones included."""
        stored = self.store.history.cursor(self.stream)
        cursor, read = stored or Cursor(time.time(), backfilling=True), 0
        while True:
            records, chunk = self.call(
                read_local_records, path, self.stream.kind, cursor, self.intake, self.stream.pool
            )
            for problem in chunk.problems:
                log.warning("%s", problem)
            gap, oldest = None, records.marks[0] if records.marks else None
            # With no record to look for, only a full set of files shows that some are gone.
            may_have_lost = cursor.marks or chunk.rotated_files >= self.limits.rotated_files
            if stored and oldest and may_have_lost and not chunk.continues:
                gap = self.gap_before(cursor, oldest, GapCause.ROTATION)
            moved = Cursor(
                cursor.began_at,
                (
                    *records.marks[:-3:-1],
                    *(cursor.marks if chunk.continues or not oldest else ()),
                )[:2],
                chunk.banner,
                chunk.offset,
                backfilling=cursor.backfilling and chunk.more,
            )
            if moved != stored:
                since = oldest.time if oldest else cursor.began_at
                progress = HistoryProgress(self.stream, moved, since, gap)
                self.write(records.batch, not cursor.backfilling, progress)
            stored = cursor = moved
            read += len(records.marks)
            if not chunk.more:
                return PassResult(read)
            # Not to be held while the next read waits for its turn.
            del records, chunk

    def read_remote(self, access: PoolAccess, schedd: ScheddAddress, most: int) -> PassResult:
        """Makes one pass by remote queries, of at most `most` records.

        It lists the new records and then fetches them. Each query checks the other, since one
        that runs while the files rotate can skip a file.
        """
        stored = self.store.history.cursor(self.stream)
        cursor = stored or Cursor(time.time())
        newest, stop_at = (*cursor.marks, None, None)[:2]
        query = HistoryQuery(self.stream.kind, most + 1, stop_at)
        listed: list[RecordMark] = self.call(list_records, access, schedd, query)
        if stop_at and newest not in listed:
            # A record can be written twice, and then stops a query too soon.
            query = replace(query, stop_at=None)
            listed = self.call(list_records, access, schedd, query)
        reached = newest in listed
        if newest and reached:
            listed = listed[: len(listed) - listed[::-1].index(newest)]
        wanted = listed[:-1] if reached else listed[:most]
        if not wanted:
            if stored is None:
                self.write(JobBatch(), False, HistoryProgress(self.stream, cursor, cursor.began_at))
            return PassResult()
        if len(listed) > most and not reached:
            query = replace(query, stop_at=listed[most])

        counted = stored is not None and not stored.backfilling
        lacking, last, text_bytes = self.fetch(access, schedd, query, wanted, counted)
        whole = list(takewhile(lambda mark: mark not in lacking, wanted))
        if not whole:
            # The history was replaced between the queries. The next pass will see what is left.
            self.write(last, counted)
            return PassResult()
        capped = len(listed) >= min(self.limits.scanned_records, most + 1)
        if newest is None:
            reached = not capped and text_bytes < ROTATION_SLACK * self.limits.kept_bytes
        gap = None
        if stored and not (reached and len(whole) == len(wanted)):
            gap = self.gap_before(cursor, whole[-1], GapCause.CAP if capped else GapCause.ROTATION)
        moved = Cursor(cursor.began_at, tuple(listed[:2]))
        self.write(last, counted, HistoryProgress(self.stream, moved, whole[-1].time, gap))
        return PassResult(len(wanted) if stored else 0, text_bytes)

    def fetch(
        self,
        access: PoolAccess,
        schedd: ScheddAddress,
        query: HistoryQuery,
        wanted: list[RecordMark],
        counted: bool,
    ) -> tuple[set[RecordMark], JobBatch, int]:
        """Fetches the wanted records in parts, and stores all but the last part.

        It returns the records that did not come, that part, which is to commit with the cursor,
        and the size of all parts' text.
        """
        parts = math.ceil(len(wanted) / RECORDS_PER_QUERY)
        lacking = set(wanted)
        last, text_bytes, rest = JobBatch(), 0, 0.0
        for is_retry in (False, True):
            for part in range(parts):
                if len(last.jobs) or len(last.attempts):
                    self.write(last, counted)
                # Every schedd's first pass waits here for its turn, and must hold no stored part.
                last = JobBatch()
                # A long backfill keeps the schedd's history helper busy only half of the time.
                time.sleep(rest)
                started = time.monotonic()
                records: HistoryRecords = self.call(
                    fetch_records,
                    access,
                    schedd,
                    replace(query, limit=4 * RECORDS_PER_QUERY, part=(part, parts)),
                    self.intake,
                    self.stream.pool,
                )
                rest = time.monotonic() - started if parts > 1 else 0
                lacking.difference_update(records.marks)
                last = records.batch
                text_bytes += 0 if is_retry else records.text_bytes
                del records
            # Those at the very end may just have slid out of reach, which no retry mends.
            missing = [n for n, mark in enumerate(wanted) if mark in lacking]
            if not missing or (parts > 1 and missing[0] >= len(wanted) - 2 * len(missing)):
                break
        return lacking, last, text_bytes
