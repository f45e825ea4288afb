"""Times as they are typed on a page. Berlin's clocks change on 29 March and 25 October 2026."""

from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condorscope.model.errors import UsageError
from condorscope.model.units.formatting import date, dates_in
from condorscope.model.units.page_times import parse_moment, parse_range_end

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2026, 11, 4, 23, 30, tzinfo=UTC).timestamp()


def utc(text):
    return datetime.fromisoformat(f"{text}Z").timestamp()


@pytest.mark.parametrize(
    ("written", "end", "included"),
    [
        ("2026-03-28", "2026-03-28T23:00", "day"),
        ("2026-03-29", "2026-03-29T22:00", "day"),
        ("2026-10-25", "2026-10-25T23:00", "day"),
        ("2026-03-28 UTC", "2026-03-29T00:00", "day"),
        ("28/03/2026", "2026-03-28T23:00", "day"),
        ("28 March -05:00", "2026-03-29T05:00", "day"),
        # In Berlin it is already the 5th.
        ("yesterday", "2026-11-04T23:00", "day"),
        ("today", "2026-11-05T23:00", "day"),
        ("2026-03", "2026-03-31T22:00", "month"),
        ("March 2026", "2026-03-31T22:00", "month"),
        ("2025", "2025-12-31T23:00", "year"),
        ("2026-03-28 00:00", "2026-03-27T23:00", None),
        ("2026-03-28T00:00:00Z", "2026-03-28T00:00", None),
        ("yesterday noon", "2026-11-04T11:00", None),
        ("2 days ago", "2026-11-02T23:30", None),
        ("30min ago", "2026-11-04T23:00", None),
        ("now", "2026-11-04T23:30", None),
    ],
)
def test_a_range_includes_the_day_that_ends_it(written, end, included):
    assert parse_range_end(written, NOW, BERLIN) == (utc(end), included)


@pytest.mark.parametrize(
    ("written", "said"), [("2026-03-29 02:30", "does not exist"), ("2026-10-25T02:30", "twice")]
)
def test_a_time_with_no_one_meaning_is_refused(written, said):
    with pytest.raises(UsageError, match=said):
        parse_moment(written, NOW, BERLIN)


@given(
    st.integers(0, 2**32) | st.sampled_from([utc("2026-10-25T00:30"), utc("2026-10-25T01:30")]),
    st.sampled_from(["Europe/Berlin", "Asia/Kathmandu", "America/Sao_Paulo", "UTC"]).map(ZoneInfo),
)
def test_a_time_that_a_page_shows_can_be_typed_again(seconds, zone):
    with dates_in(zone):
        shown = date(datetime.fromtimestamp(seconds, UTC))
    assert parse_range_end(shown, NOW, zone) == (seconds, None)


@given(st.from_regex(r"[0-9]{4}(-[0-9]{2}){0,2}( [0-9:]{5})?( CET)?", fullmatch=True) | st.text())
def test_any_text_is_a_time_or_is_refused_in_words(written):
    with suppress(UsageError):
        assert parse_range_end(written, NOW, BERLIN).seconds >= parse_moment(written, NOW, BERLIN)
