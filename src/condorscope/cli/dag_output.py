"""Finds the workflow that `dag` was given, follows it, and prints it."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from condorscope.analysis.workflows.stages import SERVICE_STAGE
from condorscope.analysis.workflows.summary import UNDER_WAY, Workflow, summarize
from condorscope.cli.terminal import note, print_section, print_table, printable
from condorscope.model.errors import UsageError
from condorscope.model.units import formatting
from condorscope.model.workflow import NODE_STATUSES
from condorscope.outputs.exports import compact_json, csv_lines
from condorscope.sources.dagman.arguments import read_arguments, values_of
from condorscope.sources.dagman.reader import DagReader
from condorscope.sources.files.decoding import DamagedFile
from condorscope.sources.files.user_files import OwnFiles

_COMPANION = re.compile(
    r"\.(dagman\.(out|log)|nodes\.log|condor\.sub|metrics)$|(_multi)?\.rescue[0-9]+$"
)
_LISTED_WITHOUT_ASKING = 40
_PHASES = {"between": "failed tries and DAGMan's delays", "pause": "pause before a rescue run"}


def _dag_file(target: str) -> str:
    if not os.path.isdir(target):
        return os.path.abspath(_COMPANION.sub("", target))
    found = sorted(map(str, Path(target).absolute().glob("*.dag")))
    started = [path for path in found if os.path.exists(path + ".dagman.out")]
    for candidates in (found, started):
        if len(candidates) == 1:
            return candidates[0]
    raise UsageError(
        f"{target} has {len(found)} files that end in .dag. Name the one that you mean."
    )


def _first_of_its_submit(path: str) -> str:
    """Where several DAG files went into one submit, the logs are named after the first."""
    if os.path.exists(path + ".dagman.out"):
        return path
    for submit_file in sorted(Path(path).parent.glob("*.condor.sub")):
        with suppress(OSError, DamagedFile), submit_file.open("rb") as file:
            others = values_of("-dag", read_arguments(file))[1:]
            if any(path.endswith("/" + os.path.normpath(other).lstrip("/")) for other in others):
                return str(submit_file).removesuffix(".condor.sub")
    return path


@contextmanager
def workflow_source(
    target: str, schedd: str | None, flags: Mapping[str, object], config: Path | None
) -> Iterator[Callable[[], Workflow]]:
    job = re.fullmatch(r"([0-9]{1,12})(?:\.([0-9]{1,12}))?", target)
    if not job or os.path.exists(target):
        reader = DagReader(OwnFiles(), _first_of_its_submit(_dag_file(target)))
        yield lambda: summarize(reader.read(), time.time())
        return
    from condorscope.settings.load import load_settings

    settings = load_settings(flags, config)
    if settings.server and not flags["pool"]:
        from condorscope.analysis.jobs.story import JobStory
        from condorscope.analysis.workflows.served import WorkflowDetail
        from condorscope.cli.connection import connect

        with connect(settings, data_was_named=False) as client:
            found = client.get(JobStory, f"jobs/{job[1]}.{job[2] or 0}", schedd=schedd).job
            key = f"dag:{found.cluster_id}" if found.role == "dagman" else found.workflow_id
            address = f"workflows/{quote(found.schedd or '-', safe='')}/{quote(key or '', safe='')}"
            yield lambda: client.get(WorkflowDetail, address).workflow
        return
    from condorscope.analysis.why.direct import pool_at_hand
    from condorscope.analysis.workflows.direct import run_of_job

    with pool_at_hand(settings) as pool:
        cluster, proc = int(job[1]), int(job[2] or 0)
        yield lambda: summarize(run_of_job(pool, *pool.find(cluster, proc, schedd)), time.time())


def _counts(by_status: Mapping[str, int]) -> str:
    return (
        ", ".join(f"{by_status[s]:,} {s}" for s in NODE_STATUSES if by_status.get(s)) or "no node"
    )


def follow(read: Callable[[], Workflow]) -> Workflow:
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
    print(
        printable(
            f"{workflow.name}: {workflow.status.replace('_', ' ')} ({_counts(workflow.by_status)})"
        )
    )
    if workflow.join_nodes:
        print(f"That counts {formatting.plural(workflow.join_nodes, 'join node')} of DAGMan's own.")
    times = {
        "Started": workflow.started_at,
        "Ended": workflow.ended_at,
        "Should end about": workflow.estimated_finish,
    }
    print(
        *(f"{word} {formatting.date(when)}." for word, when in times.items() if when),
        end="\n\n" if workflow.started_at else "\n",
    )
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
    }
    for title, lines in sections.items():
        print_section(title, lines)
