"""Times as people type them: an ISO 8601 date or time, an age such as 7d, or words."""

import re
from datetime import UTC, datetime, tzinfo

from condorscope.model.ads.ad import LAST_INSTANT
from condorscope.model.errors import UsageError
from condorscope.model.units.time_words import time_in_words

DAY = 86400
_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": DAY, "w": 7 * DAY, "y": 365 * DAY}
_AGE = re.compile(rf"([0-9]{{1,12}}(?:\.[0-9]+)?) *({'|'.join(_UNITS)})")


def parse_age(written: str) -> float:
    """Parses an age such as `30m` to seconds, or raises ValueError."""
    if not (age := _AGE.fullmatch(written.strip().lower())):
        raise ValueError(f"{written!r} is not an age such as 0s, 30m, 12h or 7d")
    return float(age[1]) * _UNITS[age[2]]


def is_age(written: str) -> bool:
    """Tells whether a text is an age such as `7d`, which means the same in every zone."""
    return _AGE.fullmatch(written.strip()) is not None


def _standard_time(written: str, now: float, zone: tzinfo) -> float | None:
    """Reads an ISO 8601 date or time, an age or `now`. Any other text gives None."""
    text = written.strip()
    if age := _AGE.fullmatch(text.removesuffix(" ago")):
        return max(0.0, now - float(age[1]) * _UNITS[age[2]])
    if text == "now":
        return now
    padding = {4: "-01-01", 7: "-01"}.get(len(text), "")
    try:
        time = datetime.fromisoformat(text.upper().removesuffix(" UTC") + padding)
        zone = UTC if text.upper().endswith(" UTC") else zone
        return min(max(0.0, time.replace(tzinfo=time.tzinfo or zone).timestamp()), LAST_INSTANT)
    except (ValueError, OverflowError):
        return None


def _worded_time(written: str, now: float, zone: tzinfo | None) -> float:
    if (time := time_in_words(written, now, zone)) is None:
        raise UsageError(
            f"{written!r} is not a time. Write a date (2026-03-28), a time (2026-03-28T14:00), "
            "an age (30m, 12h, 7d, 2w, 1y), or words (yesterday, last monday 14:00, 3 March)."
        )
    return min(max(0.0, time), LAST_INSTANT)


def parse_time(written: str, now: float, zone: tzinfo = UTC) -> float:
    """Parses a date, a time, an age or words to epoch seconds. With no offset it is in `zone`."""
    time = _standard_time(written, now, zone)
    return _worded_time(written, now, zone) if time is None else time


def pinned(written: str, now: float, zone: tzinfo | None) -> str:
    """Rewrites words such as `yesterday` in ISO 8601, so that a server in any zone reads the same.

    They are read in `zone`, where None is this host's. A time in another form stays as it is.
    """
    if not written or _standard_time(written, now, UTC) is not None:
        return written
    return iso_time(_worded_time(written, now, zone))


def iso_time(epoch_seconds: float) -> str:
    """Writes epoch seconds as `since`, `until` and `at` take them: `2026-03-28T14:00:00Z`."""
    return f"{moment(epoch_seconds):%FT%TZ}"


def parse_range(
    since: str | None, until: str | None, now: float, zone: tzinfo = UTC
) -> tuple[float | None, float | None]:
    """Parses both ends of a range, either of which may be open. An empty range is refused."""
    start, end = (parse_time(time, now, zone) if time else None for time in (since, until))
    if start is not None and end is not None and start >= end:
        first, last = (pinned(time or "", now, zone) for time in (since, until))
        raise UsageError(f"The range from {first} until {last} is empty. Put the earlier first.")
    return start, end


def moment(epoch_seconds: float | None) -> datetime | None:
    """Converts epoch seconds to a UTC datetime, in whole seconds."""
    return None if epoch_seconds is None else datetime.fromtimestamp(int(epoch_seconds), UTC)
