"""What the page of failures needs worked out."""

from condorscope.analysis.failures.report import FailureReport
from condorscope.analysis.machines.host_series import ChosenSeries


def has_page(dimension: str, name: str) -> bool:
    """Tells whether a row of the table of rates has a page to lead to."""
    return dimension in ("owner", "machine", "site") and name != "(unknown)"


def series_title(series: ChosenSeries) -> str:
    left_out = series.lines_left_out
    return f"{series.title} ({left_out} lower lines left out)" if left_out else series.title


def group_count(report: FailureReport) -> int:
    """Counts the groups, with those that the report itself leaves out."""
    return len(report.groups) + report.more_groups
