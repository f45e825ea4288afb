"""What the pages of workflows, nodes and logs need worked out."""

import time
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlencode

from condorscope.analysis.batches import wording
from condorscope.analysis.pool.completeness import HistoryCompleteness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.workflows.detail import WorkflowDetail
from condorscope.analysis.workflows.keys import BURST_PAUSE, split_key
from condorscope.analysis.workflows.listing import WorkflowRow
from condorscope.analysis.workflows.summary import NodeRow, Workflow
from condorscope.model.units.formatting import count, duration, label, plural, short_list
from condorscope.outputs.workflow_drawing import WorkflowDrawing
from condorscope.sources.files.log_pages import PAGE_BYTES, LogPage
from condorscope.web import links

# The list's filters: each one's values, and the word for each.
FILTERS = {
    "state": {state: state for state in ("queued", "running", "stuck", "failed", "done")},
    "kind": {"dag": "DAG", "batch": "batch", "cluster": "cluster", "run": "condor_run"},
}
measure, measure_title, saving = wording.measure, wording.measure_title, wording.saving
RESCUE_ADVICE = wording.RESCUE_ADVICE
FIRST_PAGE_END = PAGE_BYTES
OVER = ("done", "failed", "removed")
# The search of jobs takes this many values of one filter.
_MOST_FILTER_VALUES = 100
_TROUBLES = (
    ("failed", "failed", "failed"),
    ("futile", "cannot run", "cannot run"),
    ("held", "is held", "are held"),
    ("removed", "was removed", "were removed"),
)
_PHASES = {"between": "Failed attempts and DAGMan's delays", "pause": "Pause before a rescue run"}


def is_filtered(query: Mapping[str, str]) -> bool:
    return any(query.get(name) for name in (*FILTERS, "name", "owner", "status"))


def row_figures(row: WorkflowRow) -> tuple[int | None, ...]:
    """A row's done, running, idle, held, failed and total, each None where it is unknown."""
    done, failed, total = (row.done, row.failed, row.total) if row.total else (None, None, None)
    return done, row.running, row.idle, None if row.running is None else row.held, failed, total


def node_address(prefix: str, name: str) -> str:
    """Returns a node's address from its workflow's page. `prefix` is the path of its sub-DAG."""
    return f"?{urlencode({'node': prefix + name})}"


def status_title(status: str) -> str:
    return {"pre": "PRE script", "post": "POST script"}.get(status) or label(status)


def may_change(detail: WorkflowDetail) -> bool:
    """Whether a workflow's page is to go on refreshing: until it is known to be over, and whole."""
    ended_at = detail.workflow.ended_at
    # The next submit with the same batch name joins a batch, and the next condor_run a burst.
    can_grow = detail.id.startswith("batch:") or (
        detail.id.startswith("run:")
        and (ended_at is None or time.time() - ended_at.timestamp() < BURST_PAUSE)
    )
    is_over = detail.workflow.status in OVER and not can_grow
    return not is_over or bool(detail.missing or detail.history.behind)


def is_in_doubt(detail: WorkflowDetail) -> bool:
    """Whether the state that follows from its ads may be wrong, as its queue cannot be read."""
    has_ended = detail.dagman_job is not None and detail.workflow.status in OVER
    return bool(detail.missing) and detail.source == "ads" and not has_ended


def unit_of(detail: WorkflowDetail) -> str:
    """What a workflow's figures count."""
    return "node" if detail.id.startswith("dag:") else "job"


def headline(workflow: Workflow, in_doubt: bool) -> str:
    """Says in one sentence how a workflow stands."""
    if in_doubt:
        return "How it stands now is unknown, since its queue cannot be read."
    began, ended = workflow.started_at, workflow.ended_at
    after = f" after {duration((ended - began).total_seconds())}" if began and ended else ""
    return {
        "done": f"It finished{after}.",
        "failed": f"It failed{after}.",
        "removed": f"It was removed{after}.",
        "running": "It is running.",
        "queued": "It is queued, and nothing of it has started yet.",
        "stuck": "It is stuck: nothing of it runs, and nothing can start.",
        "halted": "It is halted.",
        "not_started": "It has not started.",
    }.get(workflow.state, "Whether and how it ended is not on record.")


def progress(workflow: Workflow, unit: str) -> str:
    """Says how much of a workflow is done, and how much has gone wrong."""
    counts, total = workflow.by_status, node_count(workflow)
    if not total:
        return f"Its {unit}s are not known yet."
    parts = [
        f"{count(counts['done'])} of {plural(total, unit)} "
        + ("is done" if 1 in (counts["done"], total) else "are done")
    ]
    for status, of_one, of_more in _TROUBLES:
        if number := counts[status]:
            parts.append(f"{count(number)} {of_one if number == 1 else of_more}")
    return ", and ".join(filter(None, (", ".join(parts[:-1]), parts[-1]))) + "."


def jobs_link(detail: WorkflowDetail) -> tuple[str, str]:
    """The address and the words of the link to a workflow's jobs, with those of its sub-DAGs."""
    own = split_key(detail.id)[0]
    if len(detail.subdag_ids) >= _MOST_FILTER_VALUES:
        return links.jobs(schedd=detail.schedd, workflow_id=own), "Its jobs outside sub-DAGs"
    return links.jobs(schedd=detail.schedd, workflow_id=[own, *detail.subdag_ids]), "Its jobs"


def number_of_notices(missing: Sequence[SourceStatus], history: HistoryCompleteness | None) -> int:
    """How many notices `missing_sources` and `history_notices` would show."""
    of_history = history and (history.store_failure or history.behind, history.known_since)
    return sum(map(bool, (missing, *(of_history or ()), history and history.gap_count)))


def notices_in_short(missing: Sequence[SourceStatus], history: HistoryCompleteness) -> str:
    if missing:
        names = short_list([source.name for source in missing], 3)
        return f"{names} cannot be read now. Queued jobs are missing, and finished ones may be."
    if history.store_failure:
        return "Nothing new can be stored, so the latest finished jobs are missing here."
    return "Some finished jobs may be missing here."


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


def next_page_end(page: LogPage) -> int | None:
    """Where the next part of a log ends. None is the file's end, where it is followed again."""
    # The step is less than a page, so that no line falls between two pages.
    return end if (end := page.end + 60_000) < page.size else None


def histogram_bars(jobs: list[int], height: int) -> Iterator[tuple[int, float]]:
    """Yields each bar's place and height. A single job among thousands still shows."""
    tallest = max(jobs)
    return ((place, round(max(2, height * n / tallest), 1)) for place, n in enumerate(jobs) if n)
