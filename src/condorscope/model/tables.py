"""Sums over Arrow tables in which an unknown term makes the sum unknown."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def strict_sum(table: pa.Table, column: str) -> float | None:
    total: float | None = pc.sum(table[column], skip_nulls=False, min_count=0).as_py()
    return total


def known_sum(table: pa.Table, column: str) -> float:
    total: float = pc.sum(table[column], min_count=0).as_py()
    return total


def group_sums(
    table: pa.Table, keys: Sequence[str], columns: Sequence[str] = (), skip_unknown: bool = False
) -> pa.Table:
    """A row for each group, with its number of rows as `count`."""
    options = pc.ScalarAggregateOptions(skip_nulls=skip_unknown, min_count=0)
    sums = table.group_by(keys, use_threads=False).aggregate(
        [*((column, "sum", options) for column in columns), ([], "count_all")]
    )
    return sums.rename_columns({"count_all": "count", **{f"{c}_sum": c for c in columns}})


def rows_of(table: pa.Table) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = table.to_pylist()
    return rows


def where(table: pa.Table, **wanted: object) -> pa.Table:
    for column, value in wanted.items():
        table = table.filter(pc.equal(table[column], value))
    return table


def count_distinct(table: pa.Table, column: str) -> int:
    count: int = pc.count_distinct(table[column]).as_py()
    return count
