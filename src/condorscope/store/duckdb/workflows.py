"""Keeps runs of DAGs in the embedded store."""

import time
from collections.abc import Mapping

import pyarrow as pa

from condorscope.store.duckdb.database import Database
from condorscope.store.sql.session import Session
from condorscope.store.workflows import StoredRun, WorkflowStore


class DuckDbWorkflows(WorkflowStore):
    """Implements `WorkflowStore` on the tables `workflow_runs` and `post_results`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def save_run(
        self, key: str, schedd: str, data: bytes, is_finished: bool, posts: Mapping[int, int]
    ) -> None:
        if self.load_run(key) == (data, is_finished):
            return
        now = time.time()
        results = pa.table(
            [pa.array(posts.keys(), "int64"), pa.array(posts.values(), "int64")], ["c", "r"]
        )
        with self._database.writing() as session:
            for table in ("workflow_runs", "post_results"):
                session.run(f"DELETE FROM {table} WHERE dagman_job = ?", [key])
            run = [key, now, is_finished, data]
            session.run("INSERT INTO workflow_runs VALUES (?, ?, ?, ?)", run)
            insert = "INSERT INTO post_results SELECT ?, ?, ?, c, r FROM results"
            session.run(insert, [key, now, schedd], results=results)

    def load_run(self, key: str) -> StoredRun | None:
        with self._database.reading() as session:
            rows = session.rows(
                "SELECT run, is_over FROM workflow_runs WHERE dagman_job = ?", [key]
            )
        return StoredRun(*rows[0]) if rows else None

    def finished_runs(self) -> set[str]:
        with self._database.reading() as session:
            rows = session.rows("SELECT dagman_job FROM workflow_runs WHERE is_over")
        return {key for (key,) in rows}

    def post_results(self, since: float) -> dict[tuple[str, int], int]:
        with self._database.reading() as session:
            rows = session.rows(
                "SELECT schedd, cluster_id, result FROM post_results WHERE kept_at >= ?", [since]
            )
        return {(schedd, cluster): result for schedd, cluster, result in rows}


def delete_before(session: Session, limit: float) -> None:
    for table in ("workflow_runs", "post_results"):
        session.run(f"DELETE FROM {table} WHERE kept_at < ?", [limit])
