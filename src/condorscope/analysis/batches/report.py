"""What to request for a workflow's jobs, and how they failed, in one result."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from condorscope.analysis.batches.failures import FailedJobs, failure_groups, failure_of
from condorscope.analysis.batches.inputs import BatchInputs
from condorscope.analysis.batches.items import MOST_ITEMS, FailedItems, failed_items
from condorscope.analysis.batches.limits import (
    STOP_ATTRIBUTES,
    MemoryStop,
    ended_at_limit,
    memory_stop,
)
from condorscope.analysis.batches.requests import StageRequests, stage_requests
from condorscope.analysis.workflows.summary import NodeRow
from condorscope.model.errors import NotFound, UsageError, UserError
from condorscope.model.tables import Row
from condorscope.model.vocabulary import UNKNOWN_NAME, Role

# What it needs of each job.
BATCH_FIELDS = (
    *("global_job_id", "job_id", "cluster_id", "proc_id", "cluster_size", "owner", "role"),
    *("status", "outcome", "exit_code", "exit_signal", "hold_reason", "hold_message", "reason"),
    *("command", "dag_node", "machine", "starts", "submitted_at", "last_started_at"),
    *("status_since", "finished_at", "last_wall_seconds", "cpu_efficiency", "cores"),
    *("requested_cores", "memory_bytes", "memory_used_bytes", "memory_requested_bytes"),
    *("disk_used_bytes", "disk_requested_bytes", "requested_gpus"),
)
_MOST_STAGES, _MOST_LISTS, _MOST_ITEMS_SHOWN, _MOST_STOPS_READ = 24, 3, 1000, 2000


@dataclass(frozen=True)
class BatchReport:
    """What to request for each stage of a workflow, and its failures."""

    # The stages in which a job has succeeded or met a limit.
    requests: list[StageRequests]
    # Null where there is a `refusal`.
    failed_jobs: int | None
    # The ten largest groups.
    failures: list[FailedJobs]
    # For the last three clusters with failures. A DAG has none, since its rescue file is for that.
    failed_items: list[FailedItems]
    # Why there is no report at all.
    refusal: str | None = None

    @property
    def other_failed_jobs(self) -> int:
        """The failed jobs that are in none of `failures`."""
        return (self.failed_jobs or 0) - sum(group.jobs for group in self.failures)


def _by_stage(jobs: Sequence[Row], nodes: Sequence[NodeRow] | None) -> dict[str, list[Row]]:
    """Groups jobs by their node's stage, or else by their executable."""
    stage_of = {node.name: node.stage for node in nodes or ()}
    stages: dict[str, list[Row]] = {}
    for job in jobs:
        command = job["command"] or UNKNOWN_NAME
        name = "condor_run" if command.startswith(".condor_run") else command
        stages.setdefault(stage_of.get(job["dag_node"], name), []).append(job)
    return stages


def _unseen(jobs: Sequence[Row]) -> int:
    """Counts the jobs of these clusters that are not yet materialized, or not on record."""
    sizes = {job["cluster_id"]: job["cluster_size"] or 0 for job in jobs}
    seen = Counter(job["cluster_id"] for job in jobs)
    return sum(max(0, size - seen[cluster]) for cluster, size in sizes.items())


def _memory_stops(inputs: BatchInputs, jobs: Sequence[Row]) -> dict[str, MemoryStop]:
    """Finds the jobs that were stopped for their memory. Only the ad tells of earlier attempts."""
    stopped = [job for job in jobs if ended_at_limit(job) == "memory"]
    again = [job for job in jobs if (job["starts"] or 0) > (job["status"] != "idle")]
    again.sort(key=lambda job: -(job["memory_requested_bytes"] or 0))
    asked = {job["global_job_id"]: job for job in (*stopped[:20], *again[:_MOST_STOPS_READ])}
    ads = inputs.ads_of(list(asked.values()), STOP_ATTRIBUTES) if asked else {}
    return {key: stop for key, ad in ads.items() if key in asked and (stop := memory_stop(ad))}


