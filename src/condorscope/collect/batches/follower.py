"""Keeps up with some jobs of one schedd, and asks that schedd as seldom as it can."""

import math
import time
from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.batches.logs import FollowedLogs
from condorscope.collect.batches.reads import (
    ORDER_SLACK,
    QueueGroups,
    ScheddJobs,
    read_finished,
    read_queue,
    with_finished,
)
from condorscope.collect.direct_schedds import DirectSchedds
from condorscope.collect.freshness import Source, clock
from condorscope.model.causes import Cause, Failure
from condorscope.model.jobs.groups import GroupedJobs

# The schedd gets at most a hundredth of the time, between these pauses.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _REST_FOR_COST = 5, 60, 100
_RETRY_SECONDS = 3
T = TypeVar("T")


class ScheddFollower:
    """The jobs of one schedd that meet a constraint, and those that ended `since`."""

    def __init__(
        self, pool: DirectSchedds, schedd: str, constraint: str, since: float, logs: FollowedLogs
    ) -> None:
        self.schedd, self.constraint = schedd, constraint
        self._pool, self._since, self._logs = pool, since, logs
        self._asked_at, self._pause = -math.inf, 0.0
        self.reading: ScheddJobs | None = None
        # Why the last try failed. There are then no `jobs`, since old ones are not current.
        self.failure: Failure | None = None
        self.jobs: GroupedJobs | None = None
        # Rows of `Job`, the newest first.
        self._finished: pa.Table | None = None
        self._history_read_at: float | None = None
        self.history_failure: Failure | None = None

    def as_of(self, workflow_ids: Iterable[str]) -> float | None:
        """When the jobs of these workflows were last known to be as in `jobs`."""
        if self.reading is None or self.failure:
            return None
        is_followed = self._logs.follows and self._logs.unfollowed.isdisjoint(workflow_ids)
        return time.time() if is_followed else self.reading.as_of

    def is_due(self, workflow_ids: Collection[str]) -> bool:
        """Whether to ask the schedd again, which is seldom if logs tell of these workflows."""
        is_followed = workflow_ids and self._logs.unfollowed.isdisjoint(workflow_ids)
        pause = _LONGEST_PAUSE if is_followed else self._pause
        return clock() - self._asked_at >= (_RETRY_SECONDS if self.failure else pause)

    def _ask(self, read: Callable[..., T], *more: object) -> Source[T]:
        pool = self._pool
        if not (address := pool.entry(self.schedd).address):
            return Source(failure=Failure(Cause.NOT_ADVERTISED))
        arguments = address, pool.options.intake, self.constraint, *more
        return pool.ask(read, *arguments, deadline=pool.options.search_seconds)

    def _read_history(self, since: float) -> None:
        """Adds the jobs that ended since then to those that are known."""
        answer = self._ask(read_finished, since)
        self.history_failure = answer.failure
        if answer.last:
            new, known = answer.last.value, self._finished
            if known:
                is_again = pc.is_in(known["global_job_id"], new["global_job_id"].combine_chunks())
                new = pa.concat_tables([new, known.filter(pc.invert(is_again))])
            self._finished = new

    def _catch_up_with(self, queue: QueueGroups) -> None:
        """Reads the history as far back as these clusters go, or else since the last reading."""
        is_first = self._history_read_at is None
        since = self._history_read_at or min(self._since, queue.first_with_ended_jobs)
        self._read_history(since)
        if is_first and self._finished:
            # A cluster that ended lately may have begun long before.
            first_submitted = pc.min(self._finished["submitted_at"]).as_py() or since
            if first_submitted < since - ORDER_SLACK:
                self._read_history(first_submitted)
        if not self.history_failure:
            self._history_read_at = queue.as_of

    def ask_schedd(self) -> None:
        """Reads the schedd now. A history that fails leaves its jobs unknown."""
        started, answer = clock(), self._ask(read_queue)
        self.failure, self.jobs = answer.failure, None
        if answer.last:
            self._catch_up_with(queue := answer.last.value)
            self.reading = ScheddJobs(queue.as_of, with_finished(queue, self._finished), queue.logs)
        self._asked_at, rest = clock(), _REST_FOR_COST * (clock() - started)
        self._pause = min(max(rest, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        if self.reading and not self.failure:
            self._logs.start_from(self.reading)
            self.jobs = self._logs.updated(self.reading)

    def read_logs(self) -> None:
        """Takes in what the jobs' files have gained."""
        if self.reading and not self.failure and (self._logs.read() or self.reading.jobs.dagmen):
            before, self.jobs = self._logs.unfollowed, self._logs.updated(self.reading)
            if self._logs.unfollowed - before:
                # A DAG has ended or a log is gone, and the reading alone may be a minute old.
                self.ask_schedd()
