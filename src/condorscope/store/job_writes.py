"""Adds jobs and attempts, each exactly once, however often and from wherever they come."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ad_texts import Mask, as_indices, as_mask, encoded
from condorscope.model.attempts import ATTEMPT_SCHEMA
from condorscope.model.history import Batch, Written
from condorscope.model.provisional import distance
from condorscope.model.stretches import JOB_FIELDS, stretches
from condorscope.model.times import DAY
from condorscope.store import usage
from condorscope.store.database import Session
from condorscope.store.schema import COUNTED_BY, KEY_HASH
from condorscope.store.whole_ads import WholeAds

_HASH = KEY_HASH.format("global_job_id")
_FOR_MATCHING = (
    "global_job_id, provisional, cluster_id, proc_id, owner, submitted_at, finished_at, "
    "exit_code, exit_signal"
)


def count_jobs(session: Session, where: str, values: Sequence[object], sign: int) -> None:
    session.run(
        f"INSERT INTO job_counts SELECT floor(finished_at / {DAY}), {', '.join(COUNTED_BY)}, "
        f"{sign} * count(*) FROM jobs WHERE {where} GROUP BY ALL",
        values,
    )


def delete_jobs(session: Session, where: str, values: Sequence[object] = ()) -> None:
    count_jobs(session, where, values, -1)
    usage.remove(session, session.table(f"SELECT seq FROM jobs WHERE {where}", values))
    session.run(f"DELETE FROM jobs WHERE {where}", values)


def stored_among(session: Session, keys: pa.Table, columns: str = "global_job_id") -> pa.Table:
    """By hash first, so that the keys themselves are read only where one is likely to be."""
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
    return session.table(
        f"SELECT * EXCLUDE key_hash FROM attempts WHERE key_hash IN (SELECT {_HASH} FROM keys)",
        keys=keys,
    ).cast(ATTEMPT_SCHEMA)


def _add_usage(session: Session, jobs: pa.Table) -> None:
    jobs = jobs.select(["seq", *JOB_FIELDS])
    restarted = jobs.select(["global_job_id"]).filter(pc.greater(jobs["starts"], 1))
    usage.add(session, stretches(jobs, attempts_among(session, restarted)))


def _place_usage_anew(session: Session, attempts: pa.Table) -> None:
    """An attempt's record can come after its job's."""
    jobs = stored_among(session, attempts, ", ".join(("seq", *JOB_FIELDS)))
    if len(jobs := jobs.filter(pc.greater(jobs["starts"], 1))):
        usage.remove(session, jobs.select(["seq"]))
        _add_usage(session, jobs)


def write_batch(session: Session, ads: WholeAds, batch: Batch) -> tuple[Written, pa.Table]:
    """Also returns the jobs that are new."""
    written, new = Written(), [batch.jobs[:0]]
    # Those that say the most come first, so that the others can be matched to them.
    provisional = as_mask(batch.jobs["provisional"].combine_chunks())
    dated = as_mask(batch.jobs["submitted_at"].combine_chunks().is_valid())
    for some in (~provisional, provisional & dated, provisional & ~dated):
        if some.any():
            jobs = batch.jobs if some.all() else batch.jobs.filter(some)
            part, added = _write_jobs(session, ads, Batch(jobs, batch.ads.filter(some)))
            written.add(part)
            new.append(added)
    if len(batch.attempts):
        written.new_attempts = _write_attempts(session, batch.attempts)
    if written.new_attempts:
        _place_usage_anew(session, batch.attempts.select(["global_job_id"]))
    return written, pa.concat_tables(new)


def _write_jobs(session: Session, ads: WholeAds, batch: Batch) -> tuple[Written, pa.Table]:
    keys, sizes = batch.jobs["global_job_id"].combine_chunks(), batch.ads.sizes()
    keep = np.zeros(len(keys), np.bool_)
    fullest_first = np.argsort(-sizes, kind="stable")
    keep[fullest_first[np.unique(encoded(keys)[0][fullest_first], return_index=True)[1]]] = True

    stored = stored_among(
        session, batch.jobs.select(["global_job_id"]), "global_job_id, seq, attribute_count"
    )
    found = as_indices(pc.index_in(keys, stored["global_job_id"].combine_chunks()))
    known = np.flatnonzero(keep & (found >= 0))
    # A dump of some attributes gives way to the whole ad.
    fuller = sizes[known] - 2 > 1.1 * np.asarray(stored["attribute_count"])[found[known]]
    keep[known[~fuller]] = False
    replacing = dict(
        zip(known[fuller], stored["seq"].take(found[known[fuller]]).to_pylist(), strict=True)
    )
    _settle_provisional(session, batch.jobs, keep, replacing)

    if replacing:
        session.register(replaced=pa.table({"seq": list(replacing.values())}))
        delete_jobs(session, "seq IN (FROM replaced)")
    if keep.any():
        first = ads.append(session, batch.ads.filter(keep))
        rows = batch.jobs.filter(keep).append_column("attribute_count", pa.array(sizes[keep]))
        rows = rows.append_column("seq", pa.array(np.arange(first, first + len(rows))))
        session.run(f"INSERT INTO jobs BY NAME SELECT *, {_HASH} key_hash FROM rows", rows=rows)
        count_jobs(session, "seq >= ?", [first], 1)
        _add_usage(session, rows)
    written = Written(int(keep.sum()) - len(replacing), int((~keep).sum()), len(replacing))
    keep[list(replacing)] = False
    return written, batch.jobs.filter(keep)


def _settle_provisional(
    session: Session, jobs: pa.Table, keep: Mask, replacing: dict[Any, int]
) -> None:
    """A job from an event log and its ad are one job. The ad stays, whichever came first."""
    provisional = as_mask(jobs["provisional"].combine_chunks())
    if not provisional.any() and not session.value("SELECT 1 FROM jobs WHERE provisional LIMIT 1"):
        return
    incoming = jobs.append_column("position", pa.array(np.arange(len(jobs)))).filter(keep)
    only_provisional = "" if provisional.any() else "AND provisional"
    candidates: dict[tuple[int, int], list[dict[str, Any]]] = {}
    for row in session.table(
        f"SELECT seq, {_FOR_MATCHING} FROM jobs WHERE (cluster_id, proc_id) IN "
        f"(SELECT (cluster_id, proc_id) FROM incoming) {only_provisional} "
        "AND cluster_id IN (SELECT cluster_id FROM incoming)",
        incoming=incoming,
    ).to_pylist():
        candidates.setdefault((row["cluster_id"], row["proc_id"]), []).append(row)
    pairs = []
    columns = ["position", *_FOR_MATCHING.split(", ")]
    for new in incoming.select(columns).to_pylist() if candidates else ():
        for old in candidates.get((new["cluster_id"], new["proc_id"]), ()):
            if new["provisional"] or old["provisional"]:
                apart = distance(new, old) if new["provisional"] else distance(old, new)
                if apart is not None and new["position"] not in replacing:
                    pairs.append((apart, new, old))
    taken = set(replacing.values())
    for _, new, old in sorted(pairs, key=lambda pair: pair[0]):
        if old["seq"] in taken or new["position"] in replacing or not keep[new["position"]]:
            continue
        taken.add(old["seq"])
        # Of two logs, the one that has the submit event knows more.
        adds_start = old["provisional"] and old["submitted_at"] is None and new["submitted_at"]
        if new["provisional"] and not adds_start:
            keep[new["position"]] = False
        else:
            replacing[new["position"]] = old["seq"]
    if replacing:
        session.run(
            "DELETE FROM attempts WHERE global_job_id IN "
            "(SELECT global_job_id FROM jobs WHERE provisional AND seq IN (FROM replaced))",
            replaced=pa.table({"seq": list(replacing.values())}),
        )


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
