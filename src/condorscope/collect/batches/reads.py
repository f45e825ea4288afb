"""Reads some jobs of one schedd in groups, from its queue and history, in a worker."""

import math
import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from condorscope.collect.intake import AdIntake
from condorscope.model.ads.ad import Ad, number, text
from condorscope.model.history import HistoryKind
from condorscope.model.jobs import usage
from condorscope.model.jobs.counts import FACTORY_ATTRIBUTES, jobs_to_come
from condorscope.model.jobs.cpu_use import CpuUse
from condorscope.model.jobs.groups import GroupedJobs, JobGroup, ended_since_count, job_group
from condorscope.model.jobs.job import JOB_ATTRIBUTES, JOB_SCHEMA, job_table
from condorscope.model.rows import with_column
from condorscope.model.tables import Row, row_views
from condorscope.model.vocabulary import SCHEDULER_UNIVERSE, Role
from condorscope.sources.classad.evaluated_ads import EvaluatedAds
from condorscope.sources.classad.to_texts import texts_of
from condorscope.sources.htcondor.live import LivePool
from condorscope.sources.htcondor.pool_access import HistoryQuery, ScheddAddress

# Each attribute costs the schedd as much as each other, for every job that it groups.
_GROUPED_BY = (
    *("ClusterId", "JobStatus", "JobBatchName", "HoldReasonCode", "HoldReason", "Owner", "Cmd"),
    *("JobUniverse", "DAGManJobId", "TotalSubmitProcs", "QDate", "UserLog", "JobSuccessExitCode"),
)
_OF_AN_END = (
    *("ExitCode", "ExitBySignal", "ExitSignal"),
    *("CompletionDate", "EnteredCurrentStatus", "LastJobStatus"),
)
_OF_A_RUN = (*usage.USAGE_ATTRIBUTES, "Owner", "ClusterId", "JobBatchName", "DAGManJobId", "Cmd")
_ENDED, _STARTED = (3, 4), "(JobStatus == 2 || JobStatus == 6 || JobStatus == 7)"
_IS_DAGMAN = '(JobUniverse == 7 && regexp("condor_dagman(.exe)?$", Cmd, "i"))'
# Records are in the order in which jobs left, which their dates follow only roughly.
ORDER_SLACK = 600
_MOST_FINISHED = 200_000
_NO_JOBS = pa.Table.from_batches([], JOB_SCHEMA)


class ClusterLog(NamedTuple):
    """The event log of a cluster, and the exit code that is a success in it."""

    path: str
    success_code: int


class QueueGroups(NamedTuple):
    """One reading of a queue."""

    as_of: float
    groups: list[JobGroup]
    # Rows of `Job`.
    dagmen: list[Row]
    logs: dict[int, ClusterLog]

    @property
    def first_with_ended_jobs(self) -> float:
        """The earliest submission of a cluster or a DAG of which some jobs may have ended."""
        sizes: Counter[int | None] = Counter()
        for group in self.groups:
            sizes[group.cluster_id] += group.jobs
        times = [g.submitted_at for g in self.groups if sizes[g.cluster_id] != g.cluster_size]
        times += (job["submitted_at"] for job in self.dagmen)
        return min(filter(None, times), default=math.inf)


class ScheddJobs(NamedTuple):
    """One reading of a schedd's queue and history, with the logs that go on from there."""

    as_of: float
    jobs: GroupedJobs
    logs: dict[int, ClusterLog]


def _rows(ads: Sequence[Ad], schedd: str, intake: AdIntake) -> pa.Table:
    if not ads:
        return _NO_JOBS
    jobs = job_table(EvaluatedAds(texts_of(ads)), intake.naming, time.time())
    return with_column(jobs, "schedd", pa.repeat(schedd, len(jobs)))


def _cpu(job: Mapping[str, Any]) -> CpuUse:
    if job["cpu_efficiency"] is None:
        return CpuUse()
    core_seconds = (job["cores"] or 0) * (job["wall_seconds"] or 0)
    return CpuUse(core_seconds * job["cpu_efficiency"], core_seconds)


def _of_cluster(job: Mapping[str, Any]) -> dict[str, Any]:
    names = "cluster_id", "cluster_size", "submitted_at", "finished_at"
    return {name: job[name] for name in names}


def _queue_in_groups(access: LivePool, schedd: ScheddAddress, constraint: str) -> list[Ad]:
    """All counts come from one query, so that a job which changes its status counts once."""
    ads = [ad for ad, _ in access.grouped_jobs(schedd, constraint, _GROUPED_BY)]
    if any(number(ad, "JobStatus") in _ENDED for ad in ads):
        return [ad for ad, _ in access.grouped_jobs(schedd, constraint, _GROUPED_BY + _OF_AN_END)]
    return ads


def _queued_group(ad: Ad, job: Mapping[str, Any]) -> JobGroup:
    ids = (text(ad, "JobIds") or "0.0").split(" ")
    first, last = (int(each.rpartition(".")[2]) for each in (ids[0], ids[-1]))
    jobs = int(number(ad, "JobCount") or 1)
    return job_group(job, jobs, first_proc=first, last_proc=last, **_of_cluster(job))


