"""Times in English words, such as `yesterday`, `last monday 14:00` and `2 hours ago`.

dateparser reads dates with a month's name, and spans of time. It is given only text of those two
forms, since it finds a date in nearly anything: `a` is January, and `March 32` is in 1932. It also
keeps the present time of day for `yesterday`, and overlooks a weekday that contradicts its date.
"""

import re
from calendar import isleap
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Literal

from condorscope.model.errors import UsageError

_LONGEST = 100
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAYS_BACK = {"today": 0, "yesterday": 1, "day before yesterday": 2, "tomorrow": -1}
_NAMED_HOURS = {"noon": 12, "midnight": 0}

_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = "(?:0?[1-9]|[12][0-9]|3[01])(?:st|nd|rd|th)?"
_YEAR = "(?:19|2[0-9])[0-9]{2}"
_NAMED_DATE = (
    f"(?:(?P<weekday>{_WEEKDAY}) )?"
    f"(?:(?P<first>{_DAY}) (?:of )?)?(?P<month>{_MONTH})(?(first)|(?: (?P<last>{_DAY}))?)"
    f"(?: (?P<year>{_YEAR}))?"
)
_COUNT = "(?:[0-9]{1,6} ?|(?:an?|one|two|three|four|five|six|seven|eight|nine|ten|twelve) )"
_SHORT_SPAN = rf"(?:{_COUNT}|[0-9]{{1,6}}\.[0-9]+ ?)(?:sec|second|min|minute|hr|hour|day|week)s?"
_SPAN = f"(?:{_SHORT_SPAN}|{_COUNT}(?:month|year)s?)"
_SPANS = f"{_SPAN}(?: (?:and )?{_SPAN})*"
_RELATIVE = f"{_SPANS}(?: ago)?|in {_SPANS}|last (?:hour|week|month|year)"
_CLOCK = r"noon|midnight|[0-9]{1,2}(?::[0-9]{2}){1,2}(?: ?[ap]m)?|[0-9]{1,2} ?[ap]m"


def time_in_words(written: str, now: float, zone: tzinfo | None) -> float | None:
    """Reads words as epoch seconds in `zone`, where None is this host's. Other text gives None.

    A day means its start. A time of day, a weekday or a date with no year means the latest that has
    come by `now`. Words that could mean two times, or none, raise UsageError.
    """
    text = _normalized(written)
    if not text or len(text) > _LONGEST:
        return None
    try:
        if text == "now":
            return now
        if re.fullmatch(_RELATIVE, text):
            return _relative(text, now)
        return _day_and_clock(*_without_zone(text, zone), now)
    except (ValueError, OverflowError):
        return None
    except UsageError as error:
        raise UsageError(f"{written!r} {error}") from None


def period_in_words(written: str, zone: tzinfo) -> tuple[Literal["day", "month"], tzinfo] | None:
    """Tells whether words that `time_in_words` has accepted name a whole day or month.

    Returns that unit with the zone that the words are in, or None if they name one moment.
    """
    text, own_zone = _without_zone(_normalized(written), zone)
    if text == "now" or re.fullmatch(_RELATIVE, text) or re.search(_CLOCK, text):
        return None
    named = re.fullmatch(_NAMED_DATE, text)
    return "month" if named and not (named["first"] or named["last"]) else "day", own_zone or zone


def _normalized(written: str) -> str:
    return " ".join(written.lower().replace(",", " ").split())


def _by_dateparser(text: str, base: datetime) -> datetime:
    # It takes a third of a second to load.
    import dateparser

    settings = {"RELATIVE_BASE": base.replace(tzinfo=None), "TIMEZONE": "UTC"}
    if found := dateparser.parse(text, languages=["en"], settings=settings):
        return found.replace(tzinfo=base.tzinfo)
    raise ValueError(text)


def _relative(text: str, now: float) -> float:
    """Counts in UTC, so that a span is as long as it says when the clocks change within it."""
    units = re.findall("sec|min|hour|day|week|month|year", text.replace("hr", "hour"))
    if len(set(units)) < len(units):
        # dateparser would keep only the last of them.
        raise ValueError(text)
    return _by_dateparser(text, datetime.fromtimestamp(now, UTC)).timestamp()


def _without_zone(text: str, zone: tzinfo | None) -> tuple[str, tzinfo | None]:
    """Takes `utc` or an offset off the end of a text. Returns the rest, and the zone to use."""
    if offset := re.fullmatch("(.+?) ?([+-][0-9]{2}:[0-9]{2})", text):
        return offset[1], time.fromisoformat(f"00:00{offset[2]}").tzinfo
    return (text.removesuffix(" utc"), UTC) if text.endswith(" utc") else (text, zone)


