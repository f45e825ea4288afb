"""A run's progress, stages, critical path and stragglers, and what stops it."""

import statistics
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime

from condorscope.analysis.forecasts.answer import Forecast
from condorscope.analysis.forecasts.simulation import estimated_finish
from condorscope.analysis.pool.trends import Chart
from condorscope.analysis.workflows import timing
from condorscope.analysis.workflows.obstacles import limits_reached, obstacles, status_at
from condorscope.analysis.workflows.stages import depths_of, stage_names
from condorscope.analysis.workflows.states import state_of, with_subdags
from condorscope.model.units import formatting
from condorscope.model.units.times import moment
from condorscope.model.workflow import NODE_STATUSES, Node, NodeGraph, WorkflowRun, node_counts
from condorscope.runtime.memory import without_collection

_MOST_LISTED, _DRAWN_NODES = 50, 60
UNDER_WAY = ("running", "halted", "held")


@dataclass(slots=True)
class NodeRow:
    """One node of a workflow, with the summary of its sub-DAG if it runs one."""

    name: str
    status: str
    attempts: int
    stage: str
    subdag: "Workflow | None" = None
    # job, subdag, final, provisioner, or service, which is in no total.
    kind: str = "job"

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # The usual way to pickle slots takes five times as long, and there may be 100,000.
        return NodeRow, (self.name, self.status, self.attempts, self.stage, self.subdag, self.kind)


@dataclass(frozen=True)
class Stage:
    """A set of nodes that do like work, with their counts by status."""

    name: str
    by_status: dict[str, int]
    median_run_seconds: float | None


@dataclass(frozen=True)
class Straggler:
    """A node that has run for more than twice the median time of its stage."""

    name: str
    stage: str
    seconds: float
    median_seconds: float


@dataclass(frozen=True)
class FailedNode:
    """A node that failed, with the number of nodes that it blocks and the first of them."""

    name: str
    detail: str | None
    # None where the dependencies are not all known.
    blocks: int | None
    blocked: list[str]


@dataclass(frozen=True)
class PostScriptDisagreement:
    """An attempt of a node in which only one of the job and its POST script succeeded."""

    name: str
    job_id: str | None
    job_result: int
    post_result: int
    # Which of the node's attempts that was, from 1, and how many it has had.
    attempt: int
    attempts: int


@dataclass
class Workflow:
    """One run of a workflow: its progress, stages, critical path, failures and obstacles."""

    name: str
    status: str
    started_at: datetime | None
    ended_at: datetime | None
    estimated_finish: datetime | None
    # The nodes are counted as DAGMan does: with unlisted nodes, and without service nodes.
    by_status: dict[str, int]
    unlisted: dict[str, int]
    rescued: list[int]
    stages: list[Stage]
    nodes: list[NodeRow]
    # Positions in `nodes`, for a DAG that is small enough to draw.
    edges: list[tuple[int, int]] | None
    critical_path: list[str]
    # By phase. `between` is failed tries, and DAGMan's own delays and throttles.
    # `pause` is the time before a rescue run, when there was no DAGMan.
    critical_seconds: dict[str, float]
    timeline: Chart | None
    stragglers: list[Straggler]
    failed: list[FailedNode]
    disagreements: list[PostScriptDisagreement]
    obstacles: list[str]
    notes: list[str] = field(default_factory=list)
    # DAGMan adds a join node where many parents have many children. These are unlisted.
    join_nodes: int = 0
    # Those of the obstacles that are a halt or a throttle.
    limits_reached: list[str] = field(default_factory=list)
    # The status, but `stuck` if it cannot move and `queued` if nothing of it has started.
    state: str = ""
    # Only from a server.
    forecast: Forecast | None = None
    # Null for a workflow that is no DAG, and for a DAG whose DAGMan job is not known.
    dagman_cluster_id: int | None = None

    def as_unmatched(self) -> "Workflow":
        """Calls it stuck, as its idle jobs match no machine, unless one has started since."""
        subdags = sum(bool(node.subdag) and node.status == "running" for node in self.nodes)
        at_work = sum(self.by_status[status] for status in ("running", "pre", "post")) - subdags
        if at_work or self.status not in UNDER_WAY:
            return self
        return replace(self, state="stuck", estimated_finish=None)


