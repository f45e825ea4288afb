"""Sums rows of usage over any periods, sharing a row between the periods that it spans."""

from collections.abc import Sequence
from itertools import pairwise

import pyarrow as pa

from condorscope.model.jobs.usage_intervals import (
    AMOUNTS,
    COUNTS,
    MEASURES,
)
from condorscope.model.units.times import DAY
from condorscope.store.sql.session import Session, scratch_session
from condorscope.store.usage import USAGE_SCHEMA, UsageQuery

SUMS = ", ".join(f"sum({name}) AS {name}" for name in MEASURES)
# What was added and taken away again leaves a rounding error.
ANY_LEFT = "HAVING greatest(sum(jobs), sum(core_seconds), sum(gpu_seconds)) > 1e-4"
_MOST_DAYS_LISTED = 40
_OVERLAP = "greatest(0, least(until, high) - greatest(since, low)) / nullif(until - since, 0)"
_CLIPPED = ", ".join(
    [
        *(f"CASE WHEN until > low AND until <= high THEN {n} ELSE 0 END AS {n}" for n in COUNTS),
        *(f"{name} * coalesce({_OVERLAP}, 0) AS {name}" for name in AMOUNTS),
    ]
)


def _cuts(edges: Sequence[float]) -> pa.Table:
    """Returns a row for each part of a day that lies in one period."""
    rows = [
        (day, period, float(max(low, day * DAY)), float(min(high, (day + 1) * DAY)))
        for period, (low, high) in enumerate(pairwise(edges))
        for day in range(int(low // DAY), int(-(-high // DAY)))
    ]
    return pa.table(list(zip(*rows, strict=True)), ["day", "period", "low", "high"])


def read_sums(session: Session, query: UsageQuery, has_days: bool) -> pa.Table:
    """Answers a query from the table `usage`, and with `has_days` from `usage_days` too."""
    cuts = _cuts(query.edges)
    days = cuts["day"].to_pylist()
    where, values = f"day BETWEEN {days[0]} AND {days[-1]}", list[object]()
    for name, wanted in query.equal.items():
        # A short list is tested as the table is scanned, which a join is not.
        few = len(wanted) <= _MOST_DAYS_LISTED and wanted
        where += f" AND {name} IN ({', '.join('?' * len(wanted)) if few else 'SELECT unnest(?)'})"
        values += wanted if few else [list(wanted) or [None]]
    cut = sorted({row["day"] for row in cuts.to_pylist() if row["high"] - row["low"] < DAY})
    summed = ""
    if has_days and not query.equal and len(cut) <= _MOST_DAYS_LISTED:
        where = f"day IN ({', '.join(map(str, cut)) or -1})"
        summed = f"""UNION ALL SELECT name, period, {", ".join(MEASURES)} FROM usage_days
            JOIN cuts USING (day) WHERE dimension = '{query.by}' AND high - low = {DAY}"""
    return session.table(
        f"""SELECT name, period, {SUMS} FROM (
                SELECT {query.by} AS name, period, {_CLIPPED}
                FROM (FROM usage WHERE {where}) JOIN cuts USING (day) {summed})
            GROUP BY ALL {ANY_LEFT}""",
        values,
        cuts=cuts,
    ).cast(USAGE_SCHEMA)


def sum_intervals(intervals: pa.Table, query: UsageQuery) -> pa.Table:
    """Answers a query from rows of usage that are not stored, such as those of running jobs."""
    if not len(intervals):
        return USAGE_SCHEMA.empty_table()
    with scratch_session() as session:
        session.register(usage=intervals)
        return read_sums(session, query, has_days=False)


def summed(parts: pa.Table) -> pa.Table:
    """Merges the rows of `USAGE_SCHEMA` that have the same name and period."""
    with scratch_session() as session:
        sums = f"SELECT name, period, {SUMS} FROM parts GROUP BY ALL {ANY_LEFT}"
        return session.table(sums, parts=parts).cast(USAGE_SCHEMA)
