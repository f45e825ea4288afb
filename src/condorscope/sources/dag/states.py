"""Each node's status, from all that the files say. Where they disagree, the later word wins."""

from dataclasses import dataclass

from condorscope.model.endings import result_name
from condorscope.model.workflow import IN_FLIGHT, Graph, Node, Run, Try
from condorscope.sources.dag.logs import Section
from condorscope.sources.dag.snapshots import Rescue, StatusFile

_SETTLED = ("done", "failed", "futile")
# DAGMan asks to be started again.
_RESTART = 3


@dataclass(frozen=True)
class Evidence:
    section: Section | None
    status_file: StatusFile | None
    rescue: Rescue | None
    marked_done: set[int]
    halt_file: bool


def _of_try(last: Try, has_post: bool) -> tuple[str, int | None, str | None]:
    """With the result and its source, if it failed."""
    if last.post_result is not None:
        return (
            ("failed", last.post_result, "POST script")
            if last.post_result
            else ("done", None, None)
        )
    if last.queued_as:
        return last.queued_as, None, None
    if last.ended or last.job_result is not None or last.removed:
        if has_post:
            return "post", None, None
        return (
            ("failed", last.job_result, "job")
            if last.job_result or last.removed
            else ("done", None, None)
        )
    if last.pre_result:
        return "failed", last.pre_result, "PRE script"
    return "ready" if last.pre_ended else "pre", None, None


def _from_tries(node: Node, run: Run, is_over: bool) -> None:
    own = [each for each in node.tries if each.run == run.cluster_id]
    if not own:
        return
    node.status, result, source = _of_try(own[-1], node.has_post)
    if node.status != "failed":
        return
    node.detail = (
        "Its job was removed."
        if result is None
        else f"Its {source} ended with {result_name(result)}."
    )
    if node.kind in ("service", "provisioner") and result is None:
        node.status, node.detail = "done", "DAGMan stopped it."
    elif len(own) <= node.retries and result != node.unless_exit and not is_over:
        node.status = "ready"


def _overall(run: Run, evidence: Evidence) -> str:
    section, file = evidence.section, evidence.status_file
    if section and section.exit_code not in (None, _RESTART):
        return "done" if section.exit_code == 0 else "removed" if section.removed else "failed"
    if section is None and file and file.outcome:
        return file.outcome
    if section is None and evidence.rescue and not file:
        return "failed"
    if section or file or any(node.tries for node in run.nodes):
        return "halted" if evidence.halt_file or (section and section.halted) else "running"
    return "not_started"


def settle_states(run: Run, evidence: Evidence) -> None:
    run.status = _overall(run, evidence)
    section, file, rescue = evidence.section, evidence.status_file, evidence.rescue or Rescue()
    is_over = run.status in ("done", "failed", "removed")
    if (
        file
        and file.outcome
        and (not is_over or (file.outcome == "done") != (run.status == "done"))
    ):
        file = None  # it is of the run before
    if section and not section.rescue and run.status in ("running", "halted", "done"):
        rescue = Rescue()
    must_be_done = run.status == "done" and all(node.kind != "final" for node in run.nodes)
    for number, node in enumerate(run.nodes):
        _from_tries(node, run, is_over)
        if section and node.name in section.unsubmittable:
            node.status, node.detail = "failed", "Its job could not be submitted."
        if said := file.nodes.get(node.name) if file else None:
            has_no_log = not node.tries and node.status == "waiting" and section is None
            if (
                has_no_log
                or (file and file.outcome)
                or (said[0] in _SETTLED and node.status not in _SETTLED)
            ):
                node.status = said[0]
            if has_no_log and said[0] not in ("waiting", "ready", "futile"):
                node.tries = [Try() for _ in range(min(said[2], 1000) + 1)]
            node.detail = node.detail or said[1] or None if node.status == "failed" else node.detail
        is_done = number in evidence.marked_done or node.name in rescue.done
        if (
            is_done
            or (section and node.name in section.skipped)
            or (must_be_done and node.kind in ("job", "subdag"))
        ):
            node.status, node.detail = "done", None
        elif is_over and (
            node.status in IN_FLIGHT or (run.status != "done" and node.name in rescue.failed)
        ):
            node.status = "done" if node.kind == "service" else "failed"
            node.detail = node.detail or "The DAG ended while it was under way."
    if not (file and file.outcome):
        _follow_dependencies(run, is_over)
    if (
        run.status == "running"
        and section is None
        and all(node.status in _SETTLED for node in run.nodes)
    ):
        deciding = [node for node in run.nodes if node.kind == "final"] or run.nodes
        run.status = "done" if all(node.status == "done" for node in deciding) else "failed"
    run.error = section.error if section and run.status == "failed" else None


def _follow_dependencies(run: Run, is_over: bool) -> None:
    graph, nodes = Graph(len(run.nodes), run.links), run.nodes
    for number in graph.descendants([n for n, node in enumerate(nodes) if node.status == "failed"]):
        if nodes[number].status == "waiting":
            nodes[number].status = "futile"
    if run.status == "not_started":
        return
    is_met = [all(nodes[parent].status == "done" for parent in parents) for parents, _ in run.links]
    for node, links in zip(nodes, graph.into, strict=True):
        can_start = node.kind in ("job", "subdag") or (node.kind != "final" and not is_over)
        if node.status == "waiting" and can_start and all(is_met[link] for link in links):
            node.status = "ready"
