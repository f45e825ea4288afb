"""Follows a workflow to its end, and prints it."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping

from condorscope.analysis.batches.wording import RESCUE_ADVICE
from condorscope.analysis.forecasts.answer import NEEDS_SERVER
from condorscope.analysis.workflows.stages import SERVICE_STAGE
from condorscope.analysis.workflows.summary import UNDER_WAY, Workflow
from condorscope.cli.terminal import note, print_section, print_table, printable
from condorscope.model.units import formatting
from condorscope.model.workflow import NODE_STATUSES
from condorscope.outputs.exports import compact_json, csv_lines

_LISTED_WITHOUT_ASKING = 40
_PHASES = {"between": "failed tries and DAGMan's delays", "pause": "pause before a rescue run"}


def _counts(by_status: Mapping[str, int]) -> str:
    return (
        ", ".join(f"{by_status[s]:,} {s}" for s in NODE_STATUSES if by_status.get(s)) or "no node"
    )


def follow(read: Callable[[], Workflow]) -> Workflow:
    """Reads a workflow until it has ended, and notes each change of its counts on stderr."""
    said = ""
    while True:
        started, workflow = time.monotonic(), read()
        if said != (line := f"{workflow.status.replace('_', ' ')}: {_counts(workflow.by_status)}"):
            note(f"{time.strftime('%H:%M:%S')} {(said := line)}")
        if workflow.status not in (*UNDER_WAY, "not_started"):
            return workflow
        time.sleep(max(1, 10 * (time.monotonic() - started)))


def _node_rows(workflow: Workflow, prefix: str = "") -> Iterator[tuple[str, str, int, str]]:
    for node in workflow.nodes:
        yield prefix + node.name, node.status, node.attempts, node.stage
        if node.subdag:
            yield from _node_rows(node.subdag, f"{prefix}{node.name}/")


def print_workflow(workflow: Workflow, as_json: bool, as_csv: bool, all_nodes: bool) -> None:
    for line in workflow.notes:
        note(line)
    if as_json:
        print(compact_json(workflow))
        return
    if as_csv:
        sys.stdout.writelines(
            csv_lines(("name", "status", "attempts", "stage"), _node_rows(workflow))
        )
        return
    state = (workflow.state or workflow.status).replace("_", " ")
    print(printable(f"{workflow.name}: {state} ({_counts(workflow.by_status)})"))
    if workflow.join_nodes:
        print(f"That counts {formatting.plural(workflow.join_nodes, 'join node')} of DAGMan's own.")
    times = {
        "Started": workflow.started_at,
        "Ended": workflow.ended_at,
    }
    print(
        *(f"{word} {formatting.date(when)}." for word, when in times.items() if when),
        end="\n\n" if workflow.started_at else "\n",
    )
    if workflow.state in ("queued", "running"):
        print(printable(str(workflow.forecast or NEEDS_SERVER)), end="\n\n")
    if all_nodes or len(workflow.nodes) <= _LISTED_WITHOUT_ASKING:
        print_table(
            ["Node", "Status", "Attempts"],
            (
                [f"{name} (service)" if stage == SERVICE_STAGE else name, status, str(attempts)]
                for name, status, attempts, stage in _node_rows(workflow)
            ),
            (2,),
        )
    else:
        rows = (
            [s.name, formatting.duration(s.median_run_seconds), _counts(s.by_status)]
            for s in workflow.stages
        )
        print_table(["Stage", "Median run", "Nodes"], rows, (1,))
    path = workflow.critical_path
    spent = ", ".join(
        f"{_PHASES.get(p) or formatting.label(p).lower()} {formatting.duration(s)}"
        for p, s in workflow.critical_seconds.items()
        if s
    )
    sections = {
        "What stops it": workflow.obstacles if workflow.status != "done" or workflow.failed else [],
        "Failed": [
            f"{f.name}: {f.detail or 'Why is unknown.'}"
            + (f" It blocks {formatting.plural(f.blocks, 'node')}." if f.blocks else "")
            for f in workflow.failed
        ],
        "The POST script overturned the job": [
            f"{d.name}: job {d.job_result}, POST {d.post_result}"
            + (f", in attempt {d.attempt} of {d.attempts}" if d.attempts > 1 else "")
            for d in workflow.disagreements[:20]
        ],
        "Critical path": [
            " -> ".join(path if len(path) < 12 else [*path[:5], "...", *path[-5:]]),
            spent,
        ]
        if path
        else [],
        "Stragglers": [
            f"{s.name}: {formatting.duration(s.seconds)}, where {s.stage} takes "
            f"{formatting.duration(s.median_seconds)}"
            for s in workflow.stragglers[:10]
        ],
        "It rescues the runs": [", ".join(map(str, workflow.rescued))] if workflow.rescued else [],
        "Next": [RESCUE_ADVICE] * (workflow.state == "failed" and bool(workflow.dagman_cluster_id)),
    }
    for title, lines in sections.items():
        print_section(title, lines)
