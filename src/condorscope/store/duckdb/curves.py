"""Keeps jobs' curves in the embedded store."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from condorscope.model.curves.packing import PACKED_SCHEMA
from condorscope.model.curves.points import POINT_SCHEMA
from condorscope.store.curves import CurveStore
from condorscope.store.duckdb.database import Database

_POINTS_AT_A_TIME = 200_000


class DuckDbCurves(CurveStore):
    """Implements `CurveStore` on the tables `curve_points` and `curves`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add_points(self, points: pa.Table) -> None:
        with self._database.writing() as session:
            session.run("INSERT INTO curve_points FROM points", points=points)

    def _of_jobs(self, table: str, jobs: Sequence[int]) -> pa.Table:
        with self._database.reading() as session:
            wanted = pa.table({"job": pa.array(jobs, pa.int64())})
            return session.table(f"FROM {table} SEMI JOIN wanted USING (job)", wanted=wanted)

    def points(self, jobs: Sequence[int]) -> pa.Table:
        return self._of_jobs("curve_points", jobs).cast(POINT_SCHEMA)

    def all_points(self) -> Iterator[pa.Table]:
        with self._database.reading() as session:
            parts = -(-session.value("SELECT count(*) FROM curve_points") // _POINTS_AT_A_TIME)
            for part in range(parts):
                yield session.table("FROM curve_points WHERE abs(job % ?) = ?", [parts, part])

    def replace_points(self, packed: pa.Table) -> None:
        with self._database.writing() as session:
            session.run("INSERT INTO curves FROM packed", packed=packed)
            session.run("DELETE FROM curve_points WHERE job IN (SELECT job FROM packed)")

    def packed(self, jobs: Sequence[int]) -> pa.Table:
        return self._of_jobs("curves", jobs).cast(PACKED_SCHEMA)

    def delete_before(self, limit: float) -> None:
        with self._database.writing() as session:
            session.run("DELETE FROM curves WHERE ended_at < ?", [limit])
