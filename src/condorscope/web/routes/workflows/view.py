"""What the pages of workflows, nodes and logs need worked out."""

from collections.abc import Iterator
from urllib.parse import urlencode

from condorscope.analysis.batches import wording
from condorscope.analysis.workflows.detail import WorkflowDetail
from condorscope.analysis.workflows.summary import NodeRow, Workflow
from condorscope.model.units.formatting import label
from condorscope.outputs.workflow_drawing import WorkflowDrawing
from condorscope.sources.files.log_pages import PAGE_BYTES, LogPage

# The list's filters: each one's values, and the word for each.
FILTERS = {
    "state": {state: state for state in ("queued", "running", "stuck", "failed", "done")},
    "kind": {"dag": "DAG", "batch": "batch", "cluster": "cluster", "run": "condor_run"},
}
measure, measure_title, saving = wording.measure, wording.measure_title, wording.saving
FIRST_PAGE_END = PAGE_BYTES
_PHASES = {"between": "Failed tries and DAGMan's delays", "pause": "Pause before a rescue run"}


def node_address(prefix: str, name: str) -> str:
    """Returns a node's address from its workflow's page. `prefix` is the path of its sub-DAG."""
    return f"?{urlencode({'node': prefix + name})}"


def status_title(status: str) -> str:
    return {"pre": "PRE script", "post": "POST script"}.get(status) or label(status)


def may_change(detail: WorkflowDetail) -> bool:
    """Whether a workflow's page is to go on refreshing: until it is known to be over, and whole."""
    is_over = detail.workflow.status in ("done", "failed", "removed")
    return not is_over or bool(detail.missing or detail.history.behind)


def node_count(workflow: Workflow) -> int:
    return sum(workflow.by_status.values())


def standstill_node(workflow: Workflow) -> NodeRow | None:
    """Returns a held or idle node of an unfinished workflow that has no job running."""
    if workflow.status not in ("running", "held") or workflow.by_status["running"]:
        return None
    return next((node for node in workflow.nodes if node.status in ("held", "idle")), None)


def graph_boxes(
    workflow: Workflow, drawing: WorkflowDrawing
) -> Iterator[tuple[NodeRow, tuple[float, float], tuple[float, float], str]]:
    """Yields each node, the corner of its box, the place of its caption, and the caption."""
    for node, (x, y) in zip(workflow.nodes, drawing.places, strict=True):
        caption = node.name if len(node.name) < 22 else f"…{node.name[-19:]}"
        yield node, (x, y), (x + drawing.box[0] / 2, y + 17), caption


def critical_phases(workflow: Workflow) -> Iterator[tuple[str, float, float]]:
    """Yields the title and seconds of each phase of the critical path, and the path's seconds."""
    whole = sum(workflow.critical_seconds.values()) or 1
    for phase, seconds in workflow.critical_seconds.items():
        yield _PHASES.get(phase) or label(phase), seconds, whole


def seconds_between(start: float | None, end: float | None) -> float | None:
    return end - start if start and end else None


def log_title(kind: str) -> str:
    return {"events": "event log", "dagman": "dagman.out"}.get(kind, kind)


def follow_seconds(refresh_seconds: float) -> float:
    """A log that is followed is refreshed at least every 5 s."""
    return min(refresh_seconds, 5)


def next_page_end(page: LogPage) -> int:
    """The step is less than a page, so that no line falls between two pages."""
    return page.end + 60_000


def histogram_bars(jobs: list[int], height: int) -> Iterator[tuple[int, float]]:
    """Yields each bar's place and height. A single job among thousands still shows."""
    tallest = max(jobs)
    return ((place, round(max(2, height * n / tallest), 1)) for place, n in enumerate(jobs) if n)
