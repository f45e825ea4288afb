"""Writes tables as CSV a column at a time, which is far quicker than a row at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.texts import numbers_as_texts
from condorscope.model.ads.values import STRING, VALUE_TYPE
from condorscope.outputs.exports import FORMULA_STARTS
from condorscope.outputs.value_columns import as_type

_FORMULA = f"^[{''.join(FORMULA_STARTS).replace('-', '')}-]"


def _quoted(texts: pa.Array, may_be_formula: pa.Array | bool = True) -> pa.Array:
    if not pc.any(pc.match_substring_regex(texts, f'{_FORMULA}|[",\r\n]')).as_py():
        return texts
    # A spreadsheet would run such text as a formula.
    is_formula = pc.and_(pc.match_substring_regex(texts, _FORMULA), may_be_formula)
    texts = pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, '[",\r\n]'), quoted, texts)


def _reals(numbers: pa.Array) -> pa.Array:
    if pc.all(
        pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less(pc.abs(numbers), 1e15))
    ).as_py():
        return pc.binary_join_element_wise(numbers.cast(pa.int64()).cast(pa.string()), ".0", "")
    return numbers_as_texts(numbers)


def _cells(column: pa.Array) -> pa.Array:
    if column.type == pa.string():
        return _quoted(column)
    if pa.types.is_timestamp(column.type):
        texts = column.cast(pa.timestamp("s")).cast(pa.string())
        return pc.binary_join_element_wise(pc.binary_replace_slice(texts, 10, 11, "T"), "Z", "")
    return _reals(column) if column.type == pa.float64() else column.cast(pa.string())


def _column_cells(column: pa.ChunkedArray) -> pa.Array | str:
    if column.null_count == len(column):
        return ""
    if column.type == VALUE_TYPE:
        is_text = pc.equal(pc.struct_field(column, "kind"), STRING).combine_chunks()
        return _quoted(as_type(column, pa.string()), is_text)
    return _cells(column.combine_chunks())


def csv_rows(table: pa.Table) -> bytes:
    """Returns the table's rows, with no header. Unknown is an empty cell."""
    cells = [_column_cells(column) for column in table.columns]
    cells[0] = pa.repeat(cells[0], len(table)) if isinstance(cells[0], str) else cells[0]
    lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    # A reader would skip an empty line.
    lines = pc.if_else(pc.equal(lines, ""), '""', lines) if len(cells) == 1 else lines
    whole = pa.ListArray.from_arrays(np.array([0, len(lines)], np.int32), lines)
    text: bytes = pc.binary_join(whole, "\r\n")[0].as_buffer().to_pybytes()
    return text + b"\r\n"
