"""The simulated pool, behind the same questions as a real one."""

import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from condorscope.model.ads.ad import Ad, PlainAd
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.model.history import HistoryKind
from condorscope.model.vocabulary import JOB_STATUSES
from condorscope.sources.demo import daemons, history
from condorscope.sources.demo.constraint_filter import ConstraintFilter
from condorscope.sources.demo.job_ads import is_expression
from condorscope.sources.demo.jobs import HELD, IDLE, SimulatedJob, Values
from condorscope.sources.demo.queues import SimulatedQueue
from condorscope.sources.demo.slots import slot_ads
from condorscope.sources.demo.world import SimulatedWorld, build_world
from condorscope.sources.htcondor.job_grouping import group_locally
from condorscope.sources.htcondor.pool_access import (
    AdKind,
    HistoryLimits,
    HistoryQuery,
    JobStatusRow,
    LikeJobs,
    QueuePosition,
    ScheddAddress,
    status_row,
)

_JOBS_PER_PAGE = 10_000
# What a listing of a history asks for. It is answered without making whole ads.
_LISTED = {
    *("GlobalJobId", "ClusterId", "ProcId", "NumShadowStarts"),
    *("EnteredCurrentStatus", "EpochWriteDate"),
}
_COLLECTOR_ADS = {
    AdKind.NEGOTIATOR: daemons.negotiator_ads,
    AdKind.COLLECTOR: daemons.collector_ads,
    AdKind.SUBMITTER: daemons.submitter_ads,
    AdKind.ACCOUNT: daemons.account_ads,
}


def _projected(ad: Values, attributes: Sequence[str]) -> Values:
    return {name: ad[name] for name in attributes if name in ad} if attributes else ad


def _trimmed(ad: Values, wanted: set[str]) -> Ad:
    """Keeps the attributes with these lower-case names, or all if one may refer to others."""
    kept = {name: value for name, value in ad.items() if name.lower() in wanted}
    return PlainAd(ad if any(map(is_expression, kept.values())) else kept)


def _history_records(job: history.FinishedJob, kind: HistoryKind, is_listing: bool) -> list[Values]:
    """Returns a finished job's records in one kind of history, the newest first."""
    if not isinstance(job, SimulatedJob):
        return [history.history_ad(job)] if kind is HistoryKind.JOBS else []
    if kind is HistoryKind.JOBS and not is_listing:
        return [history.history_ad(job)]
    spans = list(enumerate(history.attempt_spans(job), 1))[::-1]
    if not is_listing:
        return [history.epoch_ad(job, *span) for _, span in spans]
    ids = {"GlobalJobId": job.global_job_id, "ClusterId": job.cluster.id, "ProcId": job.proc_id}
    if kind is HistoryKind.JOBS:
        return [ids | {"NumShadowStarts": len(spans), "EnteredCurrentStatus": job.ends_at}]
    return [
        ids | {"NumShadowStarts": number, "EnteredCurrentStatus": start, "EpochWriteDate": end}
        for number, (start, end) in spans
    ]


