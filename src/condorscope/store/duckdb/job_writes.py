"""Adds jobs and attempts, each exactly once, however often and from wherever they come."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.texts import AdTexts
from condorscope.model.history import JobBatch, WriteCounts
from condorscope.model.jobs.attempts import ATTEMPT_SCHEMA
from condorscope.model.jobs.usage_intervals import JOB_FIELDS, usage_intervals
from condorscope.model.units.times import DAY
from condorscope.store.deduplication import FOR_MATCHING, Deduplication, Rows, by_certainty
from condorscope.store.duckdb import usage
from condorscope.store.duckdb.schema import KEY_HASH
from condorscope.store.duckdb.whole_ads import WholeAds
from condorscope.store.jobs import ADS_PER_LARGE_FILE
from condorscope.store.sql.selection import COUNTED_BY
from condorscope.store.sql.session import Session

_HASH = KEY_HASH.format("global_job_id")


def count_jobs(session: Session, where: str, values: Sequence[object], sign: int) -> None:
    """Adds the jobs that `where` selects to `job_counts`, or with a `sign` of -1 subtracts them."""
    session.run(
        f"INSERT INTO job_counts SELECT floor(finished_at / {DAY}), {', '.join(COUNTED_BY)}, "
        f"{sign} * count(*) FROM jobs WHERE {where} GROUP BY ALL",
        values,
    )


def delete_jobs(session: Session, where: str, values: Sequence[object] = ()) -> None:
    """Deletes jobs, along with their usage and their share of `job_counts`."""
    count_jobs(session, where, values, -1)
    usage.remove(session, session.table(f"SELECT seq FROM jobs WHERE {where}", values))
    session.run(f"DELETE FROM jobs WHERE {where}", values)


def stored_among(session: Session, keys: pa.Table, columns: str = "global_job_id") -> pa.Table:
    """Returns the stored jobs with these keys. Their hashes narrow the search first."""
    lowest, highest = session.rows(
        f"SELECT min(seq), max(seq) FROM jobs WHERE key_hash IN (SELECT {_HASH} FROM keys)",
        keys=keys,
    )[0]
    return session.table(
        f"SELECT {columns} FROM jobs WHERE seq BETWEEN ? AND ? "
        "AND global_job_id IN (SELECT global_job_id FROM keys)",
        [0, -1] if lowest is None else [lowest, highest],
    )


def attempts_among(session: Session, keys: pa.Table) -> pa.Table:
    if not len(keys):
        return ATTEMPT_SCHEMA.empty_table()
    return (
        session.table(
            f"FROM attempts WHERE key_hash IN (SELECT {_HASH} FROM keys)",
            keys=keys,
        )
        .select(ATTEMPT_SCHEMA.names)
        .cast(ATTEMPT_SCHEMA)
    )


def _add_usage(session: Session, jobs: pa.Table) -> None:
    jobs = jobs.select(["seq", *JOB_FIELDS])
    restarted = jobs.select(["global_job_id"]).filter(pc.greater(jobs["starts"], 1))
    usage.add(session, usage_intervals(jobs, attempts_among(session, restarted)))


def insert_jobs(session: Session, rows: pa.Table) -> None:
    """Inserts jobs with `attribute_count` and a rising `seq`, in whose range none is stored."""
    session.run(f"INSERT INTO jobs BY NAME SELECT *, {_HASH} key_hash FROM rows", rows=rows)
    count_jobs(session, "seq BETWEEN ? AND ?", [rows["seq"][n].as_py() for n in (0, -1)], 1)
    _add_usage(session, rows)


def _recompute_usage(session: Session, attempts: pa.Table) -> None:
    """Works out the usage of these attempts' jobs again, as an attempt can come after its job."""
    jobs = stored_among(session, attempts, ", ".join(("seq", *JOB_FIELDS)))
    if len(jobs := jobs.filter(pc.greater(jobs["starts"], 1))):
        usage.remove(session, jobs.select(["seq"]))
        _add_usage(session, jobs)


def write_batch(session: Session, ads: WholeAds, batch: JobBatch) -> tuple[WriteCounts, pa.Table]:
    """Stores a batch, and returns the counts and the jobs that are new."""
    written, new = WriteCounts(), [batch.jobs[:0]]
    for some in by_certainty(batch):
        part, added = _write_jobs(session, ads, batch.filter(some))
        written.add(part)
        new.append(added)
    if len(batch.attempts):
        written.new_attempts = _write_attempts(session, batch.attempts)
    if written.new_attempts:
        _recompute_usage(session, batch.attempts.select(["global_job_id"]))
    return written, pa.concat_tables(new)


def _by_cluster(jobs: pa.Table, ads: AdTexts) -> tuple[pa.Table, AdTexts]:
    """Puts a large batch's jobs of one cluster side by side, where they take less room."""
    if 2 * len(jobs) <= ADS_PER_LARGE_FILE:
        return jobs, ads
    order = pc.sort_indices(
        jobs, [(name, "ascending") for name in ("schedd", "cluster_id", "proc_id")]
    )
    return jobs.take(order), ads.in_order(np.asarray(order, np.int64))


def _write_jobs(session: Session, ads: WholeAds, batch: JobBatch) -> tuple[WriteCounts, pa.Table]:
    columns = "global_job_id, seq AS handle, attribute_count"
    stored = stored_among(session, batch.jobs.select(["global_job_id"]), columns)
    choice = Deduplication(batch, stored, partial(_same_job_ids, session))
    if choice.replacing:
        session.run(
            "DELETE FROM attempts WHERE global_job_id IN "
            "(SELECT global_job_id FROM jobs WHERE provisional AND seq IN (FROM replaced))",
            replaced=pa.table({"seq": list(choice.replacing.values())}),
        )
        delete_jobs(session, "seq IN (FROM replaced)")
    if (keep := choice.keep).any():
        rows = batch.jobs.filter(keep).append_column(
            "attribute_count", pa.array(choice.sizes[keep])
        )
        rows, texts = _by_cluster(rows, batch.ads.filter(keep))
        first = ads.append(session, texts)
        rows = rows.append_column("seq", pa.array(np.arange(first, first + len(rows))))
        insert_jobs(session, rows)
    return choice.written, batch.jobs.filter(choice.new)


def _same_job_ids(session: Session, incoming: pa.Table, only_provisional: bool) -> Rows:
    """Returns the stored jobs that have the same ClusterId and ProcId as an incoming one."""
    if only_provisional and not session.value("SELECT 1 FROM jobs WHERE provisional LIMIT 1"):
        return []
    rows: Rows = session.table(
        f"""SELECT seq AS handle, {", ".join(FOR_MATCHING)} FROM jobs
            WHERE (cluster_id, proc_id) IN (SELECT (cluster_id, proc_id) FROM incoming)
            AND cluster_id IN (SELECT cluster_id FROM incoming)
            {"AND provisional" if only_provisional else ""}""",
        incoming=incoming,
    ).to_pylist()
    return rows


def _write_attempts(session: Session, attempts: pa.Table) -> int:
    # An event log's attempts stand and fall with its job.
    added: int = session.value(
        f"""INSERT INTO attempts BY NAME
            SELECT DISTINCT ON (global_job_id, number) *, {_HASH} key_hash FROM incoming
            WHERE ({_HASH}, number) NOT IN (
                SELECT (key_hash, number) FROM attempts
                WHERE key_hash IN (SELECT {_HASH} FROM incoming))
            AND (NOT starts_with(global_job_id, 'provisional#')
                OR global_job_id IN (SELECT global_job_id FROM jobs WHERE provisional))
            ORDER BY ended_at""",
        incoming=attempts,
    )
    return added
