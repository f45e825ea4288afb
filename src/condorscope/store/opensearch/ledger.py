"""Cursors, gaps and counts of finished jobs, as documents."""

import json
from collections import Counter
from dataclasses import asdict, astuple

from condorscope.model.history import Coverage, Cursor, Gap, HistoryKind, Ledger
from condorscope.model.units.times import moment
from condorscope.store.duckdb.ledger import (
    HistoryProgress,
    HistoryStream,
    cursor_from,
    gap_from,
    gap_row,
)
from condorscope.store.opensearch.client import BulkAction, OpenSearchClient
from condorscope.store.opensearch.filters import all_of, bounded, equal, known
from condorscope.store.opensearch.indices import Indices
from condorscope.store.opensearch.state import StateIndex

CURSOR, GAP, COUNTS = "cursor", "gap", "counts"


def stream_key(stream: HistoryStream) -> str:
    return json.dumps(astuple(stream))


def counter_key(stream: HistoryStream, outcome: str | None) -> str:
    return json.dumps([stream.pool, stream.schedd, outcome])


class OpenSearchLedger:
    def __init__(
        self, client: OpenSearchClient, indices: Indices, state: StateIndex, writer: str
    ) -> None:
        self._client, self._indices, self._state, self._writer = client, indices, state, writer

    def cursor(self, stream: HistoryStream) -> Cursor | None:
        stored = self._state.get(CURSOR, stream_key(stream))
        return cursor_from(stored["cursor"]) if stored else None

    def putting_gap(self, gap: Gap, keep: bool = True) -> BulkAction:
        row, key = gap_row(gap), json.dumps([gap.pool, gap.before_job])
        return self._state.putting(GAP, key, row if keep else None, at=row[3])

    def advance(self, progress: HistoryProgress) -> None:
        # The gap first, since nothing would find it again once the cursor is past it.
        if progress.gap:
            self._client.write([self.putting_gap(progress.gap)])
        key = stream_key(progress.stream)
        before = self._state.get(CURSOR, key) or {"covered_since": progress.covered_since}
        self._state.put(CURSOR, key, before | {"cursor": asdict(progress.cursor)})

    def count(self) -> None:
        """From the jobs themselves, so that a write that broke off is still counted once."""
        stored = self._state.get(COUNTS, self._writer) or {"seq": -1, "jobs": {}}
        uncounted = all_of(
            equal("writer", self._writer), bounded("seq", gt=stored["seq"]), known("counted_for")
        )
        if jobs := self._client.documents(self._indices.jobs, uncounted, ["seq", "counted_for"]):
            counts = Counter(stored["jobs"]) + Counter(job["counted_for"] for job in jobs)
            after = {"seq": max(job["seq"] for job in jobs), "jobs": counts}
            self._state.put(COUNTS, self._writer, after)

    def cover_from(self, limit: float) -> None:
        for key, stored in self._state.all(CURSOR).items():
            if stored["covered_since"] is not None and stored["covered_since"] < limit:
                change = {"doc": {"value": {"covered_since": limit}}}
                write = self._state.putting(CURSOR, key, stored)
                self._client.write([write._replace(action="update", document=change)])

    def read(self) -> Ledger:
        cursors = [(*json.loads(key), value) for key, value in self._state.all(CURSOR).items()]
        coverage = (
            Coverage(pool, schedd, moment(value["covered_since"]))
            for pool, schedd, kind, value in sorted(cursors, key=lambda cursor: cursor[:3])
            if kind == HistoryKind.JOBS
        )
        gaps = sorted(self._state.all(GAP).values(), key=lambda row: (-(row[3] or 0), row[1]))
        counts = (self._state.get(COUNTS, self._writer) or {}).get("jobs", {})
        finished = {tuple(json.loads(key)): jobs for key, jobs in counts.items()}
        return Ledger(tuple(coverage), tuple(map(gap_from, gaps)), finished)
