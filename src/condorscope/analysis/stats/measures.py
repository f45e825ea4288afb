"""The measures that can be asked for, and the numbers that each takes from jobs or machines."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from condorscope.analysis.terms import Term
from condorscope.model.ads.texts import Mask
from condorscope.model.ads.values import Values
from condorscope.model.errors import UsageError

Floats = NDArray[np.float64]
# Gives a field's or an expression's values in some jobs or machines, by its text.
Read = Callable[[str], Values]
_CALL = re.compile(
    r"(sum|mean|min|max|median|p[0-9]{1,3}(?:\.[0-9]{1,3})?)\s*\((.+)\)", re.I | re.S
)


class Numbers(NamedTuple):
    """A number for each member, which means something only where it is `known`."""

    values: Floats
    known: Mask
    # For a weighted mean.
    weights: Floats | None = None
    # Where the number is one that still grows.
    growing: Mask | None = None


@dataclass(frozen=True)
class Quantity:
    """Something that each member may have a number for. It is worked out from `terms`."""

    name: str
    terms: tuple[Term, ...]
    numbers: Callable[[Read], Numbers]

    @classmethod
    def of(cls, term: Term) -> "Quantity":
        def numbers(read: Read) -> Numbers:
            values = read(term.written)
            return Numbers(values.numbers, values.is_number)

        return cls(term.written, (term,), numbers)


@dataclass(frozen=True)
class Measure:
    """A function of a quantity over a group: count, sum, mean, min, max or quantile."""

    name: str
    title: str
    function: str
    quantity: Quantity | None = None
    quantile: float = 0
    # Every member has some of it, so where any is unknown the sum is too low.
    is_total: bool = False

    @property
    def unit_field(self) -> str:
        """A name that ends in the unit. An attribute's name tells nothing of its unit."""
        is_ours = self.quantity and not any(term.expression for term in self.quantity.terms)
        return self.quantity.name if self.quantity and is_ours else ""


def parse_measure(
    written: str, named: Mapping[str, Measure], quantity_of: Callable[[str], Quantity]
) -> Measure:
    """Reads one of the `named` measures, or a function of a quantity, as `p90(wall_seconds)`."""
    if (text := written.strip()) in named:
        return named[text]
    call = _CALL.fullmatch(text)
    function = call[1].lower() if call else ""
    percent = 50.0 if function == "median" else float(function[1:]) if function[:1] == "p" else None
    if not call or (percent or 0) > 100:
        raise UsageError(
            f"{text[:100]!r} is no measure. Write {', '.join(named)}, or one of sum, mean, min, "
            "max, median and p90 with a number in brackets, such as mean(RequestMemory)."
        )
    if percent is None:
        return Measure(text, text, function, quantity_of(call[2].strip()))
    return Measure(text, text, "quantile", quantity_of(call[2].strip()), percent / 100)
