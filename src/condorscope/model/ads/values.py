"""What one ClassAd expression gives in each of many ads. Its type can differ from ad to ad."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from condorscope.model.ads.syntax import Tree
from condorscope.model.ads.texts import Indices, Mask, as_indices, as_mask, encoded

# The kinds of value, in the order in which they sort. They are plain numbers, for NumPy's sake.
BOOLEAN, INTEGER, REAL = 0, 1, 2
# An integer that a float cannot hold, or an infinite real. Its text is exact.
LARGE = 3
STRING = 4
# A list, a nested ad or a time, as HTCondor prints it.
COMPOSITE = 5
# An evaluation that broke off, as on a circular reference. It is shown as an error.
FAILED = 6
ERROR, UNDEFINED = 7, 8
# Only during an evaluation: HTCondor's library has yet to decide.
UNDECIDED = 9
# Below this, floats hold integers exactly, and divide them exactly too.
EXACT_INTEGERS = 2.0**52
# Undefined is null. A list, a nested ad or an error is "/Expr(...)/", as in HTCondor's JSON.
JsonValue = bool | int | float | str | None
ERROR_IN_JSON = "/Expr(error)/"
VALUE_TYPE = pa.struct({"kind": pa.int8(), "number": pa.float64(), "text": pa.string()})
_NO_TEXTS = pa.array([""], pa.string())
# A kind, a number and a text.
Value = tuple[int, float, str]


def filled(value: object, size: int, dtype: type) -> NDArray[Any]:
    """Returns a read-only array of one repeated value, which takes no memory."""
    return np.ndarray((size,), dtype, np.array(value, dtype).tobytes(), strides=(0,))


def is_filled(array: NDArray[Any]) -> bool:
    return array.strides == (0,) and len(array) > 0


def _taken(array: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    if is_filled(array) or (0 < len(array) * 8 < len(rows) and (array == array[0]).all()):
        return filled(array[0], len(rows), array.dtype.type)
    return array.take(rows)


def _concatenated(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    if all(is_filled(array) and array[0] == arrays[0][0] for array in arrays):
        return filled(arrays[0][0], sum(map(len, arrays)), arrays[0].dtype.type)
    return np.concatenate(arrays)


def _packed(array: NDArray[Any]) -> NDArray[Any]:
    return array[:1].copy() if is_filled(array) else array


def value_of(plain: bool | int | float | str | None) -> Value:
    """Returns the kind, the number and the text of a Python value."""
    if plain is None:
        return UNDEFINED, 0.0, ""
    if isinstance(plain, str):
        return STRING, 0.0, plain
    if isinstance(plain, bool):
        return BOOLEAN, float(plain), ""
    if isinstance(plain, int):
        is_exact = abs(plain) < EXACT_INTEGERS
        return (INTEGER, float(plain), "") if is_exact else (LARGE, float(plain), str(plain))
    return (REAL, plain, "") if math.isfinite(plain) else (LARGE, plain, f'real("{plain}")')


def _as_json(kind: int, number: float, text: str) -> JsonValue:
    if kind <= REAL:
        return (bool, int, float)[kind](number)
    if kind == LARGE and math.isfinite(number):
        return int(text)
    if kind >= FAILED:
        return None if kind == UNDEFINED else ERROR_IN_JSON
    return text if kind == STRING else f"/Expr({text})/"


@dataclass(frozen=True)
class Values:
    """Ad `i` has a value of `kinds[i]`: the number `numbers[i]`, or the text `texts[codes[i]]`."""

    kinds: NDArray[np.int8]
    numbers: NDArray[np.float64]
    codes: Indices
    # It is never empty, so that any ad's code can be looked up.
    texts: pa.Array

    def __len__(self) -> int:
        return len(self.kinds)

    def __reduce__(self) -> tuple[object, ...]:
        arrays = _packed(self.kinds), _packed(self.numbers), _packed(self.codes)
        return _unpacked, (len(self), self.texts, *arrays)

    @classmethod
    def of_numbers(cls, kinds: NDArray[np.int8], numbers: NDArray[np.float64]) -> "Values":
        return cls(kinds, numbers, filled(0, len(kinds), np.int32), _NO_TEXTS)

    @classmethod
    def repeated(cls, value: Value, size: int) -> "Values":
        kind, number, text = value
        texts = pa.array([text], pa.string()) if text else _NO_TEXTS
        arrays = filled(kind, size, np.int8), filled(number, size, np.float64)
        return cls(*arrays, filled(0, size, np.int32), texts)

    @classmethod
    def listed(cls, values: Sequence[Value]) -> "Values":
        kinds, numbers, texts = zip(*values, strict=True) if values else ((), (), ("",))
        arrays = np.array(kinds, np.int8), np.array(numbers, np.float64)
        return cls(*arrays, np.arange(len(values), dtype=np.int32), pa.array(texts, pa.string()))

    @classmethod
    def of_field(cls, column: pa.Array) -> "Values":
        """Converts a column of one type, in which null is undefined."""
        size, is_known = len(column), as_mask(column.is_valid()) if column.null_count else None
        kind = {pa.bool_(): BOOLEAN, pa.int64(): INTEGER, pa.float64(): REAL}.get(
            column.type, STRING
        )
        kinds = filled(kind, size, np.int8)
        if is_known is not None:
            kinds = np.where(is_known, np.int8(kind), np.int8(UNDEFINED))
        if kind == STRING:
            codes, texts = encoded(column)
            texts = pa.concat_arrays([_NO_TEXTS, texts])
            return cls(kinds, filled(0, size, np.float64), codes + np.int32(1), texts)
        numbers = column.cast(pa.float64(), safe=False)
        return cls.of_numbers(
            kinds, np.asarray(numbers if is_known is None else numbers.fill_null(0))
        )

    @classmethod
    def from_arrow(cls, column: pa.ChunkedArray) -> "Values":
        """Undoes `to_arrow`."""
        kinds, numbers, texts = column.combine_chunks().flatten()
        strings = cls.of_field(texts)
        return cls(np.asarray(kinds), np.asarray(numbers), strings.codes, strings.texts)

    @classmethod
    def joined(cls, parts: Sequence["Values"]) -> "Values":
        if len(parts) <= 1:
            return parts[0] if parts else cls.listed([])
        if all(len(part.texts) == 1 and part.texts.equals(_NO_TEXTS) for part in parts):
            kinds = _concatenated([part.kinds for part in parts])
            return cls.of_numbers(kinds, np.concatenate([part.numbers for part in parts]))
        starts = np.cumsum([0, *(len(part.texts) for part in parts[:-1])], dtype=np.int32)
        return cls(
            _concatenated([part.kinds for part in parts]),
            _concatenated([part.numbers for part in parts]),
            np.concatenate([p.codes + start for p, start in zip(parts, starts, strict=True)]),
            pa.concat_arrays([part.texts for part in parts]),
        )

    def to_arrow(self) -> pa.Array:
        """Returns a column of `VALUE_TYPE`, which can stand in a table beside jobs' fields."""
        kinds, numbers, codes = map(np.ascontiguousarray, (self.kinds, self.numbers, self.codes))
        parts = pa.array(kinds), pa.array(numbers), self.texts.take(codes)
        return pa.StructArray.from_arrays(parts, fields=list(VALUE_TYPE))

    def sort_keys(self) -> tuple[pa.Array, pa.Array, pa.Array]:
        """Returns the kinds, and the numbers and texts with null where a value has none."""
        has_text = (self.kinds == STRING) | (self.kinds == COMPOSITE)
        codes = pa.array(np.ascontiguousarray(self.codes), mask=~has_text)
        numbers = pa.array(np.ascontiguousarray(self.numbers), mask=self.kinds > LARGE)
        return pa.array(np.ascontiguousarray(self.kinds)), numbers, self.texts.take(codes)

    def to_json(self) -> list[JsonValue]:
        texts = self.texts.take(np.ascontiguousarray(self.codes)).to_pylist()
        return list(map(_as_json, self.kinds.tolist(), self.numbers.tolist(), texts))

    def take(self, rows: NDArray[Any]) -> "Values":
        """Returns the values at these positions."""
        kinds, numbers, codes = (_taken(a, rows) for a in (self.kinds, self.numbers, self.codes))
        return Values(kinds, numbers, codes, self.texts)

    def trimmed(self) -> "Values":
        """Returns the values without most texts that none of them has."""
        if len(self.texts) <= len(self) or not len(self):
            return self
        texts = self.texts.take(np.ascontiguousarray(self.codes))
        return Values(self.kinds, self.numbers, np.arange(len(self), dtype=np.int32), texts)

    def replaced(self, rows: Mask, other: "Values") -> "Values":
        """Returns these values, with those of `other` in `rows`."""
        if rows.all():
            return other
        kinds = np.where(rows, other.kinds, self.kinds)
        numbers = np.where(rows, other.numbers, self.numbers)
        if other.texts is _NO_TEXTS:
            return Values(kinds, numbers, self.codes, self.texts)
        codes = np.where(rows, other.codes + np.int32(len(self.texts)), self.codes)
        return Values(kinds, numbers, codes, pa.concat_arrays([self.texts, other.texts]))

    def with_kinds(self, kinds: NDArray[np.int8]) -> "Values":
        return Values(kinds, self.numbers, self.codes, self.texts)

    def has_kind(self, kind: int) -> bool:
        return bool((_packed(self.kinds) == kind).any())

    def _kind_is_at_most(self, kind: int) -> Mask:
        # NumPy is slow on an array that repeats one value.
        found: Mask = _packed(self.kinds) <= kind
        return found if len(found) == len(self) else np.full(len(self), found[0])

    @property
    def is_plain_number(self) -> Mask:
        """Where there is a boolean, or a number that a float holds exactly."""
        return self._kind_is_at_most(REAL)

    @property
    def is_true(self) -> Mask:
        """Where a constraint with these values holds. Any number but zero counts as true."""
        found: Mask = self._kind_is_at_most(LARGE) & (self.numbers != 0)
        return found

    @property
    def is_number(self) -> Mask:
        """Where there is a finite number. A boolean counts as 0 or 1, as in ClassAd arithmetic."""
        found: Mask = self._kind_is_at_most(LARGE) & np.isfinite(self.numbers)
        return found

    def distinct(self) -> tuple[Indices, "Values"]:
        """Returns each ad's position among the distinct values, and those."""
        # What a kind does not use may hold anything, and `texts` may have one text twice.
        codes, numbers = self.codes, self.numbers
        if is_filled(self.kinds) and self.kinds[0] == STRING:
            codes, numbers = encoded(self.texts)[0].take(codes), filled(0, len(self), np.float64)
        elif not is_filled(codes):
            has_text = (self.kinds >= LARGE) & (self.kinds < FAILED)
            codes = encoded(self.texts)[0].take(codes) * has_text
        if not is_filled(numbers):
            numbers = np.where(self.kinds >= LARGE, 0, numbers + 0.0)
        keys = [array for array in (self.kinds, codes, numbers) if not is_filled(array)]
        positions, examples = distinct_rows(keys, len(self))
        return positions, self.take(examples)


