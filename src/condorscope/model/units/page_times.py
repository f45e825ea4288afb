"""Times as the reader of a page types them.

Two things differ from the API and the commands. A day, month or year that ends a range is part of
that range. And a time can end in its zone's abbreviation, so that one can be copied from a page.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from condorscope.model.ads.ad import LAST_INSTANT
from condorscope.model.errors import UsageError
from condorscope.model.units.periods import Unit, next_start
from condorscope.model.units.time_words import period_in_words, require_one_meaning
from condorscope.model.units.times import parse_time

_ISO_PERIODS: dict[Unit, str] = {
    "year": "[0-9]{4}",
    "month": "[0-9]{4}-[0-9]{2}",
    "day": "[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8}",
}
_WITH_ABBREVIATION = re.compile("([0-9-]{10} [0-9:]{5,8}) ([A-Za-z]{3,5}|[+-][0-9]{2,4})")


class RangeEnd(NamedTuple):
    """The instant at which a range ends, and the whole period that was named for it, if one was."""

    seconds: float
    included: Unit | None


def parse_moment(written: str, now: float, zone: tzinfo) -> float:
    """Parses a time to epoch seconds. One that the clocks skipped or showed twice is refused."""
    text = written.strip()
    with suppress(ValueError, OverflowError):
        if shown := _WITH_ABBREVIATION.fullmatch(text):
            local = datetime.fromisoformat(shown[1]).replace(tzinfo=zone)
            for each in (local, local.replace(fold=1)):
                if (each.tzname() or "").lower() == shown[2].lower():
                    return min(max(0.0, each.timestamp()), LAST_INSTANT)
        if ":" in text and (local := datetime.fromisoformat(text.upper())).tzinfo is None:
            try:
                require_one_meaning(local.replace(tzinfo=zone))
            except UsageError as error:
                raise UsageError(f"{written!r} {error}") from None
    return parse_time(text, now, zone)


def parse_range_end(written: str, now: float, zone: tzinfo) -> RangeEnd:
    """Parses the end of a range. A day, a month or a year lasts to its last moment."""
    start, text = parse_moment(written, now, zone), written.strip().upper()
    bare = text.removesuffix(" UTC")
    unit = next((unit for unit, form in _ISO_PERIODS.items() if re.fullmatch(form, bare)), None)
    if unit:
        zone = zone if bare == text else UTC
    elif not re.match("[0-9]{4}-|[0-9]{8}|[0-9.]+ *[A-Z]( AGO)?$", text):
        unit, zone = period_in_words(written, zone) or (None, zone)
    if unit is None or start > LAST_INSTANT - timedelta(days=367).total_seconds():
        return RangeEnd(start, None)
    return RangeEnd(next_start(start, unit, zone), unit)
