import calendar
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from condorscope.model.errors import UsageError
from condorscope.model.units.times import parse_range, parse_time, pinned


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("7d", 10**6 - 7 * 86400),
        ("1.5h", 10**6 - 5400),
        ("1970-01-02", 86400),
        ("1970-02", 31 * 86400),
        ("1970-01-02T03:00+02:00", 86400 + 3600),
        ("1970-01-01 00:01:00 UTC", 60),
    ],
)
def test_a_time(written, seconds):
    assert parse_time(written, now=10**6) == seconds


@pytest.mark.parametrize("bounds", [("01/02/2026", None), ("7", None), ("1d", "2d")])
def test_an_unclear_time_or_an_empty_range_is_refused(bounds):
    with pytest.raises(UsageError):
        parse_range(*bounds, now=10**6)


BERLIN = ZoneInfo("Europe/Berlin")
# A Tuesday.
NOW = datetime(2026, 3, 10, 12, 30, tzinfo=BERLIN).timestamp()
ZONES = st.sampled_from(["UTC", "Europe/Berlin", "America/Santiago", "Pacific/Auckland"]).map(
    ZoneInfo
)
NOWS = st.integers(1_600_000_000, 1_900_000_000)


@pytest.mark.parametrize(
    ("written", "local"),
    [
        ("yesterday", "2026-03-09 00:00"),
        ("Today", "2026-03-10 00:00"),
        ("yesterday at 2pm", "2026-03-09 14:00"),
        ("14:00 yesterday", "2026-03-09 14:00"),
        ("last monday 14:00", "2026-03-09 14:00"),
        ("last tuesday", "2026-03-03 00:00"),
        ("tuesday", "2026-03-10 00:00"),
        ("tue 14:00", "2026-03-03 14:00"),
        ("11:37", "2026-03-10 11:37"),
        ("at 14:37", "2026-03-09 14:37"),
        ("12 am", "2026-03-10 00:00"),
        ("noon", "2026-03-10 12:00"),
        ("11:00 UTC", "2026-03-10 12:00"),
        ("yesterday 11:00 -05:00", "2026-03-09 17:00"),
        ("2 hours ago", "2026-03-10 10:30"),
        ("2h ago", "2026-03-10 10:30"),
        ("an hour and 5 mins ago", "2026-03-10 11:25"),
        ("two days ago 09:00", "2026-03-08 09:00"),
        ("last month", "2026-02-10 12:30"),
        ("3 March", "2026-03-03 00:00"),
        ("March 25", "2025-03-25 00:00"),
        ("10 March 14:00", "2026-03-10 14:00"),
        ("Tue, 3rd of March 2026, 9:05:07", "2026-03-03 09:05:07"),
        ("sept 2025", "2025-09-01 00:00"),
        ("29 February", "2024-02-29 00:00"),
        ("28/02/2026", "2026-02-28 00:00"),
        ("2/28/2026 14:00", "2026-02-28 14:00"),
    ],
)
def test_words(written, local):
    meant = datetime.fromisoformat(local).replace(tzinfo=BERLIN)
    assert parse_time(written, NOW, BERLIN) == meant.timestamp()


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("03/04/2026", "ambiguous.*2026-04-03 for 3 April, or 2026-03-04 for 4 March"),
        ("3.4.26 14:00", "ambiguous"),
        ("monday 3 March 2026", "2026-03-03 is a Tuesday"),
        ("29 March 2026 02:30", "clocks were put forward"),
        ("26 October 02:30", r"twice.*T02:30:00\+02:00 or 2025-10-26T02:30:00\+01:00"),
        *(
            (junk, "is not a time")
            for junk in (
                *("a", "March 32", "31 February", "29 February 2026", "2026-13-01", "25:00"),
                *("13pm", "3 March 25", "14:00 EST", "1 hour 2 hours ago", "1.5", "5M", "ago"),
            )
        ),
    ],
)
def test_a_refusal_names_its_cause(written, cause):
    with pytest.raises(UsageError, match=cause):
        parse_time(written, NOW, BERLIN)


@given(NOWS, ZONES, st.integers(60, 6 * 86400))
def test_a_recent_moment_is_found_again_by_each_of_its_names(now, zone, age):
    then = datetime.fromtimestamp(now - age, zone)
    assume(then.utcoffset() == then.replace(fold=1 - then.fold).utcoffset())
    forms = ["%A %H:%M:%S", "%d %B %H:%M:%S", "%I:%M:%S %p on %a %b %d %Y", "%Y/%m/%d %T"]
    forms += ["%H:%M:%S"] * (age < 22 * 3600)
    assert {parse_time(then.strftime(form), now, zone) for form in forms} == {now - age}


@given(NOWS, ZONES, st.integers(0, 999), st.sampled_from(["second", "min", "hour", "day", "week"]))
def test_a_span_is_as_long_as_it_says_in_any_zone(now, zone, count, unit):
    seconds = {"second": 1, "min": 60, "hour": 3600, "day": 86400, "week": 604800}[unit]
    assert parse_time(f"{count} {unit}s ago", now, zone) == now - count * seconds


@given(NOWS, ZONES, st.sampled_from(list(calendar.day_name)))
def test_a_last_weekday_begins_one_to_seven_days_before_today(now, zone, weekday):
    found = parse_time(f"last {weekday}", now, zone)
    day, before = (datetime.fromtimestamp(time, zone).date() for time in (found, found - 1))
    assert (f"{day:%A}", (day - before).days) == (weekday, 1)
    assert 1 <= (datetime.fromtimestamp(now, zone).date() - day).days <= 7


WORDS = "last ago in at on of and a 0 3 12 31 99 2026 999999 1.5 14:00 24:61 pm utc +02:00 +99:99 "
WORDS += "monday yesterday march feb hours days months years 03/04/2026 0/0/2026 13/13/2026 \0 ²"


@settings(max_examples=1000)
@given(NOWS, ZONES, st.lists(st.sampled_from(WORDS.split(" ")), max_size=5).map(" ".join))
def test_any_text_is_refused_or_means_the_same_once_pinned(now, zone, written):
    try:
        meant = parse_time(written, now, zone)
    except UsageError:
        return
    assert int(parse_time(pinned(written, now, zone), now, zone)) == int(meant)


@pytest.mark.parametrize("written", ["7d", "now", "2026", "2026-03-28", "2026-03-28 14:00"])
def test_what_is_not_words_is_passed_on_as_it_is(written):
    assert pinned(written, NOW, BERLIN) == written
