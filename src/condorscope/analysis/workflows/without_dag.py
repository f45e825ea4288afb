"""A cluster, a batch or a burst of condor_run jobs as a run, with a node for each job."""

from collections import Counter
from collections.abc import Mapping, Sequence

from condorscope.analysis.workflows.from_ads import node_of
from condorscope.model.tables import Row
from condorscope.model.workflow import QUEUED, WorkflowRun

# A factory makes its next job within seconds of room for it.
_MATERIALIZING_SECONDS = 300


def status_without_dag(counts: Mapping[str, int]) -> str:
    """The status of a workflow that is no DAG, from the number of its jobs in each status."""
    if any(counts.get(status) for status in ("running", "idle")):
        return "running"
    first = ("held", "waiting", "failed", "unknown", "removed")
    found = next((status for status in first if counts.get(status)), "done")
    return "running" if found == "waiting" else found


def unseen_jobs(
    size: int | None, last_proc: int, seen: Mapping[str, int], ended: float | None, now: float
) -> Counter[str]:
    """By status, the jobs of a cluster that have no ad: not yet materialized, or not on record.

    `seen` has the number in each status of those that have one, and `ended` the latest end.
    """
    missing = max(0, (size or 0) - sum(seen.values()))
    to_come = min(missing, max(0, (size or 0) - last_proc - 1))
    if any(seen.get(status) for status in QUEUED):
        fate = "waiting"
    elif seen.get("removed"):
        fate = "removed"
    else:
        fate = "waiting" if ended and now - ended < _MATERIALIZING_SECONDS else "unknown"
    return Counter({fate: to_come}) + Counter(unknown=missing - to_come)


def run_without_dag(name: str, rows: Sequence[Row], now: float) -> WorkflowRun:
    """Builds a run from jobs that are in no DAG, with a node for each job."""
    nodes = [node_of(row["job_id"], [[row]], row["command"]) for row in rows]
    clusters: dict[int, list[int]] = {}
    for number, (node, row) in enumerate(zip(nodes, rows, strict=True)):
        clusters.setdefault(row["cluster_id"], []).append(number)
        if row["outcome"] in ("removed", "unknown"):
            node.status, node.detail = row["outcome"], row["reason"]
    unlisted: Counter[str] = Counter()
    for positions in clusters.values():
        unlisted += unseen_jobs(
            rows[positions[0]]["cluster_size"],
            max(rows[n]["proc_id"] or 0 for n in positions),
            Counter(nodes[n].status for n in positions),
            max(rows[n]["finished_at"] or 0 for n in positions),
            now,
        )
    status = status_without_dag(Counter(node.status for node in nodes) + unlisted)
    tries = [node.tries[0] for node in nodes]
    ends = [] if status in ("running", "held") else [t.ended for t in tries if t.ended]
    return WorkflowRun(
        name,
        # A held run means a held DAGMan job. `status_at` finds by itself that all jobs are held.
        "running" if status == "held" else status,
        nodes,
        started=min((t.submitted for t in tries if t.submitted), default=None),
        ended=max(ends, default=None),
        unlisted=dict(unlisted),
    )
