"""Writes batches to OpenSearch, with their cursors, gaps and counts of finished jobs."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, astuple

from condorscope.model.history import (
    Coverage,
    Cursor,
    Gap,
    HistoryKind,
    JobBatch,
    Ledger,
    StoredExtent,
    WriteCounts,
)
from condorscope.model.units.times import moment
from condorscope.opensearch_client.client import composite_buckets
from condorscope.opensearch_client.documents import BulkAction
from condorscope.store.history import (
    DELETED_BEFORE,
    RETENTION,
    HistoryProgress,
    HistoryStore,
    HistoryStream,
    JobWrite,
    cursor_from,
    gap_from,
    gap_row,
)
from condorscope.store.opensearch.database import OpenSearchDatabase
from condorscope.store.opensearch.filters import all_of, bounded, equal, known
from condorscope.store.opensearch.job_writes import JobWriter
from condorscope.store.opensearch.records import OpenSearchRecords

CURSOR, GAP, COUNTS = "cursor", "gap", "counts"


def stream_key(stream: HistoryStream) -> str:
    return json.dumps(astuple(stream))


class OpenSearchHistory(HistoryStore):
    """Implements `HistoryStore`. There is no transaction, so every step can be repeated."""

    def __init__(self, database: OpenSearchDatabase, jobs: JobWriter) -> None:
        self._database, self._jobs, self._writer = database, jobs, database.writer
        self._client, self._indices, self._state = database.client, database.indices, database.state
        self._retention = OpenSearchRecords(database, RETENTION).stored_kind
        self._extent = StoredExtent()
        self.ledger: Ledger | None = None

    @contextmanager
    def updating_ledger(self) -> Iterator[None]:
        """Holds the write lock, and renews `ledger` at the end."""
        with self._database.writing():
            yield
            self.read_ledger()
            self._database.revisions.raise_all()

    def write(
        self,
        batch: JobBatch,
        progress: HistoryProgress | None = None,
        count_for: HistoryStream | None = None,
    ) -> WriteCounts:
        schedds = batch.jobs["schedd"].unique().to_pylist()
        with self.updating_ledger(), self._database.revisions.writing(schedds):
            written = self._jobs.write(batch, count_for)
            self._extent = self._extent.with_jobs(batch.jobs)
            if count_for and written.new_jobs:
                self.update_counters()
            if progress:
                self._advance(progress)
        return written

    def write_together(self, writes: Sequence[JobWrite]) -> None:
        for write in writes:
            self.write(*write)

    def replace_gap(self, gap: Gap, rest: Gap | None) -> None:
        with self.updating_ledger():
            if rest:
                self._client.write([self.action_for_gap(rest)])
            if not rest or rest.before_job != gap.before_job:
                self._client.write([self.action_for_gap(gap, keep=False)])

    def cursor(self, stream: HistoryStream) -> Cursor | None:
        self._database.ready()
        stored = self._state.get(CURSOR, stream_key(stream))
        return cursor_from(stored["cursor"]) if stored else None

    def action_for_gap(self, gap: Gap, keep: bool = True) -> BulkAction:
        """Returns the write that records a gap, or without `keep` removes it."""
        row, key = gap_row(gap), json.dumps([gap.pool, gap.before_job])
        return self._state.action_for(GAP, key, row if keep else None, at=row[3])

    def _advance(self, progress: HistoryProgress) -> None:
        # The gap first, since nothing would find it again once the cursor is past it.
        if progress.gap:
            self._client.write([self.action_for_gap(progress.gap)])
        key = stream_key(progress.stream)
        before = self._state.get(CURSOR, key) or {"covered_since": progress.covered_since}
        self._state.put(CURSOR, key, before | {"cursor": asdict(progress.cursor)})

    def update_counters(self) -> None:
        """Counts from the stored jobs themselves, so that a write that broke off counts once."""
        stored = self._state.get(COUNTS, self._writer) or {"seq": -1, "jobs": {}}
        uncounted = all_of(
            equal("writer", self._writer), bounded("seq", gt=stored["seq"]), known("counted_for")
        )
        if jobs := self._client.documents(self._indices.jobs, uncounted, ["seq", "counted_for"]):
            counts = Counter(stored["jobs"]) + Counter(job["counted_for"] for job in jobs)
            after = {"seq": max(job["seq"] for job in jobs), "jobs": counts}
            self._state.put(COUNTS, self._writer, after)

    def cover_from(self, limit: float) -> None:
        """Records that retention has left nothing of any history before `limit`."""
        for key, stored in self._state.all(CURSOR).items():
            if stored["covered_since"] is not None and stored["covered_since"] < limit:
                change = {"doc": {"value": {"covered_since": limit}}}
                write = self._state.action_for(CURSOR, key, stored)
                self._client.write([write._replace(action="update", document=change)])

    def record_deletion(self, limit: float) -> None:
        """Records that retention deletes jobs that ended before `limit`."""
        before = self._state.get(self._retention, DELETED_BEFORE)
        self._state.put(self._retention, DELETED_BEFORE, max(limit, before or 0))

    def read_extent(self) -> None:
        """Finds how far back the stored jobs reach. It scans them all, so a write does not ask."""
        body = {"size": 0, "query": known("finished_at")}
        firsts = composite_buckets(
            lambda aggs: self._client.search(self._indices.jobs, body | {"aggs": aggs}),
            [{"schedd": {"terms": {"field": "schedd", "missing_bucket": True}}}],
            {"first": {"min": {"field": "finished_at"}}},
        )
        self._extent = StoredExtent(
            {group["key"]["schedd"]: group["first"]["value"] for group in firsts},
            self._state.get(self._retention, DELETED_BEFORE),
        )

    def read_ledger(self) -> None:
        cursors = [(*json.loads(key), value) for key, value in self._state.all(CURSOR).items()]
        coverage = (
            Coverage(pool, schedd, moment(value["covered_since"]))
            for pool, schedd, kind, value in sorted(cursors, key=lambda cursor: cursor[:3])
            if kind == HistoryKind.JOBS
        )
        gaps = sorted(self._state.all(GAP).values(), key=lambda row: (-(row[3] or 0), row[1]))
        counts = (self._state.get(COUNTS, self._writer) or {}).get("jobs", {})
        finished = Counter({tuple(json.loads(key)): jobs for key, jobs in counts.items()})
        # A replica may lag, and a write that timed out may land after a later one.
        finished |= Counter(self.ledger.finished if self.ledger else {})
        self.ledger = Ledger(tuple(coverage), tuple(map(gap_from, gaps)), finished, self._extent)
