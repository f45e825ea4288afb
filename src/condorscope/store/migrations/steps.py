"""The steps from each format to the next. Both stores apply this one list when they are opened."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

# The types that a new field can have. A plain `bool` is false until the job is recomputed.
SQL_TYPES: dict[object, str] = {
    str | None: "TEXT",
    int | None: "BIGINT",
    float | None: "DOUBLE",
    datetime | None: "DOUBLE",
    bool | None: "BOOL",
    bool: "BOOL DEFAULT false",
}


class UpdateByQuery(NamedTuple):
    """A Painless script for the OpenSearch documents that match a query. It may run twice."""

    # jobs, attempts, trends, machines or state
    index_kind: str
    query: Mapping[str, object]
    script: str


@dataclass(frozen=True)
class Step:
    """All that differs between one format and the one before it."""

    # New fields of `Job`, annotated as they are there. Stored jobs get them from their ads.
    job_fields: Mapping[str, object] = field(default_factory=dict)
    # New fields of `Attempt`. Attempts' ads are not stored, so in old ones these stay unknown.
    attempt_fields: Mapping[str, object] = field(default_factory=dict)
    # Set this when a formula has been corrected, so that the stored jobs are corrected too.
    corrects_jobs: bool = False
    # Any other change, for each store. These run after the fields are added.
    duckdb: str = ""
    opensearch: tuple[UpdateByQuery, ...] = ()

    @property
    def recomputes_jobs(self) -> bool:
        return self.corrects_jobs or bool(self.job_fields)


# By the format that each leads to. A step that has been released never changes.
STEPS = {
    2: Step(
        job_fields={
            "dag_nodes_futile": int | None,
            "dag_nodes_ready": int | None,
            "dag_nodes_pre": int | None,
            "dag_nodes_post": int | None,
            "dag_nodes_queued": int | None,
            "dag_status": str | None,
            "dag_counted_at": datetime | None,
            "cluster_size": int | None,
            "cpu_efficiency_now": float | None,
            "memory_bytes": float | None,
            "hold_message": str | None,
            "time_implausible": bool,
        },
        attempt_fields={"hold_reason": str | None},
        # Format 1 took the owner's hold or removal for an eviction.
        duckdb="""
            UPDATE attempts SET ending = 'held', hold_reason = 'user_request'
                WHERE reason LIKE 'via condor_hold%';
            UPDATE attempts SET ending = 'removed' WHERE reason LIKE 'via condor_rm%';
            CREATE TABLE format AS SELECT 1 AS version;
            CREATE TABLE obsolete_ad_files (first_seq BIGINT);
            CREATE TABLE outdated_jobs (first_seq BIGINT, end_seq BIGINT);
        """,
        opensearch=(
            UpdateByQuery(
                "attempts",
                {"prefix": {"reason": "via condor_hold"}},
                "ctx._source.ending = 'held'; ctx._source.hold_reason = 'user_request'",
            ),
            UpdateByQuery(
                "attempts",
                {"prefix": {"reason": "via condor_rm"}},
                "ctx._source.ending = 'removed'",
            ),
        ),
    ),
    # `Store.compact` then types the files of ads, or indexes the attributes, a part at a time.
    3: Step(
        duckdb="""
            ALTER TABLE ad_files ADD name TEXT;
            ALTER TABLE ad_files ADD is_compacted BOOL DEFAULT false;
            UPDATE ad_files SET name = printf('%012d.parquet', first_seq);
            ALTER TABLE obsolete_ad_files ADD name TEXT;
            UPDATE obsolete_ad_files SET name = printf('%012d.parquet', first_seq);
            CREATE TABLE curve_points (
                job BIGINT, started_at BIGINT, time BIGINT, cpu_cores DOUBLE, memory_bytes DOUBLE,
                disk_bytes DOUBLE, busy_gpus DOUBLE, mean_busy_gpus DOUBLE, gpu_memory_bytes DOUBLE,
                slot_cores DOUBLE, slot_memory_bytes DOUBLE, slot_gpus DOUBLE, write_mark DOUBLE,
                is_paused BOOL
            );
            CREATE TABLE curves (job BIGINT, ended_at BIGINT, data BLOB);
        """,
    ),
}
FORMAT_VERSION = max(STEPS)
