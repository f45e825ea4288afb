"""Reads a pool once, for a command that has no server to ask."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa

from condorscope.collect.freshness import Reading, Source
from condorscope.collect.hosts.reads import HostReading, read_hosts
from condorscope.collect.intake import AdIntake
from condorscope.collect.on_demand import read_finished_ad, read_like_jobs, read_queued_ads
from condorscope.collect.plan import WatchPlan, plan_live
from condorscope.collect.pool.match_reads import (
    SlotAds,
    read_limits,
    read_slot_ads,
    read_update_interval,
)
from condorscope.collect.pool.match_schedd import ScheddPolicy, read_schedd_policy
from condorscope.collect.pool.reads import read_pool
from condorscope.collect.schedd.reads import QueueCounts
from condorscope.collect.schedd.roster import ExpectedSchedd, ScheddRoster
from condorscope.collect.snapshot import Mode, PoolState, ScheddState, Snapshot
from condorscope.collect.workers import worker_pool
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import NotFound, SourceError, UsageError, UserError
from condorscope.model.history import HistoryKind
from condorscope.model.jobs.job import JOB_ATTRIBUTES
from condorscope.model.tables import Row, rows_of
from condorscope.model.units.times import DAY
from condorscope.runtime.parallel import side_by_side
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings
from condorscope.settings.sections.pools import PoolSettings
from condorscope.sources.classad.to_texts import texts_of
from condorscope.sources.htcondor.pool_access import (
    HistoryQuery,
    LikeJobs,
    PoolAccess,
    ScheddAddress,
)

T = TypeVar("T")
# A negotiator in the middle of a cycle answers nobody.
_NEGOTIATOR_SECONDS = 5
_HOST_SECONDS = 3
_MOST_FINISHED = 200_000

log = logging.getLogger(__name__)


def _answered(value: T) -> Source[T]:
    # It outlasts any command. Only a dump's reading is good for ever.
    return Source[T]().answered(Reading(value, time.time(), 365 * DAY), 0)


def _read_jobs(access: PoolAccess, schedd: ScheddAddress, constraint: str) -> list[Row]:
    pages = access.job_pages(schedd, JOB_ATTRIBUTES, constraint)
    queued = [AdIntake().queued(texts_of(page)) for page in pages]
    query = HistoryQuery(HistoryKind.JOBS, _MOST_FINISHED, constraint=constraint)
    finished = AdIntake().rows(texts_of(access.history(schedd, query, JOB_ATTRIBUTES)))
    jobs = {row["global_job_id"]: row for row in rows_of(pa.concat_tables([*queued, finished]))}
    return sorted(jobs.values(), key=lambda row: (row["cluster_id"], row["proc_id"]))


@dataclass(frozen=True)
class LocatedAd:
    """A job's whole ad, and the schedd that has it."""

    schedd: str
    pool: str
    ad: dict[str, str]
    in_queue: bool


