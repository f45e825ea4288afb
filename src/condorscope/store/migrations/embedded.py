"""The steps from each format of the DuckDB file to the next. Each is one transaction."""

import logging

import duckdb

from condorscope.model.errors import UserError
from condorscope.store.folder import FORMAT_VERSION, DataFolder

# For a step that adds a column to the jobs, or comes with a corrected formula.
_RECOMPUTE_ALL = """
    DELETE FROM outdated_jobs;
    INSERT INTO outdated_jobs SELECT 0, next_seq FROM sequence;
"""
# By the format that each leads to. A step that has been released never changes.
STEPS = {
    2: f"""
        CREATE TABLE format (version INT);
        INSERT INTO format VALUES (1);
        CREATE TABLE obsolete_ad_files (first_seq BIGINT);
        CREATE TABLE outdated_jobs (first_seq BIGINT, end_seq BIGINT);
        ALTER TABLE jobs ADD dag_nodes_futile BIGINT;
        ALTER TABLE jobs ADD dag_nodes_ready BIGINT;
        ALTER TABLE jobs ADD dag_nodes_pre BIGINT;
        ALTER TABLE jobs ADD dag_nodes_post BIGINT;
        ALTER TABLE jobs ADD dag_nodes_queued BIGINT;
        ALTER TABLE jobs ADD dag_status TEXT;
        ALTER TABLE jobs ADD dag_counted_at DOUBLE;
        ALTER TABLE jobs ADD cluster_size BIGINT;
        ALTER TABLE jobs ADD cpu_efficiency_now DOUBLE;
        ALTER TABLE jobs ADD memory_bytes DOUBLE;
        ALTER TABLE jobs ADD hold_message TEXT;
        ALTER TABLE jobs ADD time_implausible BOOL DEFAULT false;
        ALTER TABLE attempts ADD hold_reason TEXT;
        -- Format 1 took the owner's hold or removal for an eviction.
        UPDATE attempts SET ending = 'held', hold_reason = 'user_request'
            WHERE reason LIKE 'via condor_hold%';
        UPDATE attempts SET ending = 'removed' WHERE reason LIKE 'via condor_rm%';
        {_RECOMPUTE_ALL}
    """,
}

log = logging.getLogger(__name__)


def _version_of(connection: duckdb.DuckDBPyConnection) -> int:
    if not connection.sql("FROM duckdb_tables() WHERE table_name = 'format'").fetchall():
        return 1
    return int(connection.sql("SELECT version FROM format").fetchall()[0][0])


def upgrade(connection: duckdb.DuckDBPyConnection, folder: DataFolder) -> None:
    """Runs the steps that the database lacks. The database, not format.json, knows which."""
    version = _version_of(connection)
    if version > FORMAT_VERSION:
        raise UserError(folder.too_new(version))
    # First, so that an earlier release refuses the folder from here on.
    folder.record_database()
    for step in range(version + 1, FORMAT_VERSION + 1):
        log.info("Upgrading %s to format %d", folder.path, step)
        connection.execute(f"BEGIN; {STEPS[step]}; UPDATE format SET version = {step}; COMMIT")
