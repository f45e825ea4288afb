"""Keeps trends in the embedded store."""

import math
import time
from collections.abc import Sequence

import pyarrow as pa

from condorscope.model.units.times import DAY
from condorscope.store.duckdb.database import Database
from condorscope.store.sql import trends
from condorscope.store.trends import TrendQuery, TrendRows, TrendSample, TrendStore

_WORTH_REMEMBERING = 7 * DAY
# Only sums older than this are remembered, so only a sample older than this spoils them.
_SETTLED_AFTER = 3600


class DuckDbTrends(TrendStore):
    """Implements `TrendStore` on the table `trends`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._past_trends: dict[tuple[object, ...], pa.Table] = {}

    def forget_sums(self) -> None:
        self._past_trends = {}

    def add_samples(
        self, start: float, seconds: float, step: int, samples: Sequence[TrendSample]
    ) -> None:
        self._database.measure_disk()
        with self._database.writing() as session:
            rows = trends.sample_rows(session, start, seconds, step, samples)
            session.run("INSERT INTO trends FROM rows", rows=rows)
        if start < time.time() - _SETTLED_AFTER:
            self._past_trends = {}

    def means(self, query: TrendQuery) -> TrendRows:
        with self._database.reading() as session:
            return trends.read_trend(session, query)

    def merged_samples(
        self,
        topics: Sequence[str],
        since: float,
        until: float,
        step: int,
        names: Sequence[str] = (),
    ) -> pa.Table:
        first, end = (
            math.ceil(since / DAY) * DAY,
            min(until, time.time() - _SETTLED_AFTER) // DAY * DAY,
        )
        with self._database.reading() as session:
            if step or names or end - first < _WORTH_REMEMBERING:
                return trends.read_part(session, topics, since, until, step, names)
            # Each page of accounting sums a year of every site, and the past days do not change.
            remembered, key = self._past_trends, (*topics, first, end)
            if (past := remembered.get(key)) is None:
                past = remembered[key] = trends.read_part(session, topics, first, end, 0, ())
            edges = ((since, first), (end, until))
            parts = [past, *(trends.read_part(session, topics, a, b, 0, ()) for a, b in edges)]
            session.register(trends=pa.concat_tables(parts))
            return trends.read_part(session, topics, since, until, 0, ())
