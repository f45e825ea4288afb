"""Asks each schedd once for the queued and finished jobs that a question needs."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.direct import DirectPool
from condorscope.collect.direct_schedds import answered
from condorscope.collect.freshness import Reading, Source
from condorscope.collect.history.passes import HistoryFollower
from condorscope.collect.history.writes import GatheredWrites
from condorscope.collect.local_evaluation import LocalEvaluation
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.once.history import HistoryLookBack
from condorscope.collect.once.pools import read_collectors
from condorscope.collect.once.scope import ReadScope
from condorscope.collect.schedd.reads import QueueDetail, read_counts, read_detail
from condorscope.collect.schedd.roster import ExpectedSchedd
from condorscope.collect.snapshot import HistoryReading, ScheddState, Snapshot, StoreState
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import SourceError, Unavailable
from condorscope.model.history import HistoryKind, HistoryReach, Ledger
from condorscope.settings.schema import Settings
from condorscope.sources.htcondor.pool_access import ScheddAddress
from condorscope.store.history import HistoryStream
from condorscope.store.query import Selection
from condorscope.store.store import Store

# How many deadlines of a quick query one of many jobs may take.
_BULK_DEADLINES = 4


class QueuesAtHand(OnDemand):
    """Answers a search from the queues as they were read for it, which was before the histories.

    A second reading would lack the jobs that have ended since, and so would the store.
    """

    def matching_jobs(
        self, schedd: ScheddState, constraint: str, local: LocalEvaluation | None = None
    ) -> Reading[QueueDetail]:
        if schedd.detail.last is None:
            failure = schedd.detail.failure or Failure(Cause.OVERDUE)
            raise SourceError(failure.cause, failure.detail)
        return schedd.detail.last


@dataclass(frozen=True)
class _ScheddReader:
    direct: DirectPool
    settings: Settings
    store: Store
    scope: ReadScope

    def read(self, entry: ExpectedSchedd) -> tuple[ScheddState, HistoryReach | None]:
        """Reads the queue and then the history, so that a job that ends in between is not lost."""
        direct, address = self.direct, entry.address
        # This quick query goes first, since a history query has no time-out of its own.
        counts: Source[Any] = (
            direct.ask(read_counts, address)
            if address
            else Source(failure=Failure(Cause.NOT_ADVERTISED))
        )
        schedd = ScheddState(entry.name, (direct.pool_of(entry),), address, counts, counts, counts)
        if address is None or counts.last is None:
            return schedd, None
        size = 0 if self.scope.queued == "false" else counts.last.value.total
        asked = address, size, (), direct.options.intake, self.scope.queued, self.scope.local
        schedd = replace(
            schedd, detail=direct.ask(read_detail, *asked, deadline=self._bulk_seconds)
        )
        if self.scope.finished is None:
            return replace(schedd, history=None), None
        reading = HistoryReading(time.time(), from_files=False)
        try:
            reach = self._read_histories(schedd, address, self.scope.finished)
        except SourceError as error:
            return replace(schedd, history=Source(failure=error.failure)), None
        return replace(schedd, history=answered(reading)), reach

    @property
    def _bulk_seconds(self) -> float:
        return _BULK_DEADLINES * self.settings.query_deadline

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        return self.direct.workers.call(function, *arguments, deadline=self._bulk_seconds).value

    def _read_histories(
        self, schedd: ScheddState, address: ScheddAddress, finished: str
    ) -> HistoryReach:
        intake, scope = self.direct.options.intake, self.scope
        access, most = self.direct.access, self.settings.history.max_remote_jobs
        limits = self._call(access.history_limits, address)

        def history(kind: HistoryKind) -> HistoryLookBack:
            stream, writes = (
                HistoryStream(schedd.pool, schedd.name, kind),
                GatheredWrites(self.store),
            )
            follower = HistoryFollower(writes, stream, intake, limits, self._call)
            return HistoryLookBack(follower, access, address, most)

        jobs, since = history(HistoryKind.JOBS), scope.since
        if scope.newest and scope.newest < most:
            since = jobs.start_of_newest(scope.newest, finished)
        reach = jobs.read(since, finished)
        if scope.attempts == "of restarted jobs":
            since = self._oldest_restarted(schedd)
        if scope.attempts and since is not None:
            # Not every schedd keeps these records, and a job's own ad sums up its attempts.
            with suppress(SourceError):
                history(HistoryKind.EPOCHS).read(since)
        return reach

    def _oldest_restarted(self, schedd: ScheddState) -> float | None:
        queued = schedd.detail.last.value.jobs if schedd.detail.last else None
        selection, seconds = (
            Selection({"schedd": [schedd.name]}),
            self.settings.search.seconds,
        )
        with self.store.jobs.select(selection, queued, seconds, False) as selected:
            jobs: pa.Table = selected.fields(("starts", "submitted_at"), 2**31)
        first: float | None = pc.min(
            jobs["submitted_at"].filter(pc.greater(jobs["starts"], 1))
        ).as_py()
        return first


def read_schedds_into(
    store: Store, direct: DirectPool, settings: Settings, scope: ReadScope
) -> Snapshot:
    """Stores the scope's finished jobs, and returns a snapshot with its queued ones.

    Raises Unavailable if no schedd answers. Where only some do, the snapshot names the others.
    """
    listed = direct.named(None)
    # A question about the present is about the whole pool, and costs each schedd little.
    asks_all = settings.schedds or scope.finished is None
    if not (asked := listed if asks_all else direct.likely(None)):
        raise Unavailable("The collector lists no schedd. Check with `condor_status -schedd`.")
    collectors, reader = (
        read_collectors(direct, settings),
        _ScheddReader(direct, settings, store, scope),
    )
    with ThreadPoolExecutor(settings.workers) as threads:
        try:
            answers = list(threads.map(reader.read, sorted(asked, key=lambda entry: entry.name)))
        except BaseException:
            # After Ctrl-C, the threads must not wait for a schedd that hangs.
            direct.workers.close()
            raise
    schedds, first = tuple(schedd for schedd, _ in answers), answers[0][0]
    if (failure := first.counts.failure) and not any(schedd.counts.last for schedd in schedds):
        others = ", nor can any other schedd" if len(schedds) > 1 else ""
        raise Unavailable(f"{first.name} cannot be asked ({failure}){others}. {failure.advice}")
    reach = tuple(reach for _, reach in answers if reach)
    ledger = Ledger(reach=reach, unasked_schedds=len(listed) - len(asked))
    return replace(collectors, schedds=schedds, store=StoreState(ledger, store.failure))
