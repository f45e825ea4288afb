"""What workers read from a pool. Each function here runs in a worker process."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.intake import Intake
from condorscope.model import daemons, jobs, slots
from condorscope.model.ad import Ad, as_number, text
from condorscope.model.allocation import without_collection
from condorscope.model.failure import Cause, SourceError
from condorscope.model.job_rows import JOB_ATTRIBUTES, have_started
from condorscope.model.naming import Naming
from condorscope.model.rows import to_table
from condorscope.model.slots import GpuCard
from condorscope.model.tables import count_distinct, sharing_nulls
from condorscope.sources.access import AdKind, PoolAccess, ScheddAddress
from condorscope.sources.expressions import evaluate, referenced_attributes
from condorscope.sources.texts import texts_of

T = TypeVar("T")
_USUAL = Intake()
_SLOTS_AT_A_TIME = 5000


@dataclass(frozen=True)
class Gauge:
    name: str
    constraint: str
    sum: str
    by: tuple[str, ...]

    @property
    def attributes(self) -> list[str]:
        # An empty projection would ask for whole ads.
        return ["MyType", *self.by, *referenced_attributes(self.sum)]


@dataclass
class GaugeSums:
    """A group's sum is None where one of its ads gave no number."""

    sums: dict[tuple[str, ...], float | None] = field(default_factory=dict)
    unevaluated_ads: int = 0


@dataclass(frozen=True)
class PoolReading:
    as_of: float | None
    collector: daemons.Daemon | None
    # None where a dump holds no slots.
    slots: pa.Table | None
    gpu_cards: list[GpuCard]
    startds: int
    schedds: list[daemons.Schedd]
    negotiators: list[daemons.Negotiator]
    submitters: list[daemons.Submitter]
    accounts: list[daemons.Account]
    gauges: dict[str, GaugeSums]


@dataclass(frozen=True)
class CollectorReading:
    as_of: float | None
    collector: daemons.Daemon | None


@dataclass(frozen=True)
class QueueCounts:
    as_of: float | None
    counts: list[jobs.JobCount]
    unmaterialized: dict[str, int]

    @cached_property
    def total(self) -> int:
        return sum(count.jobs for count in self.counts)


@dataclass(frozen=True)
class QueueDetail:
    as_of: float | None
    jobs: pa.Table
    gauges: dict[str, GaugeSums]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """On its arrival from a worker. A job that waits has no value in half of the columns."""
        vars(self).update(state, jobs=sharing_nulls(state["jobs"]))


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
            g.name: _sum(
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


def read_counts(access: PoolAccess, schedd: ScheddAddress) -> QueueCounts:
    return QueueCounts(
        counts=jobs.count_jobs(access.job_groups(schedd)),
        unmaterialized=jobs.count_unmaterialized(access.factory_ads(schedd)),
        as_of=access.as_of(schedd),
    )


def read_detail(
    access: PoolAccess,
    schedd: ScheddAddress,
    expected_jobs: int,
    gauges: Sequence[Gauge],
    intake: Intake = _USUAL,
    constraint: str = "true",
) -> QueueDetail:
    def matching(gauge: Gauge) -> Iterable[Ad]:
        for page in access.job_pages(schedd, gauge.attributes, gauge.constraint, expected_jobs):
            yield from page

    as_of = access.as_of(schedd)
    wanted = (*JOB_ATTRIBUTES, *intake.naming.job_attributes)
    pages = access.job_pages(schedd, wanted, constraint, expected_jobs)
    # With map, a page's ads are freed before the next page is read.
    table = pa.concat_tables(map(intake.queued, map(texts_of, pages)))
    return QueueDetail(as_of, _started_first(table), {g.name: _sum(g, matching(g)) for g in gauges})


def _started_first(jobs: pa.Table) -> pa.Table:
    """In batches of their own, so that the server can drop finished ones and copy little else."""
    started = have_started(jobs)
    return pa.concat_tables(
        [jobs.filter(started).combine_chunks(), jobs.filter(pc.invert(started))]
    )


def _label(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float) else ""


def _sum(gauge: Gauge, ads: Iterable[Ad]) -> GaugeSums:
    result = GaugeSums({} if gauge.by else {(): 0.0})
    for ad in ads:
        group = tuple(_label(ad.get(attribute)) for attribute in gauge.by)
        value = evaluate(gauge.sum, ad)
        term = float(value) if isinstance(value, bool) else as_number(value)
        so_far = result.sums.get(group, 0.0)
        result.sums[group] = None if term is None or so_far is None else so_far + term
        result.unevaluated_ads += term is None
    return result
