"""What the slots offer, and how much of it is taken."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.freshness import Reading, derived
from condorscope.collect.pool.reads import PoolReading
from condorscope.collect.schedd.reads import QueueDetail
from condorscope.model.jobs.job import REQUESTED, have_started
from condorscope.model.tables import (
    count_distinct,
    group_sums,
    kept,
    known_sum,
    rows_of,
    strict_sum,
    where,
)
from condorscope.model.vocabulary import RESOURCES, UNKNOWN

# The columns of `condor_status -total`, in its order.
SLOT_STATES = ("owner", "claimed", "unclaimed", "matched", "preempting", "drained", "backfill")
Pools = Sequence[Reading[PoolReading]]


@dataclass(frozen=True)
class ResourceUse:
    """How much of one resource the slots offer, and how much of it is allocated."""

    capacity: float | None
    allocated: float | None


@dataclass(frozen=True)
class PlatformSlots:
    """One platform's slots by state, as in a row of `condor_status -total`."""

    platform: str
    total: int
    by_state: dict[str, int]


@dataclass(frozen=True)
class Capacity:
    """What the slots of one or more pools offer, and how much of it is allocated or free."""

    cores: ResourceUse
    memory_bytes: ResourceUse
    disk_bytes: ResourceUse
    gpus: ResourceUse
    free_cores: float | None
    stranded_cores: float | None
    gpu_cards: dict[str, int]
    machines: int
    glideins: int
    slots: int
    slots_running_jobs: int
    backfill_slots: int
    offline_slots: int
    # Malformed and orphaned slots are left out of capacity and allocation.
    malformed_slots: int
    orphaned_dynamic_slots: int
    platforms: list[PlatformSlots]
    # Startds that have stopped reporting are in none of the above. `condor_status` lists them.
    silent_startds: int = 0
    silent_cores: float = 0

    def resource(self, name: str) -> ResourceUse:
        resource: ResourceUse = getattr(self, name)
        return resource


def distinct_slots(pools: Pools) -> pa.Table:
    """Joins the pools' slots. A startd that reports to several pools counts in the first."""
    first, *others = (pool.value.slots for pool in pools)
    slots: pa.Table = first
    for more in others:
        assert more is not None
        seen = pc.is_in(more["startd"], value_set=pc.unique(slots["startd"]))
        slots = pa.concat_tables([slots, more.filter(pc.invert(seen))])
    return slots


def capacity(pools: Pools) -> Capacity:
    """Sums the slots of these pools, once for each set of readings."""
    return derived(pools, "capacity", lambda: _capacity(pools))


def _capacity(pools: Pools) -> Capacity:
    slots = distinct_slots(pools)
    sound = where(slots, malformed=False)
    online = where(sound, offline=False)
    parents = pc.unique(where(slots, slot_type="partitionable")["family"])
    children = where(slots, slot_type="dynamic")["family"]
    silent = pa.concat_tables(pool.value.silent.slots for pool in pools)
    silent = silent.filter(pc.invert(pc.is_in(silent["startd"], pc.unique(slots["startd"]))))
    cards = {
        (card.machine, card.gpu_id): card.model for pool in pools for card in pool.value.gpu_cards
    }
    return Capacity(
        **{
            name: ResourceUse(
                strict_sum(sound, f"capacity_{name}"), strict_sum(sound, f"allocated_{name}")
            )
            for name in RESOURCES
        },
        free_cores=strict_sum(sound, "free_cores"),
        stranded_cores=strict_sum(sound, "stranded_cores"),
        gpu_cards=dict(Counter(model or UNKNOWN for model in cards.values()).most_common()),
        machines=count_distinct(online, "machine"),
        glideins=count_distinct(where(online, glidein=True), "startd"),
        slots=len(slots),
        slots_running_jobs=int(known_sum(slots, "runs_job")),
        backfill_slots=int(known_sum(slots, "backfill")),
        offline_slots=int(known_sum(slots, "offline")),
        malformed_slots=len(slots) - len(sound),
        orphaned_dynamic_slots=len(children.filter(pc.invert(pc.is_in(children, parents)))),
        platforms=_platforms(slots),
        silent_startds=count_distinct(silent, "startd"),
        silent_cores=known_sum(silent, "capacity_cores"),
    )


def _platforms(slots: pa.Table) -> list[PlatformSlots]:
    states: dict[str, dict[str, int]] = {}
    for row in rows_of(group_sums(slots, ["platform", "state"])):
        counts = states.setdefault(row["platform"], dict.fromkeys(SLOT_STATES, 0))
        counts[row["state"]] = row["count"]
    return [
        PlatformSlots(name, sum(states[name].values()), states[name]) for name in sorted(states)
    ]


def machine_sizes(slots: pa.Table) -> pa.Table:
    """Sums capacity and allocation by machine, with the most cores first."""
    columns = [f"{part}_{name}" for name in RESOURCES for part in ("capacity", "allocated")]
    sums = group_sums(where(slots, offline=False), ["machine"], columns)
    return sums.sort_by([("capacity_cores", "descending"), ("machine", "ascending")])


def machine_requests(slots: pa.Table, queues: Sequence[Reading[QueueDetail]]) -> pa.Table:
    """Sums each machine's job requests. A sum is null if a job is in no queue that we read."""
    columns = [f"requested_{name}" for name in RESOURCES]
    needed = ["machine", "offline", "runs_job", "backfill", "global_job_id"]
    slots = where(slots.select(needed), offline=False)
    busy = pc.and_(slots["runs_job"], pc.invert(slots["backfill"]))
    requests = {column: pa.nulls(len(slots), pa.float64()) for column in columns}
    if queues:
        jobs = pa.concat_tables(map(started_jobs, queues))
        found = pc.index_in(
            slots["global_job_id"], jobs["global_job_id"].combine_chunks(), skip_nulls=True
        )
        requests = {f"requested_{name}": jobs[REQUESTED[name]].take(found) for name in RESOURCES}
    by_slot = {column: pc.if_else(busy, values, 0.0) for column, values in requests.items()}
    return group_sums(pa.table({"machine": slots["machine"], **by_slot}), ["machine"], columns)


def started_jobs(queue: Reading[QueueDetail]) -> pa.Table:
    """The jobs of a queue that have started, filtered once for each reading."""
    jobs = queue.value.jobs
    return derived([queue], "started", lambda: kept(jobs, have_started(jobs)))


def allocation_by_ip(fresh: Pools, lapsed: Pools) -> dict[str, dict[str, float]]:
    """The allocated share of cores and of memory at each IP address, where wholly known."""
    if not fresh:
        return {}
    slots = distinct_slots(fresh)
    # An address that also has slots in a pool which is down would show only a part.
    incomplete = set(distinct_slots([*fresh, *lapsed])["ip"][len(slots) :].unique().to_pylist())
    names = ("cores", "memory_bytes")
    columns = [f"{part}_{name}" for name in names for part in ("capacity", "remaining")]
    return {
        row["ip"]: {
            name: (size - left) / size
            for name in names
            if (size := row[f"capacity_{name}"]) and (left := row[f"remaining_{name}"]) is not None
        }
        for row in rows_of(group_sums(slots, ["ip"], columns))
        if row["ip"] is not None and row["ip"] not in incomplete
    }