def _stages(
    nodes: list[Node], names: list[str], depths: list[int], now: float | None
) -> tuple[list[Stage], list[Straggler]]:
    members: dict[str, list[int]] = {}
    for number in sorted(range(len(nodes)), key=lambda n: (nodes[n].kind == "final", depths[n])):
        members.setdefault(names[number], []).append(number)
    stages, stragglers = [], list[Straggler]()
    for stage, numbers in members.items():
        ran = {
            n: end - t.started
            for n in numbers
            for t in nodes[n].tries[-1:]
            if t.started and nodes[n].status in ("done", "running") and (end := t.ended or now)
        }
        done = [seconds for n, seconds in ran.items() if nodes[n].status == "done"]
        median = statistics.median(done) if done else None
        stages.append(Stage(stage, dict(Counter(nodes[n].status for n in numbers)), median))
        if median is not None and len(done) >= 4:
            slow = ((n, s) for n, s in ran.items() if s > max(2 * median, median + 30))
            stragglers += (Straggler(nodes[n].name, stage, seconds, median) for n, seconds in slow)
    return stages, sorted(stragglers, key=lambda s: -s.seconds)[:_MOST_LISTED]


def _failed(run: WorkflowRun, graph: NodeGraph) -> list[FailedNode]:
    found = []
    failed = [number for number, node in enumerate(run.nodes) if node.status == "failed"]
    for number in failed[:_MOST_LISTED]:
        below = [run.nodes[n] for n in graph.blocked_by([number])]
        names = [node.name for node in below if node.status != "done"]
        node, blocks = run.nodes[number], len(names) if run.has_all_links else None
        found.append(FailedNode(node.name, node.detail, blocks, names[:5]))
    return found


def _notes(run: WorkflowRun, status: str) -> list[str]:
    tolerated = [n for n in run.nodes if n.status == "done" and n.tries and n.tries[-1].failed_jobs]
    notes = [
        f"{node.name}: {node.detail}" for node in tolerated if node.detail and node.kind == "job"
    ]
    if status == "unknown" and run.heard_at:
        notes.append(
            f"Its logs stop at {formatting.date(moment(run.heard_at))} with no word of an end, so "
            "DAGMan has most likely died, or these are copies. Its nodes are shown as they "
            "were then."
        )
    return [*run.notes, *notes[-_MOST_LISTED:]]


@without_collection()
def summarize(run: WorkflowRun, clock: float) -> Workflow:
    """Summarizes a run, and each of its sub-DAGs, as of the time `clock`."""
    status, counts = status_at(run, clock), node_counts(run)
    now = clock if status in UNDER_WAY else None
    nodes, graph = run.nodes, NodeGraph(len(run.nodes), run.links, run.weak_links)
    depths = depths_of(graph)
    names = stage_names(nodes, depths)
    stages, stragglers = _stages(nodes, names, depths, now)
    path = [nodes[number] for number in timing.critical_path(run, graph, now)]
    is_small = len(nodes) <= _DRAWN_NODES and run.links
    inner = {n.name: summarize(n.subdag, clock) for n in nodes if n.subdag}
    at_work = (inner[n.name].state for n in nodes if n.subdag and n.status == "running")
    state = state_of(status, with_subdags(counts, at_work))
    return Workflow(
        name=run.name,
        status=status,
        started_at=moment(run.started),
        ended_at=moment(run.ended),
        estimated_finish=estimated_finish(run, clock) if state == "running" else None,
        by_status={word: counts[word] for word in NODE_STATUSES},
        unlisted=run.unlisted,
        rescued=run.rescued,
        dagman_cluster_id=run.cluster_id,
        stages=stages,
        nodes=[
            NodeRow(
                n.name,
                n.status,
                len(n.tries),
                stage,
                inner.get(n.name) if n.subdag else None,
                n.kind,
            )
            for n, stage in zip(nodes, names, strict=True)
        ],
        edges=sorted({(p, c) for ps, cs in run.links for p in ps for c in cs})
        if is_small
        else None,
        critical_path=[node.name for node in path],
        critical_seconds=timing.critical_seconds(path, run.pauses, now),
        timeline=timing.timeline(
            [
                span
                for node in nodes
                for each in node.tries
                for span in timing.phase_spans(each, now)
            ]
        ),
        stragglers=stragglers,
        failed=_failed(run, graph),
        disagreements=[
            PostScriptDisagreement(
                node.name, each.job_id, each.job_result, each.post_result, number, len(node.tries)
            )
            for node in nodes
            for number, each in enumerate(node.tries, 1)
            if each.job_result is not None and each.post_result is not None
            if bool(each.job_result) != bool(each.post_result)
        ],
        obstacles=obstacles(run, now) if status != "unknown" else [],
        notes=_notes(run, status),
        join_nodes=run.join_nodes,
        limits_reached=limits_reached(run) if status != "unknown" else [],
        state=state,
    )
