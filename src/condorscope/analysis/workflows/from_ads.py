"""Rebuilds a DAG's run from the ads of its jobs and of DAGMan."""

from collections import Counter
from collections.abc import Sequence

from condorscope.model.jobs.endings import result_name
from condorscope.model.jobs.groups import uncounted_from
from condorscope.model.tables import Row
from condorscope.model.workflow import QUEUED, Link, Node, NodeAttempt, WorkflowRun

FIELDS = (
    *("job_id", "cluster_id", "proc_id", "role", "status", "outcome", "exit_code", "exit_signal"),
    *("submitted_at", "last_started_at", "finished_at", "transfer_seconds", "machine", "command"),
    *("dag_node", "dag_parents", "reason", "cluster_size"),
)
_QUEUED_AS = {"idle": "idle", "held": "held", "unexpanded": "idle"}
_FROM_ADS_ALONE = (
    "This is from job ads alone. They do not show PRE and POST scripts, retries still to come, or "
    "the names of nodes that have no job yet, and a POST script may still overturn a node's "
    "result. The totals are DAGMan's, which it renews every few minutes, plus the jobs that have "
    "ended since."
)


def _has_ended(job: Row) -> bool:
    """Whether a job has ended, even if it is still in the queue."""
    return job["finished_at"] is not None or bool(job["outcome"])


def _node_attempt(rows: Sequence[Row]) -> NodeAttempt:
    """Joins the jobs of one cluster into one attempt of a node."""

    def times(name: str) -> list[float]:
        return [row[name] for row in rows if row[name] is not None]

    queued = {_QUEUED_AS.get(r["status"], "running") for r in rows if not _has_ended(r)}
    results = [
        -r["exit_signal"] if r["exit_signal"] else r["exit_code"]
        for r in sorted(rows, key=lambda r: r["finished_at"] or 0)
        if r["outcome"] != "succeeded"
    ]
    known = [result for result in results if result is not None]
    return NodeAttempt(
        job_id=rows[0]["job_id"],
        submitted=min(times("submitted_at"), default=None),
        started=min(times("last_started_at"), default=None),
        ended=None if queued else max(times("finished_at"), default=None),
        transfer_seconds=rows[0]["transfer_seconds"],
        machine=rows[0]["machine"],
        job_result=None
        if queued
        else next(filter(None, known), 0 if len(known) == len(results) else None),
        removed=not any(known) and any(row["status"] == "removed" for row in rows),
        queued_as=next((state for state in QUEUED if state in queued), None),
        jobs=len(rows),
        failed_jobs=sum(row["outcome"] not in (None, "succeeded") for row in rows),
        is_partly_held="held" in queued and len(queued) > 1,
    )


def node_of(name: str, clusters: Sequence[Sequence[Row]], stage: str | None) -> Node:
    """Builds a node from its clusters, each of which is one attempt."""
    tries, kind = (
        list(map(_node_attempt, clusters)),
        "subdag" if clusters[-1][0]["role"] == "dagman" else "job",
    )
    last = tries[-1]
    status = last.queued_as or ("done" if last.job_result == 0 and not last.removed else "failed")
    detail = (
        f"Its job ended with {result_name(last.job_result)}."
        if last.job_result
        else clusters[-1][0]["reason"]
    )
    return Node(
        name,
        kind,
        stage,
        status=status,
        detail=detail if status in ("failed", "held") else None,
        tries=tries,
    )


def dag_status(dagman: Row | None) -> str:
    """A DAG's status, as the row of its DAGMan job gives it."""
    if dagman is None:
        return "unknown"
    if dagman["outcome"] is None:
        is_halted = dagman["dag_status"] == "halted"
        return "held" if dagman["status"] == "held" else "halted" if is_halted else "running"
    words = {"succeeded": "done", "removed": "removed", "unknown": "unknown"}
    return words.get(dagman["outcome"], "failed")


def nodes_of(rows: Sequence[Row]) -> list[Node]:
    """Builds the nodes of one DAG from its jobs, given in the order of submission."""
    clusters: dict[str, dict[int, list[Row]]] = {}
    for row in rows:
        by_cluster = clusters.setdefault(row["dag_node"] or row["job_id"], {})
        by_cluster.setdefault(row["cluster_id"], []).append(row)
    return [node_of(name, list(by_cluster.values()), None) for name, by_cluster in clusters.items()]


def _overlooked(dagman: Row, nodes: Sequence[Node]) -> list[Node]:
    """The nodes that had just ended when DAGMan counted, and that it must have taken as queued."""
    ends = ((node.tries[-1].ended, node) for node in nodes)
    before = [(at, node) for at, node in ends if at and at <= dagman["dag_counted_at"]]
    # A node whose end it had seen is in one of these counts, even if it is to be tried again.
    seen = sum(dagman[f"dag_nodes_{w}"] or 0 for w in ("done", "failed", "post", "ready", "pre"))
    unseen = max(0, min(len(before) - seen, dagman["dag_nodes_queued"] or 0))
    latest = sorted(before, key=lambda pair: -pair[0])[:unseen]
    return [node for at, node in latest if at >= uncounted_from(dagman)]


