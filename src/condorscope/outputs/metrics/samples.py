"""Series of metrics, and their text form."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.utils import floatToGoString

from condorscope.model.vocabulary import OTHERS

Labels = tuple[str, ...]
_as_prometheus_writes: Callable[[float], str] = floatToGoString


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric's name, label names, help text and type."""

    name: str
    labels: Labels
    help: str
    kind: Literal["gauge", "counter"] = "gauge"


@dataclass(frozen=True)
class _OneFamily:
    family: Family

    def collect(self) -> Iterable[Family]:
        return [self.family]


def _text(metric: Metric, series: Iterable[Labels]) -> bytes:
    family_type = GaugeMetricFamily if metric.kind == "gauge" else CounterMetricFamily
    family = family_type(metric.name, metric.help, labels=metric.labels)
    for labels in series:
        family.add_metric(labels, 0)
    return generate_latest(_OneFamily(family))


def header(metric: Metric) -> bytes:
    """Renders a metric's HELP and TYPE lines."""
    return _text(metric, [])


@lru_cache(maxsize=65536)
def _line_start(metric: Metric, labels: Labels) -> str:
    """Renders a series' name and labels. It is cached, since escaping is most of the cost."""
    return _text(metric, [labels]).decode().split("\n", 2)[2].rpartition(" ")[0]


def _lines(metric: Metric, series: Mapping[Labels, float | None]) -> bytes:
    known = ((labels, value) for labels, value in series.items() if value is not None)
    return "".join(
        f"{_line_start(metric, labels)} {_as_prometheus_writes(value)}\n" for labels, value in known
    ).encode()


# Each metric's sample lines, without the header, so that sources can be joined.
Lines = dict[Metric, bytes]


class Samples:
    """Collects the values of series, and renders them as sample lines."""

    def __init__(self) -> None:
        self._series: dict[Metric, dict[Labels, float | None]] = {}

    def set(self, metric: Metric, labels: Labels, value: float | None) -> None:
        """Sets the value of a series. A value of None leaves the series out."""
        self._series.setdefault(metric, {})[labels] = value

    def add(self, metric: Metric, labels: Labels, value: float | None) -> None:
        """Adds to the value of a series. One term of None leaves the series out."""
        so_far = self._series.get(metric, {}).get(labels, 0.0)
        self.set(metric, labels, None if value is None or so_far is None else so_far + value)

    def lines(self) -> Lines:
        return {m: _lines(m, series) for m, series in self._series.items()}


def capped_labels(weights: Mapping[str, float], cap: int) -> dict[str, str]:
    """Maps the `cap` heaviest names to themselves, and all others to one shared label."""
    ranked = sorted(weights, key=lambda name: (-weights[name], name))
    return {name: name if rank < cap else OTHERS for rank, name in enumerate(ranked)}
