"""Packs typed rows into Arrow tables, which cross between processes cheaply."""

from collections.abc import Sequence
from types import NoneType
from typing import Any, get_args, get_type_hints

import pyarrow as pa

_ARROW_TYPES = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}


def to_table(row_type: type[tuple[Any, ...]], rows: Sequence[tuple[Any, ...]]) -> pa.Table:
    """`row_type` is a NamedTuple whose fields are str, float, int or bool, or that or None."""
    columns = {}
    for position, (name, hint) in enumerate(get_type_hints(row_type).items()):
        kind = next(arm for arm in get_args(hint) or (hint,) if arm is not NoneType)
        columns[name] = pa.array([row[position] for row in rows], _ARROW_TYPES[kind])
    return pa.table(columns)
