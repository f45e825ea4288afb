"""How a workflow's id leads to its jobs and its name."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from condorscope.model.jobs.job import Job
from condorscope.model.tables import Row

# A user's condor_run jobs are one burst until there is a pause this long.
BURST_PAUSE = 1800


def bursts_of(rows: list[Row]) -> dict[int, list[Row]]:
    """Splits condor_run jobs into bursts at long pauses, keyed by each one's first cluster."""
    bursts: dict[int, list[Row]] = {}
    current: list[Row] = []
    for row in rows:
        if (
            not current
            or (row["submitted_at"] or 0) - (current[-1]["submitted_at"] or 0) > BURST_PAUSE
        ):
            current = bursts.setdefault(row["cluster_id"], [])
        current.append(row)
    return bursts


def title_of(key: str, row: Row) -> str:
    """The name to show for a workflow, given its id and one of its jobs."""
    kind, _, rest = key.partition(":")
    unnamed = f"{row['command'] or 'Cluster'} {rest}" if kind == "cluster" else f"DAG {rest}"
    return "condor_run" if kind == "run" else row["workflow"] or unnamed


def split_key(key: str) -> tuple[str, int | None]:
    """Splits a workflow's id into its jobs' `workflow_id` and any burst's first cluster."""
    burst = re.fullmatch(r"(run:.*):([0-9]{1,12})", key)
    return (burst[1], int(burst[2])) if burst else (key, None)


def stand_in_job(schedd: str, owner: str | None, key: str) -> Row:
    """Makes up a job of a workflow, with just the fields that decide who may see it."""
    stored_id, cluster = split_key(key)
    return {
        "schedd": schedd,
        "owner": owner,
        "workflow_id": stored_id,
        "cluster_id": cluster,
        "role": None,
    }


def workflow_key(job: Job) -> str:
    """The id of the DAG that a DAGMan job runs, or of the workflow that another job is part of."""
    return f"dag:{job.cluster_id}" if job.role == "dagman" else job.workflow_id or ""


def dag_cluster(key: str) -> int | None:
    """The cluster of the DAGMan job, if a workflow's id is that of a DAG."""
    found = re.fullmatch(r"dag:([0-9]{1,12})", key)
    return int(found[1]) if found else None


def dagman_above(find: Callable[[str, int], Row | None], job: Mapping[str, Any]) -> Row | None:
    """The DAGMan job that submitted a job, which `find` looks up by schedd and cluster."""
    cluster = dag_cluster(job["workflow_id"] or "")
    return None if cluster in (None, job["cluster_id"]) else find(job["schedd"], cluster or 0)
