"""Reads the rows of a workflow's jobs, from the store and the queues together."""

from typing import Any

import pyarrow as pa

from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import LimitExceeded
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.tables import Row, rows_of
from condorscope.store.query import Selection

MOST_JOBS = 1_000_000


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


def dagman_job(reader: JobReader, queued: pa.Table, schedd: str, cluster: int) -> Row | None:
    """The latest DAGMan job with that cluster id, queued or finished."""
    equal: dict[str, list[Any]] = {"schedd": [schedd], "cluster_id": [cluster], "role": ["dagman"]}
    jobs = jobs_with(reader, queued, tuple(JOB_SCHEMA.names), **equal)
    return jobs[-1] if jobs else None
