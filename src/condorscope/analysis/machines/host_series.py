"""The series that an admin has chosen, on another chart's time axis."""

from dataclasses import dataclass

from cachetools.func import ttl_cache

from condorscope.analysis.pool.trends import Chart, Series
from condorscope.model.errors import SourceError
from condorscope.runtime.parallel import side_by_side
from condorscope.settings.sections.hosts import HostSettings, SeriesSettings
from condorscope.sources.hosts.prometheus import Prometheus

_MOST_LINES = 8
_SECONDS = 5
_REUSE_SECONDS = 15


@dataclass(frozen=True)
class ChosenSeries:
    """The chart of a Prometheus query that an admin has put in the settings."""

    title: str
    unit: str
    # Null if Prometheus gave no answer, and `trouble` then says why.
    chart: Chart | None
    # How many lines were left out. They are those with the lowest peaks.
    lines_left_out: int = 0
    trouble: str | None = None


@ttl_cache(maxsize=64, ttl=_REUSE_SECONDS)
def _lines(
    server: Prometheus, query: str, start: int, step: int, count: int
) -> dict[str, list[float | None]] | str:
    """Asks Prometheus for a query's lines, or returns why it gave none."""
    try:
        return server.means(query, start, step, count, _SECONDS)
    except SourceError as error:
        return str(error)


def chosen_series(settings: HostSettings, axis: Chart) -> list[ChosenSeries]:
    """Asks Prometheus for each query in the settings, over the time steps of `axis`."""
    server, start = settings.server, axis.start
    if not (server and settings.series and start and axis.series):
        return []
    steps = int(start.timestamp()), axis.step_seconds, len(axis.series[0].values)

    def read(wanted: SeriesSettings) -> ChosenSeries:
        lines = _lines(server, wanted.query, *steps)
        if isinstance(lines, str):
            return ChosenSeries(wanted.title, wanted.unit, None, trouble=lines)
        names = sorted(lines, key=lambda name: -max((v or 0 for v in lines[name]), default=0))
        shown = [Series(name or wanted.title, lines[name], None) for name in names[:_MOST_LINES]]
        chart = Chart(start, axis.step_seconds, shown)
        return ChosenSeries(wanted.title, wanted.unit, chart, len(names) - len(shown))

    return side_by_side(read, settings.series, len(settings.series))
