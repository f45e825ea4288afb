"""What a snapshot adds to the trends."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.pool.shares import limit_use, shares, silent_schedds
from condorscope.collect.snapshot import PoolState, ScheddState, Snapshot
from condorscope.model.jobs.usage_intervals import places
from condorscope.model.rows import with_column
from condorscope.model.tables import group_sums, rows_of, where
from condorscope.model.vocabulary import RESOURCES
from condorscope.store.trends import EXPECTED, KNOWN, TrendSample

JOBS, JOBS_BY_OWNER = "jobs", "jobs_by_owner"
SHARES, LIMITS = "shares", "limits"
# 1 while a user has a priority.
PRESENT = "present"
BY_MACHINE = {"cores": "machine_cores", "memory_bytes": "machine_memory_bytes"}
USED = {"cores": "cores_used", "memory_bytes": "memory_bytes_used"}
# By name and series. None if the source was not fresh.
Values = Mapping[tuple[str, str], float] | None


def samples_of(
    topic: str, pool: str, source: str, shared: bool, values: Values
) -> Iterator[TrendSample]:
    """Yields a source's samples, and two markers: that it was expected, and that it answered."""
    yield TrendSample(topic, pool, source, shared, "", EXPECTED, 1)
    if values is not None:
        yield TrendSample(topic, pool, source, shared, "", KNOWN, 1)
        for (name, series), value in values.items():
            yield TrendSample(topic, pool, source, shared, name, series, value)


def sample_pools(snapshot: Snapshot, now: float) -> list[TrendSample]:
    """Samples jobs, shares and slots. What an earlier pool lists too is marked as shared."""
    samples = list(_jobs(snapshot, now))
    earlier: list[pa.Array] = []
    for pool in snapshot.pools:
        samples += _shares(pool, snapshot.of_pool(pool.name).schedds, now)
        reading = pool.fresh_slots(now)
        slots = where(reading.value.slots, malformed=False) if reading else None
        if slots is not None and earlier:
            seen = pc.is_in(slots["startd"], pa.concat_arrays(earlier))
            if len(shared := slots.filter(seen)):
                samples += _slots(pool, shared, True)
            slots = slots.filter(pc.invert(seen))
        samples += _slots(pool, slots, False)
        if slots is not None:
            earlier.append(pc.unique(slots["startd"]))
    return samples


def _jobs(snapshot: Snapshot, now: float) -> Iterator[TrendSample]:
    for pool in snapshot.pools:
        # A pool with no schedd has no jobs. One that never answered may have any number.
        for topic in (JOBS, JOBS_BY_OWNER):
            yield from samples_of(topic, pool.name, "", False, {} if pool.schedds_known else None)
    for schedd in snapshot.schedds:
        reading = schedd.counts.fresh(now)
        overall: Counter[tuple[str, str]] = Counter()
        by_owner: Counter[tuple[str, str]] = Counter()
        for count in reading.value.counts if reading else ():
            overall["", count.status] += count.jobs
            by_owner[count.owner, count.status] += count.jobs
        for pool_name in schedd.pools:
            for topic, values in ((JOBS, overall), (JOBS_BY_OWNER, by_owner)):
                shared = pool_name != schedd.pool
                yield from samples_of(
                    topic, pool_name, schedd.name, shared, values if reading else None
                )


def by_entry_point(resource: str) -> str:
    return f"entry_point_{resource}"


def _named_by_entry_point(slots: pa.Table) -> pa.Table:
    """Puts each slot's entry point in the place of its site, so that both are summed alike."""
    slots = slots.filter(slots["entry_point"].is_valid())
    return with_column(slots, "site", places(pa.nulls(len(slots), pa.string()), slots).array)


def _slots(pool: PoolState, slots: pa.Table | None, shared: bool) -> Iterator[TrendSample]:
    source = "shared slots" if shared else "slots"
    glideins = None if slots is None else _named_by_entry_point(slots)
    for resource in RESOURCES:
        columns = {part: f"{part}_{resource}" for part in ("capacity", "allocated")}
        yield from samples_of(resource, pool.name, source, shared, _by_site(slots, columns))
        if glideins is not None and len(glideins):
            values = _by_site(glideins, columns)
            yield from samples_of(by_entry_point(resource), pool.name, source, shared, values)
    for resource, topic in USED.items():
        yield from samples_of(
            topic, pool.name, source, shared, _measured(slots, f"used_{resource}")
        )


def _shares(pool: PoolState, schedds: Sequence[ScheddState], now: float) -> Iterator[TrendSample]:
    reading, down = pool.ads.fresh(now), silent_schedds(schedds, now)
    values = {
        (share.name, series): value
        for share in (shares(reading.value, down) if reading else ())
        for series, value in (
            *(("use", share.use), ("idle_demand", share.known_idle_demand)),
            ("quota", share.quota),
            *(("priority", share.priority), (PRESENT, float(share.priority is not None))),
        )
        if value
    }
    yield from samples_of(SHARES, pool.name, "", False, values if reading else None)
    for name in (schedd.name for schedd in schedds):
        # While one is down its users' demand is lacking, and the charts show the rest as a part.
        yield from samples_of(SHARES, pool.name, name, False, None if name in down else {})
    limits = {(u.name, "use"): u.used for u in limit_use(reading.value, None)} if reading else None
    yield from samples_of(LIMITS, pool.name, "", False, limits)


def machine_step(machines: int, step: int) -> int:
    """The seconds between samples of each machine, which grow with their number."""
    return next((s for s in (step, 300, 900) if s >= max(step, machines / 2)), 3600)


def sample_machines(snapshot: Snapshot, now: float) -> list[TrendSample]:
    """Samples each machine but glideins, which are too many and gone too soon."""
    samples: list[TrendSample] = []
    for pool in snapshot.pools:
        reading = pool.fresh_slots(now)
        slots = where(reading.value.slots, malformed=False, glidein=False) if reading else None
        for resource, topic in BY_MACHINE.items():
            columns = {part: f"{part}_{resource}" for part in ("capacity", "allocated")}
            values = None
            if slots is not None:
                sums = rows_of(group_sums(slots, ["machine"], list(columns.values())).drop_null())
                values = {(row["machine"], s): row[c] for row in sums for s, c in columns.items()}
            samples += samples_of(topic, pool.name, "", False, values)
    return samples


def _by_site(slots: pa.Table | None, columns: Mapping[str, str]) -> Values:
    if slots is None or any(slots[column].null_count for column in columns.values()):
        return None
    return {
        (row["site"] or "", series): row[column]
        for row in rows_of(group_sums(slots, ["site"], list(columns.values())))
        for series, column in columns.items()
    }


def _measured(slots: pa.Table | None, column: str) -> Values:
    """Sums use by site. It is unknown if most jobs have only just started, and lack a reading."""
    if slots is None:
        return None
    busy = where(slots, runs_job=True, backfill=False)
    if busy[column].null_count > len(busy) / 2:
        return None
    return _by_site(busy.filter(busy[column].is_valid()), {"used": column})
