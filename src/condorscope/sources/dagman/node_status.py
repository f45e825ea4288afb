"""Each node's status, by DAGMan's rules, from all that the files say of one run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from condorscope.model.jobs.endings import result_name
from condorscope.model.workflow import IN_FLIGHT, Node, NodeAttempt, NodeGraph, WorkflowRun
from condorscope.sources.dagman.attempts import NodeAttempts
from condorscope.sources.dagman.rescue_file import Rescue
from condorscope.sources.dagman.run_section import DagmanProcess, RunSection
from condorscope.sources.dagman.status_file import StatusFile

_SETTLED = ("done", "failed", "futile")
_CUT_SHORT = "The DAG ended while it was under way."


@dataclass(frozen=True)
class Evidence:
    """All that the files say of one run, from which its nodes' statuses follow."""

    # None where there is no dagman.out.
    section: RunSection | None
    logged: NodeAttempts
    # Each node's tries in this run.
    tries: dict[str, list[NodeAttempt]]
    status_file: StatusFile | None = None
    # What this run started from, with the nodes that the DAG file marks DONE; and what it wrote.
    loaded: Rescue = field(default_factory=Rescue)
    written: Rescue | None = None
    halt_file: bool = False


def failed_too_many(node: Node, attempt: NodeAttempt, settings: Mapping[str, str]) -> bool:
    """Tells whether more of an attempt's jobs failed than the node's tolerance allows."""
    setting = settings.get("DAGMAN_NODE_JOB_FAILURE_TOLERANCE", "")
    usual_tolerance = int(setting[:10]) if setting.isdecimal() else 0
    tolerance = usual_tolerance if node.tolerance is None else node.tolerance
    if node.tolerance_is_percent:
        tolerance = attempt.jobs * tolerance // 100
    return attempt.failed_jobs > tolerance


def _run_status(evidence: Evidence) -> str:
    section, file = evidence.section, evidence.status_file
    if section and section.has_ended:
        return "removed" if section.removed else "failed" if section.exit_code else "done"
    if section is None and file and file.outcome:
        return file.outcome
    if section is None and evidence.written and not file:
        return "failed"
    if section or file or evidence.tries:
        return "halted" if evidence.halt_file or (section and section.halted) else "running"
    return "not_started"


