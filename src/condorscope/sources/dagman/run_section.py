"""What dagman.out says of one run, and how each of its lines adds to that."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from condorscope.model.workflow import NodeAttempt

# DAGMan asks to be started again, as when its job is held or its schedd restarts.
RESTART = 3
_INTEGER = r"(\d{1,12}\b)"
# A line that matches none of these says nothing of the run.
RELEVANT_LINES = "|".join(
    (
        *(r"STARTING UP", r" argv\[", r" setting: ", r"EXITING WITH STATUS", r"batch-id: <"),
        *(r"attribute DAGNodeName", r"DAGManJobId ?=", r"node log file is", r"truncating log"),
        *(r"Running in RECOVERY", r"another instance of", r"USING RESCUE DAG", r"Found rescue DAG"),
        *(r"Loading saved", r"Writing (Rescue DAG|Save File)", r"Running PRE script"),
        *(r"PRE Script of", r"PRE_SKIP return", r"Shortcutting node", r"Retrying node"),
        *(r"Aborting further", r"ABORT exit value", r"Starting final", r"[hH]alt(ed|ing)"),
        *(
            r"Resuming DAG",
            r"Received SIGUSR1",
            r"ERROR: ",
            r"Error: DAG semantics",
            r"Maximum (Idle|Submitted)",
        ),
        *(r"Max jobs \(", r"DAG status: ", r"( +\d+){7}\s*$"),
    )
)


class NodeTotals(NamedTuple):
    """DAGMan's table under "Of N nodes total". Before 10.x, futile nodes count as waiting."""

    done: int
    pre: int
    queued: int
    post: int
    ready: int
    waiting: int
    failed: int
    futile: int = 0


@dataclass
class DagmanProcess:
    """What one DAGMan process logged as it started, at `offset` in dagman.out."""

    offset: int
    started: float | None = None
    cluster_id: int | None = None
    # Its own job's id, unless this is a sub-DAG or the user chose another.
    batch_id: int | None = None
    is_top_level: bool = False
    arguments: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    throttles: dict[str, int] = field(default_factory=dict)
    nodes_log: str | None = None
    # The rescue or save file that it starts from; empty where the log does not name it.
    loaded: str | None = None
    loaded_is_save_file: bool = False


@dataclass
class RunSection:
    """The part of dagman.out for one run. A restart in recovery mode belongs to the same run."""

    launches: list[DagmanProcess]
    ended: float | None = None
    exit_code: int | None = None
    removed: bool = False
    halted: bool = False
    aborted: bool = False
    final_started: bool = False
    error: str | None = None
    # Each rescue and save file that it wrote, and when.
    written: dict[str, float | None] = field(default_factory=dict)
    rescue_file: str | None = None
    # By node, what the nodes log lacks: PRE scripts, and submits that failed.
    unlogged: dict[str, list[NodeAttempt]] = field(default_factory=dict)
    # Nodes whose last of those came before a restart. DAGMan forgets it, and does it again.
    forgotten: set[str] = field(default_factory=set)
    skipped: set[str] = field(default_factory=set)
    retried: Counter[str] = field(default_factory=Counter)
    retries_refused: set[str] = field(default_factory=set)
    totals: NodeTotals | None = None
    counts_futile: bool = False
    # The settling events that DAGMan has read, and those of them that its last table covers.
    events_read: int = 0
    events_in_totals: int = 0
    unlogged_failures_since_totals: int = 0

    @property
    def started(self) -> float | None:
        return self.launches[0].started

    @property
    def launch(self) -> DagmanProcess:
        """The run's latest DAGMan process."""
        return self.launches[-1]

    @property
    def has_ended(self) -> bool:
        return self.exit_code not in (None, RESTART)

    def resume(self, launch: DagmanProcess) -> None:
        """Continues this run under a DAGMan process that was started again."""
        self.launches.append(launch)
        self.exit_code = self.ended = None
        self.removed = self.halted = False
        self.forgotten = set(self.unlogged)


def result_in(text: str) -> int:
    """Returns the exit code in a line on a job's or a script's end, or minus its signal."""
    found = re.search(r"(?:with|on) (status|signal) (-?\d{1,12}\b)", text)
    return 0 if not found else int(found[2]) * (-1 if found[1] == "signal" else 1)


def apply_line(run: RunSection, when: float | None, text: str) -> None:
    """Updates the run from one line of dagman.out, given without its time stamp."""
    if text[:1].isdecimal():
        figures = text.split()
        if len(figures) in (7, 8) and all(n.isdecimal() and len(n) < 13 for n in figures):
            run.totals, run.events_in_totals = NodeTotals(*map(int, figures)), run.events_read
            run.unlogged_failures_since_totals, run.counts_futile = 0, len(figures) == 8
    elif found := re.match(r"DAG status: (\d)", text):
        # 23.x leaves this at 0 while it is halted, and says so in a line of its own.
        run.halted |= found[1] == "6"
    elif not _apply_node_line(run, when, text) and not _apply_process_line(run.launch, text):
        _apply_run_line(run, when, text)


