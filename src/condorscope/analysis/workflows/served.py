"""One workflow: from its files, what was kept of them, or ads."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from condorscope.analysis.backend import Backend
from condorscope.analysis.jobs.privacy import may_see
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.jobs.story import find_job
from condorscope.analysis.pool.completeness import HistoryCompleteness, completeness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.workflows import from_files
from condorscope.analysis.workflows.from_ads import FIELDS, Row, dag_run
from condorscope.analysis.workflows.keys import (
    bursts_of,
    jobs_with,
    split_key,
    title_of,
)
from condorscope.analysis.workflows.listing import WorkflowRow, dag_row
from condorscope.analysis.workflows.node_story import NodeStory, node_story
from condorscope.analysis.workflows.stored_runs import run_from_agent
from condorscope.analysis.workflows.summary import Workflow, summarize
from condorscope.analysis.workflows.without_dag import plain_run
from condorscope.auth.viewer import Grant, Viewer
from condorscope.model.errors import Forbidden, NotFound, UserError
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.model.workflow import WorkflowRun

T = TypeVar("T")
_DEEPEST = 10


@dataclass(frozen=True)
class WorkflowDetail:
    schedd: str
    id: str
    owner: str | None
    dagman_job: str | None
    # files, kept or ads
    source: str
    workflow: Workflow
    earlier_runs: list[WorkflowRow]
    missing: list[SourceStatus]
    history: HistoryCompleteness


class _Found:
    """One workflow, and the best source that there is for it."""

    def __init__(self, backend: Backend, viewer: Viewer, schedd: str, key: str) -> None:
        viewer.require_details()
        self._backend, self._viewer, self.schedd, self.key = backend, viewer, schedd, key
        self.queues, self.why_no_files = queued_jobs(backend, viewer), ""
        kind, _, rest = key.partition(":")
        self.is_dag = kind == "dag" and rest.isdecimal() and len(rest) < 13
        self.dagman = self._dagman(int(rest)) if self.is_dag else None
        self.owner = self.dagman["owner"] if self.dagman else None
        self._clusters: tuple[int, int] | None = None
        if self.dagman and not may_see(backend, viewer, self.dagman):
            raise self._unknown()

    def _unknown(self) -> NotFound:
        """The same as for one that is another's, since an id can hold a private name."""
        private = "" if self._viewer.is_admin else " If it is another's, they can share it."
        return NotFound(f"No workflow {self.key} is known on {self.schedd}.{private}")

    def grant(self) -> Grant:
        if not self.dagman:
            self._run_from_ads(self.key, None)
        stored_id = split_key(self.key)[0]
        return Grant(self.schedd, self.owner or UNKNOWN_NAME, stored_id, self._clusters)

    def _dagman(self, cluster: int) -> Row | None:
        jobs = jobs_with(
            self._backend,
            self.queues.jobs,
            tuple(JOB_SCHEMA.names),
            schedd=[self.schedd],
            cluster_id=[cluster],
            role=["dagman"],
        )
        return jobs[-1] if jobs else None

    def _run_from_ads(self, key: str, dagman: Row | None, depth: int = 0) -> WorkflowRun:
        stored_id, first = split_key(key)
        rows = jobs_with(
            self._backend,
            self.queues.jobs,
            (*FIELDS, "owner", "workflow"),
            schedd=[self.schedd],
            workflow_id=[stored_id],
        )
        if first is not None:
            rows = bursts_of(rows).get(first, [])
        if not self._viewer.is_admin:
            # Anyone can write another's DAG into a job's ad.
            rows = [
                row
                for row in rows
                if (
                    row["owner"] == self.owner
                    if self.dagman
                    else self._viewer.sees_job(
                        row | {"schedd": self.schedd, "workflow_id": stored_id, "role": None}
                    )
                )
            ]
        if not rows and not dagman:
            raise self._unknown()
        self.owner = self.owner or rows[0]["owner"]
        if key.startswith("run:"):
            self._clusters = rows[0]["cluster_id"], rows[-1]["cluster_id"]
        name = title_of(key, dagman or rows[0])
        if not self.is_dag:
            return plain_run(name, rows, time.time())
        run = dag_run(name, dagman, [r for r in rows if f"dag:{r['cluster_id']}" != key])
        for node in run.nodes:
            if node.kind == "subdag" and depth < _DEEPEST and (job_id := node.tries[-1].job_id):
                cluster = int(job_id.partition(".")[0])
                node.subdag = self._run_from_ads(f"dag:{cluster}", self._dagman(cluster), depth + 1)
        return run

    def answer(
        self,
        of_files: Callable[..., T],
        of_kept: Callable[..., T],
        of_ads: Callable[[WorkflowRun], T],
        *more: object,
    ) -> tuple[str, T]:
        backend, seconds = self._backend, self._backend.settings.search.seconds

        def read(function: Callable[..., T], source: object) -> T:
            return backend.file_workers.for_viewer(
                function, source, self.dagman, *more, deadline=seconds
            )

        if self.dagman:
            key, earlier = self.dagman["global_job_id"], None
            try:
                files, by_agent = backend.files_of(self.owner), backend.has_agent(self.schedd)
                if not by_agent:
                    files.require_folders()
                ad = find_job(backend, self._viewer, key).ad
                if place := from_files.dag_place(files, ad):
                    if by_agent:
                        return "files", read(
                            of_kept, run_from_agent(backend, self.dagman, place)[0]
                        )
                    return "files", read(of_files, place)
            except UserError as error:
                self.why_no_files = str(error)
                if isinstance(error, from_files.OtherRun) and place:
                    earlier = replace(place, is_earlier=True)
            if (kept := backend.store.workflows.load_run(key)) and (
                kept.is_finished or not self.dagman["outcome"]
            ):
                return "kept", read(of_kept, kept.data)
            with suppress(UserError):
                if earlier:
                    found, self.why_no_files = read(of_files, earlier), ""
                    return "files", found
        return "ads", of_ads(self._run_from_ads(self.key, self.dagman))


