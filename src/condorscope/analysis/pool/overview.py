"""What is the pool doing? The answer behind the overview page and `/api/v1/status`."""

import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from condorscope.analysis.pool.capacity import Capacity, capacity
from condorscope.analysis.pool.completeness import HistoryCompleteness, history_completeness
from condorscope.analysis.pool.conditions import Finding
from condorscope.analysis.pool.health import (
    FeedStatus,
    SourceKind,
    SourceStatus,
    feed_status,
    lapsed_pools,
    lapsed_sources,
    named_sources,
    schedd_load,
    source_status,
)
from condorscope.analysis.pool.live_ads import live_negotiators, live_users
from condorscope.analysis.pool.queues import JobTally, queue_facts, tally_jobs
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.snapshot import Mode, Snapshot
from condorscope.model.daemons import TransferQueue
from condorscope.model.errors import NotFound, about_field
from condorscope.model.jobs.cpu_use import CpuUse
from condorscope.model.units.times import moment


@dataclass(frozen=True)
class OwnerJobs:
    """One owner's queued jobs, and the CPU efficiency of those that run."""

    owner: str
    jobs: JobTally
    cpu_efficiency: float | None


@dataclass(frozen=True)
class QueueTotals:
    """The jobs in a set of queues, in all and by owner."""

    jobs: JobTally
    owners: list[OwnerJobs] | None
    # These come from the slower, job-by-job read, and are null unless every schedd has one.
    details_as_of: datetime | None
    held_by_reason: dict[str, int] | None
    oldest_idle_since: datetime | None


@dataclass(frozen=True)
class QueueFigures:
    """The queued jobs. If a source is not fresh, `total` is null and `partial` has the rest."""

    total: QueueTotals | None
    partial: QueueTotals | None
    missing: list[SourceStatus]


@dataclass(frozen=True)
class SlotFigures:
    """The slots. If a source is not fresh, `total` is null and `partial` has the rest."""

    total: Capacity | None
    partial: Capacity | None
    missing: list[SourceStatus]


@dataclass(frozen=True)
class ScheddHealth:
    """One schedd's number of jobs, duty cycle and file transfer queues."""

    name: str
    pool: str
    jobs: int | None
    duty_cycle: float | None
    uploads: TransferQueue | None
    downloads: TransferQueue | None


@dataclass(frozen=True)
class NegotiatorHealth:
    """One negotiator's duty cycle and its last negotiation cycle."""

    name: str
    pool: str
    duty_cycle: float | None
    cycle_seconds: float | None
    cycle_ended_at: datetime | None
    matches: float | None


@dataclass(frozen=True)
class UserPriority:
    """One user's effective priority, of which lower goes first, and weighted use."""

    name: str
    pool: str
    priority: float | None
    weighted_use: float | None


@dataclass(frozen=True)
class Overview:
    """The present state of the pools: their queues, slots, daemons and sources."""

    mode: Mode
    generated_at: datetime | None
    pool: str | None
    pools: list[str]
    warnings: list[str]
    sources: list[SourceStatus]
    queues: QueueFigures
    slots: SlotFigures
    schedds: list[ScheddHealth]
    negotiators: list[NegotiatorHealth]
    user_priorities: list[UserPriority] | None
    history: HistoryCompleteness
    feeds: list[FeedStatus]
    # The disk is that of the embedded store.
    disk_free_bytes: int | None
    disk_size_bytes: int | None
    attention: list[Finding] = field(default_factory=list)


def narrow_to_pool(snapshot: Snapshot, pool: str | None) -> Snapshot:
    """Limits a snapshot to one pool, if one is named. An unknown name raises NotFound."""
    if not pool:
        return snapshot
    names = [known.name for known in snapshot.pools]
    if pool not in names:
        with about_field("pool"):
            raise NotFound(f"No pool is named {pool}. The pools are: {', '.join(names)}.")
    return snapshot.of_pool(pool)


