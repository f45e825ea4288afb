"""Finds the schedds and their jobs, for a command that has no server to ask."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import pyarrow as pa

from condorscope.collect.direct_options import DirectOptions
from condorscope.collect.freshness import Reading, Source
from condorscope.collect.intake import AdIntake
from condorscope.collect.lookups import read_finished_ad, read_queued_ad
from condorscope.collect.own_pool import own_collectors
from condorscope.collect.pool.reads import read_schedds
from condorscope.collect.schedd.roster import ExpectedSchedd, ScheddRoster
from condorscope.model.ads.ad import text
from condorscope.model.causes import Cause, Failure
from condorscope.model.daemons import Daemon
from condorscope.model.errors import (
    NotFound,
    SourceError,
    Unavailable,
    UserError,
    refuse_short_schedd,
    several_schedds,
)
from condorscope.model.history import HistoryKind
from condorscope.model.jobs.job import JOB_ATTRIBUTES
from condorscope.model.tables import Row, rows_of
from condorscope.model.units.times import DAY
from condorscope.runtime.parallel import side_by_side
from condorscope.runtime.workers import WorkerPool
from condorscope.sources.classad.to_texts import texts_of
from condorscope.sources.htcondor.live import own_schedd
from condorscope.sources.htcondor.pool_access import (
    AdKind,
    HistoryQuery,
    PoolAccess,
    ScheddAddress,
)

T = TypeVar("T")
# In a pool with more schedds, most are other people's, and many cannot be reached from here.
FEW_SCHEDDS = 5
_MOST_FINISHED = 200_000
log = logging.getLogger(__name__)


def answered(value: T) -> Source[T]:
    # It outlasts any command. Only a dump's reading is good for ever.
    return Source[T]().answered(Reading(value, time.time(), 365 * DAY), 0)


def _read_jobs(
    access: PoolAccess, schedd: ScheddAddress, intake: AdIntake, constraint: str
) -> list[Row]:
    pages = access.job_pages(schedd, JOB_ATTRIBUTES, constraint)
    queued = [intake.queued(texts_of(page)) for page in pages]
    query = HistoryQuery(HistoryKind.JOBS, _MOST_FINISHED, constraint=constraint)
    finished = intake.rows(texts_of(access.history(schedd, query, JOB_ATTRIBUTES)))
    jobs = {row["global_job_id"]: row for row in rows_of(pa.concat_tables([*queued, finished]))}
    return sorted(jobs.values(), key=lambda row: (row["cluster_id"], row["proc_id"]))


@dataclass(frozen=True)
class LocatedAd:
    """A job's whole ad, and the schedd that has it."""

    schedd: str
    pool: str
    ad: dict[str, str]
    in_queue: bool


def _read_schedds_with_jobs(access: PoolAccess, collector: str, owner: str) -> set[str | None]:
    ads = access.collector_ads(collector, AdKind.SUBMITTER, ("Name", "ScheddName"))
    # A submitter is OWNER@DOMAIN, or GROUP.OWNER@DOMAIN.
    named = ((f".{(text(ad, 'Name') or '').rpartition('@')[0]}", ad) for ad in ads)
    return {text(ad, "ScheddName") for user, ad in named if user.endswith(f".{owner}")}


