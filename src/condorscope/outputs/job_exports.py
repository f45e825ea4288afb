"""Any number of jobs as a stream of bytes, a table at a time.

There is at least one table, which may be empty.
"""

import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from condorscope.model.ads.values import Values, value_column
from condorscope.model.jobs.job import JOB_SCHEMA, Job
from condorscope.model.rows import as_dates, field_types, from_table, with_column
from condorscope.outputs.csv_tables import csv_rows
from condorscope.outputs.exports import compact_json, csv_lines
from condorscope.outputs.value_columns import as_type, kinds_in, type_for


def _chosen(table: pa.Table, columns: Sequence[str]) -> pa.Table:
    """Picks fields and expressions' values, and names each as it was asked for."""
    own = (name if name in JOB_SCHEMA.names else value_column(name) for name in columns)
    return table.select(list(own)).rename_columns(list(columns))


def _dated(table: pa.Table) -> pa.Table:
    for name in table.column_names:
        if field_types(Job).get(name) is datetime:
            table = with_column(table, name, as_dates(table[name]))
    return table


def as_csv(tables: Iterable[pa.Table], columns: Sequence[str]) -> Iterator[bytes]:
    for number, table in enumerate(tables):
        if not number:
            yield "".join(csv_lines(columns, [])).encode()
        if len(table):
            yield csv_rows(_dated(_chosen(table, columns)))


def as_json(tables: Iterable[pa.Table], columns: Sequence[str]) -> Iterator[bytes]:
    """Each job has all its fields, and the value of each expression among `columns`."""
    lead, names = b"[\n", [name for name in columns if name not in JOB_SCHEMA.names]
    for table in filter(len, tables):
        values = [Values.from_arrow(table[value_column(name)]).to_json() for name in names]
        rows = zip(from_table(Job, table), *values, strict=True)
        jobs = (vars(job) | dict(zip(names, own, strict=True)) for job, *own in rows)
        yield lead + b",\n".join(compact_json(job).encode() for job in jobs)
        lead = b",\n"
    yield b"[]\n" if lead == b"[\n" else b"\n]\n"


class _ChunkSink(io.RawIOBase):
    """A file that holds what is written to it until that is drained."""

    def __init__(self) -> None:
        self.written: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.written.append(bytes(data))
        return len(self.written[-1])

    def drain(self) -> bytes:
        written, self.written = self.written, []
        return b"".join(written)


def _stream_through(
    open_writer: Callable[[_ChunkSink, pa.Schema], Any], tables: Iterable[pa.Table]
) -> Iterator[bytes]:
    """Writes tables through an Arrow or Parquet writer, and yields the bytes after each."""
    outlet, rest = _ChunkSink(), iter(tables)
    with open_writer(outlet, (first := next(rest)).schema) as writer:
        for table in filter(len, chain([first], rest)):
            writer.write_table(table)
            yield outlet.drain()
    yield outlet.drain()


def typed_tables(tables: Iterable[pa.Table], columns: Sequence[str]) -> Iterator[pa.Table]:
    """Yields the columns with times as timestamps, and each expression's values in one type.

    That type is known only after the last job, so until then the jobs wait in a temporary file.
    """
    chosen = (_dated(_chosen(table, columns)) for table in tables)
    if not (kinds := {name: set[int]() for name in columns if name not in JOB_SCHEMA.names}):
        yield from chosen
        return
    with tempfile.TemporaryFile() as file:
        first = next(chosen)
        with pa.ipc.new_stream(file, first.schema) as writer:
            for table in chain([first], chosen):
                writer.write_table(table)
                for name, found in kinds.items():
                    found |= kinds_in(table[name])
        file.seek(0)
        for table in chain([first[:0]], map(pa.table, pa.ipc.open_stream(file))):
            for name, found in kinds.items():
                table = with_column(table, name, as_type(table[name], type_for(found)))
            yield table


def as_parquet(tables: Iterable[pa.Table], columns: Sequence[str]) -> Iterator[bytes]:
    writer = partial(pq.ParquetWriter, compression="zstd")
    return _stream_through(writer, typed_tables(tables, columns))


def as_arrow(tables: Iterable[pa.Table], columns: Sequence[str]) -> Iterator[bytes]:
    """Times are epoch seconds, and an expression's value has a `kind`, `number` and `text`."""
    return _stream_through(pa.ipc.new_stream, (_chosen(table, columns) for table in tables))
