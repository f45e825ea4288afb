"""Finds what needs attention now. What cannot be judged is reported only as stale data."""

import time
from collections.abc import Iterator, Sequence

from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.analysis.gpus.cards import GpuWarning
from condorscope.analysis.gpus.listing import all_gpus
from condorscope.analysis.machines.presence import Presence, absent_machines
from condorscope.analysis.pool import conditions as limits
from condorscope.analysis.pool.capacity import capacity
from condorscope.analysis.pool.conditions import Condition, Finding
from condorscope.analysis.pool.health import SourceKind, lapsed_sources, schedd_load
from condorscope.analysis.pool.live_ads import live_negotiators
from condorscope.analysis.pool.queues import queue_facts
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.snapshot import Mode, Snapshot
from condorscope.model.causes import Cause
from condorscope.model.units.formatting import duration, plural, size
from condorscope.settings.schema import Settings

_STALE = {
    SourceKind.SLOTS: "slots",
    SourceKind.JOB_DETAILS: "job details",
    SourceKind.HISTORY: "finished jobs",
    SourceKind.EXTRA: "readings",
}


def attention(
    snapshot: Snapshot,
    now: float,
    viewer: Viewer,
    settings: Settings,
    black_holes: Sequence[BlackHole],
) -> list[Finding]:
    """Lists the conditions that hold now, in the order of `Condition`. A replay has none."""
    if snapshot.mode is Mode.REPLAY:
        return []
    found = [
        *_sources(snapshot, now, viewer),
        *_schedds(snapshot, now),
        *_matching(snapshot, now),
        *_machines(snapshot, now, viewer, settings, black_holes),
        *_feeds_and_store(snapshot),
    ]
    return sorted(found, key=lambda finding: list(Condition).index(finding.condition))


def _sources(snapshot: Snapshot, now: float, viewer: Viewer) -> Iterator[Finding]:
    lapsed = [s for s in lapsed_sources(snapshot, now, viewer) if s.cause is not Cause.STARTING]
    down = {(s.pool, s.name) for s in lapsed if s.kind is SourceKind.JOB_COUNTS}
    down |= {(p.name, p.name) for p in snapshot.pools if not p.answering_collector(now)}
    for source in lapsed:
        name, reason = source.name, source.reason
        if source.kind is SourceKind.COLLECTOR:
            yield Finding(Condition.COLLECTOR_DOWN, f"Collector {name} is down: {reason}", name)
        elif source.kind is SourceKind.JOB_COUNTS:
            yield Finding(Condition.SCHEDD_DOWN, f"Schedd {name} is down: {reason}", name)
        elif (source.pool, name) not in down:
            summary = f"The {_STALE[source.kind]} of {name} are not current: {reason}"
            yield Finding(Condition.STALE_DATA, summary, name)


def _schedds(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for schedd in snapshot.schedds:
        load, name = schedd_load(snapshot, schedd, now), schedd.name
        if load and (busy := load.daemon.duty_cycle or 0) > limits.BUSY_DUTY_CYCLE:
            summary = f"Schedd {name} is busy {busy:.0%} of the time"
            yield Finding(Condition.SCHEDD_OVERLOADED, summary, name)
        if detail := schedd.fresh_detail(now):
            held = queue_facts(detail).newly_held
            if held >= max(limits.SURGE_JOBS, limits.SURGE_SHARE * len(detail.value.jobs)):
                summary = f"{held:,} jobs on {name} were put on hold in the last 15 minutes"
                yield Finding(Condition.HOLD_SURGE, summary, name)


def _matching(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for pool in snapshot.pools:
        if not (reading := pool.fresh_slots(now)):
            continue
        name, date = pool.name, time.time()
        if not (negotiators := live_negotiators(reading.value)):
            yield Finding(Condition.NEGOTIATOR_STALLED, f"No negotiator reports to {name}", name)
        for negotiator in negotiators:
            if (age := date - (negotiator.cycle_ended_at or date)) > limits.NO_CYCLE_SECONDS:
                summary = f"Negotiator {negotiator.daemon.name} ended no cycle in {duration(age)}"
                yield Finding(Condition.NEGOTIATOR_STALLED, summary, name)
        queues = (schedd.fresh_detail(now) for schedd in snapshot.schedds if schedd.pool == name)
        idle_since = (queue_facts(queue).oldest_idle_since for queue in queues if queue)
        waited, slots = date - min(filter(None, idle_since), default=date), capacity([reading])
        free, cores = slots.free_cores, slots.cores.capacity
        if (
            waited > limits.LONG_IDLE_SECONDS
            and free
            and cores
            and free >= limits.FREE_SHARE * cores
        ):
            summary = f"Jobs have been idle for {duration(waited)}, and {name} has"
            summary += f" {plural(round(free), 'free core')}"
            yield Finding(Condition.IDLE_BESIDE_FREE_CORES, summary, name)


def _machines(
    snapshot: Snapshot,
    now: float,
    viewer: Viewer,
    settings: Settings,
    black_holes: Sequence[BlackHole],
) -> Iterator[Finding]:
    pools = {pool.name for pool in snapshot.pools}
    absent = (each for each in absent_machines(snapshot, now) if each.pool in pools)
    gpus = all_gpus(snapshot, settings.hosts) if snapshot.hosts else []
    old = limits.OLD_GPU_READING_SECONDS
    found = {
        (Condition.BLACK_HOLE, "fails jobs fast", "fail jobs fast"): {
            hole.machine
            for hole in black_holes
            if len(pools) == len(snapshot.all_pools) or pools.intersection(hole.pools)
        },
        (Condition.MACHINE_MISSING, "is missing", "are missing"): {
            each.machine.name for each in absent if each.presence is Presence.MISSING
        },
        (Condition.GPU_MISSING, "has lost a GPU", "have lost a GPU"): {
            gpu.machine for gpu in gpus if GpuWarning.MISSING in gpu.call_outs
        },
        (Condition.GPU_READING_OLD, "has an old GPU reading", "have old GPU readings"): {
            gpu.machine for gpu in gpus if (gpu.reading_age_seconds or 0) > old
        },
    }
    for (condition, of_one, of_several), machines in found.items():
        if len(machines) > 1:
            yield Finding(condition, f"{len(machines):,} machines {of_several}")
        elif machines:
            name = policy.detail_or(viewer, machines.pop(), None)
            yield Finding(condition, f"{name or 'A machine'} {of_one}", name)


def _feeds_and_store(snapshot: Snapshot) -> Iterator[Finding]:
    for feed in snapshot.feeds:
        if (lag := time.time() - feed.caught_up_at) > limits.FEED_LAG_SECONDS:
            summary = f"The feed {feed.name} is {duration(lag)} behind"
            yield Finding(Condition.FEED_LAGGING, summary, feed.name)
    if not (store := snapshot.store):
        return
    pools = {pool.name for pool in snapshot.pools}
    gaps = [gap.schedd for gap in store.ledger.gaps if gap.pool in pools] if store.ledger else []
    for schedd in dict.fromkeys(gaps):
        summary = f"The history of {schedd} has {plural(gaps.count(schedd), 'gap')}"
        yield Finding(Condition.HISTORY_GAP, summary, schedd)
    if store.failure:
        yield Finding(Condition.STORE_FAILING, f"Nothing can be stored: {store.failure.summary}")
    if (disk := store.disk) and disk.free_bytes < min(
        limits.LOW_DISK_SHARE * disk.size_bytes, limits.LOW_DISK_BYTES
    ):
        summary = f"The data disk has {size(disk.free_bytes)} of {size(disk.size_bytes)} left"
        yield Finding(Condition.DISK_FILLING, summary)
