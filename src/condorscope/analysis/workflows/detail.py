"""One workflow for its page, with its earlier runs and what the server's data lacks."""

from collections.abc import Collection
from dataclasses import dataclass, field

from condorscope.analysis.batches.report import (
    BATCH_FIELDS,
    BatchReport,
    batch_report,
)
from condorscope.analysis.batches.server_inputs import ServerInputs
from condorscope.analysis.curves.band import BatchBand, batch_band
from condorscope.analysis.curves.job_curve import CurveInputs
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.pool.completeness import HistoryCompleteness, history_completeness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.status.answer import Trouble
from condorscope.analysis.workflows.job_rows import jobs_with
from condorscope.analysis.workflows.keys import dag_cluster
from condorscope.analysis.workflows.listing import WorkflowRow, dag_row
from condorscope.analysis.workflows.reading import WorkflowReader
from condorscope.analysis.workflows.subdags import subdags_below
from condorscope.analysis.workflows.summary import Workflow
from condorscope.auth import policy
from condorscope.auth.viewer import Grant, Viewer
from condorscope.collect.files.access_points import AccessPointFiles
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import LimitExceeded, Unavailable
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.tables import Row


@dataclass(frozen=True)
class WorkflowDetail:
    """One workflow, with its earlier runs, where it was read from, and what may be missing."""

    schedd: str
    id: str
    owner: str | None
    dagman_job: str | None
    # Where it was read from: files, kept (a stored copy of the files) or ads.
    source: str
    workflow: Workflow
    earlier_runs: list[WorkflowRow]
    missing: list[SourceStatus]
    history: HistoryCompleteness
    batch: BatchReport
    # None where too few of its jobs have a curve.
    band: BatchBand | None = None
    # The ids of its sub-DAGs that have started, at every depth.
    subdag_ids: list[str] = field(default_factory=list)
    # Why idle jobs wait, where that is certain and is more than their turn.
    # Null if it has no idle job, or the pool is large.
    idle_troubles: list[Trouble] | None = None


def _earlier_runs(reader: JobReader, dagman: Row) -> list[WorkflowRow]:
    """The last ten DAGs before this one with the same owner, folder and name."""

    def stem(job: Row) -> object:
        return (job["workflow"] or "").rpartition("+")[0] or job["workflow"], job["dag_node"]

    same = {name: [dagman[name]] for name in ("schedd", "owner", "working_folder", "role")}
    jobs = jobs_with(reader, JOB_SCHEMA.empty_table(), tuple(JOB_SCHEMA.names), **same)
    earlier = [
        job
        for job in jobs
        if stem(job) == stem(dagman) and job["cluster_id"] < dagman["cluster_id"]
    ]
    return [dag_row(job, [], {}) for job in earlier[:-11:-1]]


def workflow_detail(
    found: WorkflowReader,
    reader: JobReader,
    files: AccessPointFiles,
    viewer: Viewer,
    unmatched: Collection[tuple[str, str]] = (),
    curves: CurveInputs | None = None,
) -> WorkflowDetail:
    """Describes one workflow. Its earlier runs are listed only for a viewer who owns it."""
    schedd, key, workflow, dagman = found.schedd, found.key, found.summary(), found.dagman
    start = workflow.started_at.timestamp() if workflow.started_at else None
    is_own = policy.owns(viewer, found.owner)
    queues = queued_jobs(reader.of_schedd(schedd), viewer)
    missing = [each for each in queues.missing if each.name == schedd]
    band, subdags = None, []
    try:
        if dagman and any(node.kind == "subdag" for node in workflow.nodes):
            subdags = subdags_below(reader, queues.jobs, [Grant(schedd, dagman["owner"], key)])
        jobs = found.jobs(BATCH_FIELDS)
        band = batch_band(curves, schedd, jobs) if curves else None
        batch = batch_report(
            ServerInputs(reader, files, schedd),
            jobs,
            workflow.nodes if dag_cluster(key) is not None else None,
            has_queue=reader.includes_queues and not missing,
        )
    except (LimitExceeded, Unavailable) as error:
        # A DAG that was read from its files is still worth showing.
        batch = BatchReport([], None, [], [], str(error))
    return WorkflowDetail(
        schedd=schedd,
        id=key,
        owner=found.owner,
        dagman_job=dagman["global_job_id"] if dagman else None,
        source=found.source,
        workflow=workflow.as_unmatched() if (schedd, key) in unmatched else workflow,
        earlier_runs=_earlier_runs(reader, dagman) if dagman and is_own else [],
        missing=missing,
        history=history_completeness(reader.snapshot, viewer, start),
        batch=batch,
        band=band,
        subdag_ids=[subdag.workflow_id for subdag in subdags],
    )
