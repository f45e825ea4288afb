"""Plugs the simulated pool into the server. Only `server.py` imports this."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import pyarrow as pa

from condorscope.collect.freshness import Reading, Source, clock
from condorscope.collect.intake import AdIntake
from condorscope.collect.plan import WatchPlan
from condorscope.collect.polling import SourcePoller
from condorscope.collect.pool.reads import read_pool
from condorscope.collect.schedd.reads import read_counts
from condorscope.collect.snapshot import Mode, PoolState, ScheddState, Snapshot
from condorscope.collect.trend_samples import JOBS, sample_machines, sample_pools
from condorscope.model.curves.points import points_of_slots
from condorscope.model.errors import SourceError, StoreError
from condorscope.model.hosts import HostReading
from condorscope.model.problems import Problem
from condorscope.model.units.times import DAY
from condorscope.problems.catalog import BUILT_IN
from condorscope.problems.checking import RuleChecker
from condorscope.problems.log import ProblemLog
from condorscope.problems.rule import Symptom
from condorscope.runtime.loop import Loop
from condorscope.runtime.workers import Lane
from condorscope.settings.schema import Settings
from condorscope.settings.sections.hosts import HostSettings
from condorscope.settings.sections.pools import PoolSettings
from condorscope.sources.demo.daemons import CENTRAL_MANAGER
from condorscope.sources.demo.history import KEPT_SECONDS
from condorscope.sources.demo.hosts import host_targets
from condorscope.sources.demo.names import ENTRIES
from condorscope.sources.demo.pool import SimulatedPool
from condorscope.sources.demo.problems import lasting_faults, past_problems, simulated_problem
from condorscope.sources.demo.world import build_world
from condorscope.sources.htcondor.pool_access import ScheddAddress
from condorscope.store.curves import CurveStore
from condorscope.store.trends import TrendQuery, TrendSample, TrendStore

T = TypeVar("T")
_STEP = 1800
_LARGEST_POOL_WITH_A_PAST = 20_000
# Steps back from now in which the monitor is taken to have been down.
_OUTAGE = range(18, 21)
# By then the history has been read, and so each lasting fault has been found.
_SETTLING_SECONDS = 600
_CURVE_STEP, _CURVE_STEPS = 600, 18


def _read_hosts(pool: SimulatedPool, settings: HostSettings, seconds: float) -> HostReading:
    return HostReading(now := pool.as_of(), host_targets(pool.world, now))


def plan_demo(settings: Settings) -> WatchPlan:
    return WatchPlan(
        Mode.DEMO,
        SimulatedPool(settings.demo.cores, settings.demo.seed),
        (PoolSettings(name="demo", collectors=(CENTRAL_MANAGER,)),),
        read_hosts=_read_hosts,
        names=tuple(ENTRIES),
        banner="Simulated pool",
        is_simulated=True,
    )


def _answered(value: T) -> Source[T]:
    return Source[T]().answered(Reading(value, None, good_for=_STEP), 0)


def _sample_at(
    present: SimulatedPool, name: str, intake: AdIntake, when: float
) -> list[TrendSample]:
    """Samples the pool as it was at some time. It runs in a worker."""
    pool = replace(present, stopped_at=when)
    ads = _answered(read_pool(pool, name, (), intake.naming))
    addresses = (ScheddAddress(schedd, "") for schedd in pool.world.schedds)
    schedds = tuple(
        ScheddState(a.name, (name,), a, _answered(read_counts(pool, a)), Source())
        for a in addresses
    )
    snapshot = Snapshot(Mode.DEMO, (PoolState(name, ads, {}, True),), schedds)
    return sample_pools(snapshot, clock()) + sample_machines(snapshot, clock())


def past_trends_loop(
    poller: SourcePoller, trends: TrendStore, snapshot: Callable[[], Snapshot]
) -> Loop:
    """A loop that gives the demo's charts a past, once the present has been read."""
    plan, started = poller.plan, time.time()
    own_start = started // poller.settings.trend_step * poller.settings.trend_step

    def fill() -> float | None:
        if not snapshot().ready:
            return 1
        before = TrendQuery(JOBS, 0, started - poller.settings.trend_step, 1)
        with suppress(SourceError, StoreError):
            if poller.settings.demo.cores > _LARGEST_POOL_WITH_A_PAST or trends.means(before).whole:
                return None
            for back in (n for n in range(KEPT_SECONDS // _STEP) if n not in _OUTAGE):
                start = (started // _STEP - back) * _STEP
                # The last step ends where the server's own samples begin.
                if not (step := int(min(_STEP, own_start - start))):
                    continue
                arguments = plan.access, plan.pools[0].name, poller.intake, start
                found = poller.workers.call(_sample_at, *arguments, deadline=60, lane=Lane.BULK)
                trends.add_samples(start, step, step, found.value)
        return None

    return Loop("the demo's past", fill, 365 * DAY)


def _past_points(present: SimulatedPool, name: str, now: float) -> pa.Table:
    """Reads the slots as they were at each step before now. It runs in a worker."""
    times = (now - (back - 0.5) * _CURVE_STEP for back in range(_CURVE_STEPS, 0, -1))
    readings = (read_pool(replace(present, stopped_at=when), name, ()) for when in times)
    return pa.concat_tables(points_of_slots(reading.slots) for reading in readings)


def add_past_curves(poller: SourcePoller, curves: CurveStore) -> None:
    """Gives the demo's jobs the curves of the last hours, unless an earlier run has."""
    if poller.settings.demo.cores > _LARGEST_POOL_WITH_A_PAST:
        return
    with suppress(SourceError, StoreError):
        if next(curves.all_points(), None) is None:
            arguments = poller.plan.access, poller.plan.pools[0].name, time.time()
            curves.add_points(poller.workers.call(_past_points, *arguments, deadline=120).value)


def past_problems_loop(settings: Settings, checker: RuleChecker, log: ProblemLog) -> Loop:
    """A loop that gives the demo's log a past, in which its lasting faults had begun."""
    started, demo = time.time(), settings.demo
    began = lasting_faults(started)
    lasting = [rule for name, rule in checker.rules.items() if name in began]

    def fill() -> float | None:
        inputs = checker.inputs()
        if demo.cores > _LARGEST_POOL_WITH_A_PAST or inputs.date > started + _SETTLING_SECONDS:
            return None
        if not (inputs.snapshot.ready and log.is_followed):
            return 1
        with suppress(StoreError):
            known, new = log.between(None, None), list[Problem]()
            if all(problem.since.timestamp() > started - 60 for problem in known):
                world = build_world(demo.cores, demo.seed)
                new += past_problems(world, started, lambda name: BUILT_IN[name].severity)
            logged = {(problem.rule, problem.subject) for problem in known if not problem.until}
            for rule in lasting:
                for each in rule.outcomes(inputs):
                    if isinstance(each, Symptom) and (rule.name, each.subject) not in logged:
                        words = each.summary, each.link, each.evidence
                        what = rule.name, rule.severity, rule.about, each.subject
                        new.append(simulated_problem(*what, *words, began[rule.name]))
            log.record(lambda _: new)
        return 2 if inputs.date < started + 60 else 10

    return Loop("the demo's past problems", fill, 365 * DAY)
