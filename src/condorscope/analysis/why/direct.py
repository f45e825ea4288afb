"""The answer with no server: straight from the pool."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from condorscope.analysis.gpus.listing import with_gpu_facts
from condorscope.analysis.why.answer import WhyAnswer
from condorscope.analysis.why.one_job import asks_for_gpus, explain, needs_slots
from condorscope.analysis.why.situation import pool_facts, situation
from condorscope.collect.freshness import Reading, Source
from condorscope.collect.hosts.reads import read_hosts
from condorscope.collect.intake import AdIntake
from condorscope.collect.on_demand import read_finished_ad, read_queued_ads
from condorscope.collect.plan import WatchPlan, plan_live
from condorscope.collect.pool.match_reads import read_limits, read_slot_ads, read_update_interval
from condorscope.collect.pool.reads import read_pool
from condorscope.collect.schedd.reads import QueueCounts
from condorscope.collect.schedd.roster import ExpectedSchedd, ScheddRoster
from condorscope.collect.snapshot import Mode, PoolState, ScheddState, Snapshot
from condorscope.collect.workers import worker_pool
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import NotFound, SourceError, UsageError, UserError
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings
from condorscope.settings.sections.pools import PoolSettings
from condorscope.sources.htcondor.pool_access import PoolAccess

T = TypeVar("T")
# A negotiator in the middle of a cycle answers nobody.
_NEGOTIATOR_SECONDS = 5
_HOST_SECONDS = 3


@dataclass(frozen=True)
class _Asker:
    access: PoolAccess
    settings: Settings
    workers: WorkerPool

    def ask(
        self, function: Callable[..., T], *arguments: object, deadline: float | None = None
    ) -> Source[T]:
        try:
            seconds = deadline or self.settings.query_deadline
            value = self.workers.call(function, self.access, *arguments, deadline=seconds).value
        except SourceError as error:
            return Source(failure=error.failure)
        return Source[T]().answered(Reading(value, time.time(), math.inf), 0)

    def pool(self, pool: PoolSettings) -> PoolState:
        for collector in pool.collectors:
            ads = self.ask(read_pool, collector, ())
            if ads.last:
                break
        greeting: Source[Any] = ads
        return PoolState(pool.name, ads, {collector: greeting}, ads.last is not None)

    def with_slot_ads(self, pool: PoolState) -> PoolState:
        if pool.ads.last is None:
            return pool
        reading, interval = pool.ads.last.value, self.settings.machines.update_interval
        if not interval and reading.collector and reading.collector.address:
            said = self.ask(read_update_interval, reading.collector.address, pool.name).last
            interval = said.value if said else None
        limits = pool.limits
        if address := next((n.daemon.address for n in reading.negotiators), None):
            limits = self.ask(read_limits, address, pool.name, deadline=_NEGOTIATOR_SECONDS)
        collector = next(iter(pool.collectors))
        ads = self.ask(read_slot_ads, collector, (), deadline=10 * self.settings.query_deadline)
        return replace(pool, slot_ads=ads, limits=limits, update_interval=interval)

    def job(
        self, entry: ExpectedSchedd, constraint: str, finished: bool
    ) -> dict[str, str] | Failure | None:
        if entry.address is None:
            return Failure(Cause.NOT_ADVERTISED)
        if finished:
            past = self.ask(read_finished_ad, entry.address, constraint).last
            return past.value if past else None
        queued = self.ask(read_queued_ads, entry.address, AdIntake(), constraint)
        return next(iter(queued.last.value.ads), None) if queued.last else queued.failure


class DirectPool:
    def __init__(self, poller: _Asker, plan: WatchPlan) -> None:
        self._poller, self._plan = poller, plan
        self._pools = [poller.pool(pool) for pool in plan.pools]
        if not any(pool.ads.last for pool in self._pools) and (
            failure := self._pools[0].ads.failure
        ):
            raise UserError(f"The collector gives no answer ({failure}). {failure.advice}")
        self._roster = ScheddRoster([pool.name for pool in self._pools], plan.schedds, 0)
        for pool in self._pools:
            if pool.ads.last:
                self._roster.update(pool.name, [s.daemon for s in pool.ads.last.value.schedds], 0)

    def find(
        self, cluster: int, proc: int | None, schedd: str | None
    ) -> tuple[ExpectedSchedd, dict[str, str]]:
        """With no proc, the cluster's first job that waits, or else its first."""
        entries = [
            e for e in self._roster.entries if not schedd or e.name.lower() == schedd.lower()
        ]
        job_id = str(cluster) if proc is None else f"{cluster}.{proc}"
        return _find(
            self._poller,
            entries or ([ExpectedSchedd(schedd)] if schedd else []),
            job_id,
            cluster,
            proc,
        )

    def read(self, entry: ExpectedSchedd, function: Callable[..., T], *arguments: object) -> T:
        seconds = self._poller.settings.search.seconds
        access, workers = self._plan.access, self._poller.workers
        return workers.for_viewer(function, access, entry.address, *arguments, deadline=seconds)

    def why(self, entry: ExpectedSchedd, ad: dict[str, str]) -> WhyAnswer:
        counts = Source[QueueCounts]().answered(
            Reading(QueueCounts(None, [], {}), None, math.inf), 0
        )
        state = ScheddState(
            entry.name, self._roster.pools_of(entry), entry.address, counts, Source()
        )
        if waits := needs_slots(ad):
            self._pools = [
                self._poller.with_slot_ads(pool)
                if pool.name in state.pools and pool.slot_ads.starting
                else pool
                for pool in self._pools
            ]
        snapshot = Snapshot(Mode.LIVE, tuple(self._pools), (state,))
        facts = [
            (
                pool,
                pool_facts(
                    snapshot, pool, pool.slot_ads.last.value if pool.slot_ads.last else None
                ),
            )
            for pool in self._pools
            if waits
        ]
        arguments = self._plan.access, ad, entry.name, situation(snapshot, state, facts)
        seconds = self._poller.settings.search.seconds
        answer = self._poller.workers.for_viewer(explain, *arguments, deadline=seconds)[0]
        hosts = self._poller.settings.hosts
        if waits and hosts.are_read and asks_for_gpus(ad):
            read = self._poller.ask(read_hosts, hosts, _HOST_SECONDS)
            return with_gpu_facts(answer, replace(snapshot, hosts=read), hosts, state.pools)
        return answer


