"""Where a run's time went: each try's phases, and the critical path."""

import numpy as np

from condorscope.analysis.pool.trends import Chart, Series
from condorscope.model.units.times import moment
from condorscope.model.workflow import IN_FLIGHT, Node, NodeAttempt, NodeGraph, WorkflowRun

PHASES = ("scripts", "queue_wait", "transfer", "run")
_TIMELINE_STEPS = 200


def phase_spans(attempt: NodeAttempt, now: float | None) -> list[tuple[str, float, float]]:
    """Lists an attempt's phases, each with its start and end. `now` ends one under way."""
    ended = attempt.ended or (now if attempt.queued_as == "running" else None)
    waits = attempt.queued_as in ("idle", "held")
    working = attempt.started and attempt.started + (attempt.transfer_seconds or 0)
    found = (
        ("scripts", attempt.pre_started, attempt.pre_ended or now),
        ("queue_wait", attempt.submitted, now if waits else attempt.started or attempt.ended),
        ("transfer", attempt.started, working),
        ("run", working, ended),
        ("scripts", attempt.ended, attempt.post_ended),
    )
    return [(phase, start, end) for phase, start, end in found if start and end and end > start]


def critical_path(run: WorkflowRun, graph: NodeGraph, now: float | None) -> list[int]:
    """Traces back from the node that ended last, through each parent that ended last."""

    def end_of(node: Node) -> float:
        if not node.tries:
            return 0
        last = node.tries[-1]
        # Of those under way, the one that has taken the longest counts as the last.
        return (
            2 * now - last.began
            if node.status in IN_FLIGHT and now and last.began
            else last.finished or 0
        )

    ends = list(map(end_of, run.nodes))
    ordinary = [n for n, node in enumerate(run.nodes) if node.kind in ("job", "subdag") and ends[n]]
    # In one second a parent and its child may both end. The child comes later in this order.
    rank = {node: place for place, node in enumerate(graph.in_order())}
    path = [n for n, node in enumerate(run.nodes) if node.kind == "final" and ends[n]][:1]
    node = max(ordinary, key=lambda n: (ends[n], rank.get(n, 0)), default=None)
    while node is not None and len(path) <= len(ends):
        path.append(node)
        node = max((p for p in graph.parents(node) if ends[p]), key=ends.__getitem__, default=None)
    return path[::-1]


def critical_seconds(
    nodes: list[Node], pauses: list[tuple[float, float]], now: float | None
) -> dict[str, float]:
    """Splits the time along the critical path into phases, pauses and the time between."""
    seconds = dict.fromkeys(PHASES, 0.0)
    for node in nodes:
        for phase, start, end in phase_spans(node.tries[-1], now):
            seconds[phase] += end - start
    if not nodes or not (begin := nodes[0].tries[0].began):
        return {}
    end = now if nodes[-1].status in IN_FLIGHT and now else nodes[-1].tries[-1].finished or begin
    rest = max(0.0, end - begin - sum(seconds.values()))
    paused = min(rest, sum(max(0.0, min(end, b) - max(begin, a)) for a, b in pauses))
    return seconds | {"between": rest - paused} | ({"pause": paused} if pauses else {})


def timeline(all_spans: list[tuple[str, float, float]]) -> Chart | None:
    """Charts how many attempts were in each phase, as a mean over each step."""
    if not all_spans:
        return None
    phases, starts, ends = map(np.array, zip(*all_spans, strict=True))
    first = int(starts.min())
    step = int((ends.max() - first) // _TIMELINE_STEPS) + 1
    # The last step is short, and a mean over a whole one would show a drop that is not there.
    edges = np.minimum(np.arange(0, ends.max() - first + step, step), ends.max() - first)
    widths = np.diff(edges)

    def area(times: np.ndarray) -> np.ndarray:
        ordered = np.sort(times - first)
        passed = np.searchsorted(ordered, edges)
        total: np.ndarray = passed * edges - np.append(0, np.cumsum(ordered))[passed]
        return total

    series = [
        Series(
            phase, (np.diff(area(starts[own]) - area(ends[own])) / widths).round(2).tolist(), None
        )
        for phase in PHASES
        if (own := phases == phase).any()
    ]
    return Chart(moment(first), step, series)
