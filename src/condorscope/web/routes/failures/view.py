"""What the page of failures needs worked out."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from condorscope.analysis.failures.report import FailureReport
from condorscope.analysis.machines.host_series import ChosenSeries
from condorscope.analysis.pool.trends import Chart


def has_page(dimension: str, name: str) -> bool:
    """Tells whether a row of the table of rates has a page to lead to."""
    return dimension in ("owner", "machine", "site") and name != "(unknown)"


def series_title(series: ChosenSeries) -> str:
    left_out = series.lines_left_out
    return f"{series.title} ({left_out} lower lines left out)" if left_out else series.title


def group_count(report: FailureReport) -> int:
    """Counts the groups, with those that the report itself leaves out."""
    return len(report.groups) + report.more_groups


def of_all_jobs(chart: Chart) -> Chart:
    """Returns a chart of failure rates with only its first line, which is that of all jobs."""
    return replace(chart, series=chart.series[:1])


class RateBar(NamedTuple):
    """The failure rate in one step of time. Its place and size are in percent of its row."""

    start: datetime
    rate: float
    left: float
    width: float
    height: float


class RateRows(NamedTuple):
    """A row of bars for each name, all on one scale, whose top is `highest_rate`."""

    highest_rate: float
    bars_by_name: dict[str, list[RateBar]]


def rate_rows(chart: Chart) -> RateRows | None:
    """Lays out the other lines of that chart as rows. Returns None if none has a failure."""
    lines = chart.series[1:]
    highest = max((rate or 0 for line in lines for rate in line.values), default=0)
    if not highest or (first := chart.start) is None:
        return None
    # A bar is centred under the point that the chart of all jobs has for its step.
    pitch = 100 / max(len(chart.series[0].values) - 1, 1)

    def bar(step: int, rate: float) -> RateBar:
        start = first + timedelta(seconds=step * chart.step_seconds)
        left, height = round((step - 0.4) * pitch, 2), round(100 * rate / highest, 1)
        return RateBar(start, rate, left, round(0.8 * pitch, 2), height)

    rows = {
        line.name: [bar(step, rate) for step, rate in enumerate(line.values) if rate is not None]
        for line in lines
    }
    return RateRows(highest, rows)
