"""Reads one schedd: its counts and changes at every interval, and all jobs as it can afford."""

from collections.abc import Callable
from functools import partial

import numpy as np

from condorscope.collect.freshness import Reading, Source, clock
from condorscope.collect.history.watch import HistoryWatch
from condorscope.collect.history.writes import GatheredWrites
from condorscope.collect.polling import SourcePoller, log_change, rest_after
from condorscope.collect.schedd.changes import (
    QueueChanges,
    expected_changes,
    job_keys,
    outline,
    read_changes,
    with_changes,
)
from condorscope.collect.schedd.reads import QueueCounts, QueueDetail, read_counts, read_detail
from condorscope.collect.schedd.roster import ExpectedSchedd
from condorscope.model.causes import Cause, Failure
from condorscope.model.history import HistoryKind
from condorscope.runtime.loop import Loop
from condorscope.runtime.workers import Lane
from condorscope.sources.htcondor.pool_access import ScheddAddress

# A read this short burdens no schedd, so a small queue is read in full at every interval.
_TRIFLING_SECONDS = 0.2
# What a job costs a schedd at the very most. A read that took longer waited for something else.
_MOST_SECONDS_A_JOB = 0.0005
# The same for testing a job against a constraint, and for listing its id.
_MOST_SECONDS_A_TEST, _MOST_SECONDS_AN_ID = 0.000002, 0.000008
_LONGEST_PAUSE, _LONGEST_PAUSE_OF_CHANGES = 900.0, 120.0
# What follows from the queues is worked out again after each change. More jobs mean both more
# changes and more work for each, so the server's own rest grows with their square: 15 s at 150,000.
_OWN_REST_SECONDS, _OWN_REST_AT_JOBS = 15.0, 150_000
# More changes than these may not be read within the deadline of a quick query.
_MANY_CHANGES = 1000


def pause_after_details(seconds: float, jobs: int, share: float) -> float:
    """How long to rest after reading so many jobs in so many seconds."""
    cost = min(seconds, jobs * _MOST_SECONDS_A_JOB)
    return rest_after(cost, share, _LONGEST_PAUSE, _TRIFLING_SECONDS)


def _own_rest(all_jobs: int) -> float:
    return _OWN_REST_SECONDS * (all_jobs / _OWN_REST_AT_JOBS) ** 2


def pause_after_changes(
    seconds: float, jobs: int, listed_ids: int, all_jobs: int, share: float
) -> float:
    """How long to rest after finding the changes among so many jobs, of `all_jobs` in all queues.

    The changed jobs themselves earn no rest, since changing them cost the schedd far more.
    """
    cost = min(seconds, jobs * _MOST_SECONDS_A_TEST + listed_ids * _MOST_SECONDS_AN_ID)
    for_schedd = rest_after(cost, share, _LONGEST_PAUSE_OF_CHANGES, _TRIFLING_SECONDS)
    return max(for_schedd, _own_rest(all_jobs))


