"""A run as its jobs' ads alone tell it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from condorscope.model.endings import result_name
from condorscope.model.workflow import Link, Node, Run, Try

Row = dict[str, Any]
FIELDS = (
    *("job_id", "cluster_id", "proc_id", "role", "status", "outcome", "exit_code", "exit_signal"),
    *("submitted_at", "last_started_at", "finished_at", "transfer_seconds", "machine", "command"),
    *("dag_node", "dag_parents", "reason"),
)
_QUEUED_AS = {"idle": "idle", "held": "held", "unexpanded": "idle"}
_FROM_ADS_ALONE = (
    "This is from job ads alone, so PRE and POST scripts, retries still to come, and the names of "
    "nodes with no job yet are unknown. A POST script may overturn a node's result."
)


def _try(rows: Sequence[Row]) -> Try:
    """Of the jobs of one cluster."""

    def times(name: str) -> list[float]:
        return [row[name] for row in rows if row[name] is not None]

    queued = {
        _QUEUED_AS.get(r["status"], "running")
        for r in rows
        if r["finished_at"] is None and not r["outcome"]
    }
    results = [
        -r["exit_signal"] if r["exit_signal"] else r["exit_code"]
        for r in rows
        if r["outcome"] != "succeeded"
    ]
    known = [result for result in results if result is not None]
    return Try(
        job_id=rows[0]["job_id"],
        submitted=min(times("submitted_at"), default=None),
        started=min(times("last_started_at"), default=None),
        ended=None if queued else max(times("finished_at"), default=None),
        transfer_seconds=rows[0]["transfer_seconds"],
        machine=rows[0]["machine"],
        job_result=None
        if queued
        else next(filter(None, known), 0 if len(known) == len(results) else None),
        removed=any(row["status"] == "removed" and row["exit_code"] is None for row in rows),
        queued_as=next((state for state in ("held", "running", "idle") if state in queued), None),
    )


def _node(name: str, clusters: Sequence[Sequence[Row]], stage: str | None) -> Node:
    tries, kind = (
        list(map(_try, clusters)),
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


def plain_run(name: str, rows: Sequence[Row]) -> Run:
    nodes = [_node(row["job_id"], [[row]], row["command"]) for row in rows]
    statuses = {node.status for node in nodes}
    status = (
        "running" if statuses - {"done", "failed"} else "failed" if "failed" in statuses else "done"
    )
    tries = [node.tries[0] for node in nodes]
    return Run(
        name,
        status,
        nodes,
        started=min((t.submitted for t in tries if t.submitted), default=None),
        ended=None
        if status == "running"
        else max((t.ended for t in tries if t.ended), default=None),
    )


def dag_status(dagman: Row | None) -> str:
    if dagman is None:
        return "unknown"
    if dagman["outcome"] is None:
        return "halted" if dagman["status"] == "held" else "running"
    return {"succeeded": "done", "removed": "removed"}.get(dagman["outcome"], "failed")


def dag_run(name: str, dagman: Row | None, rows: Sequence[Row]) -> Run:
    clusters: dict[str, dict[int, list[Row]]] = {}
    for row in rows:
        clusters.setdefault(row["dag_node"] or row["job_id"], {}).setdefault(
            row["cluster_id"], []
        ).append(row)
    nodes = [_node(node, list(own.values()), None) for node, own in clusters.items()]
    numbers = {node.name: number for number, node in enumerate(nodes)}
    children: dict[str, list[int]] = {}
    for node, own in clusters.items():
        if parents := next(iter(own.values()))[0]["dag_parents"]:
            children.setdefault(parents, []).append(numbers[node])
    links: list[Link] = [
        (known, below)
        for parents, below in children.items()
        if (
            known := [
                numbers[p] for p in set(parents.split(",")) if numbers.get(p, len(nodes)) < below[0]
            ]
        )
    ]
    run = Run(name, dag_status(dagman), nodes, links, notes=[_FROM_ADS_ALONE])
    # A child that started proves that its parents were done, whatever their exit codes.
    for number in (
        range(len(nodes))
        if run.status == "done" and not (dagman or {}).get("dag_nodes_failed")
        else {p for ps, _ in links for p in ps}
    ):
        nodes[number].status, nodes[number].detail = "done", None
    if dagman:
        run.cluster_id, run.started, run.ended = (
            dagman["cluster_id"],
            dagman["submitted_at"],
            dagman["finished_at"],
        )
        seen, rest = (
            Counter(node.status for node in nodes),
            max(0, (dagman["dag_nodes"] or 0) - len(nodes)),
        )
        done = (
            rest
            if run.status == "done"
            else min(rest, max(0, (dagman["dag_nodes_done"] or 0) - seen["done"]))
        )
        run.unlisted = dict(+Counter(done=done, waiting=rest - done))
    return run
