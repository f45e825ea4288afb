"""Reads one workflow from its best source: its files, a stored copy of them, or its jobs' ads.

A server and a command with no server both do so here, and differ only in their `WorkflowSources`.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

from condorscope.analysis.jobs.queued import not_known
from condorscope.analysis.workflows.from_ads import FIELDS, dag_run
from condorscope.analysis.workflows.from_files import (
    applied_to_files,
    node_from_files,
    summary_from_files,
)
from condorscope.analysis.workflows.keys import (
    bursts_of,
    dag_cluster,
    dagman_above,
    split_key,
    stand_in_job,
    title_of,
)
from condorscope.analysis.workflows.lookup import (
    WorkflowSources,
)
from condorscope.analysis.workflows.node_story import NodeStory, node_story
from condorscope.analysis.workflows.subdags import DEEPEST_SUBDAG
from condorscope.analysis.workflows.summary import Workflow, summarize
from condorscope.analysis.workflows.without_dag import run_without_dag
from condorscope.auth import policy
from condorscope.auth.viewer import Grant, Viewer
from condorscope.collect.files.dag_runs import DagPlace, OtherRun, RunSource
from condorscope.model.errors import NoLongerShared, NotFound, UserError
from condorscope.model.jobs.job import Job
from condorscope.model.tables import Row
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.model.workflow import WorkflowRun

T = TypeVar("T")
_RUN_FIELDS = (*FIELDS, "owner", "workflow")


class WorkflowReader:
    """Reads one workflow. It raises NotFound for one that the viewer may not see.

    A caller names in `fields` what it will ask `jobs` for, so that one reading serves all.
    """

    def __init__(
        self,
        sources: WorkflowSources,
        viewer: Viewer,
        schedd: str,
        key: str,
        fields: Sequence[str] = (),
    ) -> None:
        self._sources, self._viewer, self.schedd, self.key = sources, viewer, schedd, key
        self._dag_cluster = dag_cluster(key)
        self._fields = {*fields, *_RUN_FIELDS} if fields else set()
        self._jobs: list[Row] | None = None
        self.dagman = None
        if self._dag_cluster is not None:
            self.dagman = sources.jobs.dagman(schedd, self._dag_cluster)
        self.owner: str | None = self.dagman["owner"] if self.dagman else None
        # Where the last answer came from: files, kept or ads.
        self.source = "ads"
        self._why_no_files = ""
        self._clusters: tuple[int, int] | None = None
        self._dagman_above = partial(dagman_above, sources.jobs.dagman)
        if self.dagman and not policy.sees_job(viewer, self.dagman, self._dagman_above):
            raise self._unknown()

    def _unknown(self) -> UserError:
        """The error for an unknown workflow and a hidden one alike, since ids can be private."""
        job = self.dagman or stand_in_job(self.schedd, None, self.key)
        if owner := policy.ended_share_owner(self._viewer, job, self._dagman_above):
            return NoLongerShared(
                f"This workflow of {owner} is no longer shared with you. "
                "To see it again, ask them to share it."
            )
        sees_all = policy.sees_everyones_jobs(self._viewer)
        hint = "" if sees_all else " If it is another user's, ask them to share it with you."
        unread = self._sources.jobs.unread_queues(self.schedd)
        return not_known(f"workflow {self.key}", f" on {self.schedd}.{hint}", unread)

    def summary(self) -> Workflow:
        """Summarizes the workflow, with a note if its files could not be read."""
        workflow = self._from_files(summary_from_files) or (summarize(self._ads_run, time.time()),)
        if not self._why_no_files:
            return workflow[0]
        is_copy = self.source == "kept"
        note = "This is a copy kept from its files" if is_copy else "Its files were not read"
        return replace(workflow[0], notes=[*workflow[0].notes, f"{note}: {self._why_no_files}"])

    def node(self, name: str) -> NodeStory:
        """Describes one node, or raises NotFound."""
        found = self._from_files(node_from_files, name)
        if story := found[0] if found else node_story(self._ads_run, name, time.time()):
            return story
        raise NotFound(f"This workflow has no node {name}, or none with a job yet.")

    def from_run(self, function: Callable[..., T], *more: object) -> T:
        """Calls a function with the workflow's run, in the worker if that has read its files."""
        found: tuple[T] | None = self._from_files(applied_to_files, function, *more)
        return found[0] if found else function(self._ads_run, *more)

    def grant(self) -> Grant:
        """What sharing this workflow would let its readers see. Only its owner may ask."""
        if not self.dagman:
            self._run_from_ads(self.key, None)
        stored_id = split_key(self.key)[0]
        grant = Grant(self.schedd, self.owner or UNKNOWN_NAME, stored_id, self._clusters)
        policy.require_may_share(self._viewer, grant)
        return grant

    def _from_files(self, function: Callable[..., T], *more: object) -> tuple[T] | None:
        """Applies a function to the run in the DAG's files, or their copy. None if neither is."""
        if not (dagman := self.dagman):
            return None
        sources, place, earlier = self._sources, None, None

        def read(source: RunSource, label: str) -> tuple[T]:
            answer = sources.files.read(function, source, dagman, *more)
            self.source = label
            return (answer,)

        try:
            if place := sources.files.locate(dagman, partial(sources.jobs.ad_of, dagman)):
                return read(place, "files")
        except UserError as error:
            self._why_no_files = str(error)
            if isinstance(error, OtherRun) and isinstance(place, DagPlace):
                earlier = replace(place, is_earlier=True)
        stored = sources.stored.load_run(dagman["global_job_id"]) if sources.stored else None
        if stored and (stored.is_finished or not dagman["outcome"]):
            return read(stored.data, "kept")
        with suppress(UserError):
            if earlier:
                found, self._why_no_files = read(earlier, "files"), ""
                return found
        return None

    @cached_property
    def _ads_run(self) -> WorkflowRun:
        run = self._run_from_ads(self.key, self.dagman)
        return replace(run, notes=[*run.notes, *self._sources.jobs.caveats])

    def _is_shown(self, job: Row, workflow_id: str) -> bool:
        if self.dagman:
            # Anyone can write another's DAG into a job's ad.
            return bool(job["owner"] == self.owner)
        deciding = {"schedd": self.schedd, "workflow_id": workflow_id, "role": None}
        return policy.sees_job(self._viewer, job | deciding)

    def jobs(self, fields: Sequence[str]) -> list[Row]:
        """The workflow's own jobs that the viewer may see, without those of its sub-DAGs.

        `fields` must have `owner`, `cluster_id`, `proc_id` and `submitted_at`.
        """
        if self._jobs is None or not self._fields.issuperset(fields):
            wanted = self._fields.union(fields)
            self._jobs = self._shown_jobs(self.key, self.dagman, sorted(wanted))
            self._fields = wanted
        return self._jobs

    def _shown_jobs(self, key: str, dagman: Row | None, fields: Sequence[str]) -> list[Row]:
        stored_id, first = split_key(key)
        rows = self._sources.jobs.jobs_of(self.schedd, stored_id, fields)
        if first is not None:
            rows = bursts_of(rows).get(first, [])
        if not policy.sees_everyones_jobs(self._viewer):
            rows = [row for row in rows if self._is_shown(row, stored_id)]
        if not rows and not dagman:
            raise self._unknown()
        return rows

    def _run_from_ads(self, key: str, dagman: Row | None, depth: int = 0) -> WorkflowRun:
        jobs = self._sources.jobs
        rows = self._shown_jobs(key, dagman, _RUN_FIELDS) if depth else self.jobs(_RUN_FIELDS)
        self.owner = self.owner or rows[0]["owner"]
        if key.startswith("run:"):
            self._clusters = rows[0]["cluster_id"], rows[-1]["cluster_id"]
        name = title_of(key, dagman or rows[0])
        if self._dag_cluster is None:
            return run_without_dag(name, rows, time.time())
        run = dag_run(name, dagman, [r for r in rows if f"dag:{r['cluster_id']}" != key])
        for node in run.nodes if depth < DEEPEST_SUBDAG else ():
            if node.kind == "subdag" and (job_id := node.tries[-1].job_id):
                cluster = int(job_id.partition(".")[0])
                inner = jobs.dagman(self.schedd, cluster)
                node.subdag = self._run_from_ads(f"dag:{cluster}", inner, depth + 1)
        return run


def workflow_of_job(sources: WorkflowSources, viewer: Viewer, job: Job) -> WorkflowReader:
    """Opens the DAG that a DAGMan job runs, or the workflow that any other job is part of."""
    return WorkflowReader(sources, viewer, job.schedd or "", sources.jobs.workflow_of(job))