def workflow_requests(
    inputs: BatchInputs, jobs: Sequence[Row], nodes: Sequence[NodeRow] | None, has_queue: bool
) -> list[StageRequests]:
    """What to request for each stage of a workflow. The arguments are those of `batch_report`."""
    work = [job for job in jobs if job["role"] == Role.WORK]
    stops, doubt = {}, None
    if not has_queue and (_unseen(jobs) or any(node.status != "done" for node in nodes or ())):
        doubt = "Its queued jobs are unknown, and may need more than those that have finished."
    try:
        stops = _memory_stops(inputs, work)
    except UserError as error:
        doubt = f"It is unknown whether earlier attempts met a limit: {error}"
    with_jobs = {job["dag_node"] for job in jobs}
    # A node that an earlier run did has no job in this one, and never will.
    without_job = (n for n in nodes or () if n.name not in with_jobs and n.status != "done")
    to_come = Counter(node.stage for node in without_job if node.kind == "job")
    stages = [
        (stage, rows)
        for stage, rows in _by_stage(work, nodes).items()
        if any(job["outcome"] == "succeeded" or ended_at_limit(job) for job in rows)
    ]
    largest = {stage for stage, _ in sorted(stages, key=lambda s: -len(s[1]))[:_MOST_STAGES]}
    found = (
        stage_requests(stage, rows, _unseen(rows) + to_come[stage], stops, inputs.schedd_version())
        for stage, rows in stages
        if stage in largest
    )
    return [replace(each, withheld=doubt, changes=[]) if doubt else each for each in found]


def _failed(jobs: Sequence[Row], nodes: Sequence[NodeRow] | None) -> list[Row]:
    """The failed jobs. Of a DAG, those of the last try of each node that is not done after all."""
    failed = [job for job in jobs if job["role"] != Role.DAGMAN and failure_of(job)]
    if nodes is None:
        return failed
    done = {node.name for node in nodes if node.status == "done"}
    last_try = {job["dag_node"]: job["cluster_id"] for job in jobs}
    return [
        job
        for job in failed
        if job["dag_node"] not in done and job["cluster_id"] == last_try[job["dag_node"]]
    ]


def batch_report(
    inputs: BatchInputs,
    jobs: Sequence[Row],
    dag_nodes: Sequence[NodeRow] | None,
    has_queue: bool = True,
) -> BatchReport:
    """Analyzes a workflow's jobs, given with their `BATCH_FIELDS` in the order of submission.

    `dag_nodes` is None for a workflow that is no DAG. Without `has_queue`, the jobs are only
    the finished ones.
    """
    failed = _failed(jobs, dag_nodes)
    clusters = {job["cluster_id"] for job in failed if job["cluster_size"] != 1}
    listed = sorted(clusters)[-_MOST_LISTS:] if dag_nodes is None else []
    return BatchReport(
        requests=workflow_requests(inputs, jobs, dag_nodes, has_queue),
        failed_jobs=len(failed),
        failures=failure_groups(inputs, _by_stage(failed, dag_nodes)),
        failed_items=[cluster_items(inputs, jobs, each, _MOST_ITEMS_SHOWN) for each in listed],
    )


def cluster_items(
    inputs: BatchInputs, jobs: Sequence[Row], cluster_id: int, most: int = MOST_ITEMS
) -> FailedItems:
    """The failed items of one cluster among a workflow's jobs."""
    if any(job["dag_node"] or job["role"] == Role.DAGMAN for job in jobs):
        raise UsageError("A DAG needs no list of items. Submit it again to run its failed nodes.")
    if not (cluster := [job for job in jobs if job["cluster_id"] == cluster_id]):
        raise NotFound(f"This workflow has no cluster {cluster_id}.")
    failed = _failed(cluster, None)
    items = failed_items(inputs, failed, cluster, most)
    last_end = max((job["finished_at"] or math.inf for job in failed), default=math.inf)
    later = (job["cluster_id"] for job in jobs if (job["submitted_at"] or 0) >= last_end)
    return replace(items, followed_by=next((c for c in later if c > cluster_id), None))
