"""Shares the diagnosis of all waiting jobs. On a large pool, it is ready before anyone asks."""

import math
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from condorscope.analysis.why.waiting_jobs import WaitingJobs, waiting_jobs
from condorscope.collect.freshness import clock
from condorscope.collect.job_reader import JobReader
from condorscope.collect.snapshot import Snapshot
from condorscope.model.errors import UserError
from condorscope.runtime.costly_answers import CostlyAnswers
from condorscope.runtime.loop import Loop

_LOOK_SECONDS = 5
# The next is due after so many times what the last one took: sooner if somebody has read that.
_DUE_IF_READ, _DUE_IF_UNREAD, _DUE_AT_LATEST_SECONDS = 10, 30, 200
_OLDEST_SECONDS = 300
# A reader can wait so long, and then gets a fresh answer.
_QUICK_SECONDS = 1


@dataclass
class _Prepared:
    health: Hashable
    started: float
    seconds: float
    # None if the analysis failed, or is quick.
    answer: WaitingJobs | None
    was_read: bool = False

    def still_holds(self, health: Hashable) -> bool:
        return health == self.health and clock() - self.started < _OLDEST_SECONDS

    def is_due(self, health: Hashable) -> bool:
        times = _DUE_IF_READ if self.was_read or health != self.health else _DUE_IF_UNREAD
        wait = times * self.seconds if self.answer else math.inf
        return clock() - self.started > min(wait, _DUE_AT_LATEST_SECONDS)


def _health(snapshot: Snapshot) -> Hashable:
    """Which pools and schedds answer. No other source goes into the diagnosis."""
    now = clock()
    pools = ((pool.name, pool.ads.state(now)) for pool in snapshot.pools)
    return *pools, *((schedd.name, schedd.counts.state(now)) for schedd in snapshot.schedds)


def _diagnose(jobs: JobReader, pool: str | None) -> WaitingJobs:
    return waiting_jobs(jobs.snapshot, jobs.daemons, jobs.seconds, pool)


class WaitingAnswers:
    """Everyone's waiting jobs by cause. No answer outlives a daemon's failure or return."""

    def __init__(self) -> None:
        self._asked: CostlyAnswers[WaitingJobs] = CostlyAnswers()
        self._prepared: _Prepared | None = None
        self._last_health: Hashable = None

    def get(self, jobs: JobReader, pool: str | None) -> WaitingJobs:
        """Returns the prepared answer if it will do, and otherwise asks the schedds."""
        health, ready = _health(jobs.snapshot), self._prepared
        if not pool and ready and ready.answer and ready.still_holds(health):
            ready.was_read = True
            return ready.answer
        return self._asked.get((pool, health), partial(_diagnose, jobs, pool))

    def prepare(self, jobs: JobReader) -> None:
        """Diagnoses a large pool if that is due. While sources come and go, it would be in vain."""
        health, before = _health(jobs.snapshot), self._last_health
        self._last_health = health
        if not jobs.snapshot.is_large:
            self._prepared = None
        elif health == before and (self._prepared is None or self._prepared.is_due(health)):
            started, answer = clock(), None
            with suppress(UserError):
                answer = _diagnose(jobs, None)
            seconds = clock() - started
            kept = answer if seconds > _QUICK_SECONDS else None
            self._prepared = _Prepared(health, started, seconds, kept)

    def loop(self, job_reader: Callable[[], JobReader]) -> Loop:
        return Loop("waiting jobs", lambda: self.prepare(job_reader()), _LOOK_SECONDS)
