"""Keeps trends in the embedded store."""

import math
import time
from collections.abc import Sequence
from functools import lru_cache

import pyarrow as pa

from condorscope.model.units.times import DAY
from condorscope.store.duckdb.database import Database
from condorscope.store.sql import trends
from condorscope.store.trends import TrendQuery, TrendRows, TrendSample, TrendStore

_WORTH_REMEMBERING, _SUMS_REMEMBERED = 7 * DAY, 128
# Only sums older than this are remembered, so only a sample older than this spoils them.
_SETTLED_AFTER = 3600


class DuckDbTrends(TrendStore):
    """Implements `TrendStore` on the table `trends`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.forget_sums()

    def forget_sums(self) -> None:
        """Starts a new cache, so that a read that is under way cannot put an old sum into it."""
        self._sum_of_days = lru_cache(_SUMS_REMEMBERED)(self._read_sum)

    def _read_sum(self, topics: tuple[str, ...], since: float, until: float) -> pa.Table:
        with self._database.reading() as session:
            return trends.read_merged(session, topics, since, until, 0, ())

    def add_samples(
        self, start: float, seconds: float, step: int, samples: Sequence[TrendSample]
    ) -> None:
        self._database.measure_disk()
        with self._database.writing() as session:
            rows = trends.sample_rows(session, start, seconds, step, samples)
            session.run("INSERT INTO trends FROM rows", rows=rows)
        if start < time.time() - _SETTLED_AFTER:
            self.forget_sums()

    def means(self, query: TrendQuery) -> TrendRows:
        with self._database.reading() as session:
            return trends.read_means(session, query)

    def merged_samples(
        self,
        topics: Sequence[str],
        since: float,
        until: float,
        step: int,
        names: Sequence[str] = (),
    ) -> pa.Table:
        first = math.ceil(since / DAY) * DAY
        end = min(until, time.time() - _SETTLED_AFTER) // DAY * DAY
        if step or names or end - first < _WORTH_REMEMBERING:
            with self._database.reading() as session:
                return trends.read_merged(session, topics, since, until, step, names)
        # Each page of accounting sums a year of every site, and the past days do not change.
        past = self._sum_of_days(tuple(topics), first, end)
        with self._database.reading() as session:
            edges = ((since, first), (end, until))
            parts = [past, *(trends.read_merged(session, topics, a, b, 0, ()) for a, b in edges)]
            session.register(trends=pa.concat_tables(parts))
            return trends.read_merged(session, topics, since, until, 0, ())
