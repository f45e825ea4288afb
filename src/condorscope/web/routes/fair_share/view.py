"""What the page of fair share needs worked out."""

from collections.abc import Iterator

from condorscope.analysis.pool.fair_share import FairShare
from condorscope.analysis.pool.health import SourceKind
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
    # By name, so that subgroups follow their parent.
    return users, sorted((s for s in result.shares if s.is_group), key=lambda s: s.name.split("."))


def pool_is_read(result: FairShare) -> bool:
    """Whether the collector answers, so that at most some schedds are missing."""
    return all(source.kind is not SourceKind.SLOTS for source in result.missing)


def figure(share: SubmitterShare, column: str) -> tuple[float | None, str]:
    """Returns a cell's value, and the sign before it if that is only a part."""
    if column == "idle_demand" and share.idle_demand is None:
        return share.known_idle_demand or None, "≥ "
    return getattr(share, column), ""