@dataclass(frozen=True)
class SimulatedPool:
    """The `PoolAccess` of the demo. With `stopped_at`, it shows the pool at that time."""

    cores: int
    seed: int
    stopped_at: float | None = None
    # The time from which its stories count, in epoch seconds. It is a multiple of ten minutes.
    origin: int = 1_735_689_600

    @property
    def world(self) -> SimulatedWorld:
        return build_world(self.cores, self.seed, self.origin)

    def as_of(self, schedd: ScheddAddress | None = None) -> float:
        return self.stopped_at or time.time()

    def _queue(self, schedd: ScheddAddress) -> SimulatedQueue:
        if daemons.is_hanging(self.world, schedd.name, now := self.as_of()):
            raise SourceError(Cause.TIMED_OUT)
        return SimulatedQueue(self.world, schedd.name, now)

    def collector_ads(
        self, collector: str, kind: AdKind, attributes: Sequence[str], constraint: str = "true"
    ) -> Iterable[Ad]:
        ad_filter = ConstraintFilter(constraint)
        if kind is AdKind.SLOT:
            return ad_filter.passing(slot_ads(self.world, self.as_of(), ad_filter))
        if kind is AdKind.SCHEDD:
            return ad_filter.passing(daemons.schedd_ads(self.world, self.as_of(), ad_filter))
        return ad_filter.passing(_COLLECTOR_ADS[kind](self.world, self.as_of()))

    def job_groups(self, schedd: ScheddAddress) -> list[tuple[Ad, int]]:
        queue = self._queue(schedd)
        groups: list[tuple[Ad, int]] = [(PlainAd(ad), 1) for ad in queue.dagman_ads]
        for (workload, status), count in queue.counts().items():
            groups.append((PlainAd({"Owner": workload.owner, "JobStatus": status}), count))
        return groups

    def factory_ads(self, schedd: ScheddAddress) -> list[Ad]:
        return list(map(PlainAd, self._queue(schedd).factory_ads()))

    def whole_job(self, schedd: ScheddAddress, constraint: str) -> Ad | None:
        return next((ad for page in self.job_pages(schedd, (), constraint) for ad in page), None)

    def like_jobs(
        self, schedd: ScheddAddress, constraint: str, attributes: Sequence[str]
    ) -> list[LikeJobs]:
        ad_filter = ConstraintFilter(constraint)
        statuses = [status for status in (IDLE, HELD) if ad_filter.may_pass({"JobStatus": status})]
        alike = self._queue(schedd).waiting_alike(statuses)
        wanted = {name.lower() for name in (*attributes, "ClusterId", "ProcId")}
        met = (
            (_trimmed(ad, wanted), count) for ad, count in alike if ad_filter.passes(PlainAd(ad))
        )
        return group_locally(met, attributes)

    def daemon_settings(self, address: str, pattern: str, within: str | None) -> dict[str, str]:
        return {
            name: value for name, value in daemons.SETTINGS.items() if re.fullmatch(pattern, name)
        }

    def running_caps(self, schedd: ScheddAddress) -> list[Ad]:
        return []

    def priorities(self, negotiator: str, within: str | None) -> list[Ad]:
        return []

    def history(
        self, schedd: ScheddAddress, query: HistoryQuery, attributes: Sequence[str]
    ) -> list[Ad]:
        (part, parts), stop_at = query.part, query.stop_at
        is_listing = bool(attributes) and _LISTED.issuperset(attributes)
        ads: list[Ad] = []
        for job in history.finished_jobs(self.world, schedd.name, self.as_of()):
            stops = stop_at and stop_at.global_job_id == job.global_job_id
            if job.leaves_at % parts == part:
                records = _history_records(job, query.kind, is_listing)
                if stops and stop_at:
                    records = records[: len(records) - (stop_at.attempt or 1)]
                ads += (PlainAd(_projected(record, attributes)) for record in records)
            if stops or len(ads) >= query.limit:
                break
        return ads[: query.limit]

    def history_limits(self, schedd: ScheddAddress) -> HistoryLimits:
        return HistoryLimits(scanned_records=2 * 10**9, file_bytes=2**40)

    def history_files(self, schedd: ScheddAddress) -> dict[HistoryKind, Path]:
        return {}

    def job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        constraint: str = "true",
        expected_jobs: int = 0,
    ) -> Iterator[list[Ad]]:
        ad_filter = ConstraintFilter(constraint)
        ads = ad_filter.passing(self._queue(schedd).ads(ad_filter))
        yield list(islice(ads, _JOBS_PER_PAGE))
        while page := list(islice(ads, _JOBS_PER_PAGE)):
            yield page

    def changed_job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        since: QueuePosition,
        expected_jobs: int,
    ) -> Iterator[list[Ad]]:
        yield list(map(PlainAd, self._queue(schedd).changed_ads(since.read_at)))

    def job_statuses(
        self, schedd: ScheddAddress, owners: Mapping[str, Collection[str]], since: QueuePosition
    ) -> list[JobStatusRow]:
        queue = self._queue(schedd)
        rows = [status_row(PlainAd(ad)) for ad in queue.changed_ads(since.read_at)]
        for code, status in JOB_STATUSES.items():
            ids = queue.stream_job_ids(owners.get(status, ()), code)
            rows += (JobStatusRow(*each, status) for each in ids)
        return rows