def _pending_group(made: Mapping[int | None, int], factory: Ad, job: Mapping[str, Any]) -> JobGroup:
    """The jobs that a factory has yet to make. With a `detail`, it is paused.

    It may have gone on since its ad was read, as far as the queue shows to be `made`.
    """
    next_then = int(number(factory, "JobMaterializeNextProcId") or 0)
    next_now = max(next_then, made.get(job["cluster_id"], 0))
    is_paused = any(number(factory, f"Job{n}Paused") in (-1, 1) for n in ("Materialize", "Factory"))
    reason = text(factory, "JobMaterializePauseReason") or "its factory is paused"
    group = job_group(job, max(0, jobs_to_come(factory) - next_now + next_then), **_of_cluster(job))
    return group._replace(
        progress="pending",
        first_proc=next_now,
        finished_at=None,
        detail=reason if is_paused else None,
    )


def _left_by_then(finished: Iterable[Mapping[str, Any]], queue: Sequence[JobGroup]) -> list[Row]:
    """Drops the jobs that ended after the queue was read, since they are counted there too.

    The queue is read in groups, without ids. But a cluster's size says how many had left by then,
    and those are its oldest records.
    """
    room: dict[int | None, float] = {}
    for group in queue:
        room.setdefault(group.cluster_id, group.cluster_size or math.inf)
        room[group.cluster_id] -= group.jobs
    kept: list[Row] = []
    for job in reversed(list(finished)):
        room[job["cluster_id"]] = left = room.get(job["cluster_id"], math.inf) - 1
        kept += [dict(job)] if left >= 0 else []
    return kept


def read_queue(
    access: LivePool, schedd: ScheddAddress, intake: AdIntake, constraint: str
) -> QueueGroups:
    """Reads the queued jobs that meet a constraint."""
    factories = access.factories(schedd, constraint, (*_GROUPED_BY, *FACTORY_ATTRIBUTES))
    as_of, grouped = time.time(), _queue_in_groups(access, schedd, constraint)

    def singly(which: str, attributes: Sequence[str], is_there: bool) -> list[Ad]:
        pages = access.job_pages(schedd, attributes, f"({constraint}) && {which}")
        return next(pages) if is_there else []

    any_started = any(number(ad, "JobStatus") in (2, 6, 7) for ad in grouped)
    started = singly(_STARTED, _OF_A_RUN, any_started)
    any_dagman = any(number(ad, "JobUniverse") == SCHEDULER_UNIVERSE for ad in grouped)
    dagman_ads = singly(_IS_DAGMAN, (*JOB_ATTRIBUTES, "UserLog"), any_dagman)
    # One table for all, since making one has a fixed cost. Each step below takes its rows.
    rows = row_views(_rows([*grouped, *factories, *started, *dagman_ads], schedd.name, intake))
    groups = [
        _queued_group(ad, job)
        for ad, job in zip(grouped, rows, strict=False)
        if job["role"] != Role.DAGMAN
    ]
    made = {g.cluster_id: g.last_proc + 1 for g in sorted(groups, key=lambda g: g.last_proc)}
    groups += map(partial(_pending_group, made), factories, rows)
    # These only add the CPU use. Their jobs are counted above.
    groups += (
        job_group(job, 0, cluster_id=job["cluster_id"], cpu=_cpu(job))
        for job in islice(rows, len(started))
        if job["role"] == Role.WORK
    )
    logs = {
        int(number(ad, "ClusterId") or 0): ClusterLog(
            path, int(number(ad, "JobSuccessExitCode") or 0)
        )
        for ad in (*grouped, *factories)
        if (path := text(ad, "UserLog")) and os.path.isabs(path)
    }
    return QueueGroups(as_of, groups, list(map(dict, rows)), logs)


def read_finished(
    access: LivePool, schedd: ScheddAddress, intake: AdIntake, constraint: str, since: float
) -> pa.Table:
    """Reads the jobs that meet a constraint and ended since then, the newest first."""
    query = HistoryQuery(
        HistoryKind.JOBS, _MOST_FINISHED, constraint=constraint, not_before=since - ORDER_SLACK
    )
    return _rows(access.history(schedd, query, JOB_ATTRIBUTES), schedd.name, intake)


def with_finished(queue: QueueGroups, finished: pa.Table | None) -> GroupedJobs:
    """Adds to a queue's groups the jobs of a history that was read just after it."""
    ended = _left_by_then(row_views(finished), queue.groups) if finished else []
    dagmen = {
        job["global_job_id"]: job for job in (*queue.dagmen, *ended) if job["role"] == Role.DAGMAN
    }
    groups = [
        job_group(job, 1, first_proc=proc, last_proc=proc, cpu=_cpu(job), **_of_cluster(job))
        for job in ended
        if job["role"] != Role.DAGMAN
        for proc in [job["proc_id"] or 0]
    ]
    nodes = ended_since_count(list(dagmen.values()), ended)
    return GroupedJobs([*queue.groups, *groups], list(dagmen.values()), nodes, has_pending=True)