class DirectPool:
    """The pools in the settings. Slots' ads and workers' metrics are read only when needed."""

    def __init__(self, plan: WatchPlan, settings: Settings, workers: WorkerPool) -> None:
        self.access, self.workers, self._settings = plan.access, workers, settings
        self._pools = [self._read_pool(pool) for pool in plan.pools]
        failure = self._pools[0].ads.failure
        if failure and not any(pool.ads.last for pool in self._pools):
            raise UserError(f"The collector gives no answer ({failure}). {failure.advice}")
        self._roster = ScheddRoster([pool.name for pool in self._pools], plan.schedds, 0)
        for pool in self._pools:
            if pool.ads.last:
                self._roster.update(pool.name, [s.daemon for s in pool.ads.last.value.schedds], 0)
        # By name, the schedds on which a job was found.
        self._used: dict[str, ExpectedSchedd] = {}

    def _ask(
        self, function: Callable[..., T], *arguments: object, deadline: float | None = None
    ) -> Source[T]:
        seconds = deadline or self._settings.query_deadline
        try:
            answer = self.workers.call(function, self.access, *arguments, deadline=seconds)
        except SourceError as error:
            return Source(failure=error.failure)
        return _answered(answer.value)

    def _read_pool(self, pool: PoolSettings) -> PoolState:
        for collector in pool.collectors:
            ads = self._ask(read_pool, collector, ())
            if ads.last:
                break
        greeting: Source[Any] = ads
        return PoolState(pool.name, ads, {collector: greeting}, ads.last is not None)

    def _with_update_interval(self, pool: PoolState) -> PoolState:
        if pool.ads.last is None or pool.update_interval:
            return pool
        collector, interval = pool.ads.last.value.collector, self._settings.machines.update_interval
        if not interval and collector and collector.address:
            said = self._ask(read_update_interval, collector.address, pool.name).last
            interval = said.value if said else None
        return replace(pool, update_interval=interval)

    def _with_slot_ads(self, pool: PoolState) -> PoolState:
        if pool.ads.last is None or not pool.slot_ads.starting:
            return pool
        reading = pool.ads.last.value
        limits = pool.limits
        if address := next((n.daemon.address for n in reading.negotiators), None):
            limits = self._ask(read_limits, address, pool.name, deadline=_NEGOTIATOR_SECONDS)
        collector, seconds = next(iter(pool.collectors)), 10 * self._settings.query_deadline
        ads = self._ask(read_slot_ads, collector, (), deadline=seconds)
        return replace(pool, slot_ads=ads, limits=limits)

    def snapshot_for(self, schedd: str | None, with_slots: bool, with_hosts: bool) -> Snapshot:
        """What a server would know of a schedd on which `find` found a job, and of its pools."""
        entry, hosts = self._used[schedd or ""], self._settings.hosts
        pools, counts = self._roster.pools_of(entry), _answered(QueueCounts(None, [], {}))
        self._pools = [self._with_update_interval(p) if p.name in pools else p for p in self._pools]
        if with_slots:
            self._pools = [self._with_slot_ads(p) if p.name in pools else p for p in self._pools]
        extras: dict[type, Source[Any]] = {}
        if with_hosts and hosts.are_read:
            extras[HostReading] = self._ask(read_hosts, hosts, _HOST_SECONDS)
        others = (other for other in self._roster.entries if other.name != entry.name)
        schedds = tuple(
            ScheddState(each.name, self._roster.pools_of(each), each.address, counts, Source())
            for each in (entry, *others)
        )
        return Snapshot(Mode.LIVE, tuple(self._pools), schedds, extra_sources=extras)

    def slot_ads(self, pool: PoolState) -> SlotAds | None:
        return pool.slot_ads.last.value if pool.slot_ads.last else None

    def _ask_schedd(self, function: Callable[..., T], schedd: ScheddState, *arguments: object) -> T:
        if schedd.address is None:
            raise SourceError(Cause.NOT_ADVERTISED)
        arguments, seconds = (
            (self.access, schedd.address, *arguments),
            self._settings.query_deadline,
        )
        return self.workers.call(function, *arguments, deadline=seconds).value

    def schedd_policy(self, schedd: ScheddState, pool: PoolState) -> ScheddPolicy:
        return self._ask_schedd(read_schedd_policy, schedd, next(iter(pool.collectors)))

    def like_jobs(
        self, schedd: ScheddState, constraint: str, attributes: Sequence[str]
    ) -> list[LikeJobs]:
        return self._ask_schedd(read_like_jobs, schedd, constraint, attributes)

    def jobs(self, schedd: str, constraint: str) -> list[Row]:
        """The queued and finished jobs that meet a constraint, on a schedd that `find` used."""
        arguments = self.access, self._used[schedd].address, constraint
        seconds = self._settings.search.seconds
        return self.workers.for_viewer(_read_jobs, *arguments, deadline=seconds)

    def _read_ad(
        self, entry: ExpectedSchedd, constraint: str, in_queue: bool
    ) -> dict[str, str] | Failure | None:
        if entry.address is None:
            return Failure(Cause.NOT_ADVERTISED)
        if not in_queue:
            past = self._ask(read_finished_ad, entry.address, constraint).last
            return past.value if past else None
        queued = self._ask(read_queued_ads, entry.address, AdIntake(), constraint)
        return next(iter(queued.last.value.ads), None) if queued.last else queued.failure

    def find(self, job_id: str, schedd: str | None) -> LocatedAd:
        """Finds job 123.0. For a cluster, 123, it finds the first job that waits, or else any."""
        named = [e for e in self._roster.entries if not schedd or e.name.lower() == schedd.lower()]
        entries = named or ([ExpectedSchedd(schedd)] if schedd else [])
        cluster, _, proc = job_id.partition(".")
        own = f"ClusterId == {int(cluster)}" + (f" && ProcId == {int(proc)}" if proc else "")
        waiting = [] if proc else [(f"{own} && (JobStatus == 1 || JobStatus == 5)", True)]
        failures: dict[str, Failure] = {}
        for constraint, in_queue in (*waiting, (own, True), (own, False)):
            asked = [entry for entry in entries if entry.name not in failures]
            read = partial(self._read_ad, constraint=constraint, in_queue=in_queue)
            answers = list(zip(asked, side_by_side(read, asked), strict=True))
            failures |= {entry.name: it for entry, it in answers if isinstance(it, Failure)}
            found = [(entry, it) for entry, it in answers if isinstance(it, dict)]
            if len(found) > 1:
                names = ", ".join(sorted(entry.name for entry, _ in found))
                raise UsageError(
                    f"Several schedds have a job {job_id}: {names}. Name one with --schedd."
                )
            for entry, ad in found:
                for name, failure in failures.items():
                    log.warning(
                        "%s cannot be asked (%s), and may have a job %s too.", name, failure, job_id
                    )
                self._used[entry.name] = entry
                return LocatedAd(entry.name, self._roster.pools_of(entry)[0], ad, in_queue)
        for name, failure in failures.items():
            raise UserError(
                f"Job {job_id} was not found, and {name} cannot be asked ({failure}). "
                f"{failure.advice}"
            )
        names = ", ".join(sorted(entry.name for entry in entries)) or "any schedd"
        raise NotFound(
            f"There is no job {job_id} in the queue or recent history of {names}. Check its id."
        )


@contextmanager
def open_direct_pool(settings: Settings) -> Iterator[DirectPool]:
    with worker_pool(max(settings.workers, 8)) as workers:
        try:
            plan = plan_live(settings, workers)
        except SourceError as error:
            raise UserError(
                f"No pool found: {error.failure.detail}. {error.failure.advice}"
            ) from None
        yield DirectPool(plan, settings, workers)