def _earlier_runs(backend: Backend, found: _Found) -> list[WorkflowRow]:
    """DAGs of the same owner, folder and name."""
    if not (own := found.dagman):
        return []

    def stem(job: Row) -> object:
        return (job["workflow"] or "").rpartition("+")[0] or job["workflow"], job["dag_node"]

    same = {name: [own[name]] for name in ("schedd", "owner", "working_folder", "role")}
    jobs = jobs_with(backend, JOB_SCHEMA.empty_table(), tuple(JOB_SCHEMA.names), **same)
    earlier = [
        job for job in jobs if stem(job) == stem(own) and job["cluster_id"] < own["cluster_id"]
    ]
    return [dag_row(job, [], {}, 0) for job in earlier[:-11:-1]]


def workflow_detail(backend: Backend, viewer: Viewer, schedd: str, key: str) -> WorkflowDetail:
    found = _Found(backend, viewer, schedd, key)
    source, workflow = found.answer(
        from_files.summary_from_files,
        from_files.summary_from_kept,
        lambda run: summarize(run, time.time()),
    )
    if found.why_no_files:
        said = (
            "This is a copy kept from its files" if source == "kept" else "Its files were not read"
        )
        workflow = replace(
            workflow,
            notes=[*workflow.notes, f"{said}: {found.why_no_files}"],
        )
    start = workflow.started_at.timestamp() if workflow.started_at else None
    return WorkflowDetail(
        schedd=schedd,
        id=key,
        owner=found.owner,
        dagman_job=found.dagman["global_job_id"] if found.dagman else None,
        source=source,
        workflow=workflow,
        earlier_runs=_earlier_runs(backend, found) if viewer.owns(found.owner) else [],
        missing=[source for source in found.queues.missing if source.name == schedd],
        history=completeness(backend.snapshot(), viewer, start),
    )


def grant_of(backend: Backend, viewer: Viewer, schedd: str, key: str) -> Grant:
    """What sharing it would give."""
    grant = _Found(backend, viewer, schedd, key).grant()
    if not viewer.owns(grant.owner):
        raise Forbidden(f"Only {grant.owner} can say who sees this workflow.")
    return grant


def workflow_node(backend: Backend, viewer: Viewer, schedd: str, key: str, name: str) -> NodeStory:
    found = _Found(backend, viewer, schedd, key)
    story = found.answer(
        from_files.node_from_files,
        from_files.node_from_kept,
        lambda run: node_story(run, name, time.time()),
        name,
    )[1]
    if story is None:
        raise NotFound(f"This workflow has no node {name}.")
    return story
