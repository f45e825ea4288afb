"""The list of machines, and all about one."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.backend import Backend
from condorscope.analysis.gpus.cards import Gpu
from condorscope.analysis.gpus.listing import all_gpus, shown_gpu
from condorscope.analysis.jobs.privacy import shown
from condorscope.analysis.machines.core_blocks import CoreBlock, blocks
from condorscope.analysis.machines.host_readings import HostLoad, host_load
from condorscope.analysis.machines.host_targets import matched_targets
from condorscope.analysis.machines.presence import Presence
from condorscope.analysis.pool.capacity import distinct_slots
from condorscope.analysis.pool.completeness import HistoryCompleteness, completeness
from condorscope.analysis.pool.health import SourceStatus, lapsed_pools
from condorscope.analysis.pool.overview import narrowed
from condorscope.analysis.pool.trends import Chart, chart, trend_range
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.collect.trend_samples import BY_MACHINE
from condorscope.model.ads.columns import Column
from condorscope.model.errors import NotFound, SourceError, Unavailable, UsageError
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table, schema_of
from condorscope.model.tables import group_sums, kept, rows_of, where
from condorscope.model.units.times import moment, parse_range
from condorscope.model.vocabulary import Outcome
from condorscope.sources.classad.constraints import parse_constraint
from condorscope.store.query import Order, Selection

_SIZES = [f"{p}_{r}" for r in ("cores", "memory_bytes", "gpus") for p in ("capacity", "allocated")]
_DETECTED = ["detected_cores", "detected_memory_bytes"]


@dataclass(frozen=True)
class Machine:
    machine: str
    pool: str
    site: str | None
    presence: str
    platform: str | None
    # What it advertises. For one that is not there, only the cores that it should have.
    capacity_cores: float | None
    allocated_cores: float | None
    detected_cores: float | None
    capacity_memory_bytes: float | None
    allocated_memory_bytes: float | None
    detected_memory_bytes: float | None
    capacity_gpus: float | None
    allocated_gpus: float | None
    jobs: int | None
    # Of its jobs' latest samples.
    cpu_efficiency: float | None
    heard_at: datetime | None


_SCHEMA = schema_of(Machine)


@dataclass(frozen=True)
class MachineList:
    # Null if a pool could not be read. `found` then counts the rest.
    total: int | None
    found: int
    machines: list[Machine]
    by_presence: dict[str, int]
    missing: list[SourceStatus]
    warnings: list[str]


@dataclass(frozen=True)
class AdVersion:
    since: datetime | None
    changes: dict[str, str]


@dataclass(frozen=True)
class MachineDetail:
    name: str
    # Null for one that is known only from the jobs that it ran.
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


def _machine_table(snapshot: Snapshot, now: float, cells: pa.Table) -> pa.Table:
    cores, efficiency = Column(cells["cores"]), Column(cells["cpu_efficiency_now"])
    extra = {"busy": cores * efficiency, "measured": cores.where(efficiency.known())}
    for name, column in extra.items():
        cells = cells.append_column(name, column.array)
    firsts = ("pool", "site", "presence")
    table = cells.group_by("machine", use_threads=False).aggregate(
        [
            *((name, "first") for name in firsts),
            *((name, "sum") for name in ("cores", *extra)),
            ("job_id", "count"),
            ("heard_at", "max"),
        ]
    )
    columns = {name: table[f"{name}_first"] for name in firsts}
    columns |= {"machine": table["machine"], "heard_at": table["heard_at_max"]}
    is_there = Column(columns["presence"]).among([Presence.ONLINE, Presence.UNWELL])
    columns["jobs"] = Column(table["job_id_count"]).where(is_there).array
    columns["cpu_efficiency"] = (Column(table["busy_sum"]) / Column(table["measured_sum"])).array
    if readings := [reading for pool in snapshot.pools if (reading := pool.fresh_slots(now))]:
        slots = distinct_slots(readings).select(
            ["machine", "malformed", "platform", *_SIZES, *_DETECTED]
        )
        slots = kept(slots, pc.is_in(slots["machine"], table["machine"].combine_chunks()))
        slots = where(slots, malformed=False)
        sums = group_sums(slots, ["machine"], _SIZES)
        facts = slots.group_by("machine", use_threads=False).aggregate(
            [(name, "max") for name in (*_DETECTED, "platform")]
        )
        for source, names, ending in (
            (sums, _SIZES, ""),
            (facts, [*_DETECTED, "platform"], "_max"),
        ):
            rows = pc.index_in(table["machine"], source["machine"].combine_chunks())
            columns |= {
                n: Column(source[n + ending].take(rows)).where(is_there).array for n in names
            }
    advertised = Column(columns.get("capacity_cores", pa.nulls(len(table), pa.float64())))
    columns["capacity_cores"] = advertised.otherwise(
        Column(table["cores_sum"]).where(~is_there)
    ).array
    return pa.table(
        {f.name: columns.get(f.name, pa.nulls(len(table), f.type)) for f in _SCHEMA}
    ).cast(_SCHEMA)


def _meeting(backend: Backend, snapshot: Snapshot, constraint: str) -> list[str]:
    wanted, names = parse_constraint(constraint).canonical, []
    for pool in snapshot.pools:
        if backend.on_demand and pool.fresh_slots(clock()):
            try:
                names += backend.on_demand.machines_meeting(pool, wanted)
            except SourceError as error:
                raise Unavailable(
                    f"The collector of {pool.name} gave no answer ({error})."
                ) from None
    return names


def list_machines(
    backend: Backend,
    viewer: Viewer,
    pool: str | None,
    constraint: str | None,
    name: str | None,
    presence: Sequence[str],
    sort: str,
    page: range,
) -> MachineList:
    viewer.require_details()
    snapshot, now, field = narrowed(backend.snapshot(), pool), clock(), sort.removeprefix("-")
    if field not in _SCHEMA.names:
        raise UsageError(f"Machines can be sorted by: {', '.join(_SCHEMA.names)}.")
    table = _machine_table(snapshot, now, blocks(snapshot, now, backend.settings.mosaic))
    if constraint and constraint.strip():
        table = table.filter(
            Column(table["machine"]).among(_meeting(backend, snapshot, constraint)).array
        )
    if name:
        table = table.filter(pc.match_substring(table["machine"], name.strip(), ignore_case=True))
    counts = {row["presence"]: row["count"] for row in rows_of(group_sums(table, ["presence"]))}
    if presence:
        table = table.filter(Column(table["presence"]).among(presence).array)
    table = table.sort_by(
        [(field, "descending" if sort != field else "ascending"), ("machine", "ascending")]
    )
    missing = lapsed_pools(snapshot, now, viewer)
    return MachineList(
        total=None if missing else len(table),
        found=len(table),
        machines=from_table(Machine, table[page.start : page.stop]),
        by_presence=counts,
        missing=missing,
        warnings=list(snapshot.expected.problems),
    )


def _own_blocks(backend: Backend, snapshot: Snapshot, name: str) -> pa.Table:
    return where(blocks(snapshot, clock(), backend.settings.mosaic), machine=name.lower())


def machine_blocks(backend: Backend, viewer: Viewer, name: str) -> list[CoreBlock]:
    viewer.require_details()
    return from_table(CoreBlock, _own_blocks(backend, backend.snapshot(), name))


def _versions(backend: Backend, name: str) -> list[AdVersion]:
    versions: list[AdVersion] = []
    before: dict[str, str] = {}
    for row in reversed(rows_of(backend.store.machines.versions(name))):
        ad = dict(line.split(" = ", 1) for line in row["ad"].split("\n") if line)
        changes = {n: ad.get(n, "undefined") for n in (*ad, *before) if ad.get(n) != before.get(n)}
        if changes:
            versions.append(AdVersion(moment(row["since"]), changes))
        before = ad
    return versions[::-1]


def machine_detail(
    backend: Backend,
    viewer: Viewer,
    name: str,
    since: str | None,
    until: str | None,
    with_ads: bool = True,
) -> MachineDetail:
    viewer.require_details()
    snapshot, now, store, name = backend.snapshot(), clock(), backend.store, name.lower()
    cells = _own_blocks(backend, snapshot, name)
    rows = from_table(Machine, _machine_table(snapshot, now, cells))
    start, end = parse_range(since or (None if until else "24h"), until, time.time())
    seconds = backend.settings.search.seconds
    with store.jobs.select(Selection({"machine": [name]}, start, end), seconds=seconds) as selected:
        outcomes = {row["outcome"]: row["jobs"] for row in rows_of(selected.counts(["outcome"]))}
    with store.jobs.select(Selection({"machine": [name]}, until=end), seconds=seconds) as selected:
        recent = from_table(Job, selected.page(Order(), 10))
    versions = _versions(backend, name)
    if not (rows or recent or versions):
        raise NotFound(f"No machine is named {name}. The list of machines can be searched.")
    ads, hosts = None, backend.settings.hosts
    targets = matched_targets(snapshot, now, hosts.names).by_machine.get(name, [])
    for pool in snapshot.pools:
        if with_ads and rows and pool.name == rows[0].pool and pool.fresh_slots(now):
            with suppress(SourceError):
                ads = backend.on_demand.ads_of_machine(pool, name) if backend.on_demand else None
    query = trend_range(store, BY_MACHINE["cores"], since, until, rows[0].pool if rows else None)
    return MachineDetail(
        name=name,
        machine=rows[0] if rows else None,
        blocks=from_table(CoreBlock, cells),
        gpus=[shown_gpu(viewer, gpu) for gpu in all_gpus(snapshot, hosts, name)],
        host=host_load(targets, time.time(), hosts.stale_after),
        missing=lapsed_pools(snapshot, now, viewer),
        charts={
            resource: chart(
                store,
                replace(query, topic=topic, name=name),
                ("capacity", "allocated"),
                needs="capacity",
            )
            for resource, topic in BY_MACHINE.items()
        },
        since=moment(start),
        outcomes={outcome.value: outcomes.get(outcome, 0) for outcome in Outcome},
        recent=[shown(viewer, job) for job in recent],
        history=completeness(snapshot, viewer, start, end),
        versions=versions,
        ads=ads,
    )
