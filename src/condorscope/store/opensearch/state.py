"""The index of small documents: cursors, gaps, counters, runs of DAGs and records."""

from collections.abc import Iterable
from typing import Any

from condorscope.opensearch_client.client import OpenSearchClient
from condorscope.opensearch_client.documents import BulkAction, Json, document_id
from condorscope.store.opensearch.filters import all_of, bounded, equal


class StateIndex:
    """Keeps JSON values by kind and key."""

    def __init__(self, client: OpenSearchClient, index: str) -> None:
        self._client, self._index = client, index

    def action_for(self, kind: str, key: str, value: Any, at: float | None = None) -> BulkAction:
        """Returns the write that stores a value, or deletes it if None. Retention goes by `at`."""
        if value is None:
            return BulkAction("delete", self._index, document_id(kind, key))
        document = {"kind": kind, "key": key, "value": value, "at": at}
        return BulkAction("index", self._index, document_id(kind, key), document)

    def put(self, kind: str, key: str, value: Any, at: float | None = None) -> None:
        self._client.write([self.action_for(kind, key, value, at)])

    def _read(self, query: Json) -> dict[str, Any]:
        return {d["key"]: d["value"] for d in self._client.documents(self._index, query)}

    def all(self, kind: str, since: float | None = None) -> dict[str, Any]:
        return self._read(all_of(equal("kind", kind), bounded("at", gte=since)))

    def some(self, kind: str, keys: Iterable[str]) -> dict[str, Any]:
        return self._read({"ids": {"values": [document_id(kind, key) for key in keys]}})

    def get(self, kind: str, key: str) -> Any:
        return self.some(kind, [key]).get(key)

    def delete_before(self, limit: float) -> None:
        self._client.delete_matching(self._index, bounded("at", lt=limit))
