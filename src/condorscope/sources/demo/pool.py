"""The simulated pool, behind the same questions as a real one."""

import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from condorscope.model.ads.ad import Ad, PlainAd
from condorscope.model.history import HistoryKind
from condorscope.model.vocabulary import JOB_STATUSES
from condorscope.sources.demo import daemons, history, jobs
from condorscope.sources.demo.constraint_filter import ConstraintFilter
from condorscope.sources.demo.slots import slot_ads
from condorscope.sources.demo.stuck import stuck_ads
from condorscope.sources.demo.world import SimulatedWorld, SubmissionStream, build_world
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
_COLLECTOR_ADS = {
    AdKind.NEGOTIATOR: daemons.negotiator_ads,
    AdKind.COLLECTOR: daemons.collector_ads,
    AdKind.SUBMITTER: daemons.submitter_ads,
    AdKind.ACCOUNT: daemons.account_ads,
}


def _projected(ad: jobs.Values, attributes: Sequence[str]) -> jobs.Values:
    return {name: ad[name] for name in attributes if name in ad} if attributes else ad


def _trimmed(ad: jobs.Values, wanted: set[str]) -> Ad:
    """Keeps the attributes with these lower-case names, or all if one may refer to others."""
    kept = {name: value for name, value in ad.items() if name.lower() in wanted}
    return PlainAd(ad if any(map(jobs.is_expression, kept.values())) else kept)


@dataclass(frozen=True)
class SimulatedPool:
    """The `PoolAccess` of the demo. With `stopped_at`, it shows the pool at that time."""

    cores: int
    seed: int
    stopped_at: float | None = None

    @property
    def world(self) -> SimulatedWorld:
        return build_world(self.cores, self.seed)

    def as_of(self, schedd: ScheddAddress | None = None) -> float:
        return self.stopped_at or time.time()

    def _streams(self, schedd: ScheddAddress) -> list[SubmissionStream]:
        return [stream for stream in self.world.streams if stream.schedd == schedd.name]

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
        now = self.as_of()
        groups: list[tuple[Ad, int]] = []
        for stream in self._streams(schedd):
            counts = jobs.count_by_status(stream, now)
            groups += [
                (PlainAd({"Owner": stream.workload.owner, "JobStatus": status}), count)
                for status, count in counts.items()
            ]
            groups += ((PlainAd(ad), 1) for ad in jobs.dagman_ads(self.world, stream, now))
        return groups + [(PlainAd(ad), 1) for ad in stuck_ads(self.world, schedd.name, now)]

    def factory_ads(self, schedd: ScheddAddress) -> list[Ad]:
        streams = filter(jobs.unmaterialized_jobs, self._streams(schedd))
        return [PlainAd(jobs.factory_ad(stream)) for stream in streams]

    def whole_job(self, schedd: ScheddAddress, constraint: str) -> Ad | None:
        return next((ad for page in self.job_pages(schedd, (), constraint) for ad in page), None)

    def like_jobs(
        self, schedd: ScheddAddress, constraint: str, attributes: Sequence[str]
    ) -> list[LikeJobs]:
        now, world, ad_filter = self.as_of(), self.world, ConstraintFilter(constraint)
        statuses = [s for s in (jobs.IDLE, jobs.HELD) if ad_filter.may_pass({"JobStatus": s})]
        alike = [(ad, 1) for ad in stuck_ads(world, schedd.name, now)]
        for stream in self._streams(schedd):
            alike += ((ad, 1) for ad in jobs.dagman_ads(world, stream, now))
            alike += jobs.waiting_alike(world, stream, now, statuses)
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
        world, (part, parts) = self.world, query.part
        ads: list[Ad] = []
        for job in history.finished_jobs(self._streams(schedd), self.as_of()):
            ids = jobs.identity(world, job)
            stops = query.stop_at and query.stop_at.global_job_id == ids["GlobalJobId"]
            if query.kind is HistoryKind.EPOCHS:
                records = history.epoch_ads(world, job)
                if stops and query.stop_at:
                    records = records[: len(records) - (query.stop_at.attempt or 1)]
            else:
                records = [] if stops else [history.history_ad(world, job)]
            if (job.lane.proc_id + job.round_number) % parts == part:
                ads += (PlainAd(_projected(record, attributes)) for record in records)
            if stops or len(ads) >= query.limit:
                break
        return ads[: query.limit]

    def history_limits(self, schedd: ScheddAddress) -> HistoryLimits:
        return HistoryLimits(scanned_records=2 * 10**9, file_bytes=2**40)

    def history_files(self, schedd: ScheddAddress) -> dict[HistoryKind, Path]:
        return {}

    def _job_ads(self, schedd: ScheddAddress, ad_filter: ConstraintFilter) -> Iterator[jobs.Values]:
        now, world = self.as_of(), self.world
        yield from stuck_ads(world, schedd.name, now)
        for stream in self._streams(schedd):
            yield from jobs.dagman_ads(world, stream, now)
            clusters = (jobs.cluster_of(world, stream, n) for n in jobs.queued_rounds(stream, now))
            owner = {"Owner": stream.workload.owner}
            if not any(ad_filter.may_pass({"ClusterId": cluster, **owner}) for cluster in clusters):
                continue
            for lane in stream.lanes:
                if ad_filter.may_pass({"ProcId": lane.proc_id}):
                    for job, status in jobs.queued_jobs(lane, now):
                        yield jobs.job_ad(world, job, status, now)

    def job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        constraint: str = "true",
        expected_jobs: int = 0,
    ) -> Iterator[list[Ad]]:
        ad_filter = ConstraintFilter(constraint)
        ads = ad_filter.passing(self._job_ads(schedd, ad_filter))
        yield list(islice(ads, _JOBS_PER_PAGE))
        while page := list(islice(ads, _JOBS_PER_PAGE)):
            yield page

    def _single_ads(self, schedd: ScheddAddress, now: float) -> Iterator[jobs.Values]:
        """The few jobs that belong to no stream's lanes."""
        yield from stuck_ads(self.world, schedd.name, now)
        for stream in self._streams(schedd):
            yield from jobs.dagman_ads(self.world, stream, now)

    def changed_job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        since: QueuePosition,
        expected_jobs: int,
    ) -> Iterator[list[Ad]]:
        now, world = self.as_of(), self.world
        ads = list(self._single_ads(schedd, now))
        for stream in self._streams(schedd):
            changed = jobs.changed_jobs(stream, since.read_at, now)
            ads += (jobs.job_ad(world, job, status, now) for job, status in changed)
        yield list(map(PlainAd, ads))

    def job_statuses(
        self, schedd: ScheddAddress, owners: Mapping[str, Collection[str]], since: QueuePosition
    ) -> list[JobStatusRow]:
        now = self.as_of()
        rows = [status_row(ad) for ad in next(self.changed_job_pages(schedd, (), since, 0))]
        for stream in self._streams(schedd):
            for code, status in JOB_STATUSES.items():
                if stream.workload.owner in owners.get(status, ()):
                    ids = jobs.ids_with_status(self.world, stream, code, now)
                    rows += (JobStatusRow(*each, status) for each in ids)
        return rows
