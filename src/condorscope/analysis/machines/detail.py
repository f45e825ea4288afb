"""All about one machine: its cores, cards, recent jobs and the changes in its ad."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

import pyarrow as pa

from condorscope.analysis.forecasts.answer import Forecast
from condorscope.analysis.gpus.cards import Gpu
from condorscope.analysis.gpus.listing import all_gpus, shown_gpu
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.machines.core_blocks import CoreBlock, core_block_table
from condorscope.analysis.machines.host_readings import HostLoad, host_load
from condorscope.analysis.machines.host_targets import matched_targets
from condorscope.analysis.machines.listing import (
    Machine,
    machine_table,
)
from condorscope.analysis.machines.presence import Presence
from condorscope.analysis.pool.completeness import HistoryCompleteness, history_completeness
from condorscope.analysis.pool.health import SourceStatus, lapsed_pools
from condorscope.analysis.pool.trends import Chart, series_chart, trend_range
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.job_reader import JobReader
from condorscope.collect.snapshot import Snapshot
from condorscope.collect.trend_samples import BY_MACHINE
from condorscope.model.errors import NotFound, SourceError
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table
from condorscope.model.tables import Row, rows_of, where
from condorscope.model.units.times import moment, parse_range
from condorscope.model.vocabulary import Outcome
from condorscope.settings.sections.hosts import HostSettings
from condorscope.settings.sections.mosaic import MosaicSettings
from condorscope.store.machines import MachineStore
from condorscope.store.query import Order, Selection
from condorscope.store.trends import TrendStore

_MOST_LEFT_BEHIND = 1000


@dataclass(frozen=True)
class AdVersion:
    """The attributes of a machine's ad that changed at one time, with their new values."""

    since: datetime | None
    changes: dict[str, str]


@dataclass(frozen=True)
class MachineDetail:
    """One machine: its cores, GPUs, load, recent jobs, slot ads and the changes in its ad."""

    name: str
    # Null for a machine that is known only from what is stored.
    machine: Machine | None
    blocks: list[CoreBlock]
    gpus: list[Gpu]
    # From its Node Exporter. Null if it has none.
    host: HostLoad | None
    missing: list[SourceStatus]
    charts: dict[str, Chart]
    since: datetime | None
    outcomes: dict[str, int]
    recent: list[Job]
    history: HistoryCompleteness
    versions: list[AdVersion]
    # By slot name. Null if the collector could not be asked.
    ads: dict[str, dict[str, str]] | None
    # Of a machine that is not there: the queued jobs whose present or last attempt was on it.
    left_behind: list[Job] = field(default_factory=list)
    # When it will be empty, if it is draining and still has jobs.
    forecast: Forecast | None = None


def _own_blocks(snapshot: Snapshot, settings: MosaicSettings, name: str) -> pa.Table:
    return where(core_block_table(snapshot, clock(), settings), machine=name.lower())


def machine_blocks(snapshot: Snapshot, settings: MosaicSettings, name: str) -> list[CoreBlock]:
    """What is on each core of one machine."""
    return from_table(CoreBlock, _own_blocks(snapshot, settings, name))


def stored_ad(version: Row) -> dict[str, str]:
    """The attributes in a row of `MachineStore.versions`."""
    return dict(line.split(" = ", 1) for line in version["ad"].split("\n") if line)


def ad_versions(stored: Sequence[Row]) -> list[AdVersion]:
    """Tells what changed in each row of `MachineStore.versions`, the newest first."""
    versions: list[AdVersion] = []
    before: dict[str, str] = {}
    for row in reversed(stored):
        ad = stored_ad(row)
        changes = {n: ad.get(n, "undefined") for n in (*ad, *before) if ad.get(n) != before.get(n)}
        if changes:
            versions.append(AdVersion(moment(row["since"]), changes))
        before = ad
    return versions[::-1]


def allocation_charts(
    store: TrendStore, name: str, pool: str | None, since: str | None, until: str | None
) -> dict[str, Chart]:
    """Charts a machine's capacity and allocation, for cores and for memory."""
    query = replace(trend_range(store, BY_MACHINE["cores"], since, until, pool), name=name)
    return {
        resource: series_chart(
            store, replace(query, topic=topic), ("capacity", "allocated"), needs="capacity"
        )
        for resource, topic in BY_MACHINE.items()
    }


def _queued_jobs_of(reader: JobReader, viewer: Viewer, machine: str) -> list[Job]:
    """The jobs that their schedds see running on a machine, and then those that last ran there."""
    jobs = from_table(Job, where(queued_jobs(reader, viewer).jobs, machine=machine))
    jobs.sort(key=lambda job: (job.status in ("idle", "held"), job.cluster_id, job.proc_id))
    return jobs[:_MOST_LEFT_BEHIND]


def machine_detail(
    reader: JobReader,
    stored_ads: MachineStore,
    stored_trends: TrendStore,
    mosaic: MosaicSettings,
    hosts: HostSettings,
    viewer: Viewer,
    name: str,
    since: str | None,
    until: str | None,
    with_ads: bool = True,
) -> MachineDetail:
    """Describes one machine, or raises NotFound if nothing is known of it."""
    snapshot, now, name = reader.snapshot, clock(), name.lower()
    blocks = _own_blocks(snapshot, mosaic, name)
    rows = from_table(Machine, machine_table(snapshot, now, blocks))
    start, end = parse_range(since or (None if until else "24h"), until, time.time())
    with reader.select(Selection({"machine": [name]}, start, end)) as selected:
        outcomes = {row["outcome"]: row["jobs"] for row in rows_of(selected.counts(["outcome"]))}
    with reader.select(Selection({"machine": [name]}, until=end)) as selected:
        recent = from_table(Job, selected.page(Order(), 10))
    versions = ad_versions(rows_of(stored_ads.versions(name)))
    if not (rows or recent or versions):
        raise NotFound(f"No machine is named {name}. The list of machines can be searched.")
    is_there = rows and rows[0].presence in (Presence.ONLINE, Presence.UNWELL)
    left_behind = [] if is_there else _queued_jobs_of(reader, viewer, name)
    ads = None
    targets = matched_targets(snapshot, now, hosts.names).by_machine.get(name, [])
    for pool in snapshot.pools:
        if with_ads and rows and pool.name == rows[0].pool and pool.fresh_slots(now):
            with suppress(SourceError):
                ads = reader.daemons.ads_of_machine(pool, name)
    return MachineDetail(
        name=name,
        machine=rows[0] if rows else None,
        blocks=from_table(CoreBlock, blocks),
        gpus=[shown_gpu(viewer, gpu) for gpu in all_gpus(snapshot, hosts, name)],
        host=host_load(targets, time.time(), hosts.stale_after),
        missing=lapsed_pools(snapshot, now, viewer),
        charts=allocation_charts(stored_trends, name, rows[0].pool if rows else None, since, until),
        since=moment(start),
        outcomes={outcome.value: outcomes.get(outcome, 0) for outcome in Outcome},
        recent=[policy.shown_job(viewer, job) for job in recent],
        history=history_completeness(snapshot, viewer, start, end),
        versions=versions,
        ads=ads,
        left_behind=[policy.shown_job(viewer, job) for job in left_behind],
    )
