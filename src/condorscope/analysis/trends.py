"""Figures over time. Where nothing was known there is a gap, and a part is marked as one."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from condorscope.analysis.backend import Backend
from condorscope.analysis.viewer import Viewer
from condorscope.collect.sampling import JOBS, JOBS_BY_OWNER, USED
from condorscope.model.rows import moment
from condorscope.model.times import parse_range
from condorscope.model.vocabulary import JOB_STATUSES, RESOURCES
from condorscope.store.schema import DAY
from condorscope.store.store import Store
from condorscope.store.trends import TrendQuery

_MOST_POINTS = 400
_SHORTEST_RANGE = 600
MAIN_STATUSES = ("running", "idle", "held")


@dataclass(frozen=True)
class Series:
    name: str
    # The mean in each step. Null unless every source was known in it.
    values: list[float | None]
    # Where `values` is null, what the other sources gave. Null if there is no such step.
    at_least: list[float | None] | None


@dataclass(frozen=True)
class Chart:
    start: datetime | None
    step_seconds: int
    series: list[Series]

    @property
    def is_empty(self) -> bool:
        return not any(s.at_least or any(v is not None for v in s.values) for s in self.series)


@dataclass(frozen=True)
class Trends:
    since: datetime | None
    until: datetime | None
    charts: dict[str, Chart]


def chart(
    store: Store, query: TrendQuery, always: Iterable[str] = (), if_any: Iterable[str] = ()
) -> Chart:
    """With `by_name`, a line for each name, and the query's one series in `always`."""
    rows = store.trend(query)
    starts = range(int(query.since) // rows.step * rows.step, int(query.until) + 1, rows.step)
    means: dict[str, dict[int, float]] = {name: {} for name in always}
    for row in rows.means.to_pylist():
        means.setdefault(row["series"], {})[row["start"]] = row["mean"]

    def series(name: str) -> Series:
        values = [round(means[name].get(start, 0.0), 3) for start in starts]
        states = [rows.whole.get(start) for start in starts]
        whole = [v if state else None for v, state in zip(values, states, strict=True)]
        parts = [v if state is False else None for v, state in zip(values, states, strict=True)]
        return Series(name, whole, parts if False in states else None)

    names = dict.fromkeys([*always, *(name for name in if_any if name in means)])
    return Chart(moment(starts.start), rows.step, list(map(series, names)))


def trend_range(
    store: Store, topic: str, since: str | None, until: str | None, pool: str | None = None
) -> TrendQuery:
    """By default the last day, or as much of it as was watched."""
    now = time.time()
    start, end = parse_range(since, until, now)
    end = min(end or now, now)
    query = TrendQuery(
        topic, min(end - DAY if start is None else start, end - 1), end, _MOST_POINTS, pool
    )
    if start is None:
        first = min(store.trend(query).whole, default=end)
        query = replace(query, since=max(query.since, min(first, end - _SHORTEST_RANGE)))
    return query


def job_chart(store: Store, query: TrendQuery, owner: str | None) -> Chart:
    query = replace(query, topic=JOBS_BY_OWNER if owner else JOBS, name=owner)
    return chart(store, query, MAIN_STATUSES, JOB_STATUSES.values())


def resource_charts(store: Store, query: TrendQuery) -> dict[str, Chart]:
    charts = {}
    for resource in RESOURCES:
        charts[resource] = chart(store, replace(query, topic=resource), ("capacity", "allocated"))
        if resource in USED:
            used = chart(store, replace(query, topic=USED[resource]), ("used",))
            charts[resource].series.extend(() if used.is_empty else used.series)
    return charts


def trends(
    backend: Backend,
    viewer: Viewer,
    since: str | None = None,
    until: str | None = None,
    pool: str | None = None,
    owner: str | None = None,
    site: str | None = None,
) -> Trends:
    """Slots have no owner, and queues no site, so each of those leaves out the other's charts."""
    if owner or site:
        viewer.require_details()
    query = trend_range(backend.store, JOBS, since, until, pool)
    charts = {} if site else {"jobs": job_chart(backend.store, query, owner)}
    if not owner:
        charts |= resource_charts(backend.store, replace(query, name=site))
    return Trends(moment(query.since), moment(query.until), charts)