def _unpacked(size: int, texts: pa.Array, *arrays: NDArray[Any]) -> Values:
    kinds, numbers, codes = (
        array if len(array) == size else filled(array[0], size, array.dtype.type)
        for array in arrays
    )
    return Values(kinds, numbers, codes, texts)


def distinct_rows(columns: Iterable[NDArray[Any]], size: int) -> tuple[Indices, Indices]:
    """Numbers the distinct combinations in some columns. Returns each row's, and a row for each."""
    positions, count = np.zeros(size, np.int32), min(size, 1)
    for column in columns:
        if column.dtype.kind == "i" and size and 0 <= column.min() <= (top := column.max()) < size:
            codes, different = column, int(top) + 1
        else:
            codes, found = encoded(pa.array(column))
            different = len(found)
        mixed = codes if count <= 1 else positions.astype(np.int64) * different + codes
        if count * different <= size:
            is_used = np.bincount(mixed, minlength=1) > 0
            positions = (np.cumsum(is_used, dtype=np.int32) - np.int32(1)).take(mixed)
            count = int(is_used.sum())
        else:
            coded = pa.array(mixed).dictionary_encode()
            positions, count = as_indices(coded.indices), len(coded.dictionary)
    examples = np.empty(count, np.int32)
    examples[positions] = np.arange(size, dtype=np.int32)
    return positions, examples


