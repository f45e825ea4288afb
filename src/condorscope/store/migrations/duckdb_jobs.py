"""Recomputes the embedded store's outdated jobs, with one transaction for each file of ads."""

import logging

import numpy as np

from condorscope.model.ads.texts import joined
from condorscope.store.duckdb.ad_files import DamagedAds
from condorscope.store.duckdb.database import Database
from condorscope.store.duckdb.job_writes import delete_jobs, insert_jobs
from condorscope.store.duckdb.whole_ads import WholeAds
from condorscope.store.migrations.recomputing import Evaluator, RecomputingProgress, recomputed
from condorscope.store.sql.session import Session

_OUTDATED = "FROM jobs, outdated_jobs WHERE seq >= first_seq AND seq < end_seq"

log = logging.getLogger(__name__)


def recompute_outdated(database: Database, ads: WholeAds, evaluate: Evaluator) -> None:
    """Recomputes what is left to do. Jobs keep their sequence numbers, so no feed repeats them."""
    with database.reading() as session:
        spans = session.rows("FROM outdated_jobs")
        if not spans:
            return
        progress = RecomputingProgress(session.value(f"SELECT count(*) {_OUTDATED}"))
    ((first, end),) = spans
    while first < end:
        with database.writing() as session:
            stop = min(end, ads.end_of_file(session, first))
            progress.add(_recompute(session, ads, evaluate, range(first, stop)))
            session.run("UPDATE outdated_jobs SET first_seq = ?", [first := stop])
    with database.writing() as session:
        session.run("DELETE FROM outdated_jobs")


def _recompute(session: Session, ads: WholeAds, evaluate: Evaluator, seqs: range) -> int:
    # The ads of one file are lost together, so either all of these have theirs or none has.
    among = "seq >= ? AND seq < ? AND attribute_count > 0", [seqs.start, seqs.stop]
    stored = session.table(f"FROM jobs WHERE {among[0]} ORDER BY seq", among[1])
    if not len(stored):
        return 0
    try:
        texts = joined(list(ads.some(session, np.asarray(stored["seq"]))))
    except DamagedAds as error:
        log.warning(
            "%d jobs keep their old figures, as their ads cannot be read: %s", len(stored), error
        )
        return len(stored)
    rows = recomputed(stored, evaluate(texts))
    for name in ("attribute_count", "seq"):
        rows = rows.append_column(name, stored[name])
    delete_jobs(session, *among)
    insert_jobs(session, rows)
    return len(rows)
