"""Sums over Arrow tables in which an unknown term makes the sum unknown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_LARGE_TABLE_ROWS = 2000

Row = dict[str, Any]


def strict_sum(table: pa.Table, column: str) -> float | None:
    """Sums a column. The sum is None if any value is unknown."""
    total: float | None = pc.sum(table[column], skip_nulls=False, min_count=0).as_py()
    return total


def known_sum(table: pa.Table, column: str) -> float:
    """Sums the values of a column that are known."""
    total: float = pc.sum(table[column], min_count=0).as_py()
    return total


def group_sums(
    table: pa.Table, keys: Sequence[str], columns: Sequence[str] = (), skip_unknown: bool = False
) -> pa.Table:
    """Returns a row for each group, with its sums and its number of rows as `count`.

    A sum with an unknown term is unknown, unless `skip_unknown`.
    """
    options = pc.ScalarAggregateOptions(skip_nulls=skip_unknown, min_count=0)
    sums = table.group_by(keys, use_threads=False).aggregate(
        [*((column, "sum", options) for column in columns), ([], "count_all")]
    )
    return sums.rename_columns({"count_all": "count", **{f"{c}_sum": c for c in columns}})


def counts_in_parts(parts: Iterable[pa.Table]) -> pa.Table:
    """Returns each distinct row of one or more tables with its `count`, holding one at a time."""
    total = None
    for part in parts:
        counted = group_sums(part, part.column_names)
        if total is not None:
            both = pa.concat_tables([total, counted]).group_by(part.column_names, use_threads=False)
            counted = both.aggregate([("count", "sum")]).rename_columns({"count_sum": "count"})
        total = counted
    return total


def _first_come(numbers: NDArray[np.int64]) -> NDArray[np.int32]:
    return np.asarray(pa.array(numbers).dictionary_encode().indices)


def distinct_rows(table: pa.Table, names: Sequence[str]) -> tuple[NDArray[np.int32], list[Row]]:
    """Returns each row's place among the distinct values of some columns, and those values.

    They are in the order in which they first come. A rule in Python is then applied once to each.
    """
    mixed, size = np.zeros(len(table), np.int64), 1
    for name in names:
        column = table[name].combine_chunks()
        column = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
        if size * (known := len(column.dictionary)) >= 2**61:
            mixed, size = _first_come(mixed).astype(np.int64), len(table)
        mixed, size = (
            mixed * (known + 1) + np.asarray(column.indices.fill_null(known)),
            size * (known + 1),
        )
    places = _first_come(mixed)
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(places), prepend=-1))
    return places, rows_of(decoded(table.select(names).take(firsts)))


def decoded(table: pa.Table) -> pa.Table:
    """Returns the table with plain columns in place of dictionary-encoded ones."""
    kinds = (
        kind.value_type if pa.types.is_dictionary(kind) else kind for kind in table.schema.types
    )
    return table.cast(pa.schema(zip(table.column_names, kinds, strict=True)))


def _values(column: pa.ChunkedArray) -> list[Any]:
    """Returns a column as a list in which equal values are one object, to spare time and memory."""
    coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    distinct = np.fromiter(coded.dictionary.to_pylist(), object, len(coded.dictionary))
    values: list[Any] = distinct[np.asarray(coded.indices)].tolist()
    return values


class _RowView(Mapping[str, Any]):
    __slots__ = ("_columns", "_number")

    def __init__(self, columns: Mapping[str, list[Any]], number: int) -> None:
        self._columns, self._number = columns, number

    def __getitem__(self, name: str) -> Any:
        return self._columns[name][self._number]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


def row_views(table: pa.Table) -> Iterator[Mapping[str, Any]]:
    """Yields each row as a read-only mapping, in a third of the memory that `rows_of` takes."""
    if len(table) < _LARGE_TABLE_ROWS:
        return iter(rows_of(table))
    columns = {name: _values(table[name]) for name in table.column_names}
    return map(_RowView, repeat(columns), range(len(table)))


def rows_of(table: pa.Table) -> list[dict[str, Any]]:
    """Returns each row as a dict, faster than `to_pylist` does for a large table."""
    if len(table) < _LARGE_TABLE_ROWS or any(map(pa.types.is_nested, table.schema.types)):
        rows: list[dict[str, Any]] = table.to_pylist()
        return rows
    cells = zip(*map(_values, table.columns), strict=True)
    return list(map(dict, map(zip, repeat(table.column_names), cells)))


def where(table: pa.Table, **wanted: object) -> pa.Table:
    """Returns the rows in which each named column has the given value."""
    return kept(table, _equal_mask(table, wanted))


def values_where(table: pa.Table, column: str, **wanted: object) -> pa.Array:
    """Returns one column of the rows that `where` selects, without copying the other columns."""
    return table[column].filter(_equal_mask(table, wanted)).combine_chunks()


def _equal_mask(table: pa.Table, wanted: Mapping[str, object]) -> pa.ChunkedArray:
    return reduce(pc.and_, (pc.equal(table[name], value) for name, value in wanted.items()))


def kept(table: pa.Table, keep: pa.ChunkedArray) -> pa.Table:
    """Filters a table. Batches that stay whole are not copied, so dropping few rows is cheap."""
    if len(table) < _LARGE_TABLE_ROWS:
        return table.filter(keep)
    parts, start = [], 0
    for batch in table.to_batches():
        own = keep[start : (start := start + len(batch))].combine_chunks()
        if count := own.true_count:
            parts.append(batch if count == len(batch) else _filtered(batch, own))
    return pa.Table.from_batches(parts, table.schema) if parts else table.schema.empty_table()


def _filtered(batch: pa.RecordBatch, keep: pa.Array) -> pa.RecordBatch:
    """Filters a batch. Of many rows, it does not copy the columns that are all null."""
    if (count := keep.true_count) < _LARGE_TABLE_ROWS:
        return batch.filter(keep)
    columns = [c[:count] if c.null_count == len(c) else c.filter(keep) for c in batch.columns]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def sharing_constants(table: pa.Table) -> pa.Table:
    """Returns the table with its chunks that have one value throughout, or none, sharing memory."""
    longest = max(map(len, table.to_batches()), default=0)
    constants: dict[tuple[pa.DataType, object], pa.Array] = {}

    def shared(chunk: pa.Array) -> pa.Array:
        is_empty = 0 < chunk.null_count == len(chunk) <= longest
        # A short chunk's value may be in no other, and would then take more room than before.
        is_long = _LARGE_TABLE_ROWS < len(chunk) <= longest < 2 * len(chunk)
        if not is_empty and not (is_long and _has_one_value(chunk)):
            return chunk
        if (key := (chunk.type, chunk[0].as_py())) not in constants:
            constants[key] = pa.repeat(chunk[0], longest)
        return constants[key][: len(chunk)]

    columns = [pa.chunked_array(map(shared, c.chunks), c.type) for c in table.columns]
    return pa.table(columns, schema=table.schema)


def _has_one_value(chunk: pa.Array) -> bool:
    # Arrow cannot compare structs, as the values of expressions are.
    if chunk.null_count or pa.types.is_nested(chunk.type) or chunk[0] != chunk[-1]:
        return False
    return bool(pc.all(pc.equal(chunk, chunk[0])).as_py())


def count_distinct(table: pa.Table, column: str) -> int:
    count: int = pc.count_distinct(table[column]).as_py()
    return count
