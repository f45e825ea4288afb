"""Typed rows to Arrow tables and back. Tables cross between processes cheaply.

In a table, a time is epoch seconds, so that formulas can work on it.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from types import NoneType
from typing import Any, TypeVar, cast, get_args, get_type_hints

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.units.times import moment

T = TypeVar("T")
_ARROW_TYPES = {
    str: pa.string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
    bytes: pa.binary(),
    datetime: pa.float64(),
}


@cache
def field_types(row_type: type) -> dict[str, type]:
    """Returns the type of each field of a row class, without its `| None`."""
    return {
        name: next(arm for arm in get_args(hint) or (hint,) if arm is not NoneType)
        for name, hint in get_type_hints(row_type).items()
    }


def schema_of(row_type: type) -> pa.Schema:
    """Returns the Arrow schema of a row class."""
    return pa.schema({name: _ARROW_TYPES[kind] for name, kind in field_types(row_type).items()})


def to_table(row_type: type[tuple[Any, ...]], rows: Sequence[tuple[Any, ...]]) -> pa.Table:
    schema = schema_of(row_type)
    columns = list(map(pa.array, zip(*rows, strict=True), schema.types))
    return pa.table(columns, schema=schema) if rows else schema.empty_table()


def as_dates(epoch_seconds: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.floor(epoch_seconds).cast(pa.int64()).cast(pa.timestamp("s", "UTC"))


def with_dates(row_type: type, table: pa.Table) -> pa.Table:
    """Returns the row class's columns of a table, with times as UTC timestamps."""
    columns = {}
    for name, kind in field_types(row_type).items():
        columns[name] = table[name]
        if kind is datetime:
            columns[name] = as_dates(table[name])
    return pa.table(columns)


def from_table(row_type: type[T], table: pa.Table) -> list[T]:
    """Makes an instance of the row class from each row, with times as datetimes."""
    kinds = field_types(cast(type, row_type))
    times = [name for name, kind in kinds.items() if kind is datetime]
    return [
        row_type(**row | {name: moment(row[name]) for name in times})
        for row in table.select(list(kinds)).to_pylist()
    ]


def with_column(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    """Returns the table with the values of one existing column replaced."""
    return table.set_column(table.schema.get_field_index(name), name, values)
