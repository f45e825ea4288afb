"""The series that an admin has chosen, on another chart's time axis."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from time import monotonic

from condorscope.analysis.pool.trends import Chart, Series
from condorscope.model.errors import SourceError
from condorscope.settings.sections.hosts import HostSettings, SeriesSettings
from condorscope.sources.hosts.prometheus import Prometheus

_MOST_LINES = 8
_SECONDS = 5
_REUSE_SECONDS = 15


@dataclass(frozen=True)
class ChosenSeries:
    title: str
    unit: str
    # Null if Prometheus gave no answer, and `trouble` then says why.
    chart: Chart | None
    # Those with the lowest peaks.
    lines_left_out: int = 0
    trouble: str | None = None


@lru_cache(maxsize=64)
def _lines(
    server: Prometheus, query: str, start: int, step: int, count: int, period: int
) -> dict[str, list[float | None]] | str:
    """`period` only ends the cache's entry."""
    try:
        return server.means(query, start, step, count, _SECONDS)
    except SourceError as error:
        return str(error)


def chosen_series(settings: HostSettings, axis: Chart) -> list[ChosenSeries]:
    server, start = settings.server, axis.start
    if not (server and settings.series and start and axis.series):
        return []
    steps = int(start.timestamp()), axis.step_seconds, len(axis.series[0].values)

    def read(wanted: SeriesSettings) -> ChosenSeries:
        lines = _lines(server, wanted.query, *steps, int(monotonic() / _REUSE_SECONDS))
        if isinstance(lines, str):
            return ChosenSeries(wanted.title, wanted.unit, None, trouble=lines)
        names = sorted(lines, key=lambda name: -max((v or 0 for v in lines[name]), default=0))
        shown = [Series(name or wanted.title, lines[name], None) for name in names[:_MOST_LINES]]
        chart = Chart(start, axis.step_seconds, shown)
        return ChosenSeries(wanted.title, wanted.unit, chart, len(names) - len(shown))

    with ThreadPoolExecutor(len(settings.series)) as threads:
        return list(threads.map(read, settings.series))
