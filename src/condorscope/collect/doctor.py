"""Tries each collector and schedd once, and says what failed and what to do."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import pyarrow as pa

from condorscope.collect.plan import WatchPlan, plan_live
from condorscope.collect.pool.reads import PoolReading, read_pool
from condorscope.collect.schedd.reads import QueueCounts, read_counts
from condorscope.collect.schedd.roster import ExpectedSchedd, ScheddRoster
from condorscope.collect.workers import worker_pool
from condorscope.model.ads.naming import Naming
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import SourceError
from condorscope.model.hosts import ScrapeTarget
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings
from condorscope.settings.sections.pools import PoolSettings
from condorscope.sources.htcondor.live import is_this_host
from condorscope.sources.htcondor.pool_access import PoolAccess, ScheddAddress

T = TypeVar("T")
_AT_ONCE = 16
_KNOBS = ("HISTORY", "JOB_EPOCH_HISTORY", "SYSTEM_JOB_MACHINE_ATTRS", "SUBMIT_ATTRS")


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
class ScheddSetup:
    """How a schedd that answered is set up."""

    name: str
    is_on_this_host: bool
    # Those of `_KNOBS` that it sets. None if it does not let this client read its configuration.
    knobs: dict[str, str] | None


@dataclass(frozen=True)
class Findings:
    """The checks, and what the daemons that passed them said of themselves."""

    checks: list[DaemonCheck]
    pools: tuple[PoolSettings, ...] = ()
    # A table for each pool that answered.
    slots: list[pa.Table] = field(default_factory=list)
    schedds: list[ScheddSetup] = field(default_factory=list)
    # The workers' exporters. None if [hosts] names none, or Prometheus did not answer.
    targets: list[ScrapeTarget] | None = None


def _check(kind: str, name: str, pool: str | None, outcome: Failure | str) -> DaemonCheck:
    if isinstance(outcome, Failure):
        return DaemonCheck(kind, name, pool, False, outcome.cause, str(outcome), outcome.advice)
    return DaemonCheck(kind, name, pool, True, None, outcome, None)


def examine(settings: Settings) -> Findings:
    with worker_pool(max(settings.workers, _AT_ONCE)) as workers:
        try:
            return _Doctor(plan_live(settings, workers), settings, workers).findings()
        except SourceError as error:
            return Findings([_check("configuration", "HTCondor", None, error.failure)])


def read_knobs(access: PoolAccess, schedd: ScheddAddress) -> dict[str, str] | None:
    """Runs in a worker process."""
    said = access.daemon_settings(schedd.address, "|".join(("SPOOL", *_KNOBS)), schedd.pool)
    # That is how a daemon answers for a knob that is empty.
    knobs = {name: value for name, value in said.items() if value != "Not defined"}
    # Every schedd has a SPOOL, so an answer without one was not a real answer.
    return knobs if knobs.pop("SPOOL", None) else None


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

    def findings(self) -> Findings:
        collectors = [(pool.name, host) for pool in self.plan.pools for host in pool.collectors]
        roster = ScheddRoster(
            [pool.name for pool in self.plan.pools], self.plan.schedds, forget_after=0
        )
        checks, slots, answered = [], {}, []
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            targets = threads.submit(self._targets)
            answers = threads.map(self._pool, [host for _, host in collectors])
            for (pool, host), answer in zip(collectors, answers, strict=True):
                checks.append(_check("collector", host, pool, _describe_pool(answer)))
                if isinstance(answer, PoolReading):
                    roster.update(pool, [schedd.daemon for schedd in answer.schedds], now=0)
                    slots[pool] = answer.slots
            entries = sorted(roster.entries, key=lambda entry: entry.name)
            for entry, outcome in zip(entries, threads.map(self._schedd, entries), strict=True):
                checks.append(_check("schedd", entry.name, roster.pools_of(entry)[0], outcome))
                if entry.address and checks[-1].ok:
                    answered.append(entry.address)
            schedds = list(threads.map(self._setup, answered))
        return Findings(checks, self.plan.pools, list(slots.values()), schedds, targets.result())

    def _pool(self, collector: str) -> PoolReading | Failure:
        naming = Naming(site_attributes=self.settings.site_attributes)
        return self._try(read_pool, collector, (), naming)

    def _setup(self, schedd: ScheddAddress) -> ScheddSetup:
        knobs = self._try(read_knobs, schedd)
        known = None if isinstance(knobs, Failure) else knobs
        return ScheddSetup(schedd.name, is_this_host(schedd.address), known)

    def _targets(self) -> list[ScrapeTarget] | None:
        if self.plan.read_hosts is None:
            return None
        seconds = self.settings.query_deadline / 3
        reading = self._try(self.plan.read_hosts, self.settings.hosts, seconds)
        return None if isinstance(reading, Failure) or reading.trouble else reading.targets

    def _schedd(self, entry: ExpectedSchedd) -> Failure | str:
        if entry.address is None:
            return Failure(Cause.NOT_ADVERTISED)
        answer = self._try(read_counts, entry.address)
        return f"{answer.total:,} jobs in the queue" if isinstance(answer, QueueCounts) else answer


def _describe_pool(answer: PoolReading | Failure) -> Failure | str:
    if isinstance(answer, Failure):
        return answer
    return f"{len(answer.slots or ()):,} slots, {len(answer.schedds):,} schedds"