class ScheddWatch:
    """The loops of one schedd: its counts, its jobs and its histories."""

    def __init__(
        self,
        entry: ExpectedSchedd,
        poller: SourcePoller,
        changed: Callable[[], None],
        pool: Callable[[], str],
        writes: GatheredWrites | None,
        all_jobs: Callable[[], int],
    ) -> None:
        self.entry = entry
        self.counts: Source[QueueCounts] = Source()
        self.detail: Source[QueueDetail] = Source()
        self._poller, self._changed, self._all_jobs = poller, changed, all_jobs
        self._asked_at: ScheddAddress | None = None
        self._full_due, self._changes_due, self._logged_detail = 0.0, 0.0, self.detail
        # None unless the last reading in full succeeded, so that changes can be added to it.
        self._full_good_for: float | None = None
        # The counts at the last reading of the jobs.
        self._counts_then: QueueCounts | None = None
        interval = poller.settings.interval
        self._counts_loop = Loop(f"counts of {entry.name}", self._read_counts, interval)
        # Woken after the counts, so that the two never ask at once and share a worker.
        self._detail_loop = Loop(f"jobs of {entry.name}", self._read_detail, _LONGEST_PAUSE)
        self.loops = [self._counts_loop, self._detail_loop]
        self._histories = {
            kind: HistoryWatch(
                entry.name,
                kind,
                lambda: (pool(), self._answering_address()),
                poller,
                writes,
                changed,
            )
            for kind in HistoryKind
            if writes
        }
        self.history = self._histories.get(HistoryKind.JOBS)
        self.loops += (history.loop for history in self._histories.values())

    def _answering_address(self) -> ScheddAddress | None:
        """The address while the schedd answers. A history query has no time-out of its own."""
        return self.entry.address if self.counts.failure is None else None

    def follow_address(self) -> None:
        """Asks again at once if the schedd has moved."""
        if self.entry.address != self._asked_at:
            self._counts_loop.wake()

    def _read_counts(self) -> None:
        before = self.counts
        self._asked_at = address = self.entry.address
        if self._poller.is_settled(before):
            return
        if address:
            self.counts = self._poller.ask(before, read_counts, address)
        else:
            self.counts = before.failed(Failure(Cause.NOT_ADVERTISED))
        log_change(f"Schedd {self.entry.name}", before, self.counts)
        if self.counts.failure:
            # It may come back with another queue.
            self.detail, self._full_due = self.detail.failed(self.counts.failure), 0.0
        elif before.failure:
            for history in self._histories.values():
                history.loop.wake()
        self._changed()
        self._detail_loop.wake()

    def _read_detail(self) -> None:
        counts, address = self.counts.fresh(clock()), self.entry.address
        if not counts or not address or self._poller.is_settled(self.detail):
            return
        last = self.detail.last
        if clock() >= self._full_due:
            detail = self._read_in_full(address, counts.value)
        elif last and self._full_good_for and clock() >= self._changes_due:
            detail = self._read_changes(address, counts.value, last)
        else:
            return
        if last and detail.last and not detail.failure:
            self._await_history(last.value, detail.last)
        self.detail = detail
        if detail.failure is None:
            self._counts_then = counts.value
        if self.counts.failure is None:
            # `self.detail` also has the failures of the counts.
            log_change(f"The reading of the jobs of {self.entry.name}", self._logged_detail, detail)
            self._logged_detail = detail
        else:
            self._full_due = 0.0
        self._changed()

    def _await_history(self, before: QueueDetail, now: Reading[QueueDetail]) -> None:
        """Holds a reading back a little, so that the jobs which have left it are in the store."""
        if not np.isin(job_keys(before.jobs), job_keys(now.value.jobs)).all():
            seconds = self._poller.settings.interval / 2
            self._poller.plan.history_passes.catch_up({self.entry.name: now.received}, seconds)

    def _read_in_full(self, address: ScheddAddress, counts: QueueCounts) -> Source[QueueDetail]:
        share = self._poller.settings.detail_share
        pause_after = partial(pause_after_details, jobs=counts.total, share=share)
        detail = self._poller.ask(
            self.detail,
            read_detail,
            *(address, counts.total, self._poller.gauges("jobs"), self._poller.intake),
            pause_after=pause_after,
            lane=Lane.BULK,
        )
        seconds = detail.query_seconds or 0
        self._full_due = clock() + (2 * seconds if detail.failure else pause_after(seconds))
        self._changes_due = clock() + _own_rest(self._all_jobs())
        self._full_good_for = detail.last.good_for if detail.last and not detail.failure else None
        return detail

    def _read_changes(
        self, address: ScheddAddress, counts: QueueCounts, last: Reading[QueueDetail]
    ) -> Source[QueueDetail]:
        poller, known = self._poller, outline(last.value.jobs)
        answer: Source[QueueChanges] = poller.ask(
            Source(failure=self.detail.failure, query_seconds=self.counts.query_seconds),
            read_changes,
            *(address, known, last.as_of, counts, poller.intake, self._counts_then),
            lane=Lane.BULK if expected_changes(known, counts) > _MANY_CHANGES else None,
        )
        if answer.failure or not (changes := answer.last):
            # Changes that are too many for one query are caught up with by a reading in full.
            self._full_due = min(self._full_due, clock() + 2 * poller.settings.interval)
            return self.detail.failed(answer.failure or Failure(Cause.OVERDUE))
        sizes = counts.total, changes.value.listed, self._all_jobs()
        pause = pause_after_changes(changes.seconds, *sizes, poller.settings.detail_share)
        self._changes_due = clock() + pause
        # The next reading may be one in full, which can wait long for its turn.
        good_for = (self._full_good_for or 0) + min(pause, _LONGEST_PAUSE_OF_CHANGES)
        value = with_changes(last.value, changes.value)
        reading = Reading(value, value.as_of, good_for, last.seconds)
        return self.detail.answered(reading, changes.seconds)
