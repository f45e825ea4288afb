"""Times as people type them: an ISO 8601 date or time, or an age such as 7d."""

import re
from datetime import UTC, datetime

from condorscope.model.ad import LAST_INSTANT
from condorscope.model.failure import UsageError

_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_AGE = re.compile(rf"([0-9]{{1,12}}(?:\.[0-9]+)?) *({'|'.join(_UNITS)})")


def parse_time(written: str, now: float) -> float:
    """A time with no offset is in UTC."""
    text = written.strip()
    if age := _AGE.fullmatch(text):
        return max(0.0, now - float(age[1]) * _UNITS[age[2]])
    if text == "now":
        return now
    padding = {4: "-01-01", 7: "-01"}.get(len(text), "")
    try:
        time = datetime.fromisoformat(text.upper().removesuffix(" UTC") + padding)
        return min(max(0.0, time.replace(tzinfo=time.tzinfo or UTC).timestamp()), LAST_INSTANT)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{written!r} is not a time. Write a date (2026-03-28), a time (2026-03-28T14:00), "
            "or an age (30m, 12h, 7d, 2w, 1y)."
        ) from None


def parse_range(
    since: str | None, until: str | None, now: float
) -> tuple[float | None, float | None]:
    start, end = (parse_time(time, now) if time else None for time in (since, until))
    if start is not None and end is not None and start >= end:
        raise UsageError(f"The range from {since} until {until} is empty. Put the earlier first.")
    return start, end


def moment(epoch_seconds: float | None) -> datetime | None:
    return None if epoch_seconds is None else datetime.fromtimestamp(int(epoch_seconds), UTC)
