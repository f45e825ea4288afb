"""What the stored history is known to lack."""

from dataclasses import dataclass
from datetime import datetime

from condorscope.analysis.pool.health import SourceKind, SourceStatus, lapsed_sources
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.history import Coverage, Gap, HistoryReach, ReachLimit
from condorscope.model.units.formatting import date, plural
from condorscope.model.units.times import moment

_MOST_NAMED = 5
_LIMITS = {
    ReachLimit.CAP: "The schedd shows no more (HISTORY_HELPER_MAX_HISTORY). On its host, "
    "`condorscope import $(condor_config_val HISTORY)*` reads all.",
    ReachLimit.ROTATION: "Its files are full, so older jobs have probably been rotated away. "
    "A server (`condorscope serve`) would keep them.",
    ReachLimit.SETTING: "Raise `history.max_remote_jobs` to read more.",
}


def _reach_in_words(reach: HistoryReach) -> str:
    history, start = f"The history of {reach.schedd}", date(reach.since)
    if reach.limit:
        return f"{history} reaches back only to {start}. {_LIMITS[reach.limit]}"
    return f"{history} reaches back at least to {start}." if reach.since else f"{history} is empty."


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
    # With no server and no store, how far back each schedd's history reaches. Otherwise null.
    reach: list[HistoryReach] | None = None
    # In a large pool only this host's own schedd is then asked. These are the others.
    unasked_schedds: int = 0

    @property
    def is_cut(self) -> bool:
        """Whether retention has deleted jobs of the range, or a direct read could not get them."""
        if self.reach is None:
            return bool(self.deleted_before)
        return bool(self.behind or self.unasked_schedds) or any(each.limit for each in self.reach)

    @property
    def behind_in_words(self) -> list[str]:
        """A sentence for each schedd whose history could not be read, and those not asked."""
        lack = "The latest finished jobs of {} may be missing ({})."
        lack = lack if self.reach is None else "The finished jobs of {} are missing ({})."
        lines = [lack.format(source.name, source.reason) for source in self.behind]
        if self.unasked_schedds:
            lines.append(
                f"Only this host's schedd was asked, and not the pool's {self.unasked_schedds:,} "
                "others. Name them with --schedd, or all with --pool."
            )
        return lines

    @property
    def reach_in_words(self) -> list[str]:
        """Says how far back the histories reach, if the schedds were asked directly."""
        worst_first = sorted(
            self.reach or (), key=lambda r: (not r.limit, -(r.since.timestamp() if r.since else 0))
        )
        lines = list(map(_reach_in_words, worst_first[:_MOST_NAMED]))
        if more := len(worst_first[_MOST_NAMED:]):
            lines.append(f"The histories of {plural(more, 'more schedd')} were read too.")
        return lines

    @property
    def lacks_jobs(self) -> bool:
        """Whether a count or a sum of the range's finished jobs may be only a part."""
        return bool(self.known_since or self.gap_count or self.behind or self.unasked_schedds)

    @property
    def start_in_words(self) -> str | None:
        """Says what is missing before `known_since`."""
        if not self.known_since:
            return None
        start, result = date(self.known_since), "so the figures may be only a part"
        if self.reach is not None:
            return f"Jobs that ended before {start} may be missing, {result}."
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
    reach = list(ledger.reach) if ledger and ledger.reach is not None else None
    if cuts := [each.since.timestamp() for each in reach or () if each.limit and each.since]:
        known, begins_earlier = max(cuts) if since is None else known, True
    return HistoryCompleteness(
        reach=reach,
        unasked_schedds=ledger.unasked_schedds if ledger else 0,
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
