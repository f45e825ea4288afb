"""Runs every watch, and publishes what they know as snapshots."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self

from condorscope.collect.extra_watches import EXTRA_WATCHES
from condorscope.collect.freshness import Source, clock
from condorscope.collect.history.writes import GatheredWrites
from condorscope.collect.plan import WatchPlan
from condorscope.collect.polling import SourcePoller
from condorscope.collect.pool.expected_machines import MachineRoster
from condorscope.collect.pool.match_watch import MatchWatch
from condorscope.collect.pool.watch import PoolWatch
from condorscope.collect.schedd.memory import ScheddMemory
from condorscope.collect.schedd.roster import ExpectedSchedd, ScheddRoster
from condorscope.collect.schedd.watch import ScheddWatch
from condorscope.collect.snapshot import Mode, PoolState, ScheddState, Snapshot, StoreState
from condorscope.collect.store_maintenance import StoreMaintenance
from condorscope.runtime.loop import Loop, stop_all
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings
from condorscope.store.store import Store


class Monitor:
    """Runs all watches, and replaces `snapshot` whenever one of them has news.

    `prepare` sees each snapshot before readers do, and can fill its caches.
    """

    def __init__(
        self,
        plan: WatchPlan,
        settings: Settings,
        workers: WorkerPool,
        prepare: Callable[[Snapshot], object] = lambda snapshot: None,
        store: Store | None = None,
    ) -> None:
        self._plan, self._prepare, self._store = plan, prepare, store
        self._is_replay = plan.mode is Mode.REPLAY
        follows_history = settings.history.enabled and not self._is_replay
        self._writes = GatheredWrites(store) if store and follows_history else None
        self._poller = SourcePoller(plan, settings, workers)
        self._lock = threading.Lock()
        self._stopped = False
        self._pools = [PoolWatch(pool, self._poller, self._pool_changed) for pool in plan.pools]
        self._roster = ScheddRoster(
            [pool.name for pool in plan.pools], plan.schedds, settings.forget_schedd_after
        )
        self._memory_loops: tuple[Loop, ...] = ()
        if store and plan.mode is Mode.LIVE and plan.schedds is None:
            memory = ScheddMemory(store.schedds, [pool.name for pool in plan.pools])
            for schedd, missing_since in memory.load():
                self._roster.restore(schedd, missing_since)
            remember = partial(self._remember_schedds, memory)
            self._memory_loops = (Loop("known schedds", remember, settings.interval),)
        self._schedds: dict[ExpectedSchedd, ScheddWatch] = {}
        self._ending_loops: list[Loop] = []
        # Replaced together with the roster, so that no snapshot has a pool without its schedds.
        self._pool_states = {pool.name: self._pool_state(pool) for pool in self._pools}
        self._publisher = Loop("publisher", self._publish, settings.interval)
        self._matching = {
            name: MatchWatch(
                self._poller, partial(self._pool_states.__getitem__, name), self._publisher.wake
            )
            for name in self._pool_states
        }
        self._extras = {
            kind: watch(self._poller, self._publisher.wake) for kind, watch in EXTRA_WATCHES.items()
        }
        self._machines = MachineRoster(settings.machines, store)
        self.snapshot = self._take_snapshot()
        self._maintenance_loops: tuple[Loop, ...] = ()
        if store and not self._is_replay:
            self._maintenance_loops = StoreMaintenance(
                self._poller, store, lambda: self.snapshot, self._publisher.wake
            ).loops

    def __enter__(self) -> Self:
        for loop in self._own_loops():
            loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stopped = True
            schedd_loops = [loop for watch in self._schedds.values() for loop in watch.loops]
        stop_all([*self._own_loops(), *schedd_loops, *self._ending_loops])

    def _own_loops(self) -> list[Loop]:
        pool_loops = (loop for pool in self._pools for loop in pool.loops.values())
        match_loops = (loop for watch in self._matching.values() for loop in watch.loops)
        return [
            self._publisher,
            *pool_loops,
            *match_loops,
            *(loop for watch in self._extras.values() for loop in watch.loops),
            *self._maintenance_loops,
            *self._memory_loops,
        ]

    def _remember_schedds(self, memory: ScheddMemory) -> None:
        # The store may have been down at the start.
        stored = memory.load()
        with self._lock:
            for schedd, missing_since in stored:
                self._roster.restore(schedd, missing_since)
            schedds = self._roster.remembered(memory.date_of)
        memory.save(schedds)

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
            # These loops take the lock that is held here, so only `__exit__` waits for them.
            for loop in self._schedds.pop(entry).loops:
                loop.request_stop()
                self._ending_loops.append(loop)
        self._ending_loops = [loop for loop in self._ending_loops if loop.is_running]
        all_tried = not any(state.ads.starting for state in self._pool_states.values())
        for entry in self._roster.entries:
            if entry in self._schedds:
                self._schedds[entry].follow_address()
            elif entry.address or all_tried:
                pool = partial(self._pool_of, entry)
                self._schedds[entry] = watch = ScheddWatch(
                    entry,
                    self._poller,
                    self._publisher.wake,
                    pool,
                    self._writes,
                    lambda: self.snapshot.queued_jobs,
                )
                for loop in watch.loops:
                    loop.start()

    def _pool_of(self, entry: ExpectedSchedd) -> str:
        with self._lock:
            return self._roster.pools_of(entry)[0]

    def _take_snapshot(self) -> Snapshot:
        with self._lock:
            schedds = [self._schedd_state(entry) for entry in self._roster.entries]
            pools = tuple(map(self._with_matching, self._pool_states.values()))
        schedds.sort(key=lambda schedd: (schedd.name, schedd.pool))
        own = self._store
        store = StoreState(own.history.ledger, own.failure, own.disk) if own else None
        expected = self._machines.update(pools)
        return Snapshot(
            self._plan.mode,
            pools,
            tuple(schedds),
            self._plan.warnings,
            store,
            expected,
            {kind: watch.source for kind, watch in self._extras.items() if watch.source},
        )

    def _with_matching(self, pool: PoolState) -> PoolState:
        watch = self._matching[pool.name]
        interval = self._poller.settings.machines.update_interval or watch.update_interval
        return replace(
            pool,
            slot_ads=watch.slot_ads,
            limits=watch.limits,
            update_interval=interval,
            want=watch.want,
        )

    def _schedd_state(self, entry: ExpectedSchedd) -> ScheddState:
        watch = self._schedds.get(entry)
        counts, detail = (watch.counts, watch.detail) if watch else (Source(), Source())
        history = watch.history.source if watch and watch.history else None
        pools = self._roster.pools_of(entry)
        return ScheddState(entry.name, pools, entry.address, counts, detail, history)

    def _publish(self) -> None:
        snapshot = self._take_snapshot()
        try:
            self._prepare(snapshot)
        finally:
            self.snapshot = snapshot
