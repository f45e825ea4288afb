"""Everything that is known at one moment. It is never changed, so readers need no lock."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from condorscope.collect.freshness import Reading, Source
from condorscope.collect.hosts.reads import HostReading
from condorscope.collect.pool.match_reads import NegotiatorLimits, SlotAds
from condorscope.collect.pool.reads import CollectorReading, PoolReading
from condorscope.collect.schedd.reads import QueueCounts, QueueDetail
from condorscope.model.causes import Failure
from condorscope.model.history import Ledger
from condorscope.sources.htcondor.pool_access import ScheddAddress
from condorscope.store.folder import DiskSpace

_MANY_JOBS_AND_SLOTS = 50_000


class Mode(StrEnum):
    LIVE = "live"
    DEMO = "demo"
    REPLAY = "replay"


@dataclass(frozen=True)
class PoolState:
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
        reading = self.ads.fresh(now)
        return reading if reading and reading.value.slots is not None else None


@dataclass(frozen=True)
class HistoryReading:
    as_of: float
    from_files: bool


@dataclass(frozen=True)
class StoreState:
    ledger: Ledger | None
    failure: Failure | None
    disk: DiskSpace | None = None


@dataclass(frozen=True)
class FeedState:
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
        return self.detail.fresh(now) if self.counts.fresh(now) else None


@dataclass(frozen=True)
class ExpectedMachine:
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
    machines: Mapping[str, ExpectedMachine] = field(default_factory=dict)
    # What could not be read from the node list.
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class Snapshot:
    mode: Mode
    pools: tuple[PoolState, ...]
    schedds: tuple[ScheddState, ...]
    # What could not be read from the dumps.
    warnings: tuple[str, ...] = ()
    store: StoreState | None = None
    expected: ExpectedMachines = field(default_factory=ExpectedMachines)
    # None where workers' own metrics are not read.
    hosts: Source[HostReading] | None = None
    feeds: tuple[FeedState, ...] = ()
    # What this is narrowed from, if it is.
    everything: "Snapshot | None" = None

    @property
    def all_pools(self) -> tuple[PoolState, ...]:
        return (self.everything or self).pools

    @property
    def all_schedds(self) -> tuple[ScheddState, ...]:
        return (self.everything or self).schedds

    @property
    def ready(self) -> bool:
        """Every source has answered or failed once."""
        return not any(pool.ads.starting for pool in self.pools) and not any(
            schedd.counts.starting or (schedd.detail.starting and schedd.counts.failure is None)
            for schedd in self.schedds
        )

    @property
    def is_large(self) -> bool:
        """Short of this, every page is quick to make anew."""
        jobs = sum(s.counts.last.value.total for s in self.schedds if s.counts.last)
        slots = sum(len(p.ads.last.value.slots or ()) for p in self.pools if p.ads.last)
        return jobs + slots >= _MANY_JOBS_AND_SLOTS

    def queues_are_whole(self, now: float) -> bool:
        return all(pool.schedds_known for pool in self.pools) and all(
            schedd.counts.fresh(now) for schedd in self.schedds
        )

    def of_pool(self, name: str) -> "Snapshot":
        return replace(
            self,
            pools=tuple(pool for pool in self.pools if pool.name == name),
            schedds=tuple(schedd for schedd in self.schedds if name in schedd.pools),
            everything=self.everything or self,
        )
