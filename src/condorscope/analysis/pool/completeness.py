"""What the stored history is known to lack."""

from dataclasses import dataclass
from datetime import datetime

from condorscope.analysis.pool.health import SourceKind, SourceStatus, lapsed_sources
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.history import Coverage, Gap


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
    return HistoryCompleteness(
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
