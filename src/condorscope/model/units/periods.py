"""A range cut into the hours, days, months or years of a time zone."""

from datetime import datetime, timedelta, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

from condorscope.model.errors import UsageError
from condorscope.model.units.times import DAY

Unit = Literal["hour", "day", "month", "year"]
FORMATS: dict[Unit, str] = {"hour": "%b %d %H:%M", "day": "%b %d", "month": "%b %Y", "year": "%Y"}
MOST_PERIODS = 1000


def time_zone(name: str) -> ZoneInfo:
    """Returns the time zone with this IANA name, or raises UsageError."""
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UsageError(f"{name!r} is no time zone. Write one such as America/Chicago.") from None


def fitting_unit(seconds: float) -> Unit:
    """Returns the period that cuts a range of this length into a readable number of bars."""
    if seconds <= 93 * DAY:
        return "hour" if seconds <= 3 * DAY else "day"
    return "month" if seconds <= 6 * 366 * DAY else "year"


def next_start(after: float, unit: Unit, zone: tzinfo) -> float:
    """Returns when the period ends that has the instant `after`."""
    local = datetime.fromtimestamp(after, zone)
    if unit == "hour":
        return local.replace(minute=0, second=0, microsecond=0).timestamp() + 3600
    start = datetime(local.year, local.month, local.day, tzinfo=zone)
    if unit == "day":
        return (start + timedelta(days=1)).timestamp()
    if unit == "month":
        return (start.replace(day=1) + timedelta(days=31)).replace(day=1).timestamp()
    return start.replace(year=start.year + 1, month=1, day=1).timestamp()


def period_edges(since: float, until: float, unit: Unit, zone: tzinfo) -> list[float]:
    """Returns `since`, each start of a period after it, and `until`.

    The first and the last period may therefore be partial.
    """
    edges = [since]
    while (edge := next_start(edges[-1], unit, zone)) < until:
        # Where a clock is set back across midnight, the next day's start can lie behind.
        edges.append(edge if edge > edges[-1] else min(edges[-1] + 3600, (edges[-1] + until) / 2))
        if len(edges) > MOST_PERIODS:
            raise UsageError(f"The range has over {MOST_PERIODS:,} {unit}s. Choose longer periods.")
    return [*edges, until]
