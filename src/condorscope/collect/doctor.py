"""Tries each collector and schedd once, and says what failed and what to do."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from condorscope.collect.plan import WatchPlan, plan_live
from condorscope.collect.pool.reads import PoolReading, read_pool
from condorscope.collect.schedd.reads import QueueCounts, read_counts
from condorscope.collect.schedd.roster import ExpectedSchedd, ScheddRoster
from condorscope.collect.workers import worker_pool
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import SourceError
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings

T = TypeVar("T")
_AT_ONCE = 16


@dataclass(frozen=True)
class DaemonCheck:
    """The result of trying one collector, schedd or address for notices."""

    kind: str
    name: str
    pool: str | None
    ok: bool
    cause: Cause | None
    message: str
    advice: str | None


@dataclass(frozen=True)
class DoctorReport:
    """All that `doctor` tried. It is `ok` if every check is."""

    ok: bool
    checks: list[DaemonCheck]


def _check(kind: str, name: str, pool: str | None, outcome: Failure | str) -> DaemonCheck:
    if isinstance(outcome, Failure):
        return DaemonCheck(kind, name, pool, False, outcome.cause, str(outcome), outcome.advice)
    return DaemonCheck(kind, name, pool, True, None, outcome, None)


def examine(settings: Settings) -> DoctorReport:
    with worker_pool(max(settings.workers, _AT_ONCE)) as workers:
        try:
            checks = _Doctor(plan_live(settings, workers), settings, workers).checks()
        except SourceError as error:
            checks = [_check("configuration", "HTCondor", None, error.failure)]
    return DoctorReport(all(check.ok for check in checks), checks)


@dataclass(frozen=True)
class _Doctor:
    plan: WatchPlan
    settings: Settings
    workers: WorkerPool

    def _try(self, function: Callable[..., T], *arguments: object) -> T | Failure:
        try:
            deadline = self.settings.query_deadline
            return self.workers.call(
                function, self.plan.access, *arguments, deadline=deadline
            ).value
        except SourceError as error:
            return error.failure

    def checks(self) -> list[DaemonCheck]:
        collectors = [(pool.name, host) for pool in self.plan.pools for host in pool.collectors]
        roster = ScheddRoster(
            [pool.name for pool in self.plan.pools], self.plan.schedds, forget_after=0
        )
        checks = []
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            answers = threads.map(lambda pair: self._try(read_pool, pair[1], ()), collectors)
            for (pool, host), answer in zip(collectors, answers, strict=True):
                checks.append(_check("collector", host, pool, _describe_pool(answer)))
                if isinstance(answer, PoolReading):
                    roster.update(pool, [schedd.daemon for schedd in answer.schedds], now=0)
            entries = sorted(roster.entries, key=lambda entry: entry.name)
            for entry, outcome in zip(entries, threads.map(self._schedd, entries), strict=True):
                checks.append(_check("schedd", entry.name, roster.pools_of(entry)[0], outcome))
        return checks

    def _schedd(self, entry: ExpectedSchedd) -> Failure | str:
        if entry.address is None:
            return Failure(Cause.NOT_ADVERTISED)
        answer = self._try(read_counts, entry.address)
        return f"{answer.total:,} jobs in the queue" if isinstance(answer, QueueCounts) else answer


def _describe_pool(answer: PoolReading | Failure) -> Failure | str:
    if isinstance(answer, Failure):
        return answer
    return f"{len(answer.slots or ()):,} slots, {len(answer.schedds):,} schedds"
