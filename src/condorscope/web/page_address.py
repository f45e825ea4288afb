"""A page's address as its reader typed it, and the same question in the API's terms.

A page reads dates in its reader's zone, and includes the day that ends a range. The API does
neither. So the times are turned into instants here, once, before the route runs. The route, the
page's JSON twin and its exports all get those instants, and so cannot disagree.
"""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlencode

from fastapi import Request
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from starlette.datastructures import QueryParams

from condorscope.model.errors import UsageError, about_field
from condorscope.model.units.formatting import date, dates_in
from condorscope.model.units.page_times import parse_moment, parse_range_end
from condorscope.model.units.periods import Unit, time_zone
from condorscope.model.units.times import is_age, iso_time, moment, parse_time
from condorscope.web import links
from condorscope.web.zones import ZONE_PARAMETERS, PageZones, page_zones

RANGE = ("since", "until")
TIMES = (*RANGE, "at")
_NOT_PAGES = ("/api/", "/owner/", "/static/", "/metrics", "/healthz", "/readyz")
# A link that gives one of these a search has said all that it means, also if that has no range.
_SEARCHES = ("/jobs", "/explore")
_IS_AN_INSTANT = re.compile(r"[0-9-]{10}T[0-9:]{5,8}(Z|[+-][0-9:]{5})")
_NAMES_A_TIME = re.compile("(^|&)(since|until|at)=")
_NAMES_A_ZONE = re.compile("(^|&)(time_)?zone=")


def is_page(path: str) -> bool:
    return not path.startswith(_NOT_PAGES)


def parameter_names(dependant: Dependant) -> Iterator[str]:
    """Yields the query parameters that a route takes, also through its dependencies."""
    yield from (parameter.name for parameter in dependant.query_params)
    for each in dependant.dependencies:
        yield from parameter_names(each)


def pages_with_a_range(routes: Iterable[APIRoute]) -> re.Pattern[str]:
    """Returns a pattern for the paths of those pages that take `since` and `until`."""
    paths = (r.path for r in routes if is_page(r.path) and "since" in parameter_names(r.dependant))
    return re.compile("|".join(re.sub("{.*?}", ".+", path) for path in paths))


@dataclass(frozen=True)
class PageAddress:
    """The parameters of a page, and what follows from them for its links."""

    typed: QueryParams
    zones: PageZones
    # Those of `TIMES` that were given, and not as an age, in epoch seconds.
    instants: dict[str, float] = field(default_factory=dict)
    # The day, month or year that `until` named, and that the range includes.
    included: Unit | None = None
    # The route's own parameter for a zone, if it has one.
    zone_parameter: str | None = None

    @cached_property
    def for_api(self) -> list[tuple[str, str]]:
        """The parameters with which the API answers the page's question."""
        exact = {name: iso_time(seconds) for name, seconds in self.instants.items()}
        if self.zone_parameter and self.zones.calendar != (self.zones.configured or "UTC"):
            exact[self.zone_parameter] = self.zones.calendar
        replaced = (*exact, *ZONE_PARAMETERS)
        given = ((n, v.strip() if n in TIMES else v) for n, v in self.typed.multi_items())
        kept = [(name, value) for name, value in given if name not in replaced]
        return [*kept, *exact.items()]

    @cached_property
    def range(self) -> dict[str, str]:
        return {name: value for name in RANGE if (value := self.typed.get(name))}

    @cached_property
    def _range_needs_a_zone(self) -> bool:
        texts = (self.typed[name] for name in RANGE if name in self.instants)
        return not all(map(_IS_AN_INSTANT.fullmatch, texts))

    @cached_property
    def chosen_zone(self) -> str | None:
        """The zone that the address names, unless the page would have had it anyway."""
        zones = self.zones
        return zones.asked if zones.asked != zones.browser or zones.configured else None

    def link(self, address: str, ranged_pages: re.Pattern[str] | None) -> str:
        """Adds this page's zone to another's address, and its range if that is a ranged page."""
        if not ((self.range or self.chosen_zone) and address.startswith("/") and is_page(address)):
            return address
        rest, hash_sign, anchor = address.partition("#")
        path, _, query = rest.partition("?")
        kept, zone = {}, self.chosen_zone
        is_whole = _NAMES_A_TIME.search(query) or (query and path in _SEARCHES)
        if ranged_pages and ranged_pages.fullmatch(path) and not is_whole:
            kept = self.range
            stays_in_accounting = self.zones.configured and path.startswith(links.ACCOUNTING)
            if self._range_needs_a_zone and not stays_in_accounting:
                zone = self.zones.calendar
        if zone and not _NAMES_A_ZONE.search(query):
            kept = kept | {"time_zone": zone}
        query = "&".join(filter(None, (query, urlencode(kept))))
        return f"{path}{'?' * bool(query)}{query}{hash_sign}{anchor}"

    def in_a_field(self, name: str) -> str:
        """What a form shows of a time: the typed text, or a link's instant in the reader's zone."""
        written = self.typed.get(name, "")
        if name not in self.instants or not _IS_AN_INSTANT.fullmatch(written):
            return written
        with dates_in(time_zone(self.zones.calendar)):
            return date(moment(self.instants[name]))

    def understood(self) -> Iterator[str]:
        """Says in sentences how each end of the range was read, unless that is plain to see."""
        for name in RANGE:
            written = self.typed.get(name, "")
            if name in self.instants and not _IS_AN_INSTANT.fullmatch(written):
                with dates_in(time_zone(self.zones.calendar)):
                    exact = date(moment(self.instants[name]))
                if name == "until" and self.included:
                    yield f"“{written}” includes that {self.included}: the range ends at {exact}."
                elif exact != written:
                    yield f"“{written}” is {exact}."


def has_dates(query: QueryParams) -> bool:
    """Tells whether a query has a time that is not an age. Words can be slow to read."""
    return any(query.get(name, "").strip() and not is_age(query[name]) for name in TIMES)


def read_address(request: Request, route_parameters: frozenset[str]) -> PageAddress:
    """Reads the zone and the times of a page's address. A UsageError names the field at fault."""
    query, zones, now = request.query_params, page_zones(request), time.time()
    zone, included = time_zone(zones.calendar), None
    times = {name: query.get(name, "").strip() for name in TIMES if name in route_parameters}
    seconds = {}
    for name, written in times.items():
        with about_field(name):
            if is_age(written):
                seconds[name] = parse_time(written, now)
            elif written and name == "until":
                seconds[name], included = parse_range_end(written, now, zone)
            elif written:
                seconds[name] = parse_moment(written, now, zone)
    if set(RANGE) <= set(seconds) and seconds["since"] >= seconds["until"]:
        with about_field("until"):
            start, end = (date(moment(seconds[name])) for name in RANGE)
            raise UsageError(f"The range from {start} until {end} is empty. Put the earlier first.")
    return PageAddress(
        query,
        zones,
        {name: value for name, value in seconds.items() if not is_age(times[name])},
        included,
        next((name for name in ZONE_PARAMETERS if name in route_parameters), None),
    )