def without_service_nodes(dagman: Row, queued: Counter[str], latest: float) -> Counter[str]:
    """Takes the service nodes out of the counts of queued nodes, as far as they can be told.

    A service node's job looks like any other, and is in none of DAGMan's counts. So it shows only
    if DAGMan has counted since the `latest` time at which a job was submitted or ended.
    """
    if latest >= (dagman["dag_counted_at"] or 0) or dagman["dag_nodes_queued"] is None:
        return queued
    return queued - Counter(running=max(0, queued.total() - dagman["dag_nodes_queued"]))


def dag_counts(dagman: Row, nodes: Sequence[Node]) -> Counter[str] | None:
    """Counts nodes by status, from DAGMan's last count in its ad and what its jobs did since.

    Of the nodes that have ended, `nodes` needs only those that ended since `uncounted_from`.
    """
    if dagman["dag_nodes"] is None:
        return None
    words = ("done", "failed", "futile", "ready", "pre", "post")
    counts = Counter({word: dagman[f"dag_nodes_{word}"] or 0 for word in words})
    counted_at, last_tries = dagman["dag_counted_at"], [(n, n.tries[-1]) for n in nodes]
    # It counts once more as it exits, unless it is killed, or removed while it is held.
    is_final = dagman["outcome"] and (counted_at or 0) >= (dagman["finished_at"] or 0) - 60
    if counted_at is None:
        counts |= Counter(
            n.status for n in nodes if n.status not in QUEUED and not dagman["outcome"]
        )
    elif not is_final:
        counts += Counter(n.status for n, last in last_tries if (last.ended or 0) > counted_at)
        counts += Counter(node.status for node in _overlooked(dagman, nodes))
        if any((last.submitted or 0) >= counted_at for _, last in last_tries):
            # It has gone on since, so these are no longer those that it counted.
            del counts["ready"], counts["pre"], counts["post"]
    if not dagman["outcome"]:
        queued = Counter(node.status for node in nodes if node.status in QUEUED)
        latest = max((max(t.submitted or 0, t.ended or 0) for _, t in last_tries), default=0)
        counts += without_service_nodes(dagman, queued, latest)
    else:
        # As in DAGMan's node status file, what was under way at the end has failed.
        under_way = counts.pop("pre", 0) + counts.pop("post", 0)
        counts["failed"] += under_way + (dagman["dag_nodes_queued"] or 0 if is_final else 0)
        if dagman["outcome"] == "succeeded" and counted_at is None and not counts["failed"]:
            return Counter(done=dagman["dag_nodes"])
    left, fitted = dagman["dag_nodes"], Counter[str]()
    for status in ("done", "failed", "futile", "held", "idle", "running", "post", "pre", "ready"):
        fitted[status] = min(left, counts[status])
        left -= fitted[status]
    return +fitted + Counter(waiting=left)


def _links(nodes: Sequence[Node], rows: Sequence[Row]) -> list[Link]:
    """Rebuilds a DAG's dependencies from the parents that its jobs' ads name."""
    numbers = {node.name: number for number, node in enumerate(nodes)}
    parents_of = {row["dag_node"]: row["dag_parents"] for row in rows if row["dag_parents"]}
    children: dict[str, list[int]] = {}
    for name, number in numbers.items():
        if name in parents_of:
            children.setdefault(parents_of[name], []).append(number)
    links = (
        (
            [numbers[p] for p in set(parents.split(",")) if numbers.get(p, len(nodes)) < below[0]],
            below,
        )
        for parents, below in children.items()
    )
    return [link for link in links if link[0]]


def dag_run(name: str, dagman: Row | None, rows: Sequence[Row]) -> WorkflowRun:
    """Builds a DAG's run from the row of its DAGMan job, if known, and those of its jobs."""
    nodes = nodes_of(rows)
    links = _links(nodes, rows)
    run = WorkflowRun(
        name, dag_status(dagman), nodes, links, notes=[_FROM_ADS_ALONE], has_all_links=False
    )
    run.has_nodes_results = False
    if not dagman:
        return run
    run.cluster_id = dagman["cluster_id"]
    run.started, run.ended = dagman["submitted_at"], dagman["finished_at"]
    if (counts := dag_counts(dagman, nodes)) is None:
        return run
    # Where DAGMan counts all as done, a POST script or a tolerance has forgiven each failed job.
    # A child that started proves nothing, since its link may be a weak one.
    run.has_nodes_results = counts["done"] == counts.total() and bool(dagman["outcome"])
    for node in nodes if run.has_nodes_results else ():
        node.status, node.detail = "done", None
    run.counts, run.unlisted = dict(counts), dict(counts - Counter(n.status for n in nodes))
    return run
