"""The list of machines, with those that should be there and are not."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.machines.core_blocks import core_block_table
from condorscope.analysis.machines.presence import Presence
from condorscope.analysis.pool.capacity import distinct_slots
from condorscope.analysis.pool.health import SourceStatus, lapsed_pools
from condorscope.analysis.pool.overview import narrow_to_pool
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.snapshot import Snapshot
from condorscope.model.ads.columns import Column
from condorscope.model.errors import SourceError, Unavailable, UsageError
from condorscope.model.jobs.cpu_use import cpu_terms, efficiencies
from condorscope.model.rows import from_table, schema_of
from condorscope.model.tables import group_sums, kept, rows_of, where
from condorscope.settings.sections.mosaic import MosaicSettings
from condorscope.sources.classad.constraints import parse_constraint

_SIZES = [f"{p}_{r}" for r in ("cores", "memory_bytes", "gpus") for p in ("capacity", "allocated")]
_DETECTED = ["detected_cores", "detected_memory_bytes"]


@dataclass(frozen=True)
class Machine:
    """One machine, with its presence, capacity, allocation and running jobs."""

    machine: str
    pool: str
    site: str | None
    presence: str
    platform: str | None
    # What its slots advertise. An absent machine has only the cores that it should have.
    capacity_cores: float | None
    allocated_cores: float | None
    detected_cores: float | None
    capacity_memory_bytes: float | None
    allocated_memory_bytes: float | None
    detected_memory_bytes: float | None
    capacity_gpus: float | None
    allocated_gpus: float | None
    jobs: int | None
    # This comes from its jobs' latest samples.
    cpu_efficiency: float | None
    heard_at: datetime | None


_SCHEMA = schema_of(Machine)


@dataclass(frozen=True)
class MachineList:
    """One page of the machines that pass the filters, with their counts by presence."""

    # Null if a pool could not be read. `found` then counts the rest.
    total: int | None
    found: int
    machines: list[Machine]
    by_presence: dict[str, int]
    missing: list[SourceStatus]
    warnings: list[str]


def machine_table(snapshot: Snapshot, now: float, blocks: pa.Table) -> pa.Table:
    """Sums core blocks and slots into one row of `Machine` for each machine in `blocks`."""
    extra = cpu_terms(Column(blocks["cpu_efficiency_now"]), Column(blocks["cores"]))
    for name, column in extra.items():
        blocks = blocks.append_column(name, column.array)
    firsts = ("pool", "site", "presence")
    table = blocks.group_by("machine", use_threads=False).aggregate(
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
    columns["cpu_efficiency"] = efficiencies(
        Column(table["busy_sum"]), Column(table["measured_sum"])
    ).array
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


def _machines_meeting(daemons: OnDemand, snapshot: Snapshot, constraint: str) -> list[str]:
    wanted, names = parse_constraint(constraint).canonical, []
    for pool in snapshot.pools:
        if pool.fresh_slots(clock()):
            try:
                names += daemons.machines_meeting(pool, wanted)
            except SourceError as error:
                raise Unavailable(
                    f"The collector of {pool.name} gave no answer ({error})."
                ) from None
    return names


def list_machines(
    everything: Snapshot,
    daemons: OnDemand,
    settings: MosaicSettings,
    viewer: Viewer,
    pool: str | None,
    constraint: str | None,
    name: str | None,
    presence: Sequence[str],
    sort: str,
    page: range,
) -> MachineList:
    """Lists a page of machines, filtered by pool, ClassAd constraint, name and presence."""
    snapshot, now, field = narrow_to_pool(everything, pool), clock(), sort.removeprefix("-")
    if field not in _SCHEMA.names:
        raise UsageError(f"Machines can be sorted by: {', '.join(_SCHEMA.names)}.")
    table = machine_table(snapshot, now, core_block_table(snapshot, now, settings))
    if constraint and constraint.strip():
        table = table.filter(
            Column(table["machine"]).among(_machines_meeting(daemons, snapshot, constraint)).array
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
