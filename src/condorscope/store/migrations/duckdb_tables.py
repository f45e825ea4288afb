"""Applies the steps to the DuckDB file, each in one transaction."""

import logging

import duckdb

from condorscope.model.errors import UserError
from condorscope.store.folder import DataFolder
from condorscope.store.migrations.steps import FORMAT_VERSION, SQL_TYPES, STEPS, Step

_MARK_ALL_OUTDATED = (
    "DELETE FROM outdated_jobs; INSERT INTO outdated_jobs SELECT 0, next_seq FROM sequence"
)

log = logging.getLogger(__name__)


def _version_of(connection: duckdb.DuckDBPyConnection) -> int:
    if not connection.sql("FROM duckdb_tables() WHERE table_name = 'format'").fetchall():
        return 1
    return int(connection.sql("SELECT version FROM format").fetchall()[0][0])


def _statements(step: Step) -> str:
    statements = [
        f'ALTER TABLE {table} ADD "{name}" {SQL_TYPES[annotation]}'
        for table, fields in (("jobs", step.job_fields), ("attempts", step.attempt_fields))
        for name, annotation in fields.items()
    ]
    return ";".join([*statements, step.duckdb, _MARK_ALL_OUTDATED if step.recomputes_jobs else ""])


def upgrade(connection: duckdb.DuckDBPyConnection, folder: DataFolder) -> None:
    """Runs the steps that the database lacks. The database, not format.json, knows which."""
    version = _version_of(connection)
    if version > FORMAT_VERSION:
        raise UserError(folder.too_new(version))
    # First, so that an earlier release refuses the folder from here on.
    folder.record_database()
    for number in range(version + 1, FORMAT_VERSION + 1):
        log.info("Upgrading %s to format %d", folder.path, number)
        sql = _statements(STEPS[number])
        connection.execute(f"BEGIN; {sql}; UPDATE format SET version = {number}; COMMIT")