class DirectSchedds:
    """The schedds of the pools. It raises UserError if no pool answers, and none runs here."""

    def __init__(self, access: PoolAccess, options: DirectOptions, workers: WorkerPool) -> None:
        self.access, self.options, self.workers = access, options, workers
        self._is_own_pool = not options.pools
        self.collectors = dict(options.pools or self._own_pool())
        self._roster = ScheddRoster(list(self.collectors), options.schedds or None, 0)
        self._listed: set[str] = set()
        self.own_name: str | None = None
        # By pool, the collector that answered, and why none did.
        self.answering: dict[str, str] = {}
        self.pool_failures: dict[str, Failure] = {}
        self.locate()
        if not self.answering and not self.own_name:
            failure = next(iter(self.pool_failures.values()))
            raise Unavailable(f"The collector gives no answer ({failure}). {failure.advice}")
        # By name, the schedds on which a job was found.
        self._used: dict[str, ExpectedSchedd] = {}

    def _own_pool(self) -> dict[str, tuple[str, ...]]:
        try:
            collectors = own_collectors(self.workers)
        except SourceError as error:
            raise UserError(
                f"No pool found: {error.failure.detail}. {error.failure.advice}"
            ) from None
        return {collectors[0]: collectors}

    def ask(
        self, function: Callable[..., T], *arguments: object, deadline: float | None = None
    ) -> Source[T]:
        """Calls `function(access, *arguments)` in a worker."""
        seconds = deadline or self.options.deadline
        try:
            answer = self.workers.call(function, self.access, *arguments, deadline=seconds)
        except SourceError as error:
            return Source(failure=error.failure)
        return answered(answer.value)

    def locate(self) -> None:
        """Finds where each schedd listens now. A restart can change that."""
        own = self.workers.call(own_schedd, deadline=30).value if self._is_own_pool else None
        self.own_name = own.name if own else None
        for pool, collectors in self.collectors.items():
            self.answering.pop(pool, None)
            listed: list[Daemon] = []
            for collector in collectors:
                said = self.ask(read_schedds, collector)
                if said.last:
                    self.answering[pool], listed = collector, [s.daemon for s in said.last.value]
                    self.pool_failures.pop(pool, None)
                    break
                self.pool_failures[pool] = said.failure or Failure(Cause.OVERDUE)
            if own:
                # Its own word is newer than the collector's, and is there when that is down.
                listed = [*(daemon for daemon in listed if daemon.name != own.name), own]
            self._roster.update(pool, listed, 0)
            self._listed.update(daemon.name for daemon in listed)

    def pool_of(self, entry: ExpectedSchedd) -> str:
        return self._roster.pools_of(entry)[0]

    def named(self, schedd: str | None) -> list[ExpectedSchedd]:
        """The schedds with that name, or all. One that no pool lists has no address."""
        for name in (schedd, *self.options.schedds):
            refuse_short_schedd(name, self._listed)
        named = [e for e in self._roster.entries if not schedd or e.name.lower() == schedd.lower()]
        return named or ([ExpectedSchedd(schedd)] if schedd else [])

    def likely(self, schedd: str | None, owner: str | None = None) -> list[ExpectedSchedd]:
        """The schedds that a user means. On an access point of a large pool, that is not all.

        It is then this host's own, and those on which the collector knows of the owner's jobs.
        """
        entries = self.named(schedd)
        if len(entries) <= FEW_SCHEDDS or not any(e.name == self.own_name for e in entries):
            return entries
        names = {self.own_name}
        for collector in self.answering.values() if owner else ():
            said = self.ask(_read_schedds_with_jobs, collector, owner).last
            names |= said.value if said else set()
        return [entry for entry in entries if entry.name in names]

    def use(self, entry: ExpectedSchedd) -> None:
        """Notes the schedd that a name means from now on, since two pools can have namesakes."""
        self._used[entry.name] = entry

    def entry(self, schedd: str) -> ExpectedSchedd:
        return self._used.get(schedd) or self.named(schedd)[0]

    def jobs(self, schedd: str, constraint: str) -> list[Row]:
        """The queued and finished jobs that meet a constraint, on a schedd that `find` used."""
        arguments = self.access, self.entry(schedd).address, self.options.intake, constraint
        seconds = self.options.search_seconds
        return self.workers.for_viewer(_read_jobs, *arguments, deadline=seconds)

    def _read_ad(
        self, entry: ExpectedSchedd, constraint: str, in_queue: bool, since: float | None = None
    ) -> dict[str, str] | Failure | None:
        if entry.address is None:
            return Failure(Cause.NOT_ADVERTISED)
        if not in_queue:
            past = self.ask(read_finished_ad, entry.address, constraint, since).last
            return past.value if past else None
        queued = self.ask(read_queued_ad, entry.address, constraint)
        return queued.last.value if queued.last else queued.failure

    def any_job(self, schedd: str, since: float | None, constraint: str) -> bool:
        """Whether a queued job meets a constraint, or one that ended since then."""
        for in_queue in (True, False):
            found = self._read_ad(self.entry(schedd), constraint, in_queue, since)
            if isinstance(found, Failure):
                raise Unavailable(f"{schedd} cannot be asked ({found}).")
            if found:
                return True
        return False

    def find(self, job_id: str, schedd: str | None, is_strict: bool = False) -> LocatedAd:
        """Finds job 123.0. For a cluster, 123, it finds the first job that waits, or else any.

        An id that several queues have is refused. If it `is_strict`, so is one that is in one
        queue, and that has left another in the last day.
        """
        near, everywhere = self.likely(schedd), self.named(schedd)
        if len(near) < len(everywhere):
            with suppress(NotFound):
                return self._find_among(near, job_id, is_strict)
        return self._find_among(everywhere, job_id, is_strict)

    def _find_among(self, entries: list[ExpectedSchedd], job_id: str, is_strict: bool) -> LocatedAd:
        cluster, _, proc = job_id.partition(".")
        own = f"ClusterId == {int(cluster)}" + (f" && ProcId == {int(proc)}" if proc else "")
        failures: dict[str, Failure] = {}
        found: dict[ExpectedSchedd, LocatedAd] = {}
        for in_queue in (True, False):
            asked = [e for e in entries if e.name not in failures and e not in found]
            asked = asked if is_strict or not found else []
            since = time.time() - DAY if found else None
            read = partial(self._read_ad, constraint=own, in_queue=in_queue, since=since)
            for entry, answer in zip(asked, side_by_side(read, asked), strict=True):
                if isinstance(answer, Failure):
                    failures[entry.name] = answer
                elif answer:
                    found[entry] = LocatedAd(entry.name, self.pool_of(entry), answer, in_queue)
        if len(found) > 1:
            raise several_schedds(job_id, (entry.name for entry in found))
        for entry, located in found.items():
            for name, failure in failures.items():
                log.warning(
                    "%s cannot be asked (%s), and may have a job %s too.", name, failure, job_id
                )
            self.use(entry)
            if located.in_queue and not proc and located.ad.get("JobStatus") not in ("1", "5"):
                waiting = self._read_ad(entry, f"{own} && (JobStatus == 1 || JobStatus == 5)", True)
                return replace(located, ad=waiting) if isinstance(waiting, dict) else located
            return located
        for name, failure in failures.items():
            raise Unavailable(
                f"Job {job_id} was not found, and {name} cannot be asked ({failure}). "
                f"{failure.advice}"
            )
        names = ", ".join(sorted(entry.name for entry in entries)) or "any schedd"
        raise NotFound(
            f"There is no job {job_id} in the queue or recent history of {names}. Check its id."
        )
