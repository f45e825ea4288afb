"""Any number of jobs as a stream of bytes, a table at a time."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from condorscope.model.jobs.job import JOB_SCHEMA, Job
from condorscope.model.rows import from_table, with_dates
from condorscope.outputs.exports import compact_json, csv_lines


def as_csv(tables: Iterable[pa.Table], columns: Sequence[str]) -> Iterator[bytes]:
    for number, table in enumerate(tables):
        rows = ([getattr(job, name) for name in columns] for job in from_table(Job, table))
        lines = list(csv_lines(columns, rows))
        yield "".join(lines[1:] if number else lines).encode()


def as_json(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    lead = b"[\n"
    for table in filter(len, tables):
        jobs = (compact_json(job).encode() for job in from_table(Job, table))
        yield lead + b",\n".join(jobs)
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
    open_writer: Callable[[_ChunkSink], Any], tables: Iterable[pa.Table]
) -> Iterator[bytes]:
    """Writes tables through an Arrow or Parquet writer, and yields the bytes after each."""
    outlet = _ChunkSink()
    with open_writer(outlet) as writer:
        for table in filter(len, tables):
            writer.write_table(table)
            yield outlet.drain()
    yield outlet.drain()


def as_parquet(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    schema = with_dates(Job, JOB_SCHEMA.empty_table()).schema
    dated = (with_dates(Job, table) for table in tables)
    return _stream_through(
        lambda outlet: pq.ParquetWriter(outlet, schema, compression="zstd"), dated
    )


def as_arrow(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    return _stream_through(lambda outlet: pa.ipc.new_stream(outlet, JOB_SCHEMA), tables)
