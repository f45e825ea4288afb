"""Sums the gauges that an admin declares over slot or job ads."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from condorscope.model.ads.ad import Ad, as_number
from condorscope.sources.classad.expressions import evaluate, referenced_attributes


@dataclass(frozen=True)
class Gauge:
    """A declared gauge: the sum of an expression over the ads that meet a constraint."""

    name: str
    constraint: str
    sum: str
    by: tuple[str, ...]

    @property
    def attributes(self) -> list[str]:
        # An empty projection would ask for whole ads.
        return ["MyType", *self.by, *referenced_attributes(self.sum)]


@dataclass
class GaugeSums:
    """A gauge's value for each group. It is None where an ad of the group gave no number."""

    sums: dict[tuple[str, ...], float | None] = field(default_factory=dict)
    unevaluated_ads: int = 0


def _label(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float) else ""


def sum_gauge(gauge: Gauge, ads: Iterable[Ad]) -> GaugeSums:
    result = GaugeSums({} if gauge.by else {(): 0.0})
    for ad in ads:
        group = tuple(_label(ad.get(attribute)) for attribute in gauge.by)
        value = evaluate(gauge.sum, ad)
        term = float(value) if isinstance(value, bool) else as_number(value)
        so_far = result.sums.get(group, 0.0)
        result.sums[group] = None if term is None or so_far is None else so_far + term
        result.unevaluated_ads += term is None
    return result
