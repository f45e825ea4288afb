"""Delivers the store's jobs in order. The cursor moves only once the other side has them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

from condorscope.model.ads.texts import as_mask
from condorscope.model.history import JobBatch
from condorscope.opensearch_client.documents import Json
from condorscope.outputs.feeds.documents import job_documents
from condorscope.outputs.feeds.feed import Feed, FeedInputs
from condorscope.store.store import Store

_JOBS_AT_ONCE, _LONGEST_WAIT = 4096, 5


class Sink(Protocol):
    """Where finished jobs go. It is pickled for a worker, and raises SourceError if it fails."""

    def room(self) -> int | None:
        """Checks that the server answers. Returns how many jobs it takes now, or None for any."""

    def send(self, documents: Sequence[Json]) -> None: ...


def send_jobs(sink: Sink, batch: JobBatch) -> None:
    """Sends jobs, in a worker. Those from event logs are left out, as their ads may follow."""
    batch = batch.filter(~as_mask(batch.jobs["provisional"].combine_chunks()))
    if len(batch.jobs):
        sink.send(job_documents(batch.ads, batch.jobs))


class FinishedJobsFeed(Feed):
    """Sends each stored job to a sink at least once, and keeps its position in the store."""

    def __init__(
        self,
        name: str,
        interval: float,
        store: Store,
        sink: Sink,
        backfill: bool,
        in_worker: Callable[..., Any],
    ) -> None:
        super().__init__(name, interval)
        self._store, self._sink, self._backfill, self._in_worker = store, sink, backfill, in_worker
        self._key = f"{store.folder.identity} {name}"
        self._seq: int | None = None

    def _start(self) -> int:
        """Returns the sequence number of the last job that was sent, or that is to be skipped."""
        if (position := self._store.positions.feeds.load().get(self._key)) is None:
            return self._advance(-1 if self._backfill else self._store.jobs.count_after(-1)[1])
        if self._store.jobs.count_after(position["seq"])[0]:
            self.state = replace(self.state, caught_up_at=position["at"])
        return int(position["seq"])

    def _advance(self, seq: int) -> int:
        self._store.positions.feeds.save(self._key, {"seq": seq, "at": self.state.caught_up_at})
        return seq

    def _deliver(self) -> None:
        if self._seq is None:
            self._seq = self._start()
        while True:
            checked, pending = time.time(), self._store.jobs.count_after(self._seq)[0]
            self.state = replace(self.state, pending_jobs=pending)
            if not pending:
                self.state = replace(self.state, caught_up_at=checked)
            room = min(self._sink.room() or _JOBS_AT_ONCE, _JOBS_AT_ONCE)
            if not pending or not (some := self._store.jobs.jobs_after(self._seq, room)).seqs:
                return
            self._in_worker(send_jobs, self._sink, some.batch)
            left = max(0, pending - len(some.seqs))
            caught_up_at = self.state.caught_up_at if left else checked
            self.state = replace(self.state, is_up=True, caught_up_at=caught_up_at)
            # In memory first: if the store refuses the cursor, the jobs are not sent again.
            self._seq = some.seqs[-1]
            self._advance(self._seq)


def finished_jobs_feed(name: str, inputs: FeedInputs, sink: Sink, backfill: bool) -> Feed:
    """Makes a server's feed to a sink. With `backfill`, it starts with the oldest stored job."""
    interval = min(inputs.settings.interval, _LONGEST_WAIT)
    return FinishedJobsFeed(name, interval, inputs.store, sink, backfill, inputs.in_worker)
