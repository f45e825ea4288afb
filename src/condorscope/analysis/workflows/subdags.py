"""Finds the sub-DAGs below a DAG. A job's ad names only the DAG that is directly above it."""

from collections.abc import Collection

import pyarrow as pa

from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.workflows.job_rows import jobs_with
from condorscope.auth import policy
from condorscope.auth.viewer import Grant, Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import StoreError

DEEPEST_SUBDAG = 10
_FIELDS = ("schedd", "owner", "workflow_id", "cluster_id", "proc_id", "submitted_at")


def subdags_below(reader: JobReader, queued: pa.Table, dags: Collection[Grant]) -> list[Grant]:
    """Lists the sub-DAGs at every depth below some DAGs, each by its schedd, owner and id.

    A sub-DAG counts only if it has its DAG's owner, since anyone can write another's DAG into a
    job's ad.
    """
    found, level = dict.fromkeys(dags), set(dags)
    for _ in range(DEEPEST_SUBDAG):
        equal = {name: sorted({getattr(dag, name) for dag in level}) for name in _FIELDS[:3]}
        below = [
            Grant(job["schedd"], job["owner"], f"dag:{job['cluster_id']}")
            for job in jobs_with(reader, queued, _FIELDS, role=["dagman"], **equal)
            if Grant(job["schedd"], job["owner"], job["workflow_id"]) in level
        ]
        if not (level := set(below) - found.keys()):
            break
        found |= dict.fromkeys(below)
    return list(found)[len(set(dags)) :]


def with_subdags_of_shares(reader: JobReader, viewer: Viewer) -> Viewer:
    """Extends each DAG that is shared with a viewer to its sub-DAGs, for every list and search."""
    try:
        queued = queued_jobs(reader, viewer).jobs
        subdags = subdags_below(reader, queued, policy.shared_dags(viewer))
    except StoreError:
        # A page that shows jobs reports this itself, and the others still work.
        return viewer
    return policy.with_shared_subdags(viewer, subdags)