class AdReader(Protocol):
    """Many ads, whose attributes are read only when they are asked for."""

    def __len__(self) -> int: ...

    def names(self) -> Collection[str]:
        """Returns the names of all attributes, in lower case."""

    def column(self, name: str) -> pa.Array | None:
        """Returns an attribute, named in lower case, with null where an ad lacks it.

        It holds integers, reals, or a dictionary of unevaluated texts. None if no ad has it.
        """


class AdExpression(Protocol):
    """A checked expression. `sources` provides it, as only that may use HTCondor's library."""

    @property
    def written(self) -> str:
        """The expression as it was typed."""

    @property
    def tree(self) -> Tree:
        """Its parts, in which the present time is a number."""

    def part(self, node: Tree) -> "AdExpression":
        """Returns one of its parts as an expression."""

    def evaluate(self, ads: AdReader, rows: Mask | None = None) -> Values:
        """Returns its value in each ad. Outside of `rows` the values mean nothing."""


def value_column(written: str) -> str:
    """Names the column of `VALUE_TYPE` that has an expression's values in a table of jobs."""
    return f"={written}"


def with_values(
    table: pa.Table, expressions: Sequence[AdExpression], values: Iterable[Values]
) -> pa.Table:
    """Appends a `value_column` for each expression."""
    for expression, own in zip(expressions, values, strict=True):
        table = table.append_column(value_column(expression.written), own.to_arrow())
    return table


def values_in(table: pa.Table, expressions: Sequence[AdExpression]) -> list[Values]:
    """Undoes `with_values`. An empty table need not have the columns."""
    if not len(table):
        return [Values.listed([])] * len(expressions)
    return [Values.from_arrow(table[value_column(each.written)]) for each in expressions]
