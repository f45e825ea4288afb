"""A workflow with no server: from its files where they can be read, else from the schedd's ads."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from condorscope.analysis.why.answer import WhyAnswer
from condorscope.analysis.why.direct import DirectPool
from condorscope.analysis.workflows.from_ads import Row, dag_run
from condorscope.analysis.workflows.from_files import as_the_schedd_has_it, dag_place, read_run
from condorscope.analysis.workflows.node_story import NodeStory, node_story
from condorscope.analysis.workflows.summary import summarize
from condorscope.analysis.workflows.why import why_of_dag, why_of_node
from condorscope.analysis.workflows.without_dag import plain_run
from condorscope.collect.intake import AdIntake
from condorscope.collect.schedd.roster import ExpectedSchedd
from condorscope.model.ads.texts import AdTexts
from condorscope.model.errors import NotFound, UserError
from condorscope.model.history import HistoryKind
from condorscope.model.jobs.job import JOB_ATTRIBUTES
from condorscope.model.tables import rows_of
from condorscope.model.workflow import WorkflowRun
from condorscope.sources.classad.to_texts import texts_of
from condorscope.sources.files.user_files import OwnFiles
from condorscope.sources.htcondor.pool_access import HistoryQuery, PoolAccess, ScheddAddress

_MOST_FINISHED = 200_000
_HISTORY_NOTE = "Finished jobs are those that the schedd's history still has within its reach."


def _read_jobs(access: PoolAccess, schedd: ScheddAddress, constraint: str) -> list[Row]:
    """Runs in a worker."""
    queued = [
        AdIntake().queued(texts_of(page))
        for page in access.job_pages(schedd, JOB_ATTRIBUTES, constraint)
    ]
    query = HistoryQuery(HistoryKind.JOBS, _MOST_FINISHED, constraint=constraint)
    finished = AdIntake().rows(texts_of(access.history(schedd, query, JOB_ATTRIBUTES)))
    jobs = {row["global_job_id"]: row for row in rows_of(pa.concat_tables([*queued, finished]))}
    return sorted(jobs.values(), key=lambda row: (row["cluster_id"], row["proc_id"]))


def _row(ad: dict[str, str]) -> Row:
    return rows_of(AdIntake().rows(AdTexts.from_dicts([ad])))[0]


def run_of_job(pool: DirectPool, entry: ExpectedSchedd, ad: dict[str, str]) -> WorkflowRun:
    """Of a DAGMan job; or the DAG or cluster that any other job is part of."""
    job = _row(ad)
    if job["role"] != "dagman" and job["dagman_cluster_id"]:
        return run_of_job(pool, *pool.find(job["dagman_cluster_id"], 0, entry.name))
    if place := dag_place(OwnFiles(), ad) if job["role"] == "dagman" else None:
        for each in (place, replace(place, is_earlier=True)):
            with suppress(UserError):
                return as_the_schedd_has_it(read_run(each), job)
    constraint = (
        f"{'DAGManJobId' if job['role'] == 'dagman' else 'ClusterId'} == {job['cluster_id']}"
    )
    rows = pool.read(entry, _read_jobs, constraint)
    name = job["workflow"] or f"Cluster {job['cluster_id']}"
    run = (
        dag_run(name, job, rows) if job["role"] == "dagman" else plain_run(name, rows, time.time())
    )
    return replace(run, notes=[*run.notes, _HISTORY_NOTE])


def why_at_hand(
    pool: DirectPool, cluster: int, proc: int | None, schedd: str | None, node: str | None
) -> WhyAnswer:
    entry, ad = pool.find(cluster, proc, schedd)
    answer, job = pool.why(entry, ad), _row(ad)
    if not node and (job["role"], job["status"]) != ("dagman", "running"):
        return answer
    run = run_of_job(pool, entry, ad)
    ask = _poller(pool, entry, run)
    return (
        why_of_node(answer, *ask(node))
        if node
        else why_of_dag(answer, summarize(run, time.time()), ask)
    )


def _poller(
    pool: DirectPool, entry: ExpectedSchedd, run: WorkflowRun
) -> Callable[[str], tuple[NodeStory, WhyAnswer | None]]:
    def ask(name: str) -> tuple[NodeStory, WhyAnswer | None]:
        story = node_story(run, name, time.time())
        if story is None:
            raise NotFound(f"{run.name} has no node {name}, or none with a job yet.")
        with suppress(NotFound):
            if job_id := story.waiting_job:
                return story, pool.why(*pool.find(int(job_id.partition(".")[0]), None, entry.name))
        return story, None

    return ask
