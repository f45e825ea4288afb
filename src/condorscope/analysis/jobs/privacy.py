"""Takes out of others' jobs what only their owners may see."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.backend import Backend
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.auth.viewer import Viewer
from condorscope.model.jobs.job import Job
from condorscope.model.rows import with_column
from condorscope.model.tables import rows_of
from condorscope.store.query import Selection

# Texts that their owner chose, or that can quote a path.
PRIVATE_FIELDS = (
    *("command", "container_image", "working_folder", "reason", "hold_message"),
    *("workflow", "workflow_id", "dag_node", "dag_parents"),
)
_DECIDING = ("schedd", "owner", "role", "cluster_id", "workflow_id")
_DEEPEST = 10


def without_private(job: Job) -> Job:
    hidden: dict[str, Any] = dict.fromkeys(PRIVATE_FIELDS)
    return replace(job, **hidden)


def shown(viewer: Viewer, job: Job) -> Job:
    return job if viewer.sees_job(vars(job)) else without_private(job)


def shown_table(viewer: Viewer, jobs: pa.Table) -> pa.Table:
    if viewer.is_admin:
        return jobs
    seen = pa.array(map(viewer.sees_job, rows_of(jobs.select(_DECIDING))), pa.bool_())
    for name in PRIVATE_FIELDS:
        jobs = with_column(jobs, name, pc.if_else(seen, jobs[name], None))
    return jobs


def may_see(backend: Backend, viewer: Viewer, job: Mapping[str, Any]) -> bool:
    """Also where it is part of a sub-DAG of one that is shared."""
    if viewer.sees_job(job):
        return True
    if not any((own.schedd, own.owner) == (job["schedd"], job["owner"]) for own in viewer.grants):
        return False
    queued = queued_jobs(backend, viewer).jobs
    for _ in range(_DEEPEST):
        kind, _, cluster = (job["workflow_id"] or "").partition(":")
        if kind != "dag" or not cluster.isdecimal() or int(cluster) == job["cluster_id"]:
            break
        above = {"schedd": [job["schedd"]], "owner": [job["owner"]], "role": ["dagman"]}
        with backend.store.jobs.select(
            Selection({**above, "cluster_id": [int(cluster)]}), queued
        ) as selected:
            found = rows_of(selected.fields(_DECIDING, 1))
        if not found:
            break
        if viewer.sees_job(job := found[0]):
            return True
    return False
