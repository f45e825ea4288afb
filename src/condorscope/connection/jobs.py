"""Streams the jobs of a search from the routes, as Arrow tables."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from condorscope.connection.target import Target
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
    """Yields an empty table with the schema, and then the jobs a part at a time."""
    with client.stream("GET", "/api/v1/jobs.arrow", search) as response:
        reader = pa.ipc.open_stream(io.BufferedReader(_Inlet(response.iter_bytes())))
        yield reader.schema.empty_table()
        yield from map(pa.table, reader)


def schedd_filter(target: Target, client: ServerClient) -> dict[str, list[str]]:
    """The parameter that narrows a search to the target's schedds, unless no others were read."""
    return {} if client.reads_the_pool else {"schedd": list(target.schedds)}
