"""The labels of a time axis, in the zone of the page that is being rendered.

They are made here and not by Plotly, which knows no zones, and so no change of the clocks.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import count, groupby, takewhile

from condorscope.analysis.pool.trends import Chart
from condorscope.model.units.formatting import reader_zone

Tick = tuple[float, str]
_MINUTES = (1, 2, 5, 15, 30, 60, 120, 180, 360, 720, 1440, 2 * 1440, 7 * 1440, 14 * 1440)
_MONTHS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 1200, 24000)
_SECONDS_IN_A_MONTH = 2_629_800
# A chart gets a set of ticks for each, and shows the fullest that fits its width.
_MOST_TICKS = (12, 8, 6, 4, 3, 2)


def _by_clock(first: datetime, minutes: int) -> Iterator[tuple[datetime, str]]:
    # The first day of the calendar was a Monday, so weeks begin on Mondays.
    origin, step = datetime(1, 1, 1, tzinfo=first.tzinfo), timedelta(minutes=minutes)
    for number in count((first - origin) // step):
        when = origin + number * step
        # A time that the clocks skipped would lie on the next.
        if when.astimezone(UTC).astimezone(first.tzinfo) == when:
            yield when, f"{when:%H:%M}" if when.hour or when.minute else f"{when:%b} {when.day}"


def _by_month(first: datetime, months: int) -> Iterator[tuple[datetime, str]]:
    for number in range((12 * first.year + first.month - 1) // months * months, 12 * 9999, months):
        when = datetime(max(number // 12, 1), number % 12 + 1, 1, tzinfo=first.tzinfo)
        yield when, f"{when:%Y}" if when.month == 1 else f"{when:%b}"


def _zone() -> tzinfo:
    return reader_zone.get() or UTC


def ticks(start: float, end: float, most: int) -> list[Tick]:
    """Returns about `most` round local times from `start` to `end`, or fewer, each with a label."""
    first, least_step = datetime.fromtimestamp(start, _zone()), (end - start) / most
    if minutes := next((each for each in _MINUTES if 60 * each >= least_step), None):
        times = _by_clock(first, minutes)
    else:
        fitting = (each for each in _MONTHS if _SECONDS_IN_A_MONTH * each >= least_step)
        times = _by_month(first, next(fitting, _MONTHS[-1]))
    until_end = takewhile(lambda tick: tick[0] <= end, ((t.timestamp(), text) for t, text in times))
    return [tick for tick in until_end if tick[0] >= start]


def _local_times(chart: Chart) -> list[datetime]:
    start = chart.start.timestamp() if chart.start else 0
    steps = range(len(chart.series[0].values) if chart.series else 0)
    return [datetime.fromtimestamp(start + step * chart.step_seconds, _zone()) for step in steps]


def of_chart(chart: Chart) -> dict[str, object]:
    """Returns what charts.js needs to label a chart's times.

    `clocks` has the number of each step at which the zone's offset changes, that offset in
    seconds, and the zone's abbreviation from then on.
    """
    times = _local_times(chart)
    by_clock = groupby(enumerate(times), lambda step: (step[1].utcoffset(), step[1].tzname()))
    clocks = [
        (next(steps)[0], (offset or timedelta()).total_seconds(), name)
        for (offset, name), steps in by_clock
    ]
    start, end = times[0].timestamp(), times[-1].timestamp()
    return {"ticks": [ticks(start, end, most) for most in _MOST_TICKS], "clocks": clocks}


def zone_names(chart: Chart) -> str:
    """Names the zone of a chart's axis: `CET`, or `CET and CEST` if the clocks change on it."""
    times = _local_times(chart) or [datetime.now(_zone())]
    return " and ".join(dict.fromkeys(f"{time:%Z}" for time in times))
