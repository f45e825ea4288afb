"""How a workflow's id leads to its jobs and its name."""

import re
from typing import Any

import pyarrow as pa

from condorscope.analysis.backend import Backend
from condorscope.analysis.workflows.from_ads import Row
from condorscope.model.errors import LimitExceeded
from condorscope.model.tables import rows_of
from condorscope.store.query import Selection

MOST_JOBS = 1_000_000
# A user's condor_run jobs are one burst until there is a pause this long.
BURST_PAUSE = 1800


def jobs_with(
    backend: Backend, queued: pa.Table, names: tuple[str, ...], **equal: list[Any]
) -> list[Row]:
    with backend.store.jobs.select(
        Selection(equal), queued, backend.settings.search.seconds
    ) as selected:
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
    """By the cluster of each one's first job."""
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
    kind, _, rest = key.partition(":")
    plain = {"run": "condor_run", "cluster": f"{row['command'] or 'Cluster'} {rest}"}
    return plain.get(kind) or row["workflow"] or f"DAG {rest}"


def split_key(key: str) -> tuple[str, int | None]:
    """Its jobs' `workflow_id`, and for a burst of condor_run jobs its first cluster."""
    burst = re.fullmatch(r"(run:.*):([0-9]{1,12})", key)
    return (burst[1], int(burst[2])) if burst else (key, None)


def as_job(schedd: str, owner: str | None, key: str) -> Row:
    """Enough of a job of that workflow to tell who may see it."""
    stored_id, cluster = split_key(key)
    return {
        "schedd": schedd,
        "owner": owner,
        "workflow_id": stored_id,
        "cluster_id": cluster,
        "role": None,
    }