def _day_and_clock(text: str, zone: tzinfo | None, now: float) -> float:
    found = re.fullmatch(f"(?:(?P<day>.+?) )??(?:at )?(?P<clock>{_CLOCK})", text)
    found = found or re.fullmatch(f"(?:at )?(?P<clock>{_CLOCK}) (?:on )?(?P<day>.+)", text)
    day, clock = (found["day"], _clock(found["clock"])) if found else (text, None)
    today = datetime.fromtimestamp(now, zone).date()
    times = [datetime.combine(each, clock or time(), zone) for each in _days(day, today)]
    chosen = next((each for each in times if each.timestamp() <= now), times[-1])
    if clock is not None:
        require_one_meaning(chosen)
    return chosen.timestamp()


def _clock(text: str) -> time:
    if text in _NAMED_HOURS:
        return time(_NAMED_HOURS[text])
    hour, minute, second, *_ = *map(int, re.findall("[0-9]+", text)), 0, 0
    if text.endswith("m"):
        if not 1 <= hour <= 12:
            raise ValueError(text)
        hour = hour % 12 + (12 if text.endswith("pm") else 0)
    return time(hour, minute, second)


def require_one_meaning(local: datetime) -> None:
    """Refuses a time that the clocks skipped, or showed twice."""
    first, second = local.timestamp(), local.replace(fold=1).timestamp()
    if first > second:
        raise UsageError(f"does not exist, since the clocks were put forward on {local:%F}.")
    if first < second:
        both = (datetime.fromtimestamp(each, UTC) for each in (first, second))
        choices = " or ".join(each.astimezone(local.tzinfo).isoformat() for each in both)
        raise UsageError(f"came twice, since the clocks were put back. Write {choices}.")


def _days(text: str | None, today: date) -> list[date]:
    """Returns the days that a text could mean, the latest first. None stands for any day."""

    def back(*days: int) -> list[date]:
        return [today - timedelta(days=each) for each in days]

    if text is None:
        return back(0, 1)
    if text in _DAYS_BACK:
        return back(_DAYS_BACK[text])
    if weekday := re.fullmatch(f"(last )?({_WEEKDAY})", text):
        days = (today.weekday() - _WEEKDAYS.index(weekday[2][:3])) % 7
        return back(days or 7) if weekday[1] else back(days, days + 7)
    if re.fullmatch(f"{_COUNT}(?:day|week|month|year)s? ago", text):
        return [_by_dateparser(text, datetime.combine(today, time())).date()]
    if named := re.fullmatch(_NAMED_DATE, text):
        return [_named_date(named, today)]
    return [_numeric_date(text)]


def _named_date(named: re.Match[str], today: date) -> date:
    # It is read in a leap year, so that 29 February is found too.
    day = (named["first"] or named["last"] or "1").rstrip("stndrh")
    found = _by_dateparser(f"{day} {named['month']} 2000", datetime.combine(today, time())).date()
    years = [int(named["year"])] if named["year"] else range(today.year, today.year - 9, -1)
    dates = [found.replace(year=y) for y in years if isleap(y) or f"{found:%m%d}" != "0229"]
    dates = [each for each in dates if named["year"] or each <= today]
    if not dates:
        raise ValueError(named[0])
    if named["weekday"] and _WEEKDAYS[dates[0].weekday()] != named["weekday"][:3]:
        raise UsageError(f"contradicts itself: {dates[0]} is a {dates[0]:%A}.")
    return dates[0]


def _numeric_date(text: str) -> date:
    """Reads a date such as 28/03/2026, if its numbers can be taken in only one order."""
    if found := re.fullmatch(f"({_YEAR})/([0-9]{{1,2}})/([0-9]{{1,2}})", text):
        return date(*map(int, found.groups()))
    if not (found := re.fullmatch(r"([0-9]{1,2})([/.-])([0-9]{1,2})(?:\2([0-9]{2,4}))?", text)):
        raise ValueError(text)
    first, second, year = int(found[1]), int(found[3]), found[4] or ""
    if not re.fullmatch(_YEAR, year):
        if found[2] != "/" and not year:
            raise ValueError(text)
        raise UsageError(
            "is ambiguous: it does not say which number is the day, the month or the year. "
            "Write it as 2026-03-28, or name the month."
        )
    if first != second and max(first, second) <= 12:
        dates = date(int(year), second, first), date(int(year), first, second)
        raise UsageError(
            "is ambiguous: the day or the month could come first. Write "
            + ", or ".join(f"{each} for {each.day} {each:%B}" for each in dates)
            + "."
        )
    return date(int(year), min(first, second), max(first, second))
