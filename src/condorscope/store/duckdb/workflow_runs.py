"""What a DAG's files said of a run, kept because the next run overwrites them."""

import time
from collections.abc import Mapping

import pyarrow as pa

from condorscope.store.duckdb.database import Session


def keep(
    session: Session, key: str, schedd: str, packed: bytes, is_over: bool, posts: Mapping[int, int]
) -> None:
    for table in ("workflow_runs", "post_results"):
        session.run(f"DELETE FROM {table} WHERE dagman_job = ?", [key])
    now = time.time()
    session.run("INSERT INTO workflow_runs VALUES (?, ?, ?, ?)", [key, now, is_over, packed])
    results = pa.table(
        [pa.array(posts.keys(), "int64"), pa.array(posts.values(), "int64")], ["c", "r"]
    )
    session.run(
        "INSERT INTO post_results SELECT ?, ?, ?, c, r FROM results",
        [key, now, schedd],
        results=results,
    )


def kept(session: Session, key: str) -> tuple[bytes, bool] | None:
    rows = session.rows("SELECT run, is_over FROM workflow_runs WHERE dagman_job = ?", [key])
    return rows[0] if rows else None


def kept_whole(session: Session) -> set[str]:
    return {key for (key,) in session.rows("SELECT dagman_job FROM workflow_runs WHERE is_over")}


def post_results(session: Session, since: float) -> dict[tuple[str, int], int]:
    rows = session.rows(
        "SELECT schedd, cluster_id, result FROM post_results WHERE kept_at >= ?", [since]
    )
    return {(schedd, cluster): result for schedd, cluster, result in rows}


def delete_before(session: Session, limit: float) -> None:
    for table in ("workflow_runs", "post_results"):
        session.run(f"DELETE FROM {table} WHERE kept_at < ?", [limit])
