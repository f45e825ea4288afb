"""Each source with its state, and each daemon with its load."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import Source, SourceState
from condorscope.collect.snapshot import FeedState, Mode, ScheddState, Snapshot
from condorscope.model.causes import Cause, Failure
from condorscope.model.daemons import Schedd, is_overdue
from condorscope.model.units.times import moment


class SourceKind(StrEnum):
    """What a source is read for."""

    SLOTS = "slots"
    COLLECTOR = "collector"
    JOB_COUNTS = "job_counts"
    JOB_DETAILS = "job_details"
    HISTORY = "history"
    # One of `EXTRA_WATCHES`. It belongs to no pool.
    EXTRA = "extra"


@dataclass(frozen=True)
class NamedSource:
    """A source, with the pool, kind and name under which it is shown."""

    pool: str
    kind: SourceKind
    name: str
    source: Source[Any]


def named_sources(snapshot: Snapshot, now: float) -> Iterator[NamedSource]:
    """Yields every source of a snapshot: slots, collectors, each schedd's readings, and others."""
    for pool in snapshot.pools:
        ads = pool.ads
        if ads.fresh(now) and not pool.fresh_slots(now):
            ads = Source(failure=Failure(Cause.NOT_RECORDED, "they hold no slot ad"))
        yield NamedSource(pool.name, SourceKind.SLOTS, pool.name, ads)
        if snapshot.mode is not Mode.REPLAY:
            for name, source in pool.collectors.items():
                yield NamedSource(pool.name, SourceKind.COLLECTOR, name, source)
    for schedd in snapshot.schedds:
        detail = schedd.detail
        if detail.fresh(now) and not schedd.fresh_detail(now):
            detail = detail.failed(schedd.counts.failure or Failure(Cause.OVERDUE))
        yield NamedSource(schedd.pool, SourceKind.JOB_COUNTS, schedd.name, schedd.counts)
        yield NamedSource(schedd.pool, SourceKind.JOB_DETAILS, schedd.name, detail)
        if schedd.history:
            yield NamedSource(schedd.pool, SourceKind.HISTORY, schedd.name, schedd.history)
    for kind, extra in snapshot.extra_sources.items():
        yield NamedSource("", SourceKind.EXTRA, vars(kind)["SOURCE_NAME"], extra)


@dataclass(frozen=True)
class SourceStatus:
    """How current one source is, and if it fails, why and what to do."""

    pool: str
    kind: SourceKind
    name: str
    state: SourceState
    # These two date the last good answer. In a replay, `as_of` is the dump's own date.
    as_of: datetime | None
    age_seconds: float | None
    query_seconds: float | None
    down_since: datetime | None
    cause: Cause | None
    reason: str | None
    advice: str | None


def source_status(named: NamedSource, now: float, viewer: Viewer) -> SourceStatus:
    """Describes a source's state, with as much of its failure as the viewer may see."""
    source, state = named.source, named.source.state(now)
    failure = Failure(Cause.OVERDUE) if state is SourceState.STALE else source.failure
    failure = failure and policy.shown_failure(viewer, failure)
    return SourceStatus(
        pool=named.pool,
        kind=named.kind,
        name=named.name,
        state=state,
        as_of=moment(source.last.as_of) if source.last else None,
        age_seconds=source.last.age(now) if source.last else None,
        query_seconds=source.query_seconds,
        down_since=moment(source.failing_since),
        cause=failure.cause if failure else None,
        reason=str(failure) if failure else None,
        advice=failure.advice if failure else None,
    )


def lapsed_sources(snapshot: Snapshot, now: float, viewer: Viewer) -> list[SourceStatus]:
    """Describes each source that has no fresh reading."""
    lapsed = (named for named in named_sources(snapshot, now) if not named.source.fresh(now))
    return [source_status(named, now, viewer) for named in lapsed]


def lapsed_pools(snapshot: Snapshot, now: float, viewer: Viewer) -> list[SourceStatus]:
    """Describes each pool whose slots have no fresh reading."""
    return [s for s in lapsed_sources(snapshot, now, viewer) if s.kind is SourceKind.SLOTS]


def schedd_load(snapshot: Snapshot, schedd: ScheddState, now: float) -> Schedd | None:
    """Returns a schedd's ad only while it answers, since the collector keeps a dead one's."""
    if schedd.counts.fresh(now):
        for pool in snapshot.pools:
            if pool.name in schedd.pools and (reading := pool.ads.fresh(now)):
                for ad in reading.value.schedds:
                    if ad.daemon.name == schedd.name and not is_overdue(
                        ad.daemon.heard_at, reading.as_of
                    ):
                        return ad
    return None


@dataclass(frozen=True)
class FeedStatus:
    """Whether a feed to another system delivers, and how far behind it is."""

    name: str
    # Null until its first try has ended.
    up: bool | None
    # How long ago it last had nothing left to deliver.
    lag_seconds: float
    pending_jobs: int | None
    last_error: str | None
    last_error_at: datetime | None
    advice: str | None


def feed_status(feed: FeedState, viewer: Viewer) -> FeedStatus:
    """Describes a feed's state, with as much of its last error as the viewer may see."""
    error = feed.last_error
    return FeedStatus(
        name=feed.name,
        up=feed.is_up,
        lag_seconds=max(0, time.time() - feed.caught_up_at),
        pending_jobs=feed.pending_jobs,
        last_error=str(policy.shown_failure(viewer, error)) if error else None,
        last_error_at=moment(feed.last_error_at),
        advice=error.advice if error and not feed.is_up else None,
    )
