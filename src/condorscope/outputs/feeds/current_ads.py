"""Sends the ads of queued jobs or of slots, each time as they are then."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from condorscope.collect.freshness import clock
from condorscope.collect.intake import AdIntake
from condorscope.collect.snapshot import Snapshot
from condorscope.model.errors import SourceError
from condorscope.model.jobs.job import JOB_ATTRIBUTES
from condorscope.model.rows import to_table, with_column
from condorscope.model.slots import SLOT_ATTRIBUTES, Slot, read_slot
from condorscope.outputs.feeds.documents import job_documents, slot_documents
from condorscope.outputs.feeds.feed import Feed, FeedInputs
from condorscope.outputs.feeds.opensearch_sink import OpenSearchSink
from condorscope.sources.classad.to_texts import texts_of
from condorscope.sources.htcondor.pool_access import AdKind, PoolAccess, ScheddAddress

_ADS_AT_ONCE = 2000
# A round that is slow is followed by a longer pause.
_SHARE_OF_TIME = 0.25
# A whole ad takes about this many times the memory.
_WHOLE_AD = 4


def send_queue(
    access: PoolAccess,
    schedd: ScheddAddress,
    pool: str,
    size: int,
    more: Sequence[str] | None,
    intake: AdIntake,
    sink: OpenSearchSink,
    now: float,
) -> None:
    """Reads a queue and sends it, in a worker. `more` adds attributes, or is None for all."""
    wanted = () if more is None else (*JOB_ATTRIBUTES, *intake.naming.job_attributes, *more)
    for page in access.job_pages(schedd, wanted, "true", size if wanted else _WHOLE_AD * size):
        for start in range(0, len(page), _ADS_AT_ONCE):
            jobs = intake.queued(ads := texts_of(page[start : start + _ADS_AT_ONCE]))
            jobs = with_column(jobs, "pool", pa.repeat(pool, len(jobs)))
            sink.send(job_documents(ads, jobs, now))


def send_slots(
    access: PoolAccess,
    collector: str,
    pool: str,
    shown: Sequence[str] | None,
    intake: AdIntake,
    sink: OpenSearchSink,
    now: float,
) -> None:
    """Reads the slots and sends them, in a worker. `shown` names attributes, or is None for all."""
    naming = intake.naming
    needed = (*SLOT_ATTRIBUTES, *naming.site_attributes, *naming.entry_point_attributes)
    kept = {name.lower() for name in ("Name", "Machine", *(shown or ()))}
    found = iter(
        access.collector_ads(collector, AdKind.SLOT, () if shown is None else (*needed, *shown))
    )
    while some := list(islice(found, _ADS_AT_ONCE)):
        ads = texts_of(some).rewritten(
            lambda each: each if shown is None or each.name.lower() in kept else None
        )
        slots = to_table(Slot, [read_slot(ad, naming) for ad in some])
        sink.send(slot_documents(ads, slots, pool, now))


class CurrentAdsFeed(Feed):
    """Sends every queued job, or every slot, in each round. A source that is down is skipped."""

    def __init__(self, name: str, inputs: FeedInputs, sink: OpenSearchSink) -> None:
        self._inputs, self._sink, self._settings = inputs, sink, inputs.settings.opensearch_feed
        super().__init__(name, self._settings.interval)

    def _calls(self, snapshot: Snapshot) -> Iterator[tuple[Any, ...]]:
        """Yields, for each source that is up, the function to run and its first arguments."""
        settings, access = self._settings, self._inputs.poller.plan.access
        if self._sink.holds_slots:
            shown = None if settings.all_attributes else settings.machine_attributes
            for pool in snapshot.pools:
                if pool.fresh_slots(clock()) and (collector := pool.answering_collector(clock())):
                    yield send_slots, access, collector, pool.name, shown
            return
        more = None if settings.all_attributes else settings.job_attributes
        for schedd in snapshot.schedds:
            if schedd.address and (counts := schedd.counts.fresh(clock())) and counts.value.total:
                yield send_queue, access, schedd.address, schedd.pool, counts.value.total, more

    def _deliver(self) -> float:
        started, now, failed = clock(), time.time(), None
        self._sink.room()
        if not (snapshot := self._inputs.snapshot()).ready:
            return 1
        for call in self._calls(snapshot):
            try:
                self._inputs.in_worker(*call, self._inputs.poller.intake, self._sink, now)
            except SourceError as error:
                failed = error
        if failed:
            raise failed
        return max(self._settings.interval, (clock() - started) / _SHARE_OF_TIME)
