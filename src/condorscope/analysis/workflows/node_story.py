"""One node of a run: its tries, and why it is where it is."""

from dataclasses import dataclass, replace

from condorscope.analysis.workflows.obstacles import is_held_back, limits_reached
from condorscope.model.units.formatting import duration, plural, short_list
from condorscope.model.workflow import NodeAttempt, NodeGraph, WorkflowRun


@dataclass(frozen=True)
class NodeStory:
    """One node of a workflow: its attempts, and why it has its present status."""

    name: str
    status: str
    summary: str
    tries: list[NodeAttempt]
    unfinished_parents: list[str]
    # How many nodes cannot run if it fails. None where the dependencies are not all known.
    blocks: int | None
    # Its job, while that is idle or held.
    waiting_job: str | None
    # True if it is ready, and a halt or a throttle keeps DAGMan from submitting it.
    is_held_back: bool = False
    # That of the outermost DAG. Until that has ended, the node can still change.
    workflow_status: str = "unknown"


def _failed_ancestors(run: WorkflowRun, graph: NodeGraph, number: int) -> str:
    """Names the failed nodes that made a node futile."""
    seen, above = {number}, [number]
    for each in above:
        if run.nodes[each].status == "futile":
            found = [p for p in dict.fromkeys(graph.parents(each)) if p not in seen]
            above += found
            seen.update(found)
    failed = [run.nodes[n].name for n in above if run.nodes[n].status == "failed"]
    return short_list(failed, 5) or "which one is unknown"


def node_story(run: WorkflowRun, name: str, now: float) -> NodeStory | None:
    """Describes the named node, if the run has it. A node of a sub-DAG is `outer/inner`."""
    number = next((n for n, node in enumerate(run.nodes) if node.name == name), None)
    if number is None:
        inner = (
            (node.subdag, name.removeprefix(node.name + "/"))
            for node in run.nodes
            if node.subdag and name.startswith(node.name + "/")
        )
        story = next((node_story(sub, rest, now) for sub, rest in inner), None)
        return story and replace(story, workflow_status=run.status)
    node, graph = run.nodes[number], NodeGraph(len(run.nodes), run.links, run.weak_links)
    parents = [
        run.nodes[p] for p in dict.fromkeys(graph.parents(number)) if run.nodes[p].status != "done"
    ]
    listed = ", ".join(f"{parent.name} ({parent.status})" for parent in parents[:5])
    held_back = is_held_back(run, node)
    stops = " ".join(limits_reached(run)) if held_back else ""
    since = node.tries and (
        node.tries[-1].pre_started if node.status == "pre" else node.tries[-1].ended
    )
    has_ended = run.status in ("done", "failed", "removed") and node.status in ("waiting", "ready")
    cause = _failed_ancestors(run, graph, number) if node.status == "futile" else ""
    summary = {
        "waiting": f"It waits for {plural(len(parents), 'unfinished parent')}: {listed}."
        if parents
        else "It waits for the rest of the DAG.",
        "futile": f"It will not run, since a node before it failed: {cause}.",
        "ready": f"It is ready, and DAGMan has not submitted it yet. {stops}".strip(),
        "pre": (f"Its PRE script has been running for {duration(now - since if since else None)}."),
        "post": (
            f"Its job ended {duration(now - since if since else None)} ago, and its POST "
            "script has not."
        ),
        "failed": f"It failed. {node.detail or ''}".strip(),
        "done": f"It is done. {node.detail or ''}".strip(),
        "removed": f"It was removed. {node.detail or ''}".strip(),
        "unknown": "It has left the queue, and its record does not say how it ended.",
    }.get(node.status, f"Its job is {node.status}.")
    if node.status in ("done", "failed") and not run.has_nodes_results:
        summary += " That goes by its job alone. If it has a POST script, that decides."
    waiting = node.tries[-1].job_id if node.tries and node.status in ("idle", "held") else None
    below = len(graph.blocked_by([number])) if run.has_all_links else None
    blocks = 0 if node.status == "done" else below
    return NodeStory(
        node.name,
        node.status,
        f"The DAG ended before it ran{' again' if node.tries else ''}." if has_ended else summary,
        node.tries,
        [p.name for p in parents[:100]],
        blocks,
        waiting,
        held_back,
        run.status,
    )
