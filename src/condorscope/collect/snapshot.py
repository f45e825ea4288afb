"""Everything that is known at one moment. It is never changed, so readers need no lock."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, TypeVar

from condorscope.collect.freshness import Reading, Source, clock
from condorscope.collect.pool.match_reads import NegotiatorLimits, SlotAds
from condorscope.collect.pool.reads import CollectorReading, PoolReading
from condorscope.collect.pool.silence import without_silent
from condorscope.collect.schedd.reads import QueueCounts, QueueDetail
from condorscope.model.causes import Failure
from condorscope.model.hosts import HostReading
from condorscope.sources.htcondor.pool_access import ScheddAddress

if TYPE_CHECKING:
    from condorscope.model.history import Ledger
    from condorscope.store.folder import DiskSpace

T = TypeVar("T")
_MANY_JOBS_AND_SLOTS = 50_000


class Mode(StrEnum):
    """Where the ads come from: real pools, the simulation, or saved dumps."""

    LIVE = "live"
    DEMO = "demo"
    REPLAY = "replay"


@dataclass(frozen=True)
class PoolState:
    """What is known of one pool: its ads, each of its collectors, and what matching needs."""

    name: str
    ads: Source[PoolReading]
    collectors: dict[str, Source[CollectorReading]]
    # False while the pool may have schedds that nobody has heard of.
    schedds_known: bool
    slot_ads: Source[SlotAds] = field(default_factory=Source)
    limits: Source[NegotiatorLimits] = field(default_factory=Source)
    # Seconds between a startd's updates, where that is known.
    update_interval: float | None = None
    # Asks for these attributes too, from the next reading of `slot_ads` on.
    want: Callable[[Iterable[str]], None] = lambda names: None

    def answering_collector(self, now: float) -> str | None:
        return next((name for name, source in self.collectors.items() if source.fresh(now)), None)

    def fresh_slots(self, now: float) -> Reading[PoolReading] | None:
        """The last reading without the silent startds, if it is fresh. A dump may have no slots."""
        reading = self.ads.fresh(now)
        if reading is None or reading.value.slots is None:
            return None
        return without_silent(reading, self.update_interval)


@dataclass(frozen=True)
class HistoryReading:
    """Up to when a schedd's history has been stored."""

    as_of: float
    from_files: bool


@dataclass(frozen=True)
class StoreState:
    """The store's health, and how complete its history is. `failure` is that of the last write."""

    ledger: Ledger | None
    failure: Failure | None
    disk: DiskSpace | None = None


@dataclass(frozen=True)
class FeedState:
    """How far one feed has come with its deliveries."""

    name: str
    # When it last had nothing left to deliver, or else when it began.
    caught_up_at: float
    # None until its first try has ended.
    is_up: bool | None = None
    pending_jobs: int | None = None
    last_error: Failure | None = None
    last_error_at: float | None = None


@dataclass(frozen=True)
class ScheddState:
    """What is known of one schedd's queue and history."""

    name: str
    # Every pool that lists it. It is counted under the first.
    pools: tuple[str, ...]
    address: ScheddAddress | None
    counts: Source[QueueCounts]
    detail: Source[QueueDetail]
    # None where it is not followed.
    history: Source[HistoryReading] | None = None

    @property
    def pool(self) -> str:
        return self.pools[0]

    def fresh_detail(self, now: float) -> Reading[QueueDetail] | None:
        """The schedd's jobs, if they are fresh and the schedd still answers."""
        return self.detail.fresh(now) if self.counts.fresh(now) else None

    def history_read_from(self) -> float:
        """When the last pass over its history began, or 0. Jobs that left earlier are stored."""
        if self.history is None or not (reading := self.history.fresh(clock())):
            return 0
        return reading.value.as_of - (self.history.query_seconds or 0)


@dataclass(frozen=True)
class ExpectedMachine:
    """A machine that should be in the pool, since it is listed or was seen before."""

    name: str
    # None if it is listed, and has never been seen.
    pool: str | None = None
    site: str | None = None
    cores: float | None = None
    last_seen: float | None = None
    # retired or maintenance
    mark: str | None = None


@dataclass(frozen=True, eq=False)
class ExpectedMachines:
    """All machines that should be there, by name."""

    machines: Mapping[str, ExpectedMachine] = field(default_factory=dict)
    # What could not be read from the node list.
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class Snapshot:
    """The state of every source at one moment."""

    mode: Mode
    pools: tuple[PoolState, ...]
    schedds: tuple[ScheddState, ...]
    # What could not be read from the dumps.
    warnings: tuple[str, ...] = ()
    store: StoreState | None = None
    expected: ExpectedMachines = field(default_factory=ExpectedMachines)
    # Those of `EXTRA_WATCHES` that are turned on, by the class of their readings.
    extra_sources: Mapping[type, Source[Any]] = field(default_factory=dict)
    feeds: tuple[FeedState, ...] = ()
    # What this is narrowed from, if it is.
    everything: Snapshot | None = None

    def source_of(self, kind: type[T]) -> Source[T] | None:
        """The source whose readings are of that class, or None if it is not turned on."""
        return self.extra_sources.get(kind)

    @property
    def hosts(self) -> Source[HostReading] | None:
        return self.source_of(HostReading)

    @property
    def all_pools(self) -> tuple[PoolState, ...]:
        return (self.everything or self).pools

    @property
    def all_schedds(self) -> tuple[ScheddState, ...]:
        return (self.everything or self).schedds

    @property
    def ready(self) -> bool:
        """Whether every source has answered or failed once."""
        return not any(pool.ads.starting for pool in self.pools) and not any(
            schedd.counts.starting or (schedd.detail.starting and schedd.counts.failure is None)
            for schedd in self.schedds
        )

    @property
    def queued_jobs(self) -> int:
        """The size of all queues when last counted. It is for pacing, and never shown."""
        return sum(s.counts.last.value.total for s in self.schedds if s.counts.last)

    @property
    def is_large(self) -> bool:
        """Whether the pool is so large that pages are slow to make, and are worth sharing."""
        slots = sum(len(p.ads.last.value.slots or ()) for p in self.pools if p.ads.last)
        return self.queued_jobs + slots >= _MANY_JOBS_AND_SLOTS

    def queues_are_whole(self, now: float) -> bool:
        """Whether every schedd is known and fresh, so that a sum over them is a total."""
        return all(pool.schedds_known for pool in self.pools) and all(
            schedd.counts.fresh(now) for schedd in self.schedds
        )

    def of_pool(self, name: str) -> Snapshot:
        """Narrows the snapshot to one pool, and the schedds that report to it."""
        return replace(
            self,
            pools=tuple(pool for pool in self.pools if pool.name == name),
            schedds=tuple(schedd for schedd in self.schedds if name in schedd.pools),
            everything=self.everything or self,
        )
