"""The list of machines, with those that should be there and are not."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.machines.ad_values import machines_with_values
from condorscope.analysis.machines.core_blocks import core_block_table
from condorscope.analysis.machines.presence import Presence
from condorscope.analysis.pool.capacity import distinct_slots
from condorscope.analysis.pool.health import SourceStatus, lapsed_pools
from condorscope.analysis.pool.overview import narrow_to_pool
from condorscope.analysis.terms import Term, expressions_of, listed_terms, parse_term
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.snapshot import Snapshot
from condorscope.model.ads.columns import Column, table_of, when
from condorscope.model.ads.values import JsonValue, values_in
from condorscope.model.errors import about_field
from condorscope.model.jobs.cpu_use import cpu_terms, efficiencies
from condorscope.model.rows import from_table, schema_of
from condorscope.model.tables import group_sums, kept, rows_of, where
from condorscope.settings.sections.mosaic import MosaicSettings
from condorscope.sources.classad.constraints import parse_constraint

_SIZES = [f"{p}_{r}" for r in ("cores", "memory_bytes", "gpus") for p in ("capacity", "allocated")]
CLOSURES = ("draining", "drained", "partly_draining", "kept_by_owner")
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
    # Why an online machine takes no new jobs: one of `CLOSURES`. Null if it takes them.
    closure: str | None = None
    # What its ads give as the reason for its drain, or for being unwell.
    reason: str | None = None

    @property
    def state(self) -> str:
        """The one word to show for it."""
        return self.closure or self.presence


MACHINE_SCHEMA = schema_of(Machine)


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
    # For each expression among the columns, its value on each of `machines`. Undefined is null.
    values: dict[str, list[JsonValue]] = field(default_factory=dict)
    # Of the online machines, those that take no new jobs.
    by_closure: dict[str, int] = field(default_factory=dict)

    def rows(self, columns: Sequence[str]) -> Iterator[list[Any]]:
        """Yields these fields and expressions of each machine."""
        for place, machine in enumerate(self.machines):
            yield [
                self.values[n][place] if n in self.values else getattr(machine, n) for n in columns
            ]


def _closure_columns(slots: pa.Table, machines: pa.ChunkedArray) -> dict[str, Column]:
    """Says of each machine whether its slots are closed to new jobs, and for what reason."""
    # A dynamic slot can report a drain later than its parent.
    is_own = ~Column(slots["slot_type"]).equals("dynamic")
    flags = table_of(
        machine=Column(slots["machine"]),
        draining=Column(slots["draining"]).where(is_own),
        owner=Column(slots["state"]).equals("owner"),
        runs_job=Column(slots["runs_job"]),
        reason=Column(slots["reason"]),
    )
    wanted = [("draining", "all"), ("draining", "any"), ("owner", "all"), ("runs_job", "any")]
    facts = flags.group_by("machine", use_threads=False).aggregate([*wanted, ("reason", "max")])
    facts = facts.take(pc.index_in(machines, facts["machine"].combine_chunks()))
    drains, in_part, has_owner, runs = (Column(facts[f"{name}_{how}"]) for name, how in wanted)
    closure = Column(pa.nulls(len(machines), pa.string()))
    for condition, word in (
        (has_owner, "kept_by_owner"),
        (in_part, "partly_draining"),
        (drains, "drained"),
        (drains & runs, "draining"),
    ):
        closure = when(condition, word, closure)
    return {"closure": closure, "reason": Column(facts["reason_max"])}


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
        states = ("slot_type", "state", "draining", "runs_job", "reason")
        slots = distinct_slots(readings).select(
            ["machine", "malformed", "platform", *states, *_SIZES, *_DETECTED]
        )
        slots = kept(slots, pc.is_in(slots["machine"], table["machine"].combine_chunks()))
        closed = _closure_columns(slots, table["machine"])
        is_online = Column(columns["presence"]).equals(Presence.ONLINE.value)
        columns["closure"] = closed["closure"].where(is_online).array
        columns["reason"] = closed["reason"].array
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
        {f.name: columns.get(f.name, pa.nulls(len(table), f.type)) for f in MACHINE_SCHEMA}
    ).cast(MACHINE_SCHEMA)


@dataclass(frozen=True)
class MachineFilter:
    """Which machines a question is about."""

    pool: str | None = None
    # Some slot of a machine must meet it.
    constraint: str | None = None
    # Part of its name.
    name: str | None = None
    # Presences or closures.
    presence: Sequence[str] = ()


class ChosenMachines(NamedTuple):
    """Rows of `Machine` with the values of expressions, and what else was learnt on the way."""

    table: pa.Table
    # Before the filter on presence.
    by_presence: dict[str, int]
    by_closure: dict[str, int]
    missing: list[SourceStatus]
    warnings: list[str]


def choose_machines(
    everything: Snapshot,
    daemons: OnDemand,
    settings: MosaicSettings,
    viewer: Viewer,
    asked: MachineFilter,
    terms: Iterable[Term],
) -> ChosenMachines:
    """Finds the machines that pass a filter, and evaluates the expressions among `terms`."""
    snapshot, now, written = narrow_to_pool(everything, asked.pool), clock(), asked.constraint or ""
    constraint = parse_constraint(written) if written.strip() else None
    table = machine_table(snapshot, now, core_block_table(snapshot, now, settings))
    if asked.name:
        table = table.filter(
            pc.match_substring(table["machine"], asked.name.strip(), ignore_case=True)
        )
    table = machines_with_values(table, daemons, snapshot, constraint, expressions_of(terms))
    by_presence, by_closure = (
        {row[name]: row["count"] for row in rows_of(group_sums(table, [name])) if row[name]}
        for name in ("presence", "closure")
    )
    if asked.presence:
        present, closed = (Column(table[n]).among(asked.presence) for n in ("presence", "closure"))
        table = table.filter((present | closed).array)
    missing = lapsed_pools(snapshot, now, viewer)
    return ChosenMachines(table, by_presence, by_closure, missing, list(snapshot.expected.problems))


def _sorted(table: pa.Table, by: Term, is_descending: bool) -> pa.Table:
    keys, direction = (
        [table[by.written]] if not by.expression else [],
        "descending" if is_descending else "ascending",
    )
    if by.expression:
        _, numbers, texts = values_in(table, [by.expression])[0].sort_keys()
        keys = [numbers, pc.utf8_lower(texts)]
    named = pa.table({str(n): key for n, key in enumerate([*keys, table["machine"]])})
    order = [(name, direction) for name in named.column_names[:-1]]
    return table.take(pc.sort_indices(named, [*order, (named.column_names[-1], "ascending")]))


def list_machines(
    everything: Snapshot,
    daemons: OnDemand,
    settings: MosaicSettings,
    viewer: Viewer,
    asked: MachineFilter,
    sort: str,
    columns: Sequence[str],
    page: range,
) -> MachineList:
    """Lists a page of machines. `sort` and `columns` take fields and expressions alike."""
    with about_field("sort"):
        by = parse_term((sort.strip() or "machine").removeprefix("-"), MACHINE_SCHEMA.names)
    with about_field("columns"):
        shown = [parse_term(each, MACHINE_SCHEMA.names) for each in listed_terms(columns)]
    chosen = choose_machines(everything, daemons, settings, viewer, asked, [by, *shown])
    table, expressions = (
        _sorted(chosen.table, by, sort.strip().startswith("-")),
        expressions_of(shown),
    )
    rows = table[page.start : page.stop]
    return MachineList(
        total=None if chosen.missing else len(table),
        found=len(table),
        machines=from_table(Machine, rows),
        by_presence=chosen.by_presence,
        by_closure=chosen.by_closure,
        missing=chosen.missing,
        warnings=chosen.warnings,
        values={
            e.written: v.to_json()
            for e, v in zip(expressions, values_in(rows, expressions), strict=True)
        },
    )
