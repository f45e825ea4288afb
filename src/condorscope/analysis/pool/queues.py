"""What is in the queues: by status, by owner, and what it asks for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.freshness import Reading, derived
from condorscope.collect.schedd.reads import QueueCounts, QueueDetail
from condorscope.model.ads.columns import Column, table_of
from condorscope.model.jobs.cpu_use import CpuUse, cpu_terms
from condorscope.model.jobs.job import REQUESTED
from condorscope.model.tables import group_sums, rows_of, where
from condorscope.model.vocabulary import (
    JOB_STATUSES,
    RESOURCES,
    UNKNOWN,
    UNKNOWN_NAME,
    WANTED_HOLDS,
    Role,
)

ALL_STATUSES = (*JOB_STATUSES.values(), UNKNOWN)
_NEW_HOLD_SECONDS = 900


@dataclass
class JobTally:
    """Counts of queued jobs. `jobs` is every job ad, DAGMan's too, as in `condor_q`."""

    jobs: int = 0
    by_status: dict[str, int] = field(default_factory=lambda: dict.fromkeys(ALL_STATUSES, 0))
    dagman_jobs: int = 0
    running_dagman_jobs: int = 0
    # These have no ad yet, so they are not in `jobs`.
    unmaterialized: int = 0

    def add(self, status: str, role: str, jobs: int) -> None:
        self.jobs += jobs
        self.by_status[status] += jobs
        if role == Role.DAGMAN:
            self.dagman_jobs += jobs
            self.running_dagman_jobs += jobs if status == "running" else 0


def tally_jobs(queues: Sequence[Reading[QueueCounts]]) -> tuple[JobTally, dict[str, JobTally]]:
    """Counts the jobs of these queues, and returns the overall tally and each owner's."""
    overall = JobTally()
    owners: dict[str, JobTally] = {}
    for queue in queues:
        for owner, status, role, jobs in queue.value.counts:
            overall.add(status, role, jobs)
            owners.setdefault(owner, JobTally()).add(status, role, jobs)
        for owner, jobs in queue.value.unmaterialized.items():
            overall.unmaterialized += jobs
            owners.setdefault(owner, JobTally()).unmaterialized += jobs
    return overall, owners


@dataclass(frozen=True)
class ResourceRequests:
    """The sums of jobs' requests. A job whose request is not a number counts as unsized."""

    amounts: dict[str, float]
    unsized_jobs: dict[str, int]


@dataclass(frozen=True)
class QueueFacts:
    """What the job-by-job reading of a queue says about holds, waits, requests and CPU use."""

    held_by_reason: Counter[str]
    newly_held: int
    oldest_idle_since: float | None
    requests_by_status: dict[str, ResourceRequests]
    cpu_by_owner: dict[str, CpuUse]


def queue_facts(queue: Reading[QueueDetail]) -> QueueFacts:
    """Sums up a queue's job details, once for each reading."""
    return derived([queue], "facts", lambda: _queue_facts(queue.value.jobs, queue.as_of or 0))


def _queue_facts(jobs: pa.Table, as_of: float) -> QueueFacts:
    wanted = ["owner", "role", "status", "status_since", "hold_reason", "cores"]
    jobs = jobs.select([*wanted, "cpu_efficiency_now", *REQUESTED.values()])
    work = where(jobs, role=Role.WORK.value)
    held = rows_of(group_sums(where(jobs, status="held"), ["hold_reason"]))
    lately = where(jobs, status="held").filter(
        pc.field("status_since") >= as_of - _NEW_HOLD_SECONDS
    )
    running = where(work, status="running")
    terms = cpu_terms(Column(running["cpu_efficiency_now"]), Column(running["cores"]))
    measured = table_of(owner=Column(running["owner"]), **terms).filter(terms["busy"].known().array)
    return QueueFacts(
        held_by_reason=Counter({row["hold_reason"]: row["count"] for row in held}),
        newly_held=len(lately.filter(~pc.field("hold_reason").isin(WANTED_HOLDS))),
        oldest_idle_since=pc.min(where(work, status="idle")["status_since"]).as_py(),
        requests_by_status={
            s: _requests(where(work, status=s)) for s in ("idle", "running", "held")
        },
        cpu_by_owner={
            row["owner"] or UNKNOWN_NAME: CpuUse(row["busy"], row["measured"])
            for row in rows_of(group_sums(measured, ["owner"], list(terms)))
        },
    )


def _requests(jobs: pa.Table) -> ResourceRequests:
    columns = {name: jobs[REQUESTED[name]] for name in RESOURCES}
    return ResourceRequests(
        amounts={name: pc.sum(values, min_count=0).as_py() for name, values in columns.items()},
        unsized_jobs={name: values.null_count for name, values in columns.items()},
    )
