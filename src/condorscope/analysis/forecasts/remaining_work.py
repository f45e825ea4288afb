"""What is left of a DAG or a batch, and what its nodes have taken so far."""

import statistics
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from condorscope.analysis.workflows.obstacles import status_at
from condorscope.analysis.workflows.stages import depths_of, stage_names
from condorscope.model.workflow import IN_FLIGHT, Link, Node, NodeGraph, WorkflowRun

_TO_RUN = (*IN_FLIGHT, "ready", "waiting")
_MOST_NODES = 200_000
# A node that has waited through two negotiation cycles waits for room, and not for the negotiator.
BACKLOG_SECONDS = 120


class OpenNode(NamedTuple):
    """A node that has yet to end."""

    stage: str
    category: str | None = None
    # How long it has run, or None if it has not started.
    age: float | None = None
    # Its job is over, and only its POST script runs.
    is_closing: bool = False
    is_final: bool = False
    subdag: "RemainingWork | None" = None


@dataclass
class StageTimes:
    """The run times of a stage's nodes so far, and the names of some of them."""

    ended: list[float] = field(default_factory=list)
    running: list[float] = field(default_factory=list)
    names: list[str] = field(default_factory=list)


@dataclass
class RemainingWork:
    """The open nodes of a run as of `at`, with the links among them by position."""

    at: float
    started: float
    nodes: list[OpenNode]
    links: list[Link]
    throttles: dict[str, int]
    stages: dict[str, StageTimes]
    # How long the latest nodes waited in the queue.
    waits: list[float]
    # What scripts add to a node, as a rule.
    script_seconds: float
    most_at_once: int
    # How long its oldest idle node has waited, or None if none is idle.
    longest_idle: float | None

    @property
    def has_backlog(self) -> bool:
        return (self.longest_idle or 0) > BACKLOG_SECONDS


def _hindrance(run: WorkflowRun, at: float) -> str | None:
    """Why the end of a run cannot be foreseen, if it cannot."""
    unlisted = sum(run.unlisted.get(status, 0) for status in _TO_RUN)
    if run.unlisted.get("held") or any(node.status == "held" for node in run.nodes):
        return "What is held goes on only when somebody releases it."
    if (status := status_at(run, at)) != "running":
        return f"It is {status.replace('_', ' ')}."
    if unlisted and not run.has_all_links:
        return "Its files were not read, so the nodes that have no job yet are unknown."
    return "It has too many nodes." if len(run.nodes) + unlisted > _MOST_NODES else None


def _most_at_once(spans: list[tuple[float, float]]) -> int:
    if not spans:
        return 0
    starts, ends = np.sort(np.array(spans), axis=0).T
    return int((np.arange(1, len(starts) + 1) - ends.searchsorted(starts, "right")).max())


def remaining_work(run: WorkflowRun, at: float) -> RemainingWork | str:
    """Returns what is left of a run, or a sentence on why its end cannot be foreseen."""
    if hindrance := _hindrance(run, at):
        return hindrance
    names = stage_names(run.nodes, depths_of(NodeGraph(len(run.nodes), run.links)))
    stages = {name: StageTimes() for name in names}
    nodes: dict[int, OpenNode] = {}
    spans, waits, scripts, idle = [], [], [], []
    for number, (node, stage) in enumerate(zip(run.nodes, names, strict=True)):
        if node.kind in ("service", "provisioner"):
            continue
        times, last, age = stages[stage], node.tries[-1] if node.tries else None, None
        if len(times.names) < 100:
            times.names.append(node.name)
        if last and last.started and node.status in ("running", "done", "failed", "post"):
            if node.status == "running":
                times.running.append(age := max(0, at - last.started))
            elif last.ended and not last.removed:
                times.ended.append(max(0, last.ended - last.started))
                before = (last.pre_ended or 0) - (last.pre_started or last.pre_ended or 0)
                scripts.append(max(0, before) + (last.post_ended or last.ended) - last.ended)
            spans.append((last.started, last.ended or at + 1))
            waits.append((last.started, max(0, last.started - (last.submitted or last.started))))
        if last and node.status == "idle":
            idle.append(at - (last.submitted or at))
        if node.status in _TO_RUN:
            inner = remaining_work(node.subdag, at) if node.subdag and age is not None else None
            if isinstance(inner, str) and node.subdag and not node.subdag.ended:
                return f"Its sub-DAG {node.name} has none. {inner}"
            subdag = inner if isinstance(inner, RemainingWork) else None
            is_closing, is_final = node.status == "post", node.kind == "final"
            nodes[number] = OpenNode(stage, node.category, age, is_closing, is_final, subdag)
    places = {number: place for place, number in enumerate(nodes)}
    links = [
        ([places[n] for n in parents if n in places], [places[n] for n in children if n in places])
        for parents, children in run.links
    ]
    # Of a DAG whose links are known, the unlisted nodes are DAGMan's join nodes, which do no work.
    to_materialize = 0 if run.cluster_id or run.links else run.unlisted.get("waiting", 0)
    if not names or not (nodes or to_materialize):
        return "None of its nodes is left to run."
    return RemainingWork(
        at=at,
        started=run.started or at,
        nodes=[*nodes.values(), *[OpenNode(names[-1])] * to_materialize],
        links=[link for link in links if all(link)],
        throttles={name: cap for name, cap in run.throttles.items() if cap > 0},
        stages=stages,
        waits=[seconds for _, seconds in sorted(waits)[-100:]],
        script_seconds=statistics.median(scripts or [0]),
        most_at_once=_most_at_once(spans),
        longest_idle=max(idle, default=None),
    )


def _node_as_of(node: Node, at: float) -> Node:
    """A node of a finished run as it was at a time, with nothing of what came later."""
    tries = [each for each in node.tries if (each.began or at + 1) <= at]
    if not tries:
        return node.with_attempts([])
    last, has_more = tries[-1], len(tries) < len(node.tries)
    if (last.finished or 0) <= at:
        return replace(node, tries=tries, status="ready" if has_more else node.status, subdag=None)
    started = last.started if (last.started or at + 1) <= at else None
    last = replace(last, started=started, ended=None, post_ended=None)
    subdag = _run_as_of(node.subdag, at) if node.subdag and started else None
    return replace(node, tries=[last], status="running" if started else "idle", subdag=subdag)


def _run_as_of(run: WorkflowRun, at: float) -> WorkflowRun:
    nodes = [_node_as_of(node, at) for node in run.nodes]
    return replace(run, status="running", ended=None, heard_at=None, unlisted={}, nodes=nodes)


def past_work(
    run: WorkflowRun, is_dag: bool, shares: list[float]
) -> list[tuple[RemainingWork, float]]:
    """What was left of a finished run when each share of its nodes had ended, and its true end.

    Those moments follow from what had happened by then, and so give nothing of the end away.
    """
    ends = sorted(end for node in run.nodes for last in node.tries[-1:] if (end := last.finished))
    if run.status not in (("done",) if is_dag else ("done", "failed")) or run.rescued or not ends:
        return []
    moments, found = [run.started or ends[0], *ends], []
    for at in sorted({moments[int(share * len(ends))] for share in shares}):
        then, end = _run_as_of(run, at), run.ended or ends[-1]
        if not is_dag:
            # The jobs that were added to a batch later were no part of what was forecast.
            known = [pair for pair in zip(then.nodes, run.nodes, strict=True) if pair[0].tries]
            then.nodes = [node for node, _ in known]
            end = max((node.tries[-1].finished or at for _, node in known), default=at)
        if isinstance(work := remaining_work(then, at), RemainingWork):
            found.append((work, end))
    return found
