"""The embedded store's tables. A change here needs a step in `migrations/steps.py`."""

import pyarrow as pa

from condorscope.model.curves.points import POINT_SCHEMA
from condorscope.model.jobs.attempts import ATTEMPT_SCHEMA
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.jobs.usage_intervals import INTERVAL_SCHEMA, MEASURES
from condorscope.store.migrations.steps import FORMAT_VERSION
from condorscope.store.sql.selection import COUNTED_BY

_SQL_TYPES = {pa.string(): "TEXT", pa.float64(): "DOUBLE", pa.int64(): "BIGINT", pa.bool_(): "BOOL"}
# Scanning this number is quick, where an index on the key would outgrow memory.
KEY_HASH = "md5_number_lower({})"


def _columns(schema: pa.Schema) -> str:
    return ", ".join(f'"{field.name}" {_SQL_TYPES[field.type]}' for field in schema)


TABLES = {
    "format": "version INT",
    # seq numbers the writes, and finds the job's ad.
    "jobs": f"seq BIGINT, key_hash UBIGINT, attribute_count INT, {_columns(JOB_SCHEMA)}",
    "job_counts": f"day BIGINT, {' TEXT, '.join(COUNTED_BY)} TEXT, jobs BIGINT",
    "attempts": f"key_hash UBIGINT, {_columns(ATTEMPT_SCHEMA)}",
    "usage": f"seq BIGINT, {_columns(INTERVAL_SCHEMA)}",
    "usage_days": f"dimension TEXT, name TEXT, day BIGINT, {' DOUBLE, '.join(MEASURES)} DOUBLE",
    # It outlives the machines' ads, for the jobs whose own ads name no site.
    "machine_sites": "machine TEXT, site TEXT",
    # Each file has the ads of seq first_seq and on. Those after the last file are staged.
    "ad_files": "first_seq BIGINT, ads BIGINT, name TEXT, is_compacted BOOL",
    # Files that were merged, or whose jobs are all gone. Only these are ever deleted.
    "obsolete_ad_files": "first_seq BIGINT, name TEXT",
    "staged_ads": "seq BIGINT, name TEXT, value TEXT",
    # The jobs in this range are yet to be recomputed from their ads, after an upgrade.
    "outdated_jobs": "first_seq BIGINT, end_seq BIGINT",
    "sequence": "next_seq BIGINT, first_staged_seq BIGINT",
    "cursors": "pool TEXT, schedd TEXT, kind TEXT, covered_since DOUBLE, cursor TEXT",
    "gaps": "pool TEXT, schedd TEXT, since DOUBLE, until DOUBLE, after_job TEXT, before_job TEXT, "
    "cause TEXT",
    "finished_counts": "pool TEXT, schedd TEXT, outcome TEXT, jobs BIGINT",
    # amount is a value times the seconds for which it held.
    "trends": "topic TEXT, pool TEXT, source TEXT, shared BOOL, name TEXT, series TEXT, "
    "start BIGINT, step INT, amount DOUBLE",
    # The run is JSON, packed with zstd.
    "workflow_runs": "dagman_job TEXT, kept_at DOUBLE, is_over BOOL, run BLOB",
    "post_results": (
        "dagman_job TEXT, kept_at DOUBLE, schedd TEXT, cluster_id BIGINT, result BIGINT"
    ),
    "curve_points": _columns(POINT_SCHEMA),
    "curves": "job BIGINT, ended_at BIGINT, data BLOB",
    "notes": "kind TEXT, key TEXT, value TEXT",
    "machine_ads": "pool TEXT, machine TEXT, since DOUBLE, until DOUBLE, site TEXT, "
    "glidein BOOL, cores DOUBLE, ad TEXT",
}
CREATE = "".join(f"CREATE TABLE IF NOT EXISTS {t} ({columns});" for t, columns in TABLES.items())
CREATE += f"INSERT INTO sequence VALUES (0, 0); INSERT INTO format VALUES ({FORMAT_VERSION});"
