"""Is each machine there? One that is silent or absent is missing only if its collector is sure."""

from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.freshness import Reading, derived
from condorscope.collect.pool.reads import PoolReading
from condorscope.collect.snapshot import ExpectedMachine, Mode, PoolState, Snapshot
from condorscope.model.tables import values_where, where
from condorscope.sources.files.node_list import MAINTENANCE, RETIRED

USUAL_UPDATE_SECONDS = 300.0


class Presence(StrEnum):
    """Whether a machine is online, and if it is not, why."""

    ONLINE = "online"
    UNWELL = "unwell"
    MISSING = "missing"
    POWERED_DOWN = "powered_down"
    MAINTENANCE = "maintenance"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class AbsentMachine:
    """An expected machine that has no ad from a live startd."""

    machine: ExpectedMachine
    pool: str
    presence: Presence


def longest_silence(pool: PoolState, mean_gaps: pa.ChunkedArray | float = 0.0) -> pa.ChunkedArray:
    """The seconds after which a startd counts as silent: a little over two updates.

    A startd whose mean gap between updates is longer than the pool's interval gets longer.
    """
    interval = pc.max_element_wise(mean_gaps, float(pool.update_interval or USUAL_UPDATE_SECONDS))
    return pc.add(pc.multiply(interval, 2.1), 2.0)


def collector_clock(pool: PoolReading) -> float:
    """The latest time that the collector gave. Ours may differ from it."""
    daemons = [d.daemon for d in pool.schedds] + [d.daemon for d in pool.negotiators]
    times = [daemon.heard_at for daemon in (*daemons, pool.collector) if daemon]
    slots = pc.max(pool.slots["heard_at"]).as_py() if pool.slots is not None else None
    return max(filter(None, [*times, slots]), default=0.0)


def slots_with_silence(
    snapshot: Snapshot, pool: PoolState, reading: Reading[PoolReading]
) -> pa.Table:
    """Returns a pool's slots with a column `silent`, true where the startd stopped reporting."""

    def judge() -> pa.Table:
        slots = reading.value.slots
        assert slots is not None
        by_startd = where(
            slots.select(["startd", "heard_at", "mean_update_seconds", "offline"]), offline=False
        ).group_by("startd", use_threads=False)
        startds = by_startd.aggregate([("heard_at", "max"), ("mean_update_seconds", "max")])
        quiet = pc.subtract(collector_clock(reading.value), startds["heard_at_max"])
        silent = startds["startd"].filter(
            pc.greater(quiet, longest_silence(pool, startds["mean_update_seconds_max"]))
        )
        # A dump does not say how often its startds reported.
        silent = silent[:0] if snapshot.mode is Mode.REPLAY else silent
        return slots.append_column("silent", pc.is_in(slots["startd"], silent.combine_chunks()))

    return derived([reading], ("heard", pool.update_interval), judge)


def machines_with(
    snapshot: Snapshot, pool: PoolState, reading: Reading[PoolReading], **wanted: bool
) -> frozenset[str]:
    """Names the machines that have a slot with the `wanted` flags, such as `silent=False`."""

    def find() -> frozenset[str]:
        names = values_where(slots_with_silence(snapshot, pool, reading), "machine", **wanted)
        return frozenset(names.unique().to_pylist())

    return derived([reading], ("machines", pool.update_interval, *wanted.items()), find)


def _has_heard_from_all(pool: PoolState, reading: Reading[PoolReading]) -> bool:
    """Whether the collector has been up for long enough to have heard from every startd."""
    collector = reading.value.collector
    if collector is None or collector.started_at is None:
        return collector is not None or reading.value.as_of is None or not pool.collectors
    return bool(
        collector_clock(reading.value) - collector.started_at > longest_silence(pool).as_py() / 2
    )


def absent_machines(snapshot: Snapshot, now: float) -> list[AbsentMachine]:
    """Lists the expected machines that have no ad from a live startd."""
    present: set[str] = set()
    silent: set[str] = set()
    sure: dict[str, bool] = {}
    for pool in snapshot.all_pools:
        reading = pool.fresh_slots(now)
        sure[pool.name] = bool(
            reading and (snapshot.mode is Mode.REPLAY or _has_heard_from_all(pool, reading))
        )
        if reading:
            present |= machines_with(snapshot, pool, reading, silent=False)
            silent |= machines_with(snapshot, pool, reading, silent=True)
    short_names = {name.partition(".")[0] for name in present}
    shown, found = {pool.name for pool in snapshot.pools}, []
    for name, machine in snapshot.expected.machines.items():
        pool_name = machine.pool or next(iter(sure), "")
        # A listed glidein is never among those seen, so it is known only by its listed name.
        if name in present or (machine.pool is None and name in short_names):
            continue
        if machine.mark == RETIRED or pool_name not in shown:
            continue
        presence = Presence.MISSING if name in silent or all(sure.values()) else Presence.UNKNOWN
        if machine.pool and sure[machine.pool]:
            presence = Presence.MISSING
        if machine.mark == MAINTENANCE:
            presence = Presence.MAINTENANCE
        found.append(AbsentMachine(machine, pool_name, presence))
    return found
