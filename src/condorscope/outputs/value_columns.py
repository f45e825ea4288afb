"""Gives the values of expressions one type for each column, as CSV, Parquet and pandas need."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.texts import numbers_as_texts
from condorscope.model.ads.values import (
    BOOLEAN,
    ERROR,
    FAILED,
    INTEGER,
    LARGE,
    REAL,
    UNDEFINED,
    Values,
)


def kinds_in(column: pa.ChunkedArray) -> set[int]:
    return set(pc.struct_field(column, "kind").unique().to_pylist())


def type_for(kinds: Collection[int]) -> pa.DataType:
    """The narrowest type that holds values of these kinds. An error does not decide it."""
    found = set(kinds) - {UNDEFINED, ERROR, FAILED}
    if found and found <= {INTEGER, REAL}:
        return pa.float64() if REAL in found else pa.int64()
    return pa.bool_() if found == {BOOLEAN} else pa.string()


def as_type(column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    """Converts values to a type that `type_for` chose. Undefined and error become null."""
    values = Values.from_arrow(column)
    numbers = pa.array(values.numbers, mask=values.kinds > REAL)
    if kind != pa.string():
        return numbers.cast(kind)
    texts = values.texts.take(pa.array(values.codes, mask=values.kinds >= FAILED))
    if (values.kinds < LARGE).any():
        for own, own_type in ((BOOLEAN, pa.bool_()), (INTEGER, pa.int64()), (REAL, pa.float64())):
            some = pa.array(np.where(is_own := values.kinds == own, values.numbers, 0)).cast(
                own_type
            )
            texts = pc.if_else(
                is_own, numbers_as_texts(some) if own == REAL else some.cast(kind), texts
            )
    return texts
