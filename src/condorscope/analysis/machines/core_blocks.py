"""Every core of the pool exactly once, in blocks: a job's cores, or cores that share a state."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.machines.presence import (
    AbsentMachine,
    Presence,
    absent_machines,
)
from condorscope.analysis.pool.capacity import started_jobs
from condorscope.collect.freshness import Reading, derived
from condorscope.collect.schedd.reads import QueueDetail
from condorscope.collect.snapshot import Snapshot
from condorscope.model.ads.columns import Column, table_of, when
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.rows import schema_of
from condorscope.model.tables import group_sums, kept, where
from condorscope.settings.sections.mosaic import MosaicSettings

# A job that uses more than this share of its cores is taking from its neighbours.
OVERUSE = 1.25
JOB_STATES = ("efficient", "inefficient", "overuse", "no_reading", "suspended")


@dataclass(frozen=True)
class CoreBlock:
    """Cores of one machine that belong together: those of one job, or those in one state."""

    pool: str
    machine: str
    site: str | None
    presence: str
    slot: str | None
    # One of JOB_STATES; claimed_idle, free, stranded, draining or owner; or a presence.
    state: str
    # Null for a listed machine with no core count.
    cores: float | None
    memory_bytes: float | None
    gpus: float | None
    global_job_id: str | None
    job_id: str | None
    owner: str | None
    project: str | None
    wall_seconds: float | None
    cpu_seconds: float | None
    # The job's mean so far comes from its own ad, and the latest sample from its slot's ad.
    cpu_efficiency: float | None
    cpu_efficiency_now: float | None
    resident_bytes: float | None
    virtual_bytes: float | None
    heard_at: datetime | None


BLOCK_SCHEMA = schema_of(CoreBlock)


def _jobs_of(slots: pa.Table, queues: Sequence[Reading[QueueDetail]]) -> dict[str, Column]:
    """Looks up each slot's job in the queues, and returns columns in the slots' order."""
    names = ["global_job_id", "owner", "project", "cpu_efficiency", "cpu_efficiency_now"]
    tables = [JOB_SCHEMA.empty_table(), *map(started_jobs, queues)]
    jobs = pa.concat_tables(table.select(names) for table in tables).combine_chunks()
    found = pc.index_in(
        slots["global_job_id"], jobs["global_job_id"].combine_chunks(), skip_nulls=True
    )
    return {name: Column(jobs[name].take(found)) for name in names}


def _slot_blocks(
    pool: str, slots: pa.Table, queues: Sequence[Reading[QueueDetail]], settings: MosaicSettings
) -> pa.Table:
    """Makes a block of each slot, and one of any cores that no slot accounts for."""
    slots = where(slots, backfill=False, malformed=False)
    job, slot = _jobs_of(slots, queues), {name: Column(slots[name]) for name in slots.column_names}
    is_parent, runs = slot["slot_type"].equals("partitionable"), slot["runs_job"]
    # A parent and its dynamic slots report at different moments, so their sizes may not add up.
    children = group_sums(where(slots, slot_type="dynamic"), ["family"], ["size_cores"], True)
    taken = Column(
        children["size_cores"].take(
            pc.index_in(slots["family"], children["family"].combine_chunks())
        )
    )
    rest = slot["full_cores"] - taken.otherwise(0.0)
    left = slot["size_cores"].call("min_element_wise", rest)
    cores = when(
        is_parent,
        when(slot["offline"], slot["full_cores"], left),
        slot["size_cores"].otherwise(slot["full_cores"]),
    )

    awake = slot["job_run_seconds"]
    # A slot says zero until the job's starter has reported, as it does along with the memory.
    sampled = (slot["used_cores"] / cores).where(slot["used_memory_bytes"].known())
    so_far, latest = job["cpu_efficiency"].where(runs), sampled.otherwise(job["cpu_efficiency_now"])
    efficiency = so_far.otherwise(latest)
    by_efficiency = when(
        efficiency > OVERUSE,
        "overuse",
        when(
            efficiency >= settings.efficient,
            "efficient",
            when(efficiency.known(), "inefficient", "no_reading"),
        ),
    )
    unclaimed = when(
        slot["stranded_cores"] > 0,
        "stranded",
        when(slot["state"].equals("unclaimed"), "free", "no_reading"),
    )
    state = when(runs, by_efficiency, unclaimed)
    for condition, word in (
        (~runs & slot["state"].among(["claimed", "matched", "preempting"]), "claimed_idle"),
        (slot["state"].among(["owner", "backfill"]), "owner"),
        (~runs & slot["draining"], "draining"),
        (slot["activity"].equals("suspended"), "suspended"),
        (~runs & slot["unwell"], "unwell"),
        (slot["offline"], Presence.POWERED_DOWN.value),
    ):
        state = when(condition, word, state)
    unwell = where(slots, unwell=True, glidein=False, offline=False)["machine"].combine_chunks()
    presence = when(slot["offline"], Presence.POWERED_DOWN.value, "online")
    blocks = table_of(
        pool=Column(pa.repeat(pool, len(slots))),
        machine=slot["machine"],
        site=slot["site"],
        presence=when(Column(pc.is_in(slots["machine"], unwell)), "unwell", presence),
        slot=slot["name"],
        # A glidein that is unwell only takes no more jobs.
        state=when(state.equals("unwell") & slot["glidein"], "draining", state),
        cores=cores,
        memory_bytes=slot["size_memory_bytes"],
        gpus=slot["size_gpus"],
        global_job_id=slot["global_job_id"].where(runs),
        job_id=slot["job_id"].where(runs),
        owner=job["owner"].otherwise(slot["remote_owner"]),
        project=job["project"],
        wall_seconds=awake.where(runs),
        cpu_seconds=so_far * cores * awake,
        cpu_efficiency=so_far,
        cpu_efficiency_now=latest.where(runs),
        resident_bytes=slot["used_memory_bytes"].where(runs),
        virtual_bytes=slot["image_bytes"].where(runs),
        heard_at=slot["heard_at"],
    ).cast(BLOCK_SCHEMA)
    unexplained = (rest - cores).where(is_parent & ~slot["offline"])
    place = {name: blocks[name] for name in ("pool", "machine", "site", "presence", "heard_at")}
    others = pa.table(
        {**place, "state": pa.repeat("no_reading", len(slots)), "cores": unexplained.array}
    )
    both = pa.concat_tables([blocks, others], promote_options="default")
    return both.filter(pc.greater(both["cores"], 0))


def _absent_blocks(absent: Sequence[AbsentMachine]) -> pa.Table:
    rows = [
        {
            "pool": each.pool,
            "machine": each.machine.name,
            "site": each.machine.site,
            "presence": each.presence.value,
            "state": each.presence.value,
            "cores": each.machine.cores,
            "heard_at": each.machine.last_seen,
        }
        for each in absent
    ]
    return pa.Table.from_pylist(rows, BLOCK_SCHEMA)


def _with_maintenance_marks(blocks: pa.Table, snapshot: Snapshot) -> pa.Table:
    """Shows an unwell machine as in maintenance if an admin has marked it."""
    marked = pa.array([n for n, m in snapshot.expected.machines.items() if m.mark], pa.string())
    is_marked = Column(pc.is_in(blocks["machine"], marked))
    for name in ("presence", "state"):
        column = Column(blocks[name])
        calm = when(is_marked & column.equals("unwell"), "maintenance", column)
        blocks = blocks.set_column(blocks.schema.get_field_index(name), name, calm.array)
    return blocks


def core_block_table(snapshot: Snapshot, now: float, settings: MosaicSettings) -> pa.Table:
    """Returns all blocks as rows of `CoreBlock`, by machine and with the largest jobs first."""
    fresh = {p.name: reading for p in snapshot.pools if (reading := p.fresh_slots(now))}
    queues = [detail for schedd in snapshot.all_schedds if (detail := schedd.fresh_detail(now))]

    def build() -> pa.Table:
        tables, seen = [_absent_blocks(absent_machines(snapshot, now))], pa.array([], pa.string())
        for name, reading in fresh.items():
            slots = reading.value.slots
            assert slots is not None
            unseen = kept(slots, pc.invert(pc.is_in(slots["startd"], seen)))
            tables.append(_slot_blocks(name, unseen.combine_chunks(), queues, settings))
            seen = pa.concat_arrays([seen, pc.unique(slots["startd"])])
        table = _with_maintenance_marks(pa.concat_tables(tables), snapshot)
        keys = table.select(["machine", "cores", "slot"]).append_column(
            "idle", table["job_id"].is_null()
        )
        order = [
            ("machine", "ascending"),
            ("idle", "ascending"),
            ("cores", "descending"),
            ("slot", "ascending"),
        ]
        return table.take(pc.sort_indices(keys, order)).combine_chunks()

    lapsed = tuple(pool.name for pool in snapshot.all_pools if not pool.fresh_slots(now))
    shown = tuple((pool.name, pool.update_interval) for pool in snapshot.pools)
    # The table is built once for each reading of the slots, and not of the queues, since in a large
    # pool some queue is read anew at every moment.
    version = snapshot.expected, lapsed, len(queues)
    return derived(list(fresh.values()), ("blocks", shown), build, version)
