"""Formulas over many ads at once. Null means unknown, and arithmetic keeps it so."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.ad import LAST_INSTANT, Ad, as_flag, as_number, as_text


class Column:
    """An Arrow array with operators, so that a formula reads as one."""

    __slots__ = ("array",)

    def __init__(self, array: pa.Array) -> None:
        self.array = array

    @classmethod
    def unknown(cls, size: int, kind: str) -> "Column":
        return cls(pa.nulls(size, kind))

    def call(self, function: str, *others: "Operand", **options: Any) -> "Column":
        """Applies the `pyarrow.compute` function of that name, with this as first argument."""
        return Column(getattr(pc, function)(self.array, *map(_bare, others), **options))

    def __add__(self, other: "Operand") -> "Column":
        return self.call("add", other)

    def __sub__(self, other: "Operand") -> "Column":
        return self.call("subtract", other)

    def __mul__(self, other: "Operand") -> "Column":
        return self.call("multiply", other)

    def __truediv__(self, other: "Operand") -> "Column":
        """Unknown where the divisor is not above zero."""
        return self.call("divide", other.where(other > 0) if isinstance(other, Column) else other)

    def __gt__(self, other: "Operand") -> "Column":
        return self.call("greater", other)

    def __ge__(self, other: "Operand") -> "Column":
        return self.call("greater_equal", other)

    def __lt__(self, other: "Operand") -> "Column":
        return self.call("less", other)

    def __le__(self, other: "Operand") -> "Column":
        return self.call("less_equal", other)

    def __and__(self, other: "Operand") -> "Column":
        return self.call("and_kleene", other)

    def __or__(self, other: "Operand") -> "Column":
        return self.call("or_kleene", other)

    def __invert__(self) -> "Column":
        return self.call("invert")

    def equals(self, other: "Operand") -> "Column":
        return self.call("equal", other)

    def among(self, values: Collection[object]) -> "Column":
        return self.call("is_in", value_set=pa.array(list(values), self.array.type))

    def known(self) -> "Column":
        return self.call("is_valid")

    def otherwise(self, *fallbacks: "Operand") -> "Column":
        """Fills each unknown value from the first fallback that is known there."""
        return self.call("coalesce", *fallbacks)

    def where(self, condition: "Column") -> "Column":
        """Keeps the values where the condition is true, and makes the others unknown."""
        return when(condition, self, Column(pa.scalar(None, self.array.type)))

    def whole(self) -> "Column":
        """Converts to integers. A value with a fraction, or beyond 2**53, becomes unknown."""
        exact = self.equals(self.call("floor")) & (self.call("abs") < 2.0**53)
        return Column(self.where(exact).array.cast(pa.int64()))

    def rounded(self, decimals: int) -> "Column":
        return self.call("round", ndigits=decimals)

    def named(self, names: dict[int, str]) -> "Column":
        """Replaces each code by its name. A code that has none becomes unknown."""
        positions = pc.index_in(self.array, value_set=pa.array(list(names), self.array.type))
        return Column(pa.array(list(names.values()), pa.string()).take(positions))

    def as_text(self) -> "Column":
        return Column(self.array.cast(pa.string()))

    def prefixed(self, prefix: str) -> "Column":
        return Column(pc.binary_join_element_wise(prefix, self.array, ""))

    def matches(self, pattern: str) -> "Column":
        return self.call("match_substring_regex", pattern=pattern)

    def extract(self, pattern: str) -> "Column":
        """Returns the group named `it` in the pattern's first match."""
        coded = self.array.dictionary_encode()
        found = pc.struct_field(pc.extract_regex(coded.dictionary, pattern), "it")
        return Column(found.take(coded.indices))


Operand = Column | float | str | bool
_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_()}


def _bare(operand: Operand) -> object:
    # Left to guess a type, Arrow first tries to import its optional libraries, each time anew.
    return (
        operand.array if isinstance(operand, Column) else pa.scalar(operand, _TYPES[type(operand)])
    )


def when(condition: Column, then: Operand, otherwise: Operand) -> Column:
    """Chooses between two values in each row. An unknown condition counts as false."""
    return condition.otherwise(False).call("if_else", then, otherwise)


def table_of(**columns: Column) -> pa.Table:
    return pa.table({name: column.array for name, column in columns.items()})


class AdColumns(Protocol):
    """Many ads, read an evaluated attribute at a time."""

    def __len__(self) -> int: ...

    def number(self, name: str) -> Column: ...

    def text(self, name: str) -> Column: ...

    def flag(self, name: str) -> Column: ...


def amount(ads: AdColumns, name: str) -> Column:
    """Reads an attribute that cannot be negative. A negative value becomes unknown."""
    values = ads.number(name)
    return values.where(values >= 0)


def instants(ads: AdColumns, name: str) -> Column:
    """Reads an attribute of epoch seconds. HTCondor's 0 for "never" becomes unknown."""
    values = ads.number(name)
    return values.where((values > 0) & (values < LAST_INSTANT))


class AdList:
    """Implements `AdColumns` over a list of single ads."""

    def __init__(self, ads: Sequence[Ad]) -> None:
        self._ads = ads

    def __len__(self) -> int:
        return len(self._ads)

    def number(self, name: str) -> Column:
        return Column(pa.array([as_number(ad.get(name)) for ad in self._ads], pa.float64()))

    def text(self, name: str) -> Column:
        return Column(pa.array([as_text(ad.get(name)) for ad in self._ads], pa.string()))

    def flag(self, name: str) -> Column:
        return Column(pa.array([as_flag(ad.get(name)) for ad in self._ads], pa.bool_()))
