"""Reads a pool once, for a command that has no server to ask."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from condorscope.collect.direct_options import DirectOptions
from condorscope.collect.direct_schedds import FEW_SCHEDDS, DirectSchedds, answered
from condorscope.collect.freshness import Source
from condorscope.collect.lookups import read_like_jobs
from condorscope.collect.pool.match_reads import (
    SlotAds,
    read_limits,
    read_slot_ads,
    read_update_interval,
)
from condorscope.collect.pool.match_schedd import ScheddPolicy, read_schedd_policy
from condorscope.collect.pool.reads import read_pool
from condorscope.collect.schedd.reads import QueueCounts
from condorscope.collect.snapshot import Mode, PoolState, ScheddState, Snapshot
from condorscope.collect.workers import worker_pool
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.model.hosts import HostReading
from condorscope.sources.htcondor.live import LivePool
from condorscope.sources.htcondor.pool_access import (
    LikeJobs,
)

if TYPE_CHECKING:
    from condorscope.settings.schema import Settings

T = TypeVar("T")
# A negotiator in the middle of a cycle answers nobody.
_NEGOTIATOR_SECONDS = 5
_HOST_SECONDS = 3


class DirectPool(DirectSchedds):
    """The pools in the settings. Their slots and workers' metrics are read only when needed."""

    @cached_property
    def _pools(self) -> list[PoolState]:
        return [self._read_pool(name) for name in self.collectors]

    def forget_slots(self) -> None:
        """Has the next answer read the pools anew."""
        vars(self).pop("_pools", None)

    def _read_pool(self, name: str) -> PoolState:
        collector = self.answering.get(name, self.collectors[name][0])
        ads: Source[Any] = Source(failure=self.pool_failures.get(name))
        if name in self.answering:
            ads = self.ask(read_pool, collector, (), self.options.intake.naming)
        return PoolState(name, ads, {collector: ads}, ads.last is not None)

    def _with_update_interval(self, pool: PoolState) -> PoolState:
        if pool.ads.last is None or pool.update_interval:
            return pool
        collector, interval = pool.ads.last.value.collector, self.options.update_interval
        if not interval and collector and collector.address:
            said = self.ask(read_update_interval, collector.address, pool.name).last
            interval = said.value if said else None
        return replace(pool, update_interval=interval)

    def pool_states(self) -> tuple[PoolState, ...]:
        """Every pool with its slots, and the interval that tells which of them are silent."""
        return tuple(map(self._with_update_interval, self._pools))

    def _with_slot_ads(self, pool: PoolState) -> PoolState:
        if pool.ads.last is None or not pool.slot_ads.starting:
            return pool
        reading = pool.ads.last.value
        limits = pool.limits
        if address := next((n.daemon.address for n in reading.negotiators), None):
            limits = self.ask(read_limits, address, pool.name, deadline=_NEGOTIATOR_SECONDS)
        collector, seconds = next(iter(pool.collectors)), 10 * self.options.deadline
        ads = self.ask(read_slot_ads, collector, (), deadline=seconds)
        return replace(pool, slot_ads=ads, limits=limits)

    def snapshot_for(self, schedd: str | None, with_slots: bool, with_hosts: bool) -> Snapshot:
        """What a server would know of a schedd and of its pools."""
        entry, hosts = self.entry(schedd or ""), self.options.hosts
        pools, counts = self._roster.pools_of(entry), answered(QueueCounts(None, [], {}))
        self._pools = [self._with_update_interval(p) if p.name in pools else p for p in self._pools]
        if with_slots:
            self._pools = [self._with_slot_ads(p) if p.name in pools else p for p in self._pools]
        extras: dict[type, Source[Any]] = {}
        if with_hosts and hosts:
            from condorscope.collect.hosts.reads import read_hosts

            extras[HostReading] = self.ask(read_hosts, hosts, _HOST_SECONDS)
        others = (other for other in self._roster.entries if other.name != entry.name)
        schedds = tuple(
            ScheddState(each.name, self._roster.pools_of(each), each.address, counts, Source())
            for each in (entry, *others)
        )
        return Snapshot(Mode.LIVE, tuple(self._pools), schedds, extra_sources=extras)

    def slot_ads(self, pool: PoolState) -> SlotAds | None:
        return pool.slot_ads.last.value if pool.slot_ads.last else None

    def _ask_schedd(self, function: Callable[..., T], schedd: ScheddState, *arguments: object) -> T:
        if schedd.address is None:
            raise SourceError(Cause.NOT_ADVERTISED)
        arguments, seconds = (
            (self.access, schedd.address, *arguments),
            self.options.deadline,
        )
        return self.workers.call(function, *arguments, deadline=seconds).value

    def schedd_policy(self, schedd: ScheddState, pool: PoolState) -> ScheddPolicy:
        return self._ask_schedd(read_schedd_policy, schedd, next(iter(pool.collectors)))

    def like_jobs(
        self, schedd: ScheddState, constraint: str, attributes: Sequence[str]
    ) -> list[LikeJobs]:
        return self._ask_schedd(read_like_jobs, schedd, constraint, attributes)


@contextmanager
def open_direct_pool(
    settings: Settings | None, deadline: float | None = None
) -> Iterator[DirectPool]:
    """Opens the pools in the settings, or with none, this host's own.

    Import what the answer needs first, so that the first worker starts as a copy that has it.
    """
    options = DirectOptions.of(settings)
    if deadline:
        options = replace(
            options,
            deadline=min(options.deadline, deadline),
            search_seconds=min(options.search_seconds, deadline),
        )
    with worker_pool(max(settings.workers if settings else 0, 8)) as workers:
        workers.start_for_command(is_serial=True)
        pool = DirectPool(LivePool(options.token_files), options, workers)
        # Many schedds are asked side by side, or each one that is down would add its wait.
        workers.start_for_command(is_serial=len(pool.named(None)) <= FEW_SCHEDDS)
        yield pool
