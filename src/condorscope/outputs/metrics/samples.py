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
    return _text(metric, [])


@lru_cache(maxsize=65536)
def _line_start(metric: Metric, labels: Labels) -> str:
    """Escaping is most of a line's cost, and the same series come again and again."""
    return _text(metric, [labels]).decode().split("\n", 2)[2].rpartition(" ")[0]


def _lines(metric: Metric, series: Mapping[Labels, float | None]) -> bytes:
    known = ((labels, value) for labels, value in series.items() if value is not None)
    return "".join(
        f"{_line_start(metric, labels)} {_as_prometheus_writes(value)}\n" for labels, value in known
    ).encode()


# Each metric's sample lines, without the header, so that sources can be joined.
Lines = dict[Metric, bytes]


class Samples:
    def __init__(self) -> None:
        self._series: dict[Metric, dict[Labels, float | None]] = {}

    def set(self, metric: Metric, labels: Labels, value: float | None) -> None:
        """An unknown value gives no series."""
        self._series.setdefault(metric, {})[labels] = value

    def add(self, metric: Metric, labels: Labels, value: float | None) -> None:
        """One unknown term makes the sum unknown."""
        so_far = self._series.get(metric, {}).get(labels, 0.0)
        self.set(metric, labels, None if value is None or so_far is None else so_far + value)

    def lines(self) -> Lines:
        return {m: _lines(m, series) for m, series in self._series.items()}


def capped_labels(weights: Mapping[str, float], cap: int) -> dict[str, str]:
    """Each name's label: its own for the `cap` heaviest, and one shared by the rest."""
    ranked = sorted(weights, key=lambda name: (-weights[name], name))
    return {name: name if rank < cap else OTHERS for rank, name in enumerate(ranked)}
