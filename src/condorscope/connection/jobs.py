"""Streams the jobs of a search from the routes, as Arrow tables."""

import io
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import pyarrow as pa

from condorscope.analysis.jobs.search import JobSearch
from condorscope.analysis.terms import expressions_of
from condorscope.collect.once.scope import ReadScope, search_scope
from condorscope.connection.target import Target
from condorscope.model.ads.values import value_column
from condorscope.model.jobs.job import JOB_SCHEMA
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


def job_tables(client: ServerClient, search: Mapping[str, Any]) -> Iterator[pa.Table]:
    """Yields an empty table with the schema, and then the jobs a part at a time.

    Each has all fields, and a `value_column` for each expression among the search's `columns`.
    """
    values = [name for name in search.get("columns") or () if name not in JOB_SCHEMA.names]
    names = [*JOB_SCHEMA.names, *map(value_column, values)]
    asked = {**search, "columns": [",".join(JOB_SCHEMA.names), *values] if values else None}
    with client.stream("GET", "/api/v1/jobs.arrow", asked) as response:
        reader = pa.ipc.open_stream(io.BufferedReader(_Inlet(response.iter_bytes())))
        for table in chain([reader.schema.empty_table()], map(pa.table, reader)):
            yield table.rename_columns(names) if values else table


def schedd_filter(target: Target, client: ServerClient) -> dict[str, list[str]]:
    """The parameter that narrows a search to the target's schedds, unless no others were read."""
    return {} if client.reads_the_pool else {"schedd": list(target.schedds)}


def scope_of(search: JobSearch) -> ReadScope:
    """What of the pool a search needs, where no server is asked. Raises UsageError."""
    values = expressions_of(search.parsed(environment=True)[2])
    return search_scope(search.constraint, search.since, search.until, values)
