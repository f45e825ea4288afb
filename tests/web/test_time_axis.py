from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from condorscope.analysis.pool.trends import Chart, Series
from condorscope.model.units.formatting import dates_in
from condorscope.web import time_axis


def ticks(zone, start, end, most):
    ends = (datetime.fromisoformat(f"{each}Z").timestamp() for each in (start, end))
    with dates_in(ZoneInfo(zone)):
        found = time_axis.ticks(*ends, most)
    return {text: f"{datetime.fromtimestamp(at, UTC):%F %H:%M}" for at, text in found}


def test_days_begin_at_local_midnight_on_both_sides_of_a_change_of_the_clocks():
    assert ticks("Europe/Berlin", "2026-03-28T12:00", "2026-03-30T12:00", 2) == {
        "Mar 29": "2026-03-28 23:00",
        "Mar 30": "2026-03-29 22:00",
    }


def test_an_hour_that_was_skipped_has_no_tick():
    assert ticks("Europe/Berlin", "2026-03-28T23:30", "2026-03-29T02:30", 3) == {
        "01:00": "2026-03-29 00:00",
        "03:00": "2026-03-29 01:00",
        "04:00": "2026-03-29 02:00",
    }


@pytest.mark.parametrize(
    ("start", "expected"),
    [("2025-11-15", ["2026", "Apr", "Jul", "Oct"]), ("1970-01-01", ["1980", "2000", "2020"])],
)
def test_long_ranges_have_months_and_years(start, expected):
    assert list(ticks("Asia/Tokyo", f"{start}T00:00", "2026-11-01T00:00", 4)) == expected


def test_a_chart_knows_at_which_step_the_clocks_change():
    chart = Chart(datetime(2026, 10, 24, 23, tzinfo=UTC), 3600, [Series("a", [1] * 4, None)])
    with dates_in(ZoneInfo("Europe/Berlin")):
        assert time_axis.of_chart(chart)["clocks"] == [(0, 7200, "CEST"), (2, 3600, "CET")]
        assert time_axis.zone_names(chart) == "CEST and CET"