def overview(everything: Snapshot, now: float, viewer: Viewer, pool: str | None = None) -> Overview:
    """Describes all pools or one. The caller fills in `attention`."""
    snapshot = narrow_to_pool(everything, pool)
    sources = [source_status(named, now, viewer) for named in named_sources(snapshot, now)]
    readings = [(p.name, reading.value) for p in snapshot.pools if (reading := p.ads.fresh(now))]
    priorities = [
        UserPriority(user.name, name, user.priority, user.weighted_use)
        for name, reading in readings
        for user in live_users(reading)
    ]
    disk = snapshot.store.disk if snapshot.store else None
    unread = (
        [f"{len(snapshot.warnings)} ads in the dumps could not be read"]
        if snapshot.warnings
        else []
    )
    return Overview(
        mode=snapshot.mode,
        generated_at=moment(time.time()),
        pool=pool or None,
        pools=[known.name for known in everything.pools],
        warnings=policy.detail_or(viewer, list(snapshot.warnings), unread),
        sources=sources,
        queues=queue_figures(snapshot, now, viewer),
        slots=_slot_figures(snapshot, now, lapsed_pools(snapshot, now, viewer)),
        schedds=schedd_rows(snapshot, now),
        negotiators=[
            NegotiatorHealth(
                n.daemon.name,
                name,
                n.daemon.duty_cycle,
                n.cycle_seconds,
                moment(n.cycle_ended_at),
                n.matches,
            )
            for name, reading in readings
            for n in live_negotiators(reading)
        ],
        user_priorities=policy.detail_or(viewer, priorities, None),
        history=history_completeness(snapshot, viewer),
        feeds=[feed_status(feed, viewer) for feed in snapshot.feeds],
        disk_free_bytes=disk.free_bytes if disk else None,
        disk_size_bytes=disk.size_bytes if disk else None,
    )


def _slot_figures(snapshot: Snapshot, now: float, missing: list[SourceStatus]) -> SlotFigures:
    fresh = [reading for pool in snapshot.pools if (reading := pool.fresh_slots(now))]
    found = capacity(fresh) if fresh else None
    return SlotFigures(None, found, missing) if missing else SlotFigures(found, None, missing)


def queue_figures(snapshot: Snapshot, now: float, viewer: Viewer) -> QueueFigures:
    """Sums the queues, as a total if all are fresh and as a part if only some are."""
    lapsed = lapsed_sources(snapshot, now, viewer)
    unlisted = {pool.name for pool in snapshot.pools if not pool.schedds_known}
    missing = [
        source
        for source in lapsed
        if source.kind is SourceKind.JOB_COUNTS
        or (source.kind is SourceKind.SLOTS and source.pool in unlisted)
    ]
    if snapshot.queues_are_whole(now):
        return QueueFigures(_queues(snapshot, now, viewer), None, missing)
    any_fresh = any(schedd.counts.fresh(now) for schedd in snapshot.schedds)
    return QueueFigures(None, _queues(snapshot, now, viewer) if any_fresh else None, missing)


def _queues(snapshot: Snapshot, now: float, viewer: Viewer) -> QueueTotals:
    counts = [reading for schedd in snapshot.schedds if (reading := schedd.counts.fresh(now))]
    details = [detail for schedd in snapshot.schedds if (detail := schedd.fresh_detail(now))]
    whole = len(details) == len(counts)
    facts = [queue_facts(detail) for detail in details] if whole else []
    overall, by_owner = tally_jobs(counts)
    owners = [
        OwnerJobs(
            owner,
            jobs,
            sum((f.cpu_by_owner.get(owner, CpuUse()) for f in facts), CpuUse()).efficiency,
        )
        for owner, jobs in sorted(by_owner.items(), key=lambda item: (-item[1].jobs, item[0]))
    ]
    held = sum((f.held_by_reason for f in facts), Counter[str]())
    return QueueTotals(
        jobs=overall,
        owners=policy.detail_or(viewer, owners, None),
        details_as_of=moment(min((d.as_of for d in details if whole and d.as_of), default=None)),
        held_by_reason=dict(held.most_common()) if whole else None,
        oldest_idle_since=moment(
            min(filter(None, (f.oldest_idle_since for f in facts)), default=None)
        ),
    )


def schedd_rows(snapshot: Snapshot, now: float) -> list[ScheddHealth]:
    """Gives each schedd's number of jobs and its load, as far as they are known now."""
    rows = []
    for schedd in snapshot.schedds:
        counts, load = schedd.counts.fresh(now), schedd_load(snapshot, schedd, now)
        rows.append(
            ScheddHealth(
                name=schedd.name,
                pool=schedd.pool,
                jobs=counts.value.total if counts else None,
                duty_cycle=load.daemon.duty_cycle if load else None,
                uploads=load.uploads if load else None,
                downloads=load.downloads if load else None,
            )
        )
    return rows