class _StatusResolver:
    """Sets each node's status from the logs, the status and rescue files, and the graph."""

    def __init__(self, run: WorkflowRun, evidence: Evidence) -> None:
        self._run, self._evidence = run, evidence
        self._section = evidence.section or RunSection([DagmanProcess(0)])
        self._is_over = run.status in ("done", "failed", "removed")
        # Failed nodes below which DAGMan marks nothing futile, and starts no weak child.
        self._not_propagated: set[str] = set(self._section.retries_refused)
        self._file = self._own_status_file()

    def _own_status_file(self) -> StatusFile | None:
        """Returns the node status file, unless an earlier run left it."""
        file, started = self._evidence.status_file, self._section.started
        if file and file.written_at and started:
            return file if file.written_at >= started else None
        agrees = file and self._is_over and (file.outcome == "done") == (self._run.status == "done")
        return None if file and file.outcome and not agrees else file

    def _status_of_attempt(
        self, node: Node, last: NodeAttempt
    ) -> tuple[str, int | None, str | None]:
        """Returns the status, the result that DAGMan goes by if it failed, and a note."""
        if last.post_result:
            return (
                "failed",
                last.post_result,
                f"Its POST script ended with {result_name(last.post_result)}.",
            )
        if last.post_result is not None:
            return "done", None, None
        if last.queued_as:
            return last.queued_as, None, None
        if last.pre_result:
            runs_post = self._always_runs_post() and node.has_post
            said = f"Its PRE script ended with {result_name(last.pre_result)}."
            return ("post", None, None) if runs_post else ("failed", last.pre_result, said)
        if not (last.ended or last.job_result is not None or last.removed or last.submit_failed):
            return "ready" if last.pre_result == 0 else "pre", None, None
        if node.has_post:
            return "post", None, None
        if last.submit_failed:
            return "failed", None, "Its job could not be submitted."
        share = f"{last.failed_jobs:,} of its {last.jobs:,} jobs failed"
        if not failed_too_many(node, last, self._section.launch.settings):
            return (
                "done",
                None,
                f"{share}, which its tolerance allows." if last.failed_jobs else None,
            )
        how = (
            "was removed"
            if last.job_result is None
            else f"ended with {result_name(last.job_result)}"
        )
        return (
            "failed",
            last.job_result,
            f"Its job {how}." if last.jobs < 2 else f"{share}. The first {how}.",
        )

    def _always_runs_post(self) -> bool:
        launch = self._section.launch
        flags = {word.lower() for word in launch.arguments}
        is_set = launch.settings.get("DAGMAN_ALWAYS_RUN_POST") == "True"
        return "-alwaysrunpost" in flags or (is_set and "-dontalwaysrunpost" not in flags)

    def _will_retry(self, node: Node, own: list[NodeAttempt], result: int | None) -> bool:
        section, tries, last = self._section, len(own), own[-1]
        is_unlogged = last.submitted is None and last.post_result is None
        if section.retried[node.name] >= tries or (is_unlogged and node.name in section.forgotten):
            return True
        retries = self._evidence.loaded.retries.get(node.name, node.retries)
        aborts = result is not None and result == node.abort_on
        if tries > retries or aborts or last.submit_failed:
            return False
        if section.final_started or (result is not None and result == node.unless_exit):
            self._not_propagated.add(node.name)
            return False
        return not self._is_over

    def _apply_attempts(self, node: Node) -> None:
        section, logged = self._section, self._evidence.logged
        if not (own := self._evidence.tries.get(node.name)):
            return
        node.status, result, node.detail = self._status_of_attempt(node, own[-1])
        # The jobs that DAGMan removes as it exits end in the log, and it never learns of that.
        unread = logged.last_settling_event.get(node.name, 0) > section.events_read
        if self._is_over and section.totals and unread:
            node.status, node.detail = "running", None
        elif node.name in section.skipped or node.name in logged.skipped:
            node.status, node.detail = "done", "Its PRE script skipped it."
        elif node.kind == "service" and own[-1].removed:
            node.status, node.detail = "done", "DAGMan stopped it."
        elif node.status == "failed" and self._will_retry(node, own, result):
            node.status = "pre" if node.has_pre else "ready"

    def _apply_status_file(self, node: Node, file: StatusFile) -> None:
        if not (said := file.nodes.get(node.name)):
            return
        status, details, retries = said
        has_no_log = not node.tries and self._evidence.section is None
        if has_no_log or file.outcome or (status in _SETTLED and node.status not in _SETTLED):
            node.status = status
        if (
            has_no_log
            and status not in ("waiting", "ready", "futile")
            and "User defined" not in details
        ):
            node.tries = [NodeAttempt() for _ in range(min(retries, 1000) + 1)]
        if node.status == "failed":
            node.detail = node.detail or (
                _CUT_SHORT if details.startswith("Was ") else details or None
            )

    def resolve(self) -> None:
        run, evidence, file = self._run, self._evidence, self._file
        written = evidence.written or Rescue()
        has_final = any(node.kind == "final" for node in run.nodes)
        all_done = run.status == "done" and not has_final and not self._section.aborted
        for node in run.nodes:
            self._apply_attempts(node)
            if file:
                self._apply_status_file(node, file)
            if node.name in written.failed and node.status != "failed":
                node.status, node.detail = "failed", None
            elif node.status != "done" and node.name not in written.failed:
                is_done = node.name in evidence.loaded.done or node.name in written.done
                if is_done or (all_done and node.kind != "service"):
                    node.status, node.detail = "done", None
        if not (file and file.outcome):
            self._follow_dependencies()
        for node in run.nodes if self._is_over else ():
            if node.status in IN_FLIGHT:
                node.status, node.detail = (
                    ("done", "DAGMan stopped it.")
                    if node.kind == "service"
                    else ("failed", _CUT_SHORT)
                )

    def _follow_dependencies(self) -> None:
        """Marks the waiting nodes below a failure as futile, and those that can start as ready."""
        run, section, nodes = self._run, self._section, self._run.nodes
        graph = NodeGraph(len(nodes), run.links, run.weak_links)
        failed = {n for n, node in enumerate(nodes) if node.status == "failed"}
        failed -= {n for n in failed if nodes[n].name in self._not_propagated}
        for number in graph.blocked_by(list(failed)):
            if nodes[number].status == "waiting":
                nodes[number].status = "futile"
        # DAGMan logs its settings, and its first table only once it has parsed the DAG.
        was_refused = self._is_over and section.launch.settings and not section.totals
        if run.status == "not_started" or (was_refused and not self._evidence.tries):
            return
        is_met = [
            all(nodes[p].status == "done" or (p in failed and n in graph.weak) for p in parents)
            for n, (parents, _) in enumerate(run.links)
        ]
        # Until a provisioner says that it is ready, which no file records, nothing else starts.
        started = {node.kind for node in nodes if node.name in self._evidence.tries}
        has_provisioner = any(node.kind == "provisioner" for node in nodes)
        is_provisioning = has_provisioner and not started & {"job", "subdag", "join"}
        for node, links in zip(nodes, graph.into, strict=True):
            if node.kind == "final":
                can_start = section.final_started
            elif section.final_started:
                # It empties the ready queue.
                can_start, node.status = False, "waiting" if node.status == "ready" else node.status
            else:
                can_start = node.kind in ("service", "provisioner") or not is_provisioning
            if node.status == "waiting" and can_start and all(is_met[link] for link in links):
                # A PRE script that waits for its turn counts as running. Only dagman.out has those.
                node.status = "pre" if node.has_pre and self._evidence.section else "ready"


def set_statuses(run: WorkflowRun, evidence: Evidence) -> None:
    """Sets the status of the run and of each node, and what DAGMan gave as the cause of its end."""
    run.status, section = _run_status(evidence), evidence.section
    _StatusResolver(run, evidence).resolve()
    counted = [node for node in run.nodes if node.kind != "service"]
    if run.status == "running" and not section and all(n.status in _SETTLED for n in counted):
        deciding = [node for node in counted if node.kind == "final"] or counted
        run.status = "done" if all(node.status == "done" for node in deciding) else "failed"
    run.error = section.error if section and (run.status == "failed" or section.aborted) else None
