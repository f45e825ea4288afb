"""Jobs in groups that share a workflow and a state, which is all that their progress needs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from condorscope.model.jobs.cpu_use import CpuUse
from condorscope.model.jobs.endings import exit_name, signal_name
from condorscope.model.tables import Row
from condorscope.model.vocabulary import UNKNOWN

_PROGRESS = {
    **dict.fromkeys(("idle", "unexpanded"), "idle"),
    **dict.fromkeys(("running", "transferring_output", "suspended"), "running"),
    **dict.fromkeys(("failed", "killed"), "failed"),
    "held": "held",
    "succeeded": "done",
    "removed": "removed",
}
# The fields of `Job` in which the jobs of a group agree.
GROUP_FIELDS = (
    *("schedd", "owner", "workflow_id", "workflow", "command", "role", "status", "outcome"),
    *("exit_code", "exit_signal", "hold_reason", "hold_message"),
)


class JobGroup(NamedTuple):
    """Jobs of one workflow that are in the same state, for the same reason."""

    schedd: str
    owner: str | None
    workflow_id: str
    # Its batch name, and its executable's name.
    workflow: str | None
    command: str | None
    # idle, running, held, done, failed, removed or unknown; or pending, if yet to be materialized.
    progress: str
    jobs: int
    # None for the finished nodes of a DAG, whose clusters are many.
    cluster_id: int | None = None
    first_proc: int = 0
    last_proc: int = 0
    cluster_size: int | None = None
    submitted_at: float | None = None
    finished_at: float | None = None
    # How they failed, or what HTCondor says of their hold.
    detail: str | None = None
    hold_reason: str | None = None
    # In core-seconds.
    cpu: CpuUse = CpuUse()

    @property
    def is_queued(self) -> bool:
        return self.progress in ("idle", "running", "held")


def _progress(job: Mapping[str, Any]) -> str:
    if not job["outcome"] and job["status"] == "completed":
        # It is still in the queue, as until its output is fetched.
        return "failed" if job["exit_signal"] or job["exit_code"] else "done"
    return _PROGRESS.get(job["outcome"] or job["status"], UNKNOWN)


def job_group(job: Mapping[str, Any], jobs: int, **figures: Any) -> JobGroup:
    """Makes a group of so many jobs from their `GROUP_FIELDS`, and its other `figures`."""
    progress, detail = _progress(job), job["hold_message"]
    if progress == "failed":
        signal = job["exit_signal"]
        detail = signal_name(signal) if signal else exit_name(job["exit_code"] or 0)
    return JobGroup(
        *(job["schedd"] or "", job["owner"], job["workflow_id"] or "", job["workflow"]),
        *(job["command"], progress, jobs),
        detail=detail,
        hold_reason=job["hold_reason"],
        **figures,
    )


@dataclass(frozen=True)
class GroupedJobs:
    """The queued and lately finished jobs of some workflows."""

    # All but DAGMan's own jobs.
    groups: list[JobGroup]
    # Those, as rows of `Job`.
    dagmen: list[Row]
    # The rows of the nodes' jobs that ended since their DAGMan last counted.
    ended_nodes: list[Row]
    # True if `groups` has those that are pending. Otherwise they follow from the clusters' sizes.
    has_pending: bool = False


def uncounted_from(dagman: Row) -> float:
    """From when on a node's end may be missing from the counts in its DAGMan's ad.

    DAGMan dates its counts as it writes them, which is some seconds after it last read its log.
    """
    return float(dagman["dag_counted_at"] or dagman["submitted_at"] or 0) - 30


def ended_since_count(dagmen: Sequence[Row], ended: Iterable[Row]) -> list[Row]:
    """Picks the nodes' jobs whose ends their running DAGMan may not have counted in its ad."""
    counted = {
        (job["schedd"], f"dag:{job['cluster_id']}"): uncounted_from(job)
        for job in dagmen
        if not job["outcome"]
    }
    return [
        job
        for job in ended
        if (job["finished_at"] or 0) >= counted.get((job["schedd"], job["workflow_id"]), math.inf)
    ]
