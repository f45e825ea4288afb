"""What stops a DAG, or one of its nodes?"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from condorscope.analysis.forecasts.answer import Forecast
from condorscope.analysis.jobs.found import CLUSTER_ID
from condorscope.analysis.why.answer import WAITS_ITS_TURN, Verdict, WhyAnswer
from condorscope.analysis.why.clusters import why_of_cluster
from condorscope.analysis.why.explanation import JobExplainer
from condorscope.analysis.workflows.lookup import WorkflowSources
from condorscope.auth.viewer import Viewer
from condorscope.model.errors import NotFound
from condorscope.model.jobs.job import Job
from condorscope.model.tables import Row

if TYPE_CHECKING:
    from condorscope.analysis.workflows.node_story import NodeStory
    from condorscope.analysis.workflows.summary import Workflow

_JOBS_ASKED = 3
# Gives a node's story, and why its job is not running.
Ask = Callable[[str], tuple["NodeStory", WhyAnswer | None]]


def why_of_node(dagman: WhyAnswer, story: NodeStory, job: WhyAnswer | None) -> WhyAnswer:
    """Answers for one node: by its job's answer if that waits, or else by the node's status."""
    if job and story.status in ("idle", "held"):
        return replace(
            job, summary=f"The job of node {story.name} is {story.status}. {job.summary}"
        )
    verdict = Verdict.LIMIT if story.is_held_back else Verdict.NOT_WAITING
    summary = f"Node {story.name}: {story.summary}"
    return replace(
        dagman, verdict=verdict, cause=f"node_{story.status}", summary=summary, blocking=[]
    )


def why_of_dag(dagman: WhyAnswer, workflow: Workflow, ask: Ask) -> WhyAnswer:
    """Answers for a running or failed DAG, from its obstacles and a few waiting nodes."""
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
    limits, has_failed = workflow.limits_reached, workflow.status == "failed"
    obstacle = (limits or workflow.obstacles or ["Nothing that is known stops it."])[0]
    verdict = Verdict.LIMIT if limits else Verdict.NOT_WAITING
    return replace(
        dagman,
        verdict=verdict,
        cause="dag",
        summary=f"The DAG {'has' if has_failed else 'is'} {workflow.status}. {obstacle}",
        suggestions=[f"`condorscope dag {dagman.job_id}` says how each node failed."] * has_failed,
        evidence=evidence,
    )


def _why_of_key(
    explainer: JobExplainer, sources: WorkflowSources, key: str, schedd: str | None
) -> tuple[Job, WhyAnswer]:
    """Answers for job 123.0 or for cluster 123, and returns the job that the answer is about."""
    if not CLUSTER_ID.fullmatch(key):
        found = sources.jobs.job(key, schedd)
        return found.job, explainer.why(found)
    asked: dict[str | None, Job] = {}

    def ask(row: Row) -> WhyAnswer:
        job, answer = _why_of_key(explainer, sources, row["job_id"], row["schedd"])
        asked[answer.job_id] = job
        return answer

    answer = why_of_cluster(sources.jobs.cluster(int(key), schedd), ask)
    return asked[answer.job_id], answer


def why_of_job(
    explainer: JobExplainer,
    sources: WorkflowSources,
    viewer: Viewer,
    key: str,
    schedd: str | None,
    node: str | None,
    dag_forecast: Callable[[str, str], Forecast | None] = lambda schedd, key: None,
) -> WhyAnswer:
    """Answers `why` for a job or a cluster. For a DAGMan job, or a `node`, it asks the DAG."""
    job, answer = _why_of_key(explainer, sources, key, schedd)
    has_failed = job.outcome in ("failed", "killed")
    if not node and (job.role != "dagman" or not (job.status == "running" or has_failed)):
        step = f"For the end of its stderr: `condorscope job {job.job_id}`"
        return replace(answer, suggestions=[*answer.suggestions, *[step] * has_failed])
    # Late, since most jobs are no DAG, and its readers take a while to import.
    from condorscope.analysis.workflows.reading import workflow_of_job

    workflow = workflow_of_job(sources, viewer, job)

    def ask(name: str) -> tuple[NodeStory, WhyAnswer | None]:
        story = workflow.node(name)
        with suppress(NotFound):
            if story.waiting_job:
                cluster = story.waiting_job.partition(".")[0]
                return story, _why_of_key(explainer, sources, cluster, job.schedd)[1]
        return story, None

    if node:
        return why_of_node(answer, *ask(node))
    answer = why_of_dag(answer, workflow.summary(), ask)
    is_moving = not has_failed and (answer.cause == "dag" or answer.verdict in WAITS_ITS_TURN)
    forecast = dag_forecast(job.schedd or "", f"dag:{job.cluster_id}") if is_moving else None
    return replace(answer, forecasts=[forecast] if forecast else [])
