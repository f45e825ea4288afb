"""Finds the jobs of a workflow among a server's jobs."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.jobs.finding import find_job
from condorscope.analysis.jobs.found import CLUSTER_ID, FoundJob
from condorscope.analysis.jobs.queued import QueuedJobs, queued_jobs
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.workflows.job_rows import dagman_job, jobs_with
from condorscope.analysis.workflows.keys import workflow_key
from condorscope.analysis.workflows.lookup import latest_use
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import NotFound, Unavailable, several_schedds
from condorscope.model.jobs.job import JOB_SCHEMA, Job, have_started
from condorscope.model.tables import Row, values_where, where
from condorscope.sources.classad.expressions import equals

_CLUSTER_FIELDS = (
    *("job_id", "cluster_id", "proc_id", "schedd", "status", "outcome", "hold_reason"),
    *("submitted_at", "cluster_size"),
)


def _constraint_of(workflow_id: str) -> str | None:
    """The constraint for the jobs of a cluster or a batch. A DAG's come with its DAGMan job."""
    kind, _, rest = workflow_id.partition(":")
    if kind == "cluster" and CLUSTER_ID.fullmatch(rest):
        return f"ClusterId == {int(rest)}"
    is_batch = kind == "batch" and rest.isprintable()
    return equals("JobBatchName", rest.partition(":")[2]) if is_batch else None


class ServerLookup:
    """Looks in the store and the last readings of the queues, and then asks the schedd."""

    caveats: Sequence[str] = ()

    def __init__(self, reader: JobReader, viewer: Viewer) -> None:
        self.reader, self._viewer = reader, viewer
        self._queues: dict[str | None, QueuedJobs] = {}
        # The jobs that a schedd has given since the last reading of its queue.
        self._newer = JOB_SCHEMA.empty_table()

    def queues(self, schedd: str | None = None) -> QueuedJobs:
        """The last readings of all queues, or of that schedd's. They stay as first returned."""
        if schedd not in self._queues:
            self._queues[schedd] = queued_jobs(self.reader.of_schedd(schedd), self._viewer)
        return self._queues[schedd]

    def _queued(self, schedd: str | None) -> pa.Table:
        return pa.concat_tables([self.queues(schedd).jobs, self._newer])

    def _ask(self, schedd: str | None, constraint: str) -> bool:
        """Adds the jobs that are newer than their queue's last reading. Says if there were any."""
        known = self._queued(schedd)
        asked = queued_jobs(self.reader.of_schedd(schedd), self._viewer, constraint).jobs
        new = asked.filter(pc.invert(pc.is_in(asked["global_job_id"], known["global_job_id"])))
        self._newer = pa.concat_tables([self._newer, new])
        return len(new) > 0

    def unread_queues(self, schedd: str) -> list[SourceStatus]:
        return self.queues(schedd).missing

    def job(self, key: str, schedd: str | None) -> FoundJob:
        if CLUSTER_ID.fullmatch(key):
            if not len(values_where(self._queued(schedd), "proc_id", cluster_id=int(key))):
                self._ask(schedd, f"ClusterId == {int(key)}")
            cluster_jobs = where(self._queued(schedd), cluster_id=int(key))
            cluster_jobs = where(cluster_jobs, schedd=schedd) if schedd else cluster_jobs
            if len(names := cluster_jobs["schedd"].unique().to_pylist()) > 1:
                raise several_schedds(key, names)
            waiting = cluster_jobs.filter(pc.invert(have_started(cluster_jobs)))
            key += f".{pc.min((waiting if len(waiting) else cluster_jobs)['proc_id']).as_py() or 0}"
        return find_job(self.reader, self._viewer, key, schedd)

    def cluster(self, cluster: int, schedd: str | None) -> list[Row]:
        reader = self.reader.of_schedd(schedd)
        queued = queued_jobs(reader, self._viewer, f"ClusterId == {cluster}")
        chosen: dict[str, list[Any]] = {"schedd": [schedd]} if schedd else {}
        jobs = jobs_with(self.reader, queued.jobs, _CLUSTER_FIELDS, cluster_id=[cluster], **chosen)
        in_queue = [job for job in jobs if job["outcome"] is None]
        names = sorted({job["schedd"] for job in in_queue or jobs})
        if len(names) > 1:
            raise several_schedds(cluster, names)
        meant = names or ([schedd] if schedd else [])
        for down in (source for source in queued.missing if not meant or source.name in meant):
            raise Unavailable(
                f"The jobs of cluster {cluster} are unknown, since {down.name} cannot be asked "
                f"({down.reason})."
            )
        if not jobs:
            raise NotFound(f"No job {cluster} is known. Check its id.")
        return latest_use([job for job in jobs if job["schedd"] == names[0]])

    def workflow_of(self, job: Job) -> str:
        return workflow_key(job)

    def dagman(self, schedd: str, cluster: int) -> Row | None:
        if found := dagman_job(self.reader, self._queued(schedd), schedd, cluster):
            return found
        self._ask(schedd, f"ClusterId == {cluster} || DAGManJobId == {cluster}")
        # Even if the schedd has nothing, the job may have reached the store while it was asked.
        return dagman_job(self.reader, self._queued(schedd), schedd, cluster)

    def ad_of(self, dagman: Row) -> dict[str, str]:
        return find_job(self.reader, self._viewer, dagman["global_job_id"]).ad

    def jobs_of(self, schedd: str, workflow_id: str, fields: Sequence[str]) -> list[Row]:
        def find() -> list[Row]:
            names, queued = tuple(fields), self._queued(schedd)
            return jobs_with(self.reader, queued, names, schedd=[schedd], workflow_id=[workflow_id])

        rows, constraint = find(), _constraint_of(workflow_id)
        return find() if not rows and constraint and self._ask(schedd, constraint) else rows
