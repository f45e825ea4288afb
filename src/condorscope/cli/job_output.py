"""Prints the jobs that a search found, and what it could not see."""

import io
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from condorscope.analysis.jobs.search import SearchResult
from condorscope.analysis.pool.completeness import HistoryCompleteness
from condorscope.cli.terminal import note, print_table
from condorscope.model.errors import UserError
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table
from condorscope.model.units import formatting
from condorscope.outputs import job_exports
from condorscope.outputs.job_columns import JobColumn
from condorscope.server_client import ServerClient


class _Inlet(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def job_tables(client: ServerClient, search: Mapping[str, object]) -> Iterator[pa.Table]:
    with client.stream("GET", "/api/v1/jobs.arrow", search) as response:
        reader = pa.ipc.open_stream(io.BufferedReader(_Inlet(response.iter_bytes())))
        yield reader.schema.empty_table()
        yield from map(pa.table, reader)


def warn_of_gaps(history: HistoryCompleteness) -> None:
    if history.store_failure:
        note(f"Nothing new can be stored: {history.store_failure}")
    for line in (*history.behind_in_words, *history.reach_in_words):
        note(line)
    if history.start_in_words:
        note(history.start_in_words)
    for gap in (history.gaps or ())[:5]:
        between = f"between {formatting.date(gap.since)} and {formatting.date(gap.until)}"
        note(f"The history of {gap.schedd} has a gap {between}. {gap.remedy}")
    if history.gap_count > 5:
        note(f"There are {history.gap_count:,} gaps in all.")


def warn_of_what_is_missing(result: SearchResult) -> None:
    if not result.includes_queues:
        note("No server is running, so these are finished jobs only.")
    for source in result.missing:
        note(f"The queued jobs of {source.name} are missing ({source.reason}).")
    if result.unread_jobs:
        unread = formatting.plural(result.unread_jobs, "job")
        note(f"Not searched, as their ads cannot be read: {unread}. Run `condorscope verify`.")
    warn_of_gaps(result.history)


def write_jobs(
    client: ServerClient,
    search: Mapping[str, object],
    parquet: Path | None,
    csv: Sequence[str] | None,
) -> None:
    """Streams all jobs of a search: to a Parquet file, as CSV with those columns, or as JSON."""
    tables = job_tables(client, search)
    if parquet is None:
        body = job_exports.as_csv(tables, csv) if csv else job_exports.as_json(tables)
        sys.stdout.buffer.writelines(body)
        return
    partial = parquet.with_name(f"{parquet.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(job_exports.as_parquet(tables))
        partial.replace(parquet)
    except OSError as error:
        raise UserError(f"Cannot write {parquet}: {error.strerror}.") from None
    finally:
        partial.unlink(missing_ok=True)


def print_job_table(
    client: ServerClient, search: Mapping[str, object], columns: Sequence[JobColumn], found: int
) -> None:
    jobs = [job for table in job_tables(client, search) for job in from_table(Job, table)]
    if jobs:
        headings, cells = zip(*(column.in_local_time(jobs) for column in columns), strict=True)
        numbers = {n for n, column in enumerate(columns) if column.is_number}
        print_table(headings, zip(*cells, strict=True), numbers)
    if found > len(jobs):
        note(f"These are {len(jobs):,} of {found:,} jobs. Use --limit for more.")
    elif not found:
        note("No job matches.")
