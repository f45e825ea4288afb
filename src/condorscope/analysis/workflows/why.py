"""What stops a DAG, or one of its nodes?"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from condorscope.analysis.why.answer import Verdict, WhyAnswer
from condorscope.analysis.why.explanation import JobExplainer
from condorscope.analysis.workflows.node_story import NodeStory
from condorscope.analysis.workflows.reading import WorkflowSources, workflow_of_job
from condorscope.analysis.workflows.summary import Workflow
from condorscope.auth.viewer import Viewer
from condorscope.model.errors import NotFound

_JOBS_ASKED = 3
# Gives a node's story, and why its job is not running.
Ask = Callable[[str], tuple[NodeStory, WhyAnswer | None]]


def _is_limit(line: str) -> bool:
    return "It is halted" in line or "The throttle" in line


def why_of_node(dagman: WhyAnswer, story: NodeStory, job: WhyAnswer | None) -> WhyAnswer:
    """Answers for one node: by its job's answer if that waits, or else by the node's status."""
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
    """Answers for a running DAG, from its obstacles and a few of its held and idle nodes."""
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
    obstacle = (limits or workflow.obstacles or ["Nothing that is known stops it."])[0]
    verdict = Verdict.LIMIT if limits else Verdict.NOT_WAITING
    return replace(
        dagman,
        verdict=verdict,
        cause="dag",
        summary=f"The DAG is {workflow.status}. {obstacle}",
        evidence=evidence,
    )


def why_of_job(
    explainer: JobExplainer,
    sources: WorkflowSources,
    viewer: Viewer,
    key: str,
    schedd: str | None,
    node: str | None,
) -> WhyAnswer:
    """Answers `why` for a job. For a running DAGMan job, or with `node`, it asks of the DAG."""
    found = sources.jobs.job(key, schedd)
    job, answer = found.job, explainer.why(found)
    if not node and (job.role, job.status) != ("dagman", "running"):
        return answer
    workflow = workflow_of_job(sources, viewer, job)

    def ask(name: str) -> tuple[NodeStory, WhyAnswer | None]:
        story = workflow.node(name)
        with suppress(NotFound):
            if story.waiting_job:
                cluster = story.waiting_job.partition(".")[0]
                return story, explainer.why(sources.jobs.job(cluster, job.schedd))
        return story, None

    return why_of_node(answer, *ask(node)) if node else why_of_dag(answer, workflow.summary(), ask)
