"""Finds the workflows that stand still because no machine will take their idle jobs."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

import pyarrow as pa

from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.status.idle_causes import idle_causes
from condorscope.analysis.workflows.keys import dag_cluster
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.job_reader import JobReader
from condorscope.collect.on_demand import WatchedPools
from condorscope.model.jobs.groups import JobGroup
from condorscope.model.tables import group_sums, rows_of, where
from condorscope.model.vocabulary import Role
from condorscope.sources.classad.expressions import equals

# No more idle jobs are judged in one round. DAGs go first, and the smallest before the largest.
_MOST_JUDGED = 25_000
_MOST_NAMED = 50
# A schedd's name, and a workflow's id on it.
WorkflowKey = tuple[str, str]


def _constraint(groups: Sequence[JobGroup]) -> str:
    owners = {group.owner or "" for group in groups}
    if len(owners) > _MOST_NAMED:
        return "true"
    return " || ".join(equals("Owner", owner) for owner in sorted(owners))


def unmatched_workflows(reader: JobReader) -> set[WorkflowKey]:
    """The workflows with no running job, whose idle jobs can all never start as they are.

    A DAG is among them too if all that it runs is sub-DAGs that are.
    """
    queued = queued_jobs(reader, LOCAL_USER).jobs
    keys = ["schedd", "workflow_id", "owner", "workflow", "role", "status"]
    parts = rows_of(group_sums(queued, keys))
    busy = {
        (part["schedd"], part["workflow_id"])
        for part in parts
        if part["role"] != Role.DAGMAN and part["status"] not in ("idle", "held")
    }
    idle = [
        JobGroup(p["schedd"], p["owner"], p["workflow_id"], p["workflow"], None, "idle", p["count"])
        for p in parts
        if p["status"] == "idle" and p["role"] != Role.DAGMAN and p["workflow_id"]
        if (p["schedd"], p["workflow_id"]) not in busy
    ]
    idle.sort(key=lambda group: (not group.workflow_id.startswith("dag:"), group.jobs))
    judged = idle[: bisect_right(list(accumulate(group.jobs for group in idle)), _MOST_JUDGED)]
    source, free = WatchedPools(reader.snapshot, reader.daemons), Counter[WorkflowKey]()
    for group in idle:
        free[group.schedd, group.workflow_id] += group.jobs
    for schedd in {group.schedd for group in judged}:
        own = [group for group in judged if group.schedd == schedd]
        for cause in idle_causes(source, schedd, _constraint(own), own):
            if cause.blocks and (schedd, cause.workflow_id) in free:
                free[schedd, cause.workflow_id] -= cause.jobs
    found = {key for key, jobs in free.items() if jobs <= 0}
    return _with_parents(found, busy | (free.keys() - found), where(queued, role=Role.DAGMAN.value))


def _with_parents(
    found: set[WorkflowKey], moving: set[WorkflowKey], dagmen: pa.Table
) -> set[WorkflowKey]:
    children: dict[WorkflowKey, set[WorkflowKey]] = {}
    for job in rows_of(dagmen.select(["schedd", "cluster_id", "workflow_id"])):
        own, parent = (
            (job["schedd"], f"dag:{job['cluster_id']}"),
            (job["schedd"], job["workflow_id"]),
        )
        children.setdefault(parent, set()).update({own} - {parent})
    # A sub-DAG has a later cluster than its parent, and so is settled first.
    for key in sorted(children, key=lambda key: -(dag_cluster(key[1]) or 0)):
        if children[key] - found:
            found.discard(key)
        elif children[key] and key not in moving:
            found.add(key)
    return found
