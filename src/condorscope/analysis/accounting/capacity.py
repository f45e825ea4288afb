"""What a site or a contributor offered over time, and how much of it was allocated."""

import time
from dataclasses import replace

import pyarrow as pa

from condorscope.analysis.accounting.books import Books, Filters
from condorscope.analysis.trends import MOST_POINTS, Chart, chart_of
from condorscope.collect.sampling import by_entry_point
from condorscope.model.stretches import Place
from condorscope.model.vocabulary import RESOURCES
from condorscope.store.trends import EXPECTED, KNOWN, TrendQuery, step_for, trend_within

_SHORTEST_RANGE = 600


def capacity_charts(books: Books, filters: Filters, entry_point: str | None) -> dict[str, Chart]:
    offers = books.slot_places(filters)
    places, topics = {place for place, _ in offers}, {resource: resource for resource in RESOURCES}
    names = {(place.pool, place.site) for place in places}
    # An entry point is named in the ads, or is one of the names that a site has there.
    if chosen := {(p.pool, p.site) for p in places if books.site_in_ads(p) == entry_point}:
        names = chosen
    elif entry_point:
        names = {(place.pool, Place("", place.site, entry_point).key) for place in places}
        topics = {resource: by_entry_point(resource) for resource in RESOURCES}
    until = min(books.until, time.time())
    since = min(max(books.since, books.watched_from), until - _SHORTEST_RANGE)
    query = TrendQuery("", since, until, MOST_POINTS)
    wanted = sorted({"", *(name for _, name in names)})
    part = books.backend.store.trend_part(
        list(topics.values()), since, until, step_for(query), wanted
    )
    pools = {pool for pool, _ in names}
    rows = zip(*(part[name].to_pylist() for name in ("pool", "name", "series")), strict=True)
    # A site that no slot ever named has no capacity that is known, and not one of zero.
    own = [
        pool in pools if series in (EXPECTED, KNOWN) else (pool, name) in names
        for pool, name, series in rows
    ]
    part = part.filter(pa.array(own, pa.bool_()))
    lines = {series: ("", series) for series in ("capacity", "allocated")}
    return {
        resource: chart_of(trend_within(part, replace(query, topic=topic)), query, lines, None)
        for resource, topic in topics.items()
    }
