"""Where a workflow's nodes go in its grid and its graph."""

from dataclasses import dataclass

from condorscope.analysis.workflows.summary import Workflow
from condorscope.model.errors import NotFound
from condorscope.model.workflow import NODE_STATUSES

_WIDTH, _HEIGHT, _GAP, _LEVEL = 150, 26, 12, 56


def nested(workflow: Workflow, path: str) -> Workflow:
    """Returns the sub-DAG at a path such as `outer/inner`, or for no path the workflow itself."""
    for node in workflow.nodes if path else ():
        if node.subdag and f"{path}/".startswith(f"{node.name}/"):
            return nested(node.subdag, path[len(node.name) + 1 :])
    if path:
        raise NotFound(f"This workflow has no sub-DAG {path}.")
    return workflow


def grid_data(workflow: Workflow) -> dict[str, object]:
    """Returns what grid.js draws: each stage's nodes, and each node's index in `statuses`."""
    codes = {status: number for number, status in enumerate(NODE_STATUSES)}
    stages: dict[str, tuple[list[str | None], list[int]]] = {
        s.name: ([], []) for s in workflow.stages
    }
    for node in workflow.nodes:
        stages[node.stage][0].append(node.name)
        stages[node.stage][1].append(codes[node.status])
    if unlisted := [
        codes[s] for s, count in workflow.unlisted.items() for _ in range(min(count, 10**6))
    ]:
        stages["with no job on record"] = [], unlisted
    listed = [{"name": name, "nodes": nodes, "codes": own} for name, (nodes, own) in stages.items()]
    return {"statuses": NODE_STATUSES, "stages": listed}


@dataclass(frozen=True)
class WorkflowDrawing:
    """A workflow's graph, laid out in pixels."""

    width: int
    height: int
    # Each node's top left corner.
    places: list[tuple[float, float]]
    # An SVG path, and whether it is on the critical path.
    lines: list[tuple[str, bool]]
    box: tuple[int, int] = (_WIDTH, _HEIGHT)


def graph_drawing(workflow: Workflow) -> WorkflowDrawing | None:
    """Puts each node a row below its deepest parent. Returns None if no edge is known."""
    if not workflow.edges:
        return None
    size, depths = len(workflow.nodes), [0] * len(workflow.nodes)
    for _ in range(size):
        for parent, child in workflow.edges:
            depths[child] = max(depths[child], depths[parent] + 1)
    levels = [[n for n in range(size) if depths[n] == depth] for depth in range(max(depths) + 1)]
    width, places = max(map(len, levels)) * (_WIDTH + _GAP), [(0.0, 0.0)] * size
    for depth, level in enumerate(levels):
        # A row is ordered by where each node's parents are, so that few lines cross.
        above = {n: [places[p][0] for p, c in workflow.edges if c == n] or [0] for n in level}
        left = (width - len(level) * (_WIDTH + _GAP) + _GAP) / 2
        for rank, node in enumerate(sorted(level, key=lambda n: sum(above[n]) / len(above[n]))):
            places[node] = left + rank * (_WIDTH + _GAP), depth * _LEVEL + 2
    critical = set(zip(workflow.critical_path, workflow.critical_path[1:], strict=False))
    lines = []
    for parent, child in workflow.edges:
        (x1, y1), (x2, y2) = ((places[n][0] + _WIDTH / 2, places[n][1]) for n in (parent, child))
        path = f"M{x1},{y1 + _HEIGHT} C{x1},{y1 + _HEIGHT + 18} {x2},{y2 - 18} {x2},{y2}"
        lines.append((path, (workflow.nodes[parent].name, workflow.nodes[child].name) in critical))
    return WorkflowDrawing(width, max(depths) * _LEVEL + _HEIGHT + 4, places, lines)
