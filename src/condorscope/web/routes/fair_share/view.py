"""What the page of fair share needs worked out."""

from collections.abc import Iterator

from condorscope.analysis.pool.fair_share import FairShare
from condorscope.analysis.pool.trends import Chart
from condorscope.collect.pool.shares import SubmitterShare


def charts(result: FairShare, name: str | None) -> Iterator[tuple[str, str, Chart, str]]:
    """Yields the id, title, data and kind of each chart. `name` is the chosen user or group."""
    titles = {
        "use": "Use and demand" if name else "Use",
        "idle_demand": "Idle demand",
        "priority": "Priority (lower goes first)",
        "limits": "Concurrency limits in use",
    }
    for key, chart in result.charts.items():
        if chart.series or key == "use":
            yield key, titles[key], chart, "fixed" if name and key != "limits" else "named"


def users_and_groups(result: FairShare) -> tuple[list[SubmitterShare], list[SubmitterShare]]:
    users = [share for share in result.shares if not share.is_group]
    return users, [share for share in result.shares if share.is_group]