@contextmanager
def pool_at_hand(settings: Settings) -> Iterator[DirectPool]:
    with worker_pool(max(settings.workers, 8)) as workers:
        try:
            plan = plan_live(settings, workers)
        except SourceError as error:
            raise UserError(
                f"No pool found: {error.failure.detail}. {error.failure.advice}"
            ) from None
        yield DirectPool(_Asker(plan.access, settings, workers), plan)


def _find(
    poller: _Asker, entries: list[ExpectedSchedd], job_id: str, cluster: int, proc: int | None
) -> tuple[ExpectedSchedd, dict[str, str]]:
    constraint = f"ClusterId == {cluster}" + ("" if proc is None else f" && ProcId == {proc}")
    waiting = (
        [(f"{constraint} && (JobStatus == 1 || JobStatus == 5)", False)] if proc is None else []
    )
    unasked: dict[str, Failure] = {}
    for wanted, finished in (*waiting, (constraint, False), (constraint, True)):
        asked = [entry for entry in entries if entry.name not in unasked]
        with ThreadPoolExecutor(8) as threads:
            answers = [threads.submit(poller.job, entry, wanted, finished) for entry in asked]
        pairs = [(entry, answer.result()) for entry, answer in zip(asked, answers, strict=True)]
        unasked |= {entry.name: answer for entry, answer in pairs if isinstance(answer, Failure)}
        found = [(entry, answer) for entry, answer in pairs if isinstance(answer, dict)]
        if len(found) > 1:
            names = ", ".join(sorted(entry.name for entry, _ in found))
            raise UsageError(
                f"Several schedds have a job {job_id}: {names}. Name one with --schedd."
            )
        if found:
            return found[0]
    for name, failure in unasked.items():
        raise UserError(
            f"Job {job_id} was not found, and {name} cannot be asked ({failure}). {failure.advice}"
        )
    names = ", ".join(sorted(entry.name for entry in entries)) or "any schedd"
    raise NotFound(
        f"There is no job {job_id} in the queue or recent history of {names}. Check its id."
    )
