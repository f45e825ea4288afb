"""The simulated pool, behind the same questions as a real one."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from condorscope.model.ad import Ad, PlainAd
from condorscope.sources.access import AdKind, ScheddAddress
from condorscope.sources.demo import daemons, jobs
from condorscope.sources.demo.slots import slot_ads
from condorscope.sources.demo.world import Stream, World, build_world
from condorscope.sources.expressions import satisfies

_JOBS_PER_PAGE = 10_000
_COLLECTOR_ADS = {
    AdKind.SLOT: slot_ads,
    AdKind.SCHEDD: daemons.schedd_ads,
    AdKind.NEGOTIATOR: daemons.negotiator_ads,
    AdKind.COLLECTOR: daemons.collector_ads,
    AdKind.SUBMITTER: daemons.submitter_ads,
    AdKind.ACCOUNT: daemons.account_ads,
}


def _matching(ads: Iterable[jobs.Values], constraint: str) -> Iterator[Ad]:
    return (ad for ad in map(PlainAd, ads) if satisfies(ad, constraint))


@dataclass(frozen=True)
class SimulatedPool:
    cores: int
    seed: int
    stopped_at: float | None = None

    @property
    def world(self) -> World:
        return build_world(self.cores, self.seed)

    def as_of(self, schedd: ScheddAddress | None = None) -> float:
        return self.stopped_at or time.time()

    def _streams(self, schedd: ScheddAddress) -> list[Stream]:
        return [stream for stream in self.world.streams if stream.schedd == schedd.name]

    def collector_ads(
        self, collector: str, kind: AdKind, attributes: Sequence[str], constraint: str = "true"
    ) -> Iterable[Ad]:
        return _matching(_COLLECTOR_ADS[kind](self.world, self.as_of()), constraint)

    def job_groups(self, schedd: ScheddAddress) -> list[tuple[Ad, int]]:
        now = self.as_of()
        groups: list[tuple[Ad, int]] = []
        for stream in self._streams(schedd):
            counts = Counter(status for _, status in jobs.queued_jobs(stream, now))
            groups += [
                (PlainAd({"Owner": stream.workload.owner, "JobStatus": status}), count)
                for status, count in counts.items()
            ]
            if stream.workload.in_dag:
                groups.append((PlainAd(jobs.dagman_ad(stream, now)), 1))
        return groups

    def factory_ads(self, schedd: ScheddAddress) -> list[Ad]:
        streams = filter(jobs.unmaterialized_jobs, self._streams(schedd))
        return [PlainAd(jobs.factory_ad(stream)) for stream in streams]

    def _job_ads(self, schedd: ScheddAddress) -> Iterator[jobs.Values]:
        now, world = self.as_of(), self.world
        for stream in self._streams(schedd):
            if stream.workload.in_dag:
                yield jobs.dagman_ad(stream, now)
            for job, status in jobs.queued_jobs(stream, now):
                yield jobs.job_ad(world, job, status, now)

    def job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        constraint: str = "true",
        expected_jobs: int = 0,
    ) -> Iterator[list[Ad]]:
        ads = _matching(self._job_ads(schedd), constraint)
        yield list(islice(ads, _JOBS_PER_PAGE))
        while page := list(islice(ads, _JOBS_PER_PAGE)):
            yield page
