"""What stops a DAG, or one of its nodes?"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from condorscope.analysis.backend import Backend
from condorscope.analysis.jobs.story import FoundJob, find_job, resolved_key
from condorscope.analysis.why.answer import Verdict, WhyAnswer
from condorscope.analysis.why.served import why
from condorscope.analysis.workflows.node_story import NodeStory
from condorscope.analysis.workflows.served import workflow_detail, workflow_node
from condorscope.analysis.workflows.summary import Workflow
from condorscope.auth.viewer import Viewer
from condorscope.model.errors import NotFound

_JOBS_ASKED = 3
# Gives a node's story, and why its job is not running.
Ask = Callable[[str], tuple[NodeStory, WhyAnswer | None]]


def _is_limit(line: str) -> bool:
    return "It is halted" in line or "The throttle" in line


def why_of_node(dagman: WhyAnswer, story: NodeStory, job: WhyAnswer | None) -> WhyAnswer:
    if job and story.status in ("idle", "held"):
        return replace(
            job, summary=f"The job of node {story.name} is {story.status}. {job.summary}"
        )
    verdict = (
        Verdict.LIMIT
        if story.status == "ready" and _is_limit(story.summary)
        else Verdict.NOT_WAITING
    )
    summary = f"Node {story.name}: {story.summary}"
    return replace(
        dagman, verdict=verdict, cause=f"node_{story.status}", summary=summary, blocking=[]
    )


def why_of_dag(dagman: WhyAnswer, workflow: Workflow, ask: Ask) -> WhyAnswer:
    """Its held nodes, and some of its idle ones, are each asked about."""
    waiting = [
        n.name
        for s in ("held", "idle")
        for n in [m for m in workflow.nodes if m.status == s][:_JOBS_ASKED]
    ]
    answers = [why_of_node(dagman, *ask(name)) for name in waiting]
    stuck = [a for a in answers if a.verdict not in (Verdict.WILL_START, Verdict.NOT_WAITING)]
    counts = ", ".join(
        f"{count:,} {status}" for status, count in workflow.by_status.items() if count
    )
    evidence = [
        f"Its nodes: {counts}.",
        *workflow.obstacles,
        *(a.summary for a in answers),
        *workflow.notes,
    ]
    if workflow.status != "halted" and stuck:
        first = stuck[0]
        return replace(
            first,
            job_id=dagman.job_id,
            global_job_id=dagman.global_job_id,
            status=dagman.status,
            evidence=[line for line in evidence if line != first.summary],
        )
    limits = [line for line in workflow.obstacles if _is_limit(line)]
    said = (limits or workflow.obstacles or ["Nothing that is known stops it."])[0]
    verdict = Verdict.LIMIT if limits else Verdict.NOT_WAITING
    return replace(
        dagman,
        verdict=verdict,
        cause="dag",
        summary=f"The DAG is {workflow.status}. {said}",
        evidence=evidence,
    )


def why_with_workflow(
    backend: Backend, viewer: Viewer, found: FoundJob, node: str | None = None
) -> WhyAnswer:
    """For a running DAGMan job, or a node of any, the answer is about the DAG."""
    job, answer = found.job, why(backend, found)
    if not node and (job.role, job.status) != ("dagman", "running"):
        return answer
    schedd = job.schedd or ""
    key = f"dag:{job.cluster_id}" if job.role == "dagman" else job.workflow_id or ""

    def ask(name: str) -> tuple[NodeStory, WhyAnswer | None]:
        story = workflow_node(backend, viewer, schedd, key, name)
        with suppress(NotFound):
            if story.waiting_job:
                own = resolved_key(backend, viewer, story.waiting_job, schedd)
                return story, why(backend, find_job(backend, viewer, own))
        return story, None

    if node:
        return why_of_node(answer, *ask(node))
    return why_of_dag(answer, workflow_detail(backend, viewer, schedd, key).workflow, ask)
