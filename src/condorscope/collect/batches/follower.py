"""Keeps up with some jobs of one schedd, and asks that schedd as seldom as it can."""

import math
import time
from collections.abc import Collection, Iterable

from condorscope.collect.batches.logs import FollowedLogs
from condorscope.collect.batches.reads import ScheddJobs, read_schedd_jobs
from condorscope.collect.direct_schedds import DirectSchedds
from condorscope.collect.freshness import Source, clock
from condorscope.model.causes import Cause, Failure
from condorscope.model.jobs.groups import GroupedJobs

# The schedd gets at most a hundredth of the time, between these pauses.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _REST_FOR_COST = 5, 60, 100
_RETRY_SECONDS = 3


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

    def ask_schedd(self) -> None:
        """Reads the schedd now."""
        pool, started = self._pool, clock()
        answer: Source[ScheddJobs] = Source(failure=Failure(Cause.NOT_ADVERTISED))
        if address := pool.entry(self.schedd).address:
            arguments = address, pool.options.intake, self.constraint, self._since, self.reading
            answer = pool.ask(read_schedd_jobs, *arguments, deadline=pool.options.search_seconds)
        self._asked_at, self.failure, self.jobs = clock(), answer.failure, None
        self._pause = min(
            max(_REST_FOR_COST * (clock() - started), _SHORTEST_PAUSE), _LONGEST_PAUSE
        )
        if answer.last:
            self.reading = answer.last.value
            self._logs.start_from(self.reading)
            self.jobs = self._logs.updated(self.reading)

    def read_logs(self) -> None:
        """Takes in what the jobs' files have gained."""
        if self.reading and not self.failure and (self._logs.read() or self.reading.jobs.dagmen):
            before, self.jobs = self._logs.unfollowed, self._logs.updated(self.reading)
            if self._logs.unfollowed - before:
                # A DAG has ended or a log is gone, and the reading alone may be a minute old.
                self.ask_schedd()
