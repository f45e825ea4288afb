"""Is each machine there? One that is silent or absent is missing only if its collector is sure."""

from dataclasses import dataclass
from enum import StrEnum

from condorscope.collect.freshness import Reading, derived
from condorscope.collect.pool.reads import PoolReading
from condorscope.collect.pool.silence import collector_clock, longest_silence
from condorscope.collect.snapshot import ExpectedMachine, Mode, PoolState, Snapshot
from condorscope.model.tables import values_where
from condorscope.sources.files.node_list import MAINTENANCE, RETIRED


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


def reporting_machines(reading: Reading[PoolReading], **wanted: bool) -> frozenset[str]:
    """Names the machines that have a slot with the `wanted` flags, such as `offline=False`."""

    def find() -> frozenset[str]:
        slots = reading.value.slots
        assert slots is not None
        names = values_where(slots, "machine", **wanted) if wanted else slots["machine"]
        return frozenset(names.unique().to_pylist())

    return derived([reading], ("machines", *wanted.items()), find)


def _has_heard_from_all(pool: PoolState, reading: Reading[PoolReading]) -> bool:
    """Whether the collector has been up for long enough to have heard from every startd."""
    collector = reading.value.collector
    if collector is None or collector.started_at is None:
        return collector is not None or reading.value.as_of is None or not pool.collectors
    return bool(
        collector_clock(reading.value) - collector.started_at
        > longest_silence(pool.update_interval).as_py() / 2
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
            present |= reporting_machines(reading)
            silent |= reading.value.silent.machines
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