def _apply_node_line(run: RunSection, when: float | None, text: str) -> bool:
    if found := re.match(r"Running PRE script of Node (\S+?)\.\.\.", text):
        own = run.unlogged.setdefault(node := found[1], [])
        # A script that DEFER has put off has no result yet.
        is_put_off = own and own[-1].pre_result is None
        is_repeated = node in run.forgotten and not (own[-1].pre_result or own[-1].submit_failed)
        if not (is_put_off or is_repeated):
            own.append(NodeAttempt(pre_started=when, jobs=0))
        own[-1].pre_ended = own[-1].pre_result = None
        run.forgotten.discard(node)
    elif (found := re.match(r"PRE Script of \w+ (\S+) ", text)) and found[1] in run.unlogged:
        script = run.unlogged[found[1]][-1]
        script.pre_ended, script.pre_result = when, result_in(text)
        run.unlogged_failures_since_totals += script.pre_result != 0
    elif found := re.match(r"PRE_SKIP return.* node (\S+)", text):
        run.skipped.add(found[1])
    elif found := re.match(r"Shortcutting node (\S+) ", text):
        own = run.unlogged.setdefault(found[1], [])
        if not own or own[-1].pre_result is None:
            own.append(NodeAttempt(jobs=0))
        own[-1].submit_failed, own[-1].ended = True, when
        run.forgotten.discard(found[1])
        run.unlogged_failures_since_totals += 1
    elif found := re.match(r"Retrying node (\S+) ", text):
        run.retried[found[1]] += 1
        run.forgotten.discard(found[1])
    elif found := re.match(r"Aborting further retries of node (\S+) ", text):
        run.retries_refused.add(found[1])
    return bool(found)


def _apply_process_line(launch: DagmanProcess, text: str) -> bool:
    if found := re.match(r"(DAGMAN_\w+) setting: (.*)", text):
        launch.settings[found[1]] = found[2]
        names = {"DAGMAN_MAX_JOBS_IDLE": "maxidle", "DAGMAN_MAX_JOBS_SUBMITTED": "maxjobs"}
        if found[1] in names and re.fullmatch(_INTEGER, found[2]):
            launch.throttles[names[found[1]]] = int(found[2])
    elif found := re.match(r'argv\[\d+\] == "(.*)"', text):
        # The arguments are logged after the settings that they override.
        flag = launch.arguments[-1].lower() if launch.arguments else ""
        if flag in ("-maxjobs", "-maxidle") and re.fullmatch(_INTEGER, found[1]):
            launch.throttles[flag[1:]] = int(found[1])
        launch.arguments.append(found[1])
    elif found := re.match(rf"(Maximum Idle|Maximum Submitted|Max jobs)\D*{_INTEGER}", text):
        launch.throttles["maxidle" if found[1] == "Maximum Idle" else "maxjobs"] = int(found[2])
    elif found := re.match(rf"Workflow batch-id: <{_INTEGER}\.0>", text):
        launch.batch_id = int(found[1])
    elif found := re.match(r"Warning: failed to get attribute DAGNodeName", text):
        launch.is_top_level = True
    elif found := re.search(rf"condor_rm.*DAGManJobId[ ']*=\??=[ ']*{_INTEGER}", text):
        launch.cluster_id = int(found[1])
    elif found := re.match(r"Default node log file is: <(.*)>", text):
        launch.nodes_log = found[1]
    elif found := re.match(r"USING RESCUE DAG (.*)|Found rescue DAG", text):
        launch.loaded = found[1] or ""
    elif found := re.match(r"Loading saved progress from (.*) for DAG\.", text):
        launch.loaded, launch.loaded_is_save_file = found[1], True
    return bool(found)


def _apply_run_line(run: RunSection, when: float | None, text: str) -> None:
    if found := re.search(r"EXITING WITH STATUS (-?\d{1,12}\b)", text):
        run.exit_code, run.ended = int(found[1]), when
    elif found := re.match(r"Writing (Rescue DAG|Save File) to (.*)\.\.\.", text):
        run.written[found[2]] = when
        run.rescue_file = found[2] if found[1] == "Rescue DAG" else run.rescue_file
    elif text.startswith("Aborting DAG because we got the ABORT"):
        run.aborted, run.error = True, "ABORT-DAG-ON stopped the DAG"
    elif text.startswith("Exiting because DAG is halted"):
        run.error = "the DAG was halted, and nothing was left running"
    elif text.startswith(("ERROR: ", "Error: ")) and not re.search(
        "the following|node for condor ID", text
    ):
        run.error = run.error if run.aborted else text.partition(": ")[2][:300]
    elif text.startswith(("DAG is halted because", "Halting DAGMan")):
        run.halted = True
    elif text.startswith(("DAG going from halted", "Resuming DAG progress")):
        run.halted = False
    run.final_started |= text.startswith("Starting final node")
    run.removed |= text.startswith("Received SIGUSR1")
