"""Questions that viewers put to a daemon: one at a time, with pauses, and briefly remembered."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pyarrow as pa
from cachetools import TLRUCache

from condorscope.collect.files.agents import AgentRegistry
from condorscope.collect.freshness import Reading, clock
from condorscope.collect.local_evaluation import LocalEvaluation
from condorscope.collect.lookups import (
    QueuedAds,
    read_ads_of_machine,
    read_like_jobs,
    read_machines_meeting,
    read_queued_ads,
)
from condorscope.collect.polling import SourcePoller
from condorscope.collect.pool.match_reads import SlotAds, read_slot_ads
from condorscope.collect.pool.match_schedd import ScheddPolicy, read_schedd_policy
from condorscope.collect.pool.slot_values import read_slot_values
from condorscope.collect.schedd.ad_values import (
    AdValues,
    among,
    read_ad_values,
    read_values_of_jobs,
)
from condorscope.collect.schedd.reads import QueueDetail, read_detail
from condorscope.collect.snapshot import PoolState, ScheddState, Snapshot
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.model.tables import Row
from condorscope.runtime.workers import Lane, WorkerPool
from condorscope.sources.htcondor.pool_access import (
    LikeJobs,
    PoolAccess,
    ScheddAddress,
)

T = TypeVar("T")
_REMEMBERED_EACH, _REMEMBERED_JOBS = 8, 10_000


_LOOKUPS = (read_queued_ads, read_values_of_jobs, read_ads_of_machine, read_schedd_policy)


def _size(reading: Reading[Any]) -> int:
    """An answer's share of the room: its jobs, but never less than an eighth or more than all."""
    jobs = len(reading.value.jobs) if isinstance(reading.value, QueueDetail) else 0
    return min(max(jobs, _REMEMBERED_JOBS // _REMEMBERED_EACH), _REMEMBERED_JOBS)


class _Turns:
    """Whose turn it is with one daemon, and its recent answers. `lock` guards both."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.free_at = 0.0
        self.answers: TLRUCache[Hashable, Reading[Any], float] = TLRUCache(
            _REMEMBERED_JOBS, lambda key, answer, now: now + answer.good_for, clock, _size
        )


def _address_of(schedd: ScheddState, now: float | None = None) -> ScheddAddress:
    if schedd.address is None or not schedd.counts.fresh(now or clock()):
        raise SourceError(schedd.counts.failure.cause if schedd.counts.failure else Cause.OVERDUE)
    return schedd.address


def _collector_of(pool: PoolState, now: float | None = None) -> str:
    if (collector := pool.answering_collector(now or clock())) is None:
        raise SourceError(pool.ads.failure.cause if pool.ads.failure else Cause.OVERDUE)
    return collector


class OnDemand:
    """Asks daemons on a viewer's behalf. A method raises SourceError if there is no answer."""

    def __init__(self, poller: SourcePoller) -> None:
        self._poller = poller
        self._turns: defaultdict[Hashable, _Turns] = defaultdict(_Turns)

    @property
    def access(self) -> PoolAccess:
        return self._poller.plan.access

    @property
    def workers(self) -> WorkerPool:
        return self._poller.workers

    @property
    def agents(self) -> AgentRegistry:
        return self._poller.plan.agents

    def forget_old(self) -> None:
        """Drops expired answers, or a wide search would leave a copy of every queue behind."""
        for turns in list(self._turns.values()):
            if turns.lock.acquire(blocking=False):
                turns.answers.expire()
                turns.lock.release()

    def matching_jobs(
        self, schedd: ScheddState, constraint: str, local: LocalEvaluation | None = None
    ) -> Reading[QueueDetail]:
        size, intake = (
            schedd.counts.last.value.total if schedd.counts.last else 0,
            self._poller.intake,
        )
        return self._ask(_address_of(schedd), read_detail, size, (), intake, constraint, local)

    def await_histories(self, read_at: Mapping[str, float]) -> set[str]:
        """Has the store catch up with queues that were just read. Returns the late schedds."""
        seconds = self._poller.settings.search.seconds / 2
        return self._poller.plan.history_passes.catch_up(read_at, seconds)

    def whole_ads(self, schedd: ScheddState, constraint: str) -> QueuedAds:
        """The whole ad of one queued job that meets a constraint."""
        return self._ask(
            _address_of(schedd), read_queued_ads, self._poller.intake, constraint
        ).value

    def ad_values(
        self, schedd: ScheddState, constraint: str, attributes: Sequence[str]
    ) -> AdValues:
        """Some attributes of the queued jobs that meet a constraint."""
        address = _address_of(schedd)
        return self._ask(address, read_ad_values, constraint, tuple(attributes), 0).value

    def values_of_jobs(
        self, schedd: ScheddState, jobs: Sequence[Row], attributes: Sequence[str]
    ) -> AdValues:
        """Some attributes of these queued jobs. For many jobs, it may give others' too."""
        address = _address_of(schedd)
        return self._ask(address, read_values_of_jobs, among(jobs), tuple(attributes)).value

    def like_jobs(
        self, schedd: ScheddState, constraint: str, attributes: Sequence[str], now: float
    ) -> list[LikeJobs]:
        """Groups a schedd's jobs, if it was answering at `now`."""
        address = _address_of(schedd, now)
        return self._ask(address, read_like_jobs, constraint, tuple(attributes)).value

    def schedd_policy(self, schedd: ScheddState, pool: PoolState, now: float) -> ScheddPolicy:
        """Reads a schedd's limits, if it and the collector were answering at `now`."""
        address, collector = _address_of(schedd, now), _collector_of(pool, now)
        return self._ask(address, read_schedd_policy, collector).value

    def machines_meeting(self, pool: PoolState, constraint: str) -> list[str]:
        return self._ask(_collector_of(pool), read_machines_meeting, constraint).value

    def machine_values(self, pool: PoolState, constraint: str, local: LocalEvaluation) -> pa.Table:
        """A row for each slot that meets a constraint: its `machine`, `is_dynamic` and values."""
        return self._ask(_collector_of(pool), read_slot_values, constraint, local).value

    def ads_of_machine(self, pool: PoolState, machine: str) -> dict[str, dict[str, str]]:
        return self._ask(_collector_of(pool), read_ads_of_machine, machine).value

    def slot_ads(self, pool: PoolState) -> SlotAds | None:
        """A pool's slot ads: those at hand, or else read now. None if the collector is silent."""
        with suppress(SourceError):
            return (
                pool.slot_ads.fresh(clock()) or self._ask(_collector_of(pool), read_slot_ads, ())
            ).value
        return None

    def _ask(
        self, daemon: Hashable, function: Callable[..., T], *arguments: Hashable
    ) -> Reading[T]:
        # A lookup never waits behind a search.
        lane = Lane.LOOKUP if function in _LOOKUPS else Lane.SEARCH
        settings, key, turns = (
            self._poller.settings,
            (function, arguments),
            self._turns[daemon, lane],
        )
        if not turns.lock.acquire(timeout=settings.search.seconds):
            raise SourceError(Cause.TIMED_OUT, "other searches keep it busy")
        try:
            if known := turns.answers.get(key):
                return known
            # Viewers get at most half of the daemon's time.
            time.sleep(max(0, turns.free_at - clock()))
            answer = self._poller.workers.call(
                function,
                self._poller.plan.access,
                daemon,
                *arguments,
                deadline=settings.search.seconds,
                lane=lane,
            )
            turns.free_at = clock() + answer.seconds
            good_for = min(settings.interval, 2) + 10 * answer.seconds
            turns.answers[key] = reading = Reading(answer.value, time.time(), good_for)
            return reading
        finally:
            turns.lock.release()


@dataclass(frozen=True)
class WatchedPools:
    """A server's `MatchSource`: the snapshot, whose slots' ads are mostly at hand already."""

    snapshot: Snapshot
    daemons: OnDemand
    # One answer takes several queries, and its snapshot must not turn stale between them.
    asked_at: float = field(default_factory=clock)

    @property
    def access(self) -> PoolAccess:
        return self.daemons.access

    @property
    def workers(self) -> WorkerPool:
        return self.daemons.workers

    def snapshot_for(self, schedd: str | None, with_slots: bool, with_hosts: bool) -> Snapshot:
        return self.snapshot

    def slot_ads(self, pool: PoolState) -> SlotAds | None:
        return self.daemons.slot_ads(pool)

    def schedd_policy(self, schedd: ScheddState, pool: PoolState) -> ScheddPolicy:
        return self.daemons.schedd_policy(schedd, pool, self.asked_at)

    def like_jobs(
        self, schedd: ScheddState, constraint: str, attributes: Sequence[str]
    ) -> list[LikeJobs]:
        return self.daemons.like_jobs(schedd, constraint, attributes, self.asked_at)
