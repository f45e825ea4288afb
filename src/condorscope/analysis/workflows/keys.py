"""How a workflow's id leads to its jobs and its name."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa

from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import LimitExceeded
from condorscope.model.jobs.job import JOB_SCHEMA, Job
from condorscope.model.tables import Row, rows_of
from condorscope.store.query import Selection

MOST_JOBS = 1_000_000
# A user's condor_run jobs are one burst until there is a pause this long.
BURST_PAUSE = 1800


def jobs_with(
    reader: JobReader, queued: pa.Table, names: tuple[str, ...], **equal: list[Any]
) -> list[Row]:
    """The named fields of all jobs that have the given values, in the order of submission."""
    with reader.select(Selection(equal), queued) as selected:
        table = selected.fields(names, MOST_JOBS + 1)
    if len(table) > MOST_JOBS:
        raise LimitExceeded(
            f"This has more than {MOST_JOBS:,} jobs. Use the search of jobs instead."
        )
    return rows_of(
        table.sort_by(
            [("submitted_at", "ascending"), ("cluster_id", "ascending"), ("proc_id", "ascending")]
        )
    )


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


def dagman_job(reader: JobReader, queued: pa.Table, schedd: str, cluster: int) -> Row | None:
    """The latest DAGMan job with that cluster id, queued or finished."""
    equal: dict[str, list[Any]] = {"schedd": [schedd], "cluster_id": [cluster], "role": ["dagman"]}
    jobs = jobs_with(reader, queued, tuple(JOB_SCHEMA.names), **equal)
    return jobs[-1] if jobs else None


def dagman_above(find: Callable[[str, int], Row | None], job: Mapping[str, Any]) -> Row | None:
    """The DAGMan job that submitted a job, which `find` looks up by schedd and cluster."""
    cluster = dag_cluster(job["workflow_id"] or "")
    return None if cluster in (None, job["cluster_id"]) else find(job["schedd"], cluster or 0)
