"""The steps from each format of the DuckDB file to the next. Each is one transaction."""

import logging

import duckdb

from condorscope.model.failure import UserError
from condorscope.store.folder import FORMAT_VERSION, Folder

# By the format that each leads to. A step that has been released never changes.
STEPS = {
    2: """
        CREATE TABLE format (version INT);
        INSERT INTO format VALUES (1);
        CREATE TABLE obsolete_ad_files (first_seq BIGINT);
    """,
}

log = logging.getLogger(__name__)


def _version_of(connection: duckdb.DuckDBPyConnection) -> int:
    if not connection.sql("FROM duckdb_tables() WHERE table_name = 'format'").fetchall():
        return 1
    return int(connection.sql("SELECT version FROM format").fetchall()[0][0])


def upgrade(connection: duckdb.DuckDBPyConnection, folder: Folder) -> None:
    """Runs the steps that the database lacks. The database, not format.json, knows which."""
    version = _version_of(connection)
    if version > FORMAT_VERSION:
        raise UserError(folder.too_new(version))
    # First, so that an earlier release refuses the folder from here on.
    folder.record_database()
    for step in range(version + 1, FORMAT_VERSION + 1):
        log.info("Upgrading %s to format %d", folder.path, step)
        connection.execute(f"BEGIN; {STEPS[step]}; UPDATE format SET version = {step}; COMMIT")
