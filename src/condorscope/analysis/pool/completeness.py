"""What the stored history is known to lack."""

from dataclasses import dataclass
from datetime import datetime

from condorscope.analysis.pool.health import SourceKind, SourceStatus, lapsed_sources
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.history import Coverage, Gap
from condorscope.model.units.formatting import date
from condorscope.model.units.times import moment


@dataclass(frozen=True)
class HistoryCompleteness:
    """What the stored history of finished jobs is known to lack."""

    # Why nothing new can be stored, and the fix.
    store_failure: str | None
    # Schedds whose latest finished jobs may not be in yet.
    behind: list[SourceStatus]
    gap_count: int
    # None for a viewer who sees only totals.
    gaps: list[Gap] | None
    # Schedds that were first read after the start of the range asked about.
    late_starts: list[Coverage]
    # Set if the range begins earlier than this, before which jobs were deleted or not collected.
    known_since: datetime | None = None
    # Set if retention has deleted jobs of the range.
    deleted_before: datetime | None = None

    @property
    def lacks_jobs(self) -> bool:
        """Whether a count or a sum of the range's finished jobs may be only a part."""
        return bool(self.known_since or self.gap_count or self.behind)

    @property
    def start_in_words(self) -> str | None:
        """Says what is missing before `known_since`."""
        if not self.known_since:
            return None
        start, result = date(self.known_since), "so the figures may be only a part"
        if self.known_since == self.deleted_before:
            return f"Retention has deleted the jobs that ended before {start}, {result}."
        return f"Jobs that ended before {start} may never have been collected, {result}."


def _overlaps(gap: Gap, since: float | None, until: float | None) -> bool:
    def seconds(time: datetime | None, default: float) -> float:
        return time.timestamp() if time else default

    ends_before = since is not None and seconds(gap.until, since) < since
    return not ends_before and (until is None or seconds(gap.since, 0) < until)


def history_completeness(
    snapshot: Snapshot, viewer: Viewer, since: float | None = None, until: float | None = None
) -> HistoryCompleteness:
    """Tells what the stored history lacks in a range: gaps, late starts and lagging schedds."""
    now, store = clock(), snapshot.store
    ledger, failure = (store.ledger, store.failure) if store else (None, None)
    gaps = [gap for gap in (ledger.gaps if ledger else ()) if _overlaps(gap, since, until)]
    behind = [s for s in lapsed_sources(snapshot, now, viewer) if s.kind is SourceKind.HISTORY]
    explanation = failure and f"{policy.shown_failure(viewer, failure)}. {failure.advice}"
    known, deleted = (ledger.known_since, ledger.extent.deleted_before) if ledger else (None, None)
    deleted = deleted if deleted and deleted > (since or 0) else None
    # With no range, the question is about whatever is stored.
    begins_earlier = (known or 0) > since if since is not None else until and deleted
    return HistoryCompleteness(
        known_since=moment(known) if begins_earlier else None,
        deleted_before=moment(deleted),
        store_failure=explanation or None,
        behind=[s for s in behind if not (until and s.as_of and s.as_of.timestamp() > until)],
        gap_count=len(gaps),
        gaps=policy.detail_or(viewer, gaps, None),
        late_starts=[
            coverage
            for coverage in (ledger.coverage if ledger else ())
            if coverage.since and coverage.since.timestamp() > (since or 0)
        ],
    )
