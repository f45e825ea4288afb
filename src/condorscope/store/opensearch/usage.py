"""Sums usage from the rows of usage that each job's document holds."""

from itertools import pairwise

import pyarrow as pa

from condorscope.model.jobs.usage_intervals import COUNTS, MEASURES
from condorscope.model.units.times import DAY
from condorscope.opensearch_client.client import PAGE
from condorscope.opensearch_client.documents import Json, as_table
from condorscope.store.opensearch.database import OpenSearchDatabase
from condorscope.store.opensearch.filters import all_of, any_of, bounded, one_of
from condorscope.store.sql.usage import summed
from condorscope.store.usage import USAGE_SCHEMA, UsageQuery, UsageStore

_SINCE, _UNTIL = "usage.since", "usage.until"
_SEARCHES_AT_ONCE = 50
_SHARE = """
    if (doc[params.field].size() == 0) return 0;
    double since = doc['usage.since'].value; double until = doc['usage.until'].value;
    if (params.counts) return until <= params.high ? doc[params.field].value : 0;
    double inside = Math.min(until, params.high) - Math.max(since, params.low);
    return doc[params.field].value * inside / (until - since);"""


def _parts(low: float, high: float) -> list[tuple[Json, Json]]:
    """Returns a filter and how to sum, for rows within a period and for those that an edge cuts."""
    within = all_of(bounded(_SINCE, gte=low), bounded(_UNTIL, gt=low, lte=high))
    parts: list[tuple[Json, Json]] = [(within, {n: {"field": f"usage.{n}"} for n in MEASURES})]
    # No interval passes midnight UTC.
    if cutting := [edge for edge in (low, high) if edge % DAY]:
        cut = any_of(*(all_of(bounded(_SINCE, lt=e), bounded(_UNTIL, gt=e)) for e in cutting))
        shares = {}
        for name in MEASURES:
            given = {"field": f"usage.{name}", "counts": name in COUNTS}
            given |= {"low": float(low), "high": float(high)}
            shares[name] = {"script": {"source": _SHARE, "params": given}}
        parts.append((cut, shares))
    return parts


def _search(query: UsageQuery, intervals: Json, sums: Json, after: Json | None) -> Json:
    wanted = all_of(intervals, *(one_of(f"usage.{n}", v) for n, v in query.equal.items()))
    composite = {"size": PAGE, "sources": [{"name": {"terms": {"field": f"usage.{query.by}"}}}]}
    groups = {
        "composite": composite | ({"after": after} if after else {}),
        "aggs": {name: {"sum": how} for name, how in sums.items()},
    }
    inner = {"it": {"filter": wanted, "aggs": {"it": groups}}}
    return {
        "size": 0,
        "query": {"nested": {"path": "usage", "query": wanted, "score_mode": "none"}},
        "aggs": {"it": {"nested": {"path": "usage"}, "aggs": inner}},
    }


class OpenSearchUsage(UsageStore):
    """Implements `UsageStore` by aggregations over the nested field `usage` of the jobs."""

    def __init__(self, database: OpenSearchDatabase) -> None:
        self._database = database

    def sums(self, query: UsageQuery, seconds: float | None = None) -> pa.Table:
        client, index = self._database.ready(), self._database.indices.jobs
        due: list[tuple[int, Json, Json, Json | None]] = [
            (period, *part, None)
            for period, edges in enumerate(pairwise(query.edges))
            for part in _parts(*edges)
        ]
        rows = []
        while due:
            some, due = due[:_SEARCHES_AT_ONCE], due[_SEARCHES_AT_ONCE:]
            answers = client.search_each(index, [_search(query, *ask[1:]) for ask in some], seconds)
            for (period, intervals, sums, _), answer in zip(some, answers, strict=True):
                groups = answer["aggregations"]["it"]["it"]["it"]
                for group in groups["buckets"]:
                    amounts = {name: group[name]["value"] for name in MEASURES}
                    rows.append(group["key"] | {"period": period} | amounts)
                if "after_key" in groups:
                    due.append((period, intervals, sums, groups["after_key"]))
        return summed(as_table(rows, USAGE_SCHEMA))

    def span(self) -> tuple[float, float] | None:
        ends = {end: {end: {"field": "usage.day"}} for end in ("min", "max")}
        body = {"size": 0, "aggs": {"it": {"nested": {"path": "usage"}, "aggs": ends}}}
        found = self._database.ready().search(self._database.indices.jobs, body)["aggregations"][
            "it"
        ]
        first, last = found["min"]["value"], found["max"]["value"]
        return None if first is None else (first * DAY, (last + 1) * DAY)
