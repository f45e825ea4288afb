"""Runs every watch, and publishes what they know as snapshots."""

import threading
from collections.abc import Callable
from typing import Self

from condorscope.collect.freshness import Source, clock
from condorscope.collect.plan import Plan
from condorscope.collect.polling import Asker, Loop
from condorscope.collect.pool_watch import PoolWatch
from condorscope.collect.roster import Entry, Roster
from condorscope.collect.schedd_watch import ScheddWatch
from condorscope.collect.snapshot import PoolState, ScheddState, Snapshot
from condorscope.collect.workers import Workers
from condorscope.settings.schema import Settings


class Monitor:
    """`prepare` sees each snapshot before readers do, and can fill its caches."""

    def __init__(
        self,
        plan: Plan,
        settings: Settings,
        workers: Workers,
        prepare: Callable[[Snapshot], object] = lambda snapshot: None,
    ) -> None:
        self._plan, self._prepare = plan, prepare
        self._asker = Asker(plan, settings, workers)
        self._lock = threading.Lock()
        self._stopped = False
        self._pools = [PoolWatch(pool, self._asker, self._pool_changed) for pool in plan.pools]
        self._roster = Roster(
            [pool.name for pool in plan.pools], plan.schedds, settings.forget_schedd_after
        )
        self._schedds: dict[Entry, ScheddWatch] = {}
        # Replaced together with the roster, so that no snapshot has a pool without its schedds.
        self._pool_states = {pool.name: self._pool_state(pool) for pool in self._pools}
        self._publisher = Loop("publisher", self._publish, settings.interval)
        self.snapshot = self._take_snapshot()

    def __enter__(self) -> Self:
        for loop in self._own_loops():
            loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stopped = True
            schedd_loops = [loop for watch in self._schedds.values() for loop in watch.loops]
        for loop in (*self._own_loops(), *schedd_loops):
            loop.stop()

    def _own_loops(self) -> list[Loop]:
        return [self._publisher, *(loop for pool in self._pools for loop in pool.loops.values())]

    def _pool_state(self, pool: PoolWatch) -> PoolState:
        listed = self._plan.schedds
        known = pool.latest is not None if listed is None else bool(listed)
        return PoolState(pool.name, pool.ads, pool.collectors, known)

    def _pool_changed(self, pool: PoolWatch) -> None:
        with self._lock:
            if self._stopped:
                return
            state, now = self._pool_state(pool), clock()
            if pool.latest:
                self._roster.update(pool.name, [s.daemon for s in pool.latest.schedds], now)
            if state.ads.fresh(now):
                answering = {e for e, watch in self._schedds.items() if watch.counts.fresh(now)}
                self._roster.forget(pool.name, now, answering)
            self._pool_states[pool.name] = state
            self._follow_roster()
        self._publisher.wake()

    def _follow_roster(self) -> None:
        for entry in self._schedds.keys() - set(self._roster.entries):
            for loop in self._schedds.pop(entry).loops:
                loop.stop()
        all_tried = not any(state.ads.starting for state in self._pool_states.values())
        for entry in self._roster.entries:
            if entry in self._schedds:
                self._schedds[entry].follow_address()
            elif entry.address or all_tried:
                self._schedds[entry] = watch = ScheddWatch(entry, self._asker, self._publisher.wake)
                for loop in watch.loops:
                    loop.start()

    def _take_snapshot(self) -> Snapshot:
        with self._lock:
            schedds = [self._schedd_state(entry) for entry in self._roster.entries]
            pools = tuple(self._pool_states.values())
        schedds.sort(key=lambda schedd: (schedd.name, schedd.pool))
        return Snapshot(self._plan.mode, pools, tuple(schedds), self._plan.warnings)

    def _schedd_state(self, entry: Entry) -> ScheddState:
        watch = self._schedds.get(entry)
        counts, detail = (watch.counts, watch.detail) if watch else (Source(), Source())
        return ScheddState(entry.name, self._roster.pools_of(entry), entry.address, counts, detail)

    def _publish(self) -> None:
        snapshot = self._take_snapshot()
        try:
            self._prepare(snapshot)
        finally:
            self.snapshot = snapshot
