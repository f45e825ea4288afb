"""Copies the embedded store into OpenSearch. It can be stopped and run again at any point."""

import json
from collections.abc import Callable
from dataclasses import replace

from condorscope.model.history import HistoryKind, JobBatch, StoredExtent, WriteCounts
from condorscope.model.jobs.attempts import ATTEMPT_SCHEMA
from condorscope.model.units.times import DAY
from condorscope.opensearch_client.documents import BulkAction
from condorscope.store.duckdb.history import read_ledger
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.history import HistoryStream
from condorscope.store.jobs import ADS_PER_FILE
from condorscope.store.opensearch.history import COUNTS, CURSOR, stream_key
from condorscope.store.opensearch.job_writes import counter_key
from condorscope.store.opensearch.machines import SITE
from condorscope.store.opensearch.records import OpenSearchRecords
from condorscope.store.opensearch.store import OpenSearchStore
from condorscope.store.sql.session import Session

_CHECKPOINT = "migration"


def migrate(
    source: EmbeddedStore, target: OpenSearchStore, report: Callable[[int, int], None]
) -> WriteCounts:
    """Copies all that is not copied yet. `report` gets how many jobs are done, and of how many."""
    checkpoints, writer = OpenSearchRecords(target.database, _CHECKPOINT), target.database.writer
    seq, written = checkpoints.load().get(writer, -1), WriteCounts()
    total = source.jobs.count_after(-1)[0]
    done = total - source.jobs.count_after(seq)[0]
    report(done, total)
    while (some := source.jobs.jobs_after(seq, ADS_PER_FILE)).seqs:
        attempts = source.jobs.attempts_among(some.batch.jobs.select(["global_job_id"]))
        with target.database.writing():
            # The jobs keep their numbers, so each feed goes on from where it was.
            written.add(
                target.job_writer.write(replace(some.batch, attempts=attempts), None, some.seqs)
            )
        checkpoints.save(writer, seq := some.seqs[-1])
        report(done := done + len(some.seqs), total)
    with source.database.reading() as session, target.history.updating_ledger():
        written.add(_copy_other_attempts(session, target))
        _copy_trends(session, target)
        _copy_machines(session, target)
        _copy_runs(session, target)
        _copy_curves(source, session, target)
        # Last, since a cursor says that all before it is stored.
        _copy_ledger(session, target)
        target.history.read_extent()
    return written


def _write_if_absent(target: OpenSearchStore, writes: list[BulkAction]) -> None:
    """Writes only the documents that are absent, since what a server has written is newer."""
    target.database.client.write(
        [w._replace(action="create") for w in writes if w.action != "delete"]
    )


def _copy_other_attempts(session: Session, target: OpenSearchStore) -> WriteCounts:
    """Copies the attempts of jobs that have not finished."""
    attempts = session.table("FROM attempts WHERE key_hash NOT IN (SELECT key_hash FROM jobs)")
    written = WriteCounts()
    for start in range(0, len(attempts), ADS_PER_FILE):
        some = attempts.select(ATTEMPT_SCHEMA.names).slice(start, ADS_PER_FILE)
        written.add(target.job_writer.write(JobBatch(attempts=some), None))
    return written


def _copy_trends(session: Session, target: OpenSearchStore) -> None:
    target.trends.forget(target.copied_writer)
    for (day,) in session.rows(f"SELECT DISTINCT start // {DAY} * {DAY} FROM trends"):
        rows = session.table(f"FROM trends WHERE start >= $1 AND start < $1 + {DAY}", [day])
        target.trends.add(target.copied_writer, rows)


def _copy_machines(session: Session, target: OpenSearchStore) -> None:
    versions = session.table(
        "SELECT *, since = max(since) OVER (PARTITION BY pool, machine) AS latest FROM machine_ads"
    )
    for some in versions.to_batches(10_000):
        target.database.client.write(
            [target.machines.action_for(version) for version in some.to_pylist()]
        )
    sites = session.rows("FROM machine_sites")
    _write_if_absent(target, [target.database.state.action_for(SITE, *site) for site in sites])


def _copy_runs(session: Session, target: OpenSearchStore) -> None:
    for key, at, is_over in session.rows("SELECT dagman_job, kept_at, is_over FROM workflow_runs"):
        packed = session.value("SELECT run FROM workflow_runs WHERE dagman_job = ?", [key])
        posts = session.rows(
            "SELECT schedd, cluster_id, result FROM post_results WHERE dagman_job = ?", [key]
        )
        schedd, results = posts[0][0] if posts else "", dict(post[1:] for post in posts)
        target.database.client.write(
            target.workflows.action_for_run(key, schedd, packed, is_over, results, at)
        )


def _copy_curves(source: EmbeddedStore, session: Session, target: OpenSearchStore) -> None:
    for points in source.curves.all_points():
        target.curves.add_points(points)
    rows = session.value("SELECT coalesce(max(rowid) + 1, 0) FROM curves")
    for first in range(0, rows, ADS_PER_FILE):
        some = f"FROM curves WHERE rowid >= $1 AND rowid < $1 + {ADS_PER_FILE}"
        target.curves.add_packed(session.table(some, [first]))


def _copy_ledger(session: Session, target: OpenSearchStore) -> None:
    state, ledger = target.database.state, read_ledger(session, StoredExtent())
    target.database.client.write([target.history.action_for_gap(gap) for gap in ledger.gaps])
    counts = {
        counter_key(HistoryStream(pool, schedd, HistoryKind.JOBS), outcome): jobs
        for (pool, schedd, outcome), jobs in ledger.finished.items()
    }
    writes = [state.action_for(COUNTS, target.database.writer, {"seq": -1, "jobs": counts})]
    for kind, key, value in session.rows("FROM notes"):
        writes.append(
            state.action_for(
                OpenSearchRecords(target.database, kind).stored_kind, key, json.loads(value)
            )
        )
    for pool, schedd, kind, since, cursor in session.rows("FROM cursors"):
        stored = {"covered_since": since, "cursor": json.loads(cursor)}
        writes.append(
            state.action_for(CURSOR, stream_key(HistoryStream(pool, schedd, kind)), stored)
        )
    _write_if_absent(target, writes)
