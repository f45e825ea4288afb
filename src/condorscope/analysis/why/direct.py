"""The answer with no server: straight from the pool."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from condorscope.analysis.why.answer import Why
from condorscope.analysis.why.one_job import explain, needs_slots
from condorscope.analysis.why.situation import pool_facts, situation
from condorscope.collect.freshness import Reading, Source
from condorscope.collect.intake import Intake
from condorscope.collect.match_reads import read_limits, read_slot_ads, read_update_interval
from condorscope.collect.on_demand import read_finished_ad, read_queued_ads
from condorscope.collect.plan import plan_live
from condorscope.collect.readings import QueueCounts, read_pool
from condorscope.collect.roster import Entry, Roster
from condorscope.collect.snapshot import Mode, PoolState, ScheddState, Snapshot
from condorscope.collect.workers import Workers
from condorscope.model.failure import Cause, Failure, NotFound, SourceError, UsageError, UserError
from condorscope.settings.schema import PoolSettings, Settings
from condorscope.sources.access import PoolAccess

T = TypeVar("T")
# A negotiator in the middle of a cycle answers nobody.
_NEGOTIATOR_SECONDS = 5


@dataclass(frozen=True)
class _Asker:
    access: PoolAccess
    settings: Settings
    workers: Workers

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
            said = self.ask(read_update_interval, reading.collector.address).last
            interval = said.value if said else None
        limits = pool.limits
        if address := next((n.daemon.address for n in reading.negotiators), None):
            limits = self.ask(read_limits, address, deadline=_NEGOTIATOR_SECONDS)
        collector = next(iter(pool.collectors))
        ads = self.ask(read_slot_ads, collector, (), deadline=10 * self.settings.query_deadline)
        return replace(pool, slot_ads=ads, limits=limits, update_interval=interval)

    def job(self, entry: Entry, constraint: str, finished: bool) -> dict[str, str] | Failure | None:
        if entry.address is None:
            return Failure(Cause.NOT_ADVERTISED)
        if finished:
            past = self.ask(read_finished_ad, entry.address, constraint).last
            return past.value if past else None
        queued = self.ask(read_queued_ads, entry.address, Intake(), constraint)
        return next(iter(queued.last.value.ads), None) if queued.last else queued.failure


def why_directly(settings: Settings, cluster: int, proc: int | None, schedd: str | None) -> Why:
    """With no proc, the cluster's first job that waits, or else its first."""
    job_id = str(cluster) if proc is None else f"{cluster}.{proc}"
    with Workers(max(settings.workers, 8)) as workers:
        try:
            plan = plan_live(settings, workers)
        except SourceError as error:
            raise UserError(
                f"No pool found: {error.failure.detail}. {error.failure.advice}"
            ) from None
        asker = _Asker(plan.access, settings, workers)
        pools = [asker.pool(pool) for pool in plan.pools]
        if failures := [
            p.ads.failure for p in pools if p.ads.failure and not any(q.ads.last for q in pools)
        ]:
            raise UserError(f"The collector gives no answer ({failures[0]}). {failures[0].advice}")
        roster = Roster([pool.name for pool in pools], [schedd] if schedd else plan.schedds, 0)
        for pool in pools:
            if pool.ads.last:
                roster.update(pool.name, [known.daemon for known in pool.ads.last.value.schedds], 0)
        entry, ad = _find(asker, roster.entries, job_id, cluster, proc)
        counts = Source[QueueCounts]().answered(
            Reading(QueueCounts(None, [], {}), None, math.inf), 0
        )
        state = ScheddState(entry.name, roster.pools_of(entry), entry.address, counts, Source())
        if waits := needs_slots(ad):
            pools = [asker.with_slot_ads(p) if p.name in state.pools else p for p in pools]
        snapshot = Snapshot(Mode.LIVE, tuple(pools), (state,))
        facts = [
            (
                pool,
                pool_facts(
                    snapshot, pool, pool.slot_ads.last.value if pool.slot_ads.last else None
                ),
            )
            for pool in pools
            if waits
        ]
        arguments = plan.access, ad, entry.name, situation(snapshot, state, facts)
        return workers.for_viewer(explain, *arguments, deadline=settings.search.seconds)[0]


def _find(
    asker: _Asker, entries: list[Entry], job_id: str, cluster: int, proc: int | None
) -> tuple[Entry, dict[str, str]]:
    constraint = f"ClusterId == {cluster}" + ("" if proc is None else f" && ProcId == {proc}")
    waiting = (
        [(f"{constraint} && (JobStatus == 1 || JobStatus == 5)", False)] if proc is None else []
    )
    unasked: dict[str, Failure] = {}
    for wanted, finished in (*waiting, (constraint, False), (constraint, True)):
        asked = [entry for entry in entries if entry.name not in unasked]
        with ThreadPoolExecutor(8) as threads:
            answers = [threads.submit(asker.job, entry, wanted, finished) for entry in asked]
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
