"""The time zones of a page: that in which it shows times, and that in which it reads dates."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from fastapi import Request

from condorscope.model.errors import UsageError, about_field
from condorscope.model.units.formatting import date
from condorscope.model.units.periods import time_zone
from condorscope.settings.schema import Settings
from condorscope.web import links

# static/zone.js keeps the browser's zone in it.
ZONE_COOKIE = "condorscope_zone"
# The API calls it `time_zone` in accounting, and `zone` in statistics. A page takes both.
ZONE_PARAMETERS = ("time_zone", "zone")
# What stands between backticks is code, which is matched only to be left alone.
_TIME_IN_A_SENTENCE = re.compile(r"`[^`]*`|\b(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) UTC\b")


@dataclass(frozen=True)
class PageZones:
    """The zones that bear on one page, by their IANA names."""

    browser: str
    # The zone that the page's address names, which outranks the others.
    asked: str | None
    # On accounting's pages, the zone from the settings, so that all readers have the same months.
    configured: str | None

    @property
    def shown(self) -> str:
        """The zone in which the page writes instants."""
        return self.asked or self.browser

    @property
    def calendar(self) -> str:
        """The zone in which the page reads typed dates, and cuts days and months."""
        return self.asked or self.configured or self.browser


def browser_zone(request: Request) -> str:
    """Returns the zone that the browser has told us. It is UTC if none, or none that is known."""
    with suppress(UsageError):
        return time_zone(request.cookies.get(ZONE_COOKIE, "UTC")).key
    return "UTC"


def page_zones(request: Request) -> PageZones:
    """Works out a page's zones. Raises UsageError if its address names one that does not exist."""
    asked = None
    for name in reversed(ZONE_PARAMETERS):
        if written := request.query_params.get(name, "").strip():
            with about_field(name):
                asked = time_zone(written).key
    settings: Settings = request.app.state.services.settings
    is_accounting = request.url.path.startswith(links.ACCOUNTING)
    configured = settings.accounting.time_zone if is_accounting else None
    return PageZones(browser_zone(request), asked, configured)


def with_local_times(sentence: str) -> str:
    """Rewrites the times in an analysis's sentence in the zone of the page that is being rendered.

    Analyses write in UTC, since their sentences are stored, or shared by readers and the API.
    """

    def local(found: re.Match[str]) -> str:
        with suppress(ValueError):
            return date(datetime.fromisoformat(f"{found[1]}Z"))
        return found[0]

    return _TIME_IN_A_SENTENCE.sub(local, sentence) if " UTC" in sentence else sentence
