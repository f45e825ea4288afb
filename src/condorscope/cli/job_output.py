"""Prints the jobs that a search found, and what it could not see."""

import re
import sys
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from condorscope.analysis.pool.completeness import HistoryCompleteness
from condorscope.cli.terminal import note, print_table
from condorscope.connection.jobs import job_tables
from condorscope.model.ads.values import Values, value_column
from condorscope.model.errors import UserError
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table
from condorscope.outputs import job_exports
from condorscope.outputs.job_columns import JobColumn
from condorscope.server_client import ServerClient


def note_shortfalls(lines: Sequence[str], history: HistoryCompleteness | None) -> None:
    """Says what a result lacks, and how far back the schedds' histories reach if they were read."""
    for line in dict.fromkeys((*lines, *(history.reach_in_words if history else ()))):
        note(line)


def write_jobs(
    client: ServerClient,
    search: Mapping[str, object],
    parquet: Path | None,
    as_csv: bool,
    columns: Sequence[str],
) -> None:
    """Streams all jobs of a search: to a Parquet file or as CSV with these columns, or as JSON."""
    tables = job_tables(client, search)
    if parquet is None:
        body = (job_exports.as_csv if as_csv else job_exports.as_json)(tables, columns)
        sys.stdout.buffer.writelines(body)
        return
    partial = parquet.with_name(f"{parquet.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(job_exports.as_parquet(tables, columns))
        partial.replace(parquet)
    except OSError as error:
        raise UserError(f"Cannot write {parquet}: {error.strerror}.") from None
    finally:
        partial.unlink(missing_ok=True)


def print_job_table(
    client: ServerClient,
    search: Mapping[str, object],
    columns: Sequence[JobColumn],
    found: int | None,
) -> None:
    """Prints a search's jobs. `found` is None if only the newest were read, and so not counted."""
    table = pa.concat_tables(job_tables(client, search))
    jobs = from_table(Job, table)

    def heading_and_cells(column: JobColumn) -> tuple[str, list[str]]:
        if column.is_field:
            return column.in_local_time(jobs)
        values = Values.from_arrow(table[value_column(column.name)]).to_json()
        if not any(value is not None for value in values):
            note(f"{column.name} is undefined in each of these jobs.")
        return column.title, list(map(column.write, values))

    if jobs:
        headings, cells = zip(*map(heading_and_cells, columns), strict=True)
        numbers = {n for n, column in enumerate(columns) if column.is_number}
        print_table(headings, zip(*cells, strict=True), numbers)
    if found is None:
        note(f"These are the newest {len(jobs):,} jobs. Use --limit for more, or --count.")
    elif found > len(jobs):
        note(f"These are {len(jobs):,} of {found:,} jobs. Use --limit for more.")
    elif not found:
        note(f"No job matches.{hint_on_quotes(str(search.get('constraint') or ''))}")


def hint_on_quotes(constraint: str) -> str:
    """A sentence for a constraint that matched nothing, if it may lack the quotes around a text."""
    bare = re.search(r"==\s*(?!true|false)([a-z]\w*)", constraint)
    return f' If {bare[1]} is text and no attribute, write it as "{bare[1]}".' if bare else ""
