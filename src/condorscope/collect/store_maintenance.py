"""Writes trends and machine ads to the store, and keeps it tidy."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress

import pyarrow.compute as pc

from condorscope.collect.freshness import clock
from condorscope.collect.polling import SourcePoller
from condorscope.collect.pool.match_reads import read_machine_ads
from condorscope.collect.snapshot import PoolState, Snapshot
from condorscope.collect.trend_samples import machine_step, sample_machines, sample_pools
from condorscope.model.errors import SourceError, StoreError
from condorscope.model.tables import group_sums, rows_of, where
from condorscope.model.units.times import DAY
from condorscope.runtime.loop import Loop
from condorscope.runtime.workers import Lane
from condorscope.store.machines import MachineAd
from condorscope.store.store import Store

_MACHINE_SECONDS, _TIDY_SECONDS, _CHECK_SECONDS = 600, 3600, 2
_COMPACTION_SECONDS = 60

log = logging.getLogger(__name__)


class StoreMaintenance:
    """Loops that sample trends, record machines, delete what is old, and check the store."""

    def __init__(
        self,
        poller: SourcePoller,
        store: Store,
        snapshot: Callable[[], Snapshot],
        changed: Callable[[], None],
    ) -> None:
        self._poller, self._store, self._snapshot = poller, store, snapshot
        self._step = poller.settings.trend_step
        self._machines_due: dict[str, float] = {}
        self._machines_known: dict[str, set[str]] = {}
        self._sampled = self._machines_sampled = self._tidied = -math.inf
        self._failed, self._changed = False, changed
        # More often than a step lasts, so that none goes without its sample.
        self.loops = (
            Loop("trends", self._sample, min(self._step / 3, poller.settings.interval)),
            Loop("upkeep", self._keep_up, self._step),
            Loop("compaction", self._compact, _COMPACTION_SECONDS),
            # By itself, since the others hang for as long as a write does.
            Loop("store health", self._check, _CHECK_SECONDS),
        )

    def _check(self) -> None:
        self._store.check()
        shown = self._snapshot().store
        if shown and shown.failure != self._store.failure:
            self._changed()

    def _compact(self) -> float | None:
        """While there is more to do, as after an upgrade, it takes a quarter of the time."""
        started = clock()
        with suppress(StoreError):
            if self._snapshot().ready and self._store.compact():
                return 4 * (clock() - started)
        return None

    def _sample(self) -> None:
        snapshot, start = self._snapshot(), time.time() // self._step * self._step
        if start == self._sampled or all(pool.ads.starting for pool in snapshot.pools):
            return
        if not snapshot.ready and self._sampled == -math.inf:
            return
        is_first, self._sampled = self._sampled == -math.inf, start
        try:
            # The run before a quick restart has sampled this step, and hours are sums of samples.
            if is_first and len(self._store.trends.merged_samples(["cores"], start, start + 1, 0)):
                return
            self._store.trends.add_samples(
                start, self._step, self._step, sample_pools(snapshot, clock())
            )
            step = machine_step(len(snapshot.expected.machines), self._step)
            if (start := start // step * step) != self._machines_sampled:
                self._machines_sampled = start
                self._store.trends.add_samples(
                    start, step, step, sample_machines(snapshot, clock())
                )
        except StoreError as error:
            if not self._failed:
                log.warning("%s", error)
        self._failed = self._store.failure is not None

    def _keep_up(self) -> float | None:
        snapshot, retention = self._snapshot(), self._poller.settings.retention
        if not snapshot.ready:
            return 1
        with suppress(StoreError):
            for pool in snapshot.pools:
                with suppress(SourceError):
                    self._record_machines(pool)
            if clock() - self._tidied > _TIDY_SECONDS:
                days = (retention.job_days, retention.trend_days)
                self._store.tidy(time.time(), *(d * DAY if d else None for d in days))
                self._tidied = clock()
        return None

    def _record_machines(self, pool: PoolState) -> None:
        now, settings = clock(), self._poller.settings
        reading = pool.fresh_slots(now)
        collector = pool.answering_collector(now)
        if not reading or not collector:
            return
        slots = where(reading.value.slots, offline=False)
        lasting = set(pc.unique(where(slots, glidein=False)["machine"]).to_pylist())
        is_due = now >= self._machines_due.get(pool.name, 0)
        if not is_due and lasting <= self._machines_known[pool.name]:
            return
        ads = self._poller.workers.call(
            read_machine_ads,
            self._poller.plan.access,
            collector,
            settings.machine_attributes,
            deadline=10 * settings.query_deadline,
            lane=Lane.BULK,
        ).value
        sites = dict(zip(slots["machine"].to_pylist(), slots["site"].to_pylist(), strict=True))
        seen = [
            MachineAd(
                pool.name, name, sites[name], name not in lasting, row["capacity_cores"], ads[name]
            )
            for row in rows_of(group_sums(slots, ["machine"], ["capacity_cores"]))
            if (name := row["machine"]) in ads
        ]
        self._store.machines.record(time.time(), seen)
        self._machines_due[pool.name] = now + _MACHINE_SECONDS
        self._machines_known[pool.name] = lasting
