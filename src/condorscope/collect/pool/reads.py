"""Reads a pool's ads from its collector. Each function here runs in a worker process."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

import pyarrow as pa

from condorscope.collect.gauges import Gauge, GaugeSums, sum_gauge
from condorscope.collect.intake import AdIntake
from condorscope.model import daemons, slots
from condorscope.model.ads.ad import Ad, text
from condorscope.model.ads.naming import Naming
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.model.rows import to_table
from condorscope.model.slots import GpuCard
from condorscope.model.tables import count_distinct
from condorscope.runtime.memory import without_collection
from condorscope.sources.htcondor.pool_access import AdKind, PoolAccess

T = TypeVar("T")
_USUAL = AdIntake()
_SLOTS_AT_A_TIME = 5000


@dataclass(frozen=True)
class SilentSlots:
    """What the collector still lists of the startds that have stopped reporting."""

    slots: pa.Table = field(default_factory=lambda: to_table(slots.Slot, []))
    # Those on which no other startd reports, and their GPUs.
    machines: frozenset[str] = frozenset()
    gpu_cards: list[GpuCard] = field(default_factory=list)


@dataclass(frozen=True)
class PoolReading:
    """All slots and daemons of a pool, as one collector lists them."""

    as_of: float | None
    collector: daemons.Daemon | None
    # None where a dump holds no slots.
    slots: pa.Table | None
    gpu_cards: list[GpuCard]
    startds: int
    schedds: list[daemons.Schedd]
    negotiators: list[daemons.Negotiator]
    submitters: list[daemons.Submitter]
    accounts: list[daemons.AccountantRecord]
    gauges: dict[str, GaugeSums]
    # `PoolState.fresh_slots` moves them here from `slots`.
    silent: SilentSlots = field(default_factory=SilentSlots)


@dataclass(frozen=True)
class CollectorReading:
    """A collector's own ad, which is enough to tell that it is up."""

    as_of: float | None
    collector: daemons.Daemon | None


def read_collector(access: PoolAccess, collector: str) -> CollectorReading:
    ads = access.collector_ads(collector, AdKind.COLLECTOR, daemons.DAEMON_ATTRIBUTES)
    # Child collectors report here too. They start after the one that they report to.
    own = min(map(daemons.read_daemon, ads), key=lambda d: d.started_at or 0, default=None)
    return CollectorReading(access.as_of(), own)


def read_schedds(access: PoolAccess, collector: str) -> list[daemons.Schedd]:
    return _named(access, collector, AdKind.SCHEDD, daemons.SCHEDD_ATTRIBUTES, daemons.read_schedd)


def _named(
    access: PoolAccess, collector: str, kind: AdKind, wanted: Sequence[str], read: Callable[[Ad], T]
) -> list[T]:
    return [read(ad) for ad in access.collector_ads(collector, kind, wanted) if text(ad, "Name")]


def read_pool(
    access: PoolAccess, collector: str, gauges: Sequence[Gauge], naming: Naming = _USUAL.naming
) -> PoolReading:
    def named(kind: AdKind, wanted: Sequence[str], read: Callable[[Ad], T]) -> list[T]:
        return _named(access, collector, kind, wanted, read)

    own = read_collector(access, collector).collector
    try:
        wanted = (*slots.SLOT_ATTRIBUTES, *naming.site_attributes, *naming.entry_point_attributes)
        table, cards = _read_slots(access.collector_ads(collector, AdKind.SLOT, wanted), naming)
    except SourceError as error:
        if error.failure.cause is not Cause.NOT_RECORDED:
            raise
        table, cards, gauges = None, [], ()
    return PoolReading(
        collector=own,
        slots=table,
        gpu_cards=cards,
        startds=0 if table is None else count_distinct(table, "startd"),
        schedds=read_schedds(access, collector),
        negotiators=named(
            AdKind.NEGOTIATOR, daemons.NEGOTIATOR_ATTRIBUTES, daemons.read_negotiator
        ),
        submitters=named(AdKind.SUBMITTER, daemons.SUBMITTER_ATTRIBUTES, daemons.read_submitter),
        accounts=named(AdKind.ACCOUNT, daemons.ACCOUNT_ATTRIBUTES, daemons.read_account),
        gauges={
            g.name: sum_gauge(
                g, access.collector_ads(collector, AdKind.SLOT, g.attributes, g.constraint)
            )
            for g in gauges
        },
        as_of=access.as_of(),
    )


def _read_slots(ads: Iterable[Ad], naming: Naming) -> tuple[pa.Table, list[slots.GpuCard]]:
    cards = slots.GpuCards()

    def read(ad: Ad) -> slots.Slot:
        cards.add(ad, slot := slots.read_slot(ad, naming))
        return slot

    rows, tables = map(read, ads), [to_table(slots.Slot, [])]
    with without_collection():
        while some := list(islice(rows, _SLOTS_AT_A_TIME)):
            tables.append(to_table(slots.Slot, some))
    return pa.concat_tables(tables).combine_chunks(), cards.all()
