"""Figures over time. Where nothing was known there is a gap, and a part is marked as one."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.trend_samples import JOBS, JOBS_BY_OWNER, PRESENT, USED
from condorscope.model.units.times import DAY, moment, parse_range
from condorscope.model.vocabulary import JOB_STATUSES, RESOURCES
from condorscope.store.trends import TrendQuery, TrendRows, TrendStore

MOST_POINTS = 400
_SHORTEST_RANGE = 600
MAIN_STATUSES = ("running", "idle", "held")


@dataclass(frozen=True)
class Series:
    """One line of a chart, with a value for each step of time."""

    name: str
    # The mean in each step. Null unless every source was known in it.
    values: list[float | None]
    # Where `values` is null, what the other sources gave. Null if there is no such step.
    at_least: list[float | None] | None


@dataclass(frozen=True)
class Chart:
    """Lines over equal steps of time, which begin at `start`."""

    start: datetime | None
    step_seconds: int
    series: list[Series]

    @property
    def is_empty(self) -> bool:
        return not any(s.at_least or any(v is not None for v in s.values) for s in self.series)


@dataclass(frozen=True)
class Trends:
    """Charts of jobs and resources over a range of time."""

    since: datetime | None
    until: datetime | None
    charts: dict[str, Chart]


def chart_from_rows(
    rows: TrendRows, query: TrendQuery, lines: Mapping[str, tuple[str, str]], needs: str | None
) -> Chart:
    """Builds a chart from stored means.

    `lines` maps each line's title to the stored name and series that it shows. If `needs` names a
    series, a line has a gap wherever that series is absent or zero.
    """
    starts = range(int(query.since) // rows.step * rows.step, int(query.until) + 1, rows.step)
    means = {(r["name"], r["series"], r["start"]): r["mean"] for r in rows.means.to_pylist()}

    def value(name: str, series: str, start: int) -> float | None:
        basis = means.get((name, needs, start)) if needs else 1.0
        # A priority is a mean only over the time in which its user had one.
        share = basis if needs == PRESENT else 1.0
        return round(means.get((name, series, start), 0.0) / share, 3) if basis and share else None

    def line(title: str) -> Series:
        pairs = [(value(*lines[title], start), rows.whole.get(start)) for start in starts]
        parts = [v if whole is False else None for v, whole in pairs]
        has_parts = any(part is not None for part in parts)
        return Series(
            title, [v if whole else None for v, whole in pairs], parts if has_parts else None
        )

    return Chart(moment(starts.start), rows.step, list(map(line, lines)))


def series_chart(
    store: TrendStore,
    query: TrendQuery,
    always: Iterable[str] = (),
    if_any: Iterable[str] = (),
    needs: str | None = None,
) -> Chart:
    """Charts a line for each series in `always`, and for each in `if_any` that has data."""
    rows = store.means(query)
    found = set(rows.means["series"].to_pylist())
    series = [*always, *(name for name in if_any if name in found)]
    return chart_from_rows(rows, query, {name: ("", name) for name in series}, needs)


def chart_by_name(
    store: TrendStore,
    query: TrendQuery,
    series: str,
    names: Sequence[str],
    needs: str | None = None,
) -> Chart:
    """Charts one series, with a line for each of `names`."""
    rows = store.means(replace(query, names=names))
    return chart_from_rows(rows, query, {name: (name, series) for name in names}, needs)


def trend_range(
    store: TrendStore, topic: str, since: str | None, until: str | None, pool: str | None = None
) -> TrendQuery:
    """Makes the query for a range: by default the last day, or as much of it as was watched."""
    now = time.time()
    start, end = parse_range(since, until, now)
    end = min(end or now, now)
    query = TrendQuery(
        topic, min(end - DAY if start is None else start, end - 1), end, MOST_POINTS, pool
    )
    if start is None:
        # The empty name selects only the rows that record when the pool was watched.
        first = min(store.means(replace(query, name="")).whole, default=end)
        query = replace(query, since=max(query.since, min(first, end - _SHORTEST_RANGE)))
    return query


def job_chart(store: TrendStore, query: TrendQuery, owner: str | None) -> Chart:
    """Charts the queued jobs by status, for one owner or for all."""
    query = replace(query, topic=JOBS_BY_OWNER if owner else JOBS, name=owner)
    return series_chart(store, query, MAIN_STATUSES, JOB_STATUSES.values())


def resource_charts(store: TrendStore, query: TrendQuery) -> dict[str, Chart]:
    """Charts each resource's capacity and allocation, and its use where that is measured."""
    charts = {}
    for resource in RESOURCES:
        charts[resource] = series_chart(
            store, replace(query, topic=resource), ("capacity", "allocated")
        )
        if resource in USED:
            used = series_chart(store, replace(query, topic=USED[resource]), ("used",))
            charts[resource].series.extend(() if used.is_empty else used.series)
    return charts


def pool_trends(
    store: TrendStore,
    viewer: Viewer,
    since: str | None = None,
    until: str | None = None,
    pool: str | None = None,
    owner: str | None = None,
    site: str | None = None,
) -> Trends:
    """Charts jobs and resources. With `owner` it charts only jobs, with `site` only slots."""
    if owner or site:
        policy.require_details(viewer)
    query = trend_range(store, JOBS, since, until, pool)
    charts = {} if site else {"jobs": job_chart(store, query, owner)}
    if not owner:
        charts |= resource_charts(store, replace(query, name=site))
    return Trends(moment(query.since), moment(query.until), charts)
