"""Keeps each job's usage by day, and the sums of whole days beside it."""

import pyarrow as pa

from condorscope.model.jobs.usage_intervals import DIMENSIONS, INTERVAL_SCHEMA, MEASURES
from condorscope.model.units.times import DAY
from condorscope.store.duckdb.database import Database
from condorscope.store.sql.session import Session
from condorscope.store.sql.usage import ANY_LEFT, SUMS, read_sums
from condorscope.store.usage import UsageQuery, UsageStore


class DuckDbUsage(UsageStore):
    """Implements `UsageStore` on the tables `usage` and `usage_days`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def sums(self, query: UsageQuery, seconds: float | None = None) -> pa.Table:
        with self._database.reading(seconds) as session:
            return read_sums(session, query, has_days=True)

    def span(self) -> tuple[float, float] | None:
        with self._database.reading() as session:
            first, last = session.rows("SELECT min(day), max(day) FROM usage_days")[0]
        return None if first is None else (first * DAY, (last + 1) * DAY)


def _add_to_days(session: Session, source: str, sign: int) -> None:
    sums = ", ".join(f"{sign} * sum({name})" for name in MEASURES)
    parts = (
        f"SELECT '{name}', {name}, day, {sums} FROM {source} GROUP BY ALL" for name in DIMENSIONS
    )
    session.run(f"INSERT INTO usage_days {' UNION ALL '.join(parts)}")


def add(session: Session, intervals: pa.Table) -> None:
    """Stores rows of usage, each with its job's `seq`, and adds them to the days' sums."""
    if len(intervals):
        session.register(added=intervals.select(["seq", *INTERVAL_SCHEMA.names]))
        session.run("INSERT INTO usage FROM added")
        _add_to_days(session, "added", 1)


def remove(session: Session, seqs: pa.Table) -> None:
    """Deletes the usage of the jobs with these `seq`, and subtracts it from the days' sums."""
    session.register(removed=seqs)
    _add_to_days(session, "usage WHERE seq IN (FROM removed)", -1)
    session.run("DELETE FROM usage WHERE seq IN (FROM removed)")


def merge_days(session: Session) -> None:
    """Merges the rows of `usage_days` that have the same keys, since each write adds its own."""
    repeated = "SELECT day FROM usage_days GROUP BY dimension, name, day HAVING count(*) > 1"
    days = session.table(f"SELECT DISTINCT day FROM ({repeated})")
    merged = session.table(
        f"SELECT dimension, name, day, {SUMS} FROM usage_days WHERE day IN (FROM days) "
        f"GROUP BY ALL {ANY_LEFT} ORDER BY day",
        days=days,
    )
    session.run("DELETE FROM usage_days WHERE day IN (FROM days)")
    session.run("INSERT INTO usage_days FROM merged", merged=merged)
