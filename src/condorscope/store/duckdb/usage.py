"""Sums of usage over any periods. Whole days of one dimension are kept summed already."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import pyarrow as pa

from condorscope.model.jobs.usage_intervals import (
    AMOUNTS,
    COUNTS,
    DIMENSIONS,
    MEASURES,
    STRETCH_SCHEMA,
)
from condorscope.model.units.times import DAY
from condorscope.store.duckdb.database import Session, scratch_session

USAGE_SCHEMA = pa.schema(
    {"name": pa.string(), "period": pa.int64()} | dict.fromkeys(MEASURES, pa.float64())
)
_SUMS = ", ".join(f"sum({name}) AS {name}" for name in MEASURES)
# What was added and taken away again leaves a rounding error.
_ANY_LEFT = "HAVING greatest(sum(jobs), sum(core_seconds), sum(gpu_seconds)) > 1e-4"
_MOST_DAYS_LISTED = 40
_OVERLAP = "greatest(0, least(until, high) - greatest(since, low)) / nullif(until - since, 0)"
_CLIPPED = ", ".join(
    [
        *(f"CASE WHEN until > low AND until <= high THEN {n} ELSE 0 END AS {n}" for n in COUNTS),
        *(f"{name} * coalesce({_OVERLAP}, 0) AS {name}" for name in AMOUNTS),
    ]
)


@dataclass(frozen=True)
class UsageQuery:
    by: str
    # Each period lies between two of these.
    edges: Sequence[float]
    # A dimension must have one of its values.
    equal: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not {self.by, *self.equal} <= set(DIMENSIONS):
            raise ValueError("usage has no such dimension")


def _cuts(edges: Sequence[float]) -> pa.Table:
    """Each part of a day that lies in one period."""
    rows = [
        (day, period, float(max(low, day * DAY)), float(min(high, (day + 1) * DAY)))
        for period, (low, high) in enumerate(pairwise(edges))
        for day in range(int(low // DAY), int(-(-high // DAY)))
    ]
    return pa.table(list(zip(*rows, strict=True)), ["day", "period", "low", "high"])


def _sums(session: Session, query: UsageQuery, has_days: bool) -> pa.Table:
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
        f"""SELECT name, period, {_SUMS} FROM (
                SELECT {query.by} AS name, period, {_CLIPPED}
                FROM (FROM usage WHERE {where}) JOIN cuts USING (day) {summed})
            GROUP BY ALL {_ANY_LEFT}""",
        values,
        cuts=cuts,
    ).cast(USAGE_SCHEMA)


def read_usage(session: Session, query: UsageQuery) -> pa.Table:
    return _sums(session, query, has_days=True)


def sum_stretches(stretches: pa.Table, query: UsageQuery) -> pa.Table:
    """The same answer, for stretches that are not stored."""
    if not len(stretches):
        return USAGE_SCHEMA.empty_table()
    with scratch_session() as session:
        session.register(usage=stretches)
        return _sums(session, query, has_days=False)


def summed(parts: pa.Table) -> pa.Table:
    with scratch_session() as session:
        sums = f"SELECT name, period, {_SUMS} FROM parts GROUP BY ALL {_ANY_LEFT}"
        return session.table(sums, parts=parts).cast(USAGE_SCHEMA)


def span(session: Session) -> tuple[float, float] | None:
    first, last = session.rows("SELECT min(day), max(day) FROM usage_days")[0]
    return None if first is None else (first * DAY, (last + 1) * DAY)


def _add_to_days(session: Session, source: str, sign: int) -> None:
    sums = ", ".join(f"{sign} * sum({name})" for name in MEASURES)
    parts = (
        f"SELECT '{name}', {name}, day, {sums} FROM {source} GROUP BY ALL" for name in DIMENSIONS
    )
    session.run(f"INSERT INTO usage_days {' UNION ALL '.join(parts)}")


def add(session: Session, stretches: pa.Table) -> None:
    if len(stretches):
        session.register(added=stretches.select(["seq", *STRETCH_SCHEMA.names]))
        session.run("INSERT INTO usage FROM added")
        _add_to_days(session, "added", 1)


def remove(session: Session, seqs: pa.Table) -> None:
    session.register(removed=seqs)
    _add_to_days(session, "usage WHERE seq IN (FROM removed)", -1)
    session.run("DELETE FROM usage WHERE seq IN (FROM removed)")


def merge_days(session: Session) -> None:
    """Each write adds its own rows."""
    repeated = "SELECT day FROM usage_days GROUP BY dimension, name, day HAVING count(*) > 1"
    days = session.table(f"SELECT DISTINCT day FROM ({repeated})")
    merged = session.table(
        f"SELECT dimension, name, day, {_SUMS} FROM usage_days WHERE day IN (FROM days) "
        f"GROUP BY ALL {_ANY_LEFT} ORDER BY day",
        days=days,
    )
    session.run("DELETE FROM usage_days WHERE day IN (FROM days)")
    session.run("INSERT INTO usage_days FROM merged", merged=merged)
