"""Everything that is known at one moment. It is never changed, so readers need no lock."""

from dataclasses import dataclass
from enum import StrEnum

from condorscope.collect.freshness import Reading, Source
from condorscope.collect.readings import CollectorReading, PoolReading, QueueCounts, QueueDetail
from condorscope.model.failure import Failure
from condorscope.model.history import Ledger
from condorscope.sources.access import ScheddAddress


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
class Snapshot:
    mode: Mode
    pools: tuple[PoolState, ...]
    schedds: tuple[ScheddState, ...]
    # What could not be read from the dumps.
    warnings: tuple[str, ...] = ()
    store: StoreState | None = None

    @property
    def ready(self) -> bool:
        """Every source has answered or failed once."""
        return not any(pool.ads.starting for pool in self.pools) and not any(
            schedd.counts.starting or (schedd.detail.starting and schedd.counts.failure is None)
            for schedd in self.schedds
        )

    def queues_are_whole(self, now: float) -> bool:
        return all(pool.schedds_known for pool in self.pools) and all(
            schedd.counts.fresh(now) for schedd in self.schedds
        )

    def of_pool(self, name: str) -> "Snapshot":
        return Snapshot(
            self.mode,
            tuple(pool for pool in self.pools if pool.name == name),
            tuple(schedd for schedd in self.schedds if name in schedd.pools),
            self.warnings,
            self.store,
        )
