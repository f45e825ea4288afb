"""What a site or a contributor offered over time, and how much of it was allocated."""

import time
from dataclasses import replace

import pyarrow as pa

from condorscope.analysis.accounting.usage_totals import Filters, UsageTotals
from condorscope.analysis.pool.trends import MOST_POINTS, Chart, chart_from_rows
from condorscope.collect.trend_samples import by_entry_point
from condorscope.model.jobs.usage_intervals import RunPlace
from condorscope.model.vocabulary import RESOURCES
from condorscope.store.sql.trends import trend_within
from condorscope.store.trends import EXPECTED, KNOWN, TrendQuery, step_for

_SHORTEST_RANGE = 600


def capacity_charts(
    totals: UsageTotals, filters: Filters, entry_point: str | None
) -> dict[str, Chart]:
    """Charts the capacity and allocation of the filtered sites, one chart for each resource."""
    offers = totals.slot_places(filters)
    places, topics = {place for place, _ in offers}, {resource: resource for resource in RESOURCES}
    names = {(place.pool, place.site) for place in places}
    # An entry point is named in the ads, or is one of the names that a site has there.
    if chosen := {(p.pool, p.site) for p in places if totals.site_in_ads(p) == entry_point}:
        names = chosen
    elif entry_point:
        names = {(place.pool, RunPlace("", place.site, entry_point).key) for place in places}
        topics = {resource: by_entry_point(resource) for resource in RESOURCES}
    until = min(totals.until, time.time())
    since = min(max(totals.since, totals.watched_from), until - _SHORTEST_RANGE)
    query = TrendQuery("", since, until, MOST_POINTS)
    wanted = sorted({"", *(name for _, name in names)})
    samples = totals.inputs.trends.merged_samples(
        list(topics.values()), since, until, step_for(query), wanted
    )
    pools = {pool for pool, _ in names}
    rows = zip(*(samples[name].to_pylist() for name in ("pool", "name", "series")), strict=True)
    # The capacity of a site that no slot ever named is unknown, and not zero.
    is_wanted = [
        pool in pools if series in (EXPECTED, KNOWN) else (pool, name) in names
        for pool, name, series in rows
    ]
    samples = samples.filter(pa.array(is_wanted, pa.bool_()))
    lines = {series: ("", series) for series in ("capacity", "allocated")}
    return {
        resource: chart_from_rows(
            trend_within(samples, replace(query, topic=topic)), query, lines, None
        )
        for resource, topic in topics.items()
    }
