"""What is in the simulated pool's queues at one moment, from its streams and its stories alike."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from condorscope.sources.demo.constraint_filter import ConstraintFilter
from condorscope.sources.demo.job_ads import EARLY_HOLDS, queued_ad
from condorscope.sources.demo.jobs import HELD, RUNNING, SimulatedJob, Values
from condorscope.sources.demo.machines import SimulatedMachine
from condorscope.sources.demo.stories import story_work
from condorscope.sources.demo.timetable import (
    RunningInStream,
    Timetable,
    cluster_of,
    count_by_status,
    queue_of,
    queued_rounds,
)
from condorscope.sources.demo.workloads import Workload
from condorscope.sources.demo.world import JobLane, SimulatedWorld, SubmissionStream


class SimulatedQueue:
    """One schedd's queue at one moment."""

    def __init__(self, world: SimulatedWorld, schedd: str, now: float) -> None:
        self._now, self._work = now, story_work(world, now, now, schedd)
        self._streams = [stream for stream in world.streams if stream.schedd == schedd]
        every = (job for work in self._work for job in work.jobs)
        self._story_jobs = [job for job in every if job.status_at(now)]

    @cached_property
    def dagman_ads(self) -> list[Values]:
        runs = (run for work in self._work for run in work.dag_runs)
        return [run.ad(self._now) for run in runs if run.starts_at <= self._now < run.leaves_at]

    def story_ads(self) -> list[Values]:
        """Returns the ads of the few jobs that belong to no stream, DAGMan's among them."""
        return [*self.dagman_ads, *(queued_ad(job, self._now) for job in self._story_jobs)]

    def counts(self) -> Counter[tuple[Workload, int]]:
        """Counts the jobs but DAGMan's, by their workload and their JobStatus."""
        now = self._now
        counts = Counter(
            (job.cluster.workload, job.status_at(now) or 0) for job in self._story_jobs
        )
        for stream in self._streams:
            for status, jobs in count_by_status(stream, now).items():
                counts[stream.workload, status] += jobs
        return counts

    def factory_ads(self) -> Iterator[Values]:
        """Yields the ad of each cluster that has jobs yet to be materialized."""
        for cluster in dict.fromkeys(job.cluster for job in self._story_jobs):
            if total := cluster.attributes.get("TotalSubmitProcs"):
                ids = {"Owner": cluster.workload.owner, "ClusterId": cluster.id}
                yield ids | {"JobMaterializeNextProcId": cluster.size, "TotalSubmitProcs": total}

    def ads(self, ad_filter: ConstraintFilter) -> Iterator[Values]:
        """Yields the jobs' ads. It only skips those that the filter rules out early."""
        now = self._now
        yield from self.story_ads()
        for stream in self._streams:
            owner = {"Owner": stream.workload.owner}
            for number in queued_rounds(stream, now) if ad_filter.may_pass(owner) else ():
                if ad_filter.may_pass({"ClusterId": cluster_of(stream, number).id}):
                    table = Timetable(stream, range(number, number + 1))
                    jobs = table.jobs(table.statuses(now) > 0)
                    if "ProcId" in ad_filter.attributes:
                        jobs = (job for job in jobs if ad_filter.may_pass({"ProcId": job.proc_id}))
                    yield from (queued_ad(job, now) for job in jobs)

    def changed_ads(self, since: float) -> Iterator[Values]:
        """Yields the ads of the jobs that have started or were submitted since then, and others."""
        yield from self.story_ads()
        for stream in self._streams:
            statuses = (table := queue_of(stream, self._now)).statuses(self._now)
            entered = np.where(statuses == RUNNING, table.starts, table.submitted)
            changed = table.jobs((statuses > 0) & (entered >= int(since)))
            yield from (queued_ad(job, self._now) for job in changed)

    def stream_job_ids(self, owners: Collection[str], status: int) -> Iterator[tuple[int, int]]:
        """Yields the cluster and proc id of each job of these owners' streams with the status."""
        for stream in (stream for stream in self._streams if stream.workload.owner in owners):
            has_status = (table := queue_of(stream, self._now)).statuses(self._now) == status
            for number, proc_ids, chosen in zip(
                table.rounds, table.proc_ids, has_status, strict=True
            ):
                cluster_id = cluster_of(stream, number).id
                yield from ((cluster_id, proc_id) for proc_id in proc_ids[chosen].tolist())

    def waiting_alike(self, statuses: Collection[int]) -> Iterator[tuple[Values, int]]:
        """Groups each cluster's waiting jobs by their hold. Yields each group's ad and count."""
        yield from ((ad, 1) for ad in self.story_ads())
        for stream in self._streams:
            all_statuses = (table := queue_of(stream, self._now)).statuses(self._now)
            holds = np.where(all_statuses == HELD, table.salts % len(EARLY_HOLDS), 0)
            for status in statuses:
                for hold in range(len(EARLY_HOLDS)):
                    alike = (all_statuses == status) & (holds == hold)
                    firsts = table.jobs(alike & (alike.cumsum(axis=1) == 1))
                    counts = filter(None, alike.sum(axis=1).tolist())
                    for job, count in zip(firsts, counts, strict=True):
                        yield queued_ad(job, self._now), count


class JobsOnMachines:
    """The jobs that each machine runs at one moment."""

    def __init__(self, world: SimulatedWorld, now: float) -> None:
        self._world, self._now = world, now
        jobs = (job for work in story_work(world, now, now) for job in work.jobs)
        self._of_stories = {job.lane: job for job in jobs if job.status_at(now) == RUNNING}
        self._of_streams: dict[SubmissionStream, RunningInStream] = {}

    def jobs_on(self, machine: SimulatedMachine) -> list[SimulatedJob]:
        return [job for lane in self._world.lanes[machine.number] if (job := self._job_in(lane))]

    def _job_in(self, lane: JobLane) -> SimulatedJob | None:
        if (stream := lane.stream) is None:
            return self._of_stories.get(lane)
        if stream not in self._of_streams:
            self._of_streams[stream] = RunningInStream(stream, self._now)
        return self._of_streams[stream].job_in(lane)
