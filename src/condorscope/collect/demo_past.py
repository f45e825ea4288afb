"""Gives the demo's charts a past, sampled as the present is."""

from dataclasses import replace
from typing import TypeVar

from condorscope.collect.freshness import Reading, Source, clock
from condorscope.collect.intake import AdIntake
from condorscope.collect.pool.reads import read_pool
from condorscope.collect.schedd.reads import read_counts
from condorscope.collect.snapshot import Mode, PoolState, ScheddState, Snapshot
from condorscope.collect.trend_samples import sample, sample_machines
from condorscope.sources.demo.history import KEPT_SECONDS
from condorscope.sources.demo.pool import SimulatedPool
from condorscope.sources.htcondor.pool_access import ScheddAddress
from condorscope.store.trends import TrendSample

T = TypeVar("T")
STEP = 1800
LARGEST_POOL_CORES = 20_000
# Steps back from now in which the monitor is taken to have been down.
_OUTAGE = range(18, 21)


def past_times(now: float) -> list[float]:
    steps = (back for back in range(1, KEPT_SECONDS // STEP) if back not in _OUTAGE)
    return [(now // STEP - back) * STEP for back in steps]


def _answered(value: T) -> Source[T]:
    return Source[T]().answered(Reading(value, None, good_for=STEP), 0)


def sample_at(
    present: SimulatedPool, name: str, intake: AdIntake, time: float
) -> list[TrendSample]:
    """Runs in a worker."""
    pool = replace(present, stopped_at=time)
    ads = _answered(read_pool(pool, name, (), intake.naming))
    addresses = (ScheddAddress(schedd, "") for schedd in pool.world.schedds)
    schedds = tuple(
        ScheddState(a.name, (name,), a, _answered(read_counts(pool, a)), Source())
        for a in addresses
    )
    snapshot = Snapshot(Mode.DEMO, (PoolState(name, ads, {}, True),), schedds)
    return sample(snapshot, clock()) + sample_machines(snapshot, clock())
