"""Plugs the simulated pool into the server, and gives it a past. Only `server.py` imports this.

The past is what a server would have recorded: the pool is read as it was at earlier moments, and
those readings go through the ordinary sampling and the ordinary rules.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
from starlette.types import ASGIApp, Receive, Scope, Send

from condorscope.collect.freshness import Reading, Source, clock
from condorscope.collect.intake import AdIntake
from condorscope.collect.plan import WatchPlan
from condorscope.collect.polling import SourcePoller
from condorscope.collect.pool.expected_machines import MachineRoster
from condorscope.collect.pool.reads import PoolReading, read_pool
from condorscope.collect.schedd.reads import QueueCounts, QueueDetail, read_counts, read_detail
from condorscope.collect.snapshot import Mode, PoolState, ScheddState, Snapshot
from condorscope.collect.trend_samples import JOBS, sample_machines, sample_pools
from condorscope.model.causes import Failure
from condorscope.model.curves.points import points_of_slots
from condorscope.model.errors import SourceError, StoreError
from condorscope.model.hosts import HostReading
from condorscope.model.problems import Acknowledgement, Problem
from condorscope.model.units.times import DAY
from condorscope.problems.checking import RuleChecker
from condorscope.problems.log import ProblemLog
from condorscope.problems.rule import CannotTell, RuleInputs
from condorscope.problems.tracking import ProblemTracker
from condorscope.runtime.loop import Loop
from condorscope.runtime.workers import Lane
from condorscope.settings.schema import Settings
from condorscope.settings.sections.hosts import HostSettings
from condorscope.settings.sections.pools import PoolSettings
from condorscope.sources.demo import story_times
from condorscope.sources.demo.daemons import CENTRAL_MANAGER
from condorscope.sources.demo.files import SimulatedFiles
from condorscope.sources.demo.hosts import host_targets
from condorscope.sources.demo.names import ENTRIES
from condorscope.sources.demo.pool import SimulatedPool
from condorscope.sources.demo.tour import tour_of
from condorscope.sources.demo.turning_points import RULES_WITH_A_PAST, WEEK, turning_points
from condorscope.sources.demo.workloads import LARGEST_CAMPUS
from condorscope.sources.demo.world import build_world
from condorscope.sources.htcondor.pool_access import ScheddAddress
from condorscope.store.curves import CurveStore
from condorscope.store.store import Store
from condorscope.store.trends import TrendQuery, TrendSample, TrendStore

T = TypeVar("T")
_POOL = "demo"
_LARGEST_POOL_WITH_A_PAST = 20_000
# Like every step of the trends, both divide an hour.
_STEP, _LONG_STEP, _SHORT_STEPS_FOR = 1800, 3600, 36 * 3600
# Steps back from now in which the monitor is taken to have been down.
_OUTAGE = range(18, 21)
_CURVE_STEP, _CURVE_STEPS = 600, 18
# After so long the first page opens, and says itself what is still being read.
_LONGEST_PREPARATION = 25
# After so long the problem log goes without what the analyses of the jobs would have found.
_LONGEST_ANALYSIS = 600
_ADMINS_NOTE = "A script calls condor_q in a loop. I have written to its owner."

log = logging.getLogger(__name__)


def _read_hosts(pool: SimulatedPool, settings: HostSettings, seconds: float) -> HostReading:
    return HostReading(now := pool.as_of(), host_targets(pool.world, now))


def plan_demo(settings: Settings, store: Store | None = None) -> WatchPlan:
    """Plans to watch the simulated pool. A store that has watched it before goes on with it."""
    origin = int(time.time()) // 600 * 600
    if store and (stored := store.sources.load().get(_POOL)):
        origin = stored["origin"]
    elif store:
        store.sources.save(_POOL, {"origin": origin})
    pool = SimulatedPool(settings.demo.cores, settings.demo.seed, origin=origin)
    return WatchPlan(
        Mode.DEMO,
        pool,
        (PoolSettings(name=_POOL, collectors=(CENTRAL_MANAGER,)),),
        read_hosts=_read_hosts,
        names=tuple(ENTRIES),
        banner="Simulated pool",
        is_simulated=True,
        owners_files=partial(SimulatedFiles, pool),
        tour=tour_of(pool.world) if pool.cores <= LARGEST_CAMPUS else (),
        prepare_workers=partial(build_world, pool.cores, pool.seed, origin),
    )


class _Readings(NamedTuple):
    """What the pool answered at one moment. A schedd that did not answer has its failure."""

    when: float
    ads: PoolReading
    counts: dict[str, QueueCounts | Failure]
    # Both are left out where they are not needed.
    details: dict[str, QueueDetail]
    hosts: HostReading | None

    def _as_source(self, value: Any) -> Source[Any]:
        if isinstance(value, Failure):
            return Source[Any]().failed(value)
        return Source() if value is None else Source(Reading(value, self.when, _STEP), None, None)

    def snapshot(self) -> Snapshot:
        schedds = tuple(
            ScheddState(
                *(name, (_POOL,), ScheddAddress(name, "")),
                *(self._as_source(counts), self._as_source(self.details.get(name))),
            )
            for name, counts in self.counts.items()
        )
        pools = (PoolState(_POOL, self._as_source(self.ads), {}, True),)
        hosts: dict[type, Source[Any]] = {HostReading: self._as_source(self.hosts)}
        return Snapshot(Mode.DEMO, pools, schedds, extra_sources=hosts)


def _read_at(
    present: SimulatedPool, intake: AdIntake, when: float, with_hosts: bool, with_jobs: bool
) -> _Readings:
    """Reads the pool as it was at some time. It runs in a worker."""
    pool = replace(present, stopped_at=when)
    ads = read_pool(pool, CENTRAL_MANAGER, (), intake.naming)
    hosts = _read_hosts(pool, HostSettings(), 0) if with_hosts else None
    readings = _Readings(when, ads, {}, {}, hosts)
    for address in (ScheddAddress(name, "") for name in pool.world.schedds):
        try:
            readings.counts[address.name] = read_counts(pool, address)
            if with_jobs:
                readings.details[address.name] = read_detail(pool, address, 0, (), intake)
        except SourceError as error:
            readings.counts[address.name] = error.failure
    return readings


def _sample_at(present: SimulatedPool, intake: AdIntake, when: float) -> list[TrendSample]:
    """Samples the pool for the step that begins then. It runs in a worker."""
    # The mean of a step is that of the time in which a source answered.
    if story_times.SCHEDD_HANGS.covers(when - present.origin):
        when = present.origin + story_times.SCHEDD_HANGS.until
    snapshot = _read_at(present, intake, when, with_hosts=False, with_jobs=False).snapshot()
    return sample_pools(snapshot, clock()) + sample_machines(snapshot, clock())


def _past_steps(until: int) -> Iterator[tuple[int, int]]:
    """Yields the start and the length of each step of the week before a time, the newest first."""
    newest = until // _STEP * _STEP
    long_until = (until - _SHORT_STEPS_FOR) // _LONG_STEP * _LONG_STEP
    for back, start in enumerate(range(newest, long_until - 1, -_STEP)):
        if back not in _OUTAGE and start < until:
            yield start, min(_STEP, until - start)
    for end in range(long_until, until - WEEK, -_LONG_STEP):
        yield end - _LONG_STEP, _LONG_STEP


def _past_points(present: SimulatedPool, now: float) -> pa.Table:
    """Reads the slots as they were at each step before now. It runs in a worker."""
    times = (now - (back - 0.5) * _CURVE_STEP for back in range(_CURVE_STEPS, 0, -1))
    readings = (read_pool(replace(present, stopped_at=t), CENTRAL_MANAGER, ()) for t in times)
    return pa.concat_tables(points_of_slots(reading.slots) for reading in readings)


def _inputs_at(present: RuleInputs, snapshot: Snapshot, when: float) -> RuleInputs:
    """Leaves out of what the analyses have found all that had not begun by then."""
    holes, incidents = (
        [each for each in faults or () if each.since and each.since.timestamp() <= when]
        for faults in (present.black_holes, present.incidents)
    )
    found: dict[str, Any] = {"black_holes": holes, "incidents": incidents}
    return replace(present, snapshot=snapshot, now=clock(), date=when, **found)


def _with_admins_note(problems: list[Problem]) -> list[Problem]:
    """Has an admin acknowledge the last overload, as somebody who was told of it would."""
    overloads = [problem for problem in problems if problem.rule == "HTCondorScheddOverloaded"]
    for last in overloads[-1:]:
        said = Acknowledgement("admin", last.opened_at + timedelta(minutes=7), _ADMINS_NOTE)
        problems[problems.index(last)] = replace(last, acknowledged=said)
    return problems


class DemoPast:
    """Fills a new store with the curves, the trends and the problems of the week before now."""

    def __init__(self, poller: SourcePoller, store: Store) -> None:
        assert isinstance(poller.plan.access, SimulatedPool)
        self._poller, self._store, self._pool = poller, store, poller.plan.access
        step, self._started = poller.settings.trend_step, time.time()
        # The past ends where the server's own samples begin.
        self._own_start = int(self._started // step * step)
        self._has_past = self._pool.cores <= _LARGEST_POOL_WITH_A_PAST
        self._opens_by = self._started + _LONGEST_PREPARATION
        self._snapshots: list[tuple[int, Snapshot]] | None = None
        self._is_logged = threading.Event()

    def _call(self, function: Callable[..., T], *arguments: object, lane: Lane = Lane.BULK) -> T:
        workers = self._poller.workers
        return workers.call(function, self._pool, *arguments, deadline=120, lane=lane).value

    def add_curves(self) -> None:
        """Gives the running jobs the curves of the last hours, unless an earlier run has."""
        curves: CurveStore = self._store.curves
        with suppress(SourceError, StoreError):
            if self._has_past and next(curves.all_points(), None) is None:
                curves.add_points(self._call(_past_points, time.time()))

    def trends_loop(self) -> Loop:
        """A loop that gives the charts a past, unless an earlier run has."""
        trends: TrendStore = self._store.trends

        def fill() -> None:
            with suppress(SourceError, StoreError):
                if (
                    not self._has_past
                    or trends.means(TrendQuery(JOBS, 0, self._own_start, 1)).whole
                ):
                    return
                for start, step in _past_steps(self._own_start):
                    # The overview shows one day, so the rest must not hold up its opening.
                    if start < self._own_start - DAY:
                        self._is_logged.wait(max(0, self._opens_by - time.time()))
                    samples = self._call(_sample_at, self._poller.intake, start)
                    trends.add_samples(start, step, step, samples)

        return Loop("the demo's past", fill, 365 * DAY)

    def _read_turning_points(self) -> list[tuple[int, Snapshot]]:
        """Reads the pool at each moment. A queue is read only where it has changed for a rule."""
        roster, found = MachineRoster(self._poller.settings.machines, None), []
        details: dict[str, QueueDetail] = {}
        for when, with_jobs in turning_points(self._pool.world):
            # The first page waits for these, so they do not give way as slow reads do.
            arguments = self._poller.intake, when, True, with_jobs
            readings = self._call(_read_at, *arguments, lane=Lane.HEALTHY)
            details = readings.details or details
            snapshot = readings._replace(details=details).snapshot()
            found.append((when, replace(snapshot, expected=roster.update(snapshot.pools))))
        return found

    def _log_problems(self, checker: RuleChecker, problems: ProblemLog) -> bool:
        """Tests the rules on the past week. Returns False while the present is still being read."""
        if not (self._has_past and self._pool.cores) or problems.between(None, None):
            return True
        if self._snapshots is None:
            self._snapshots = self._read_turning_points()
        present = checker.inputs()
        is_read = present.black_holes is not None and present.unmatched is not None
        if not is_read and time.time() < self._started + _LONGEST_ANALYSIS:
            return False
        tracker, known = ProblemTracker(problems.server), dict[str, Problem]()
        for when, snapshot in self._snapshots:
            inputs = _inputs_at(present, snapshot, when)
            # A rule that reads the stored jobs also finds what had yet to happen.
            outcomes = [
                (rule, [o for o in rule.outcomes(inputs) if _had_begun(o, when)])
                for name, rule in checker.rules.items()
                if name in RULES_WITH_A_PAST
            ]
            known |= {p.id: p for p in tracker.advanced(known.values(), outcomes, inputs, ())}
        checker.check_costly()
        problems.refresh([_POOL], lease_seconds=60)
        problems.record(lambda _: _with_admins_note(list(known.values())))
        return True

    def before_problem_rounds(self, checker: RuleChecker, problems: ProblemLog) -> bool:
        """Says whether the log has its past, so that the server's own rounds can go on from it."""
        is_done = True
        try:
            is_done = self._is_logged.is_set() or self._log_problems(checker, problems)
        except (SourceError, StoreError) as error:
            log.warning("The problem log begins now, since its past could not be read: %s", error)
        finally:
            if is_done:
                self._snapshots = None
                self._is_logged.set()
        return is_done

    def hold_first_page(self, app: ASGIApp) -> ASGIApp:
        """A middleware that keeps the overview waiting until it has all its figures."""
        prefix = self._poller.settings.path_prefix

        async def held(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["path"] in ("/", prefix, f"{prefix}/") and self._pool.cores <= LARGEST_CAMPUS:
                while not self._is_logged.is_set() and time.time() < self._opens_by:
                    await asyncio.sleep(0.1)
            await app(scope, receive, send)

        return held


def _had_begun(outcome: Any, when: float) -> bool:
    return isinstance(outcome, CannotTell) or (outcome.since or when) <= when
