"""A thin wrapper of a DuckDB connection, and one in memory for queries of Arrow tables."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa

OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


class Session:
    """Runs SQL on one connection. A keyword argument makes an Arrow table known by that name."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    def register(self, **tables: pa.Table) -> None:
        for name, table in tables.items():
            self.connection.register(name, table)

    def run(self, sql: str, values: Sequence[object] = (), **tables: pa.Table) -> Any:
        self.register(**tables)
        return self.connection.execute(sql, values)

    def table(self, sql: str, values: Sequence[object] = (), **tables: pa.Table) -> pa.Table:
        self.register(**tables)
        return self.connection.sql(sql, params=values).to_arrow_table()

    def rows(self, sql: str, values: Sequence[object] = (), **tables: pa.Table) -> list[Any]:
        rows: list[Any] = self.run(sql, values, **tables).fetchall()
        return rows

    def value(self, sql: str, values: Sequence[object] = (), **tables: pa.Table) -> Any:
        """Returns the first value of the first row, or None if there is no row."""
        rows = self.rows(sql, values, **tables)
        return rows[0][0] if rows else None


@cache
def _scratch() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={**OFFLINE, "temp_directory": ""})


@contextmanager
def scratch_session() -> Iterator[Session]:
    """Opens a session that has no tables, for queries of Arrow tables."""
    with _scratch().cursor() as own:
        yield Session(own)


@contextmanager
def spilling_session(memory_mb: int) -> Iterator[Session]:
    """Opens a database of its own, which moves to a temporary folder what memory cannot hold."""
    with tempfile.TemporaryDirectory(prefix="condorscope-") as folder:
        settings = {**OFFLINE, "temp_directory": folder, "memory_limit": f"{memory_mb}MB"}
        with duckdb.connect(config=settings) as own:
            yield Session(own)
