"""Keeps small JSON values in OpenSearch."""

from typing import Any

from condorscope.store.opensearch.database import OpenSearchDatabase
from condorscope.store.records import Records


class OpenSearchRecords(Records):
    """Implements `Records` on the documents of one kind in the state index."""

    def __init__(self, database: OpenSearchDatabase, kind: str) -> None:
        self._database, self.stored_kind = database, f"note {kind}"

    def load(self) -> dict[str, Any]:
        self._database.ready()
        return self._database.state.all(self.stored_kind)

    def save(self, key: str, value: Any) -> None:
        with self._database.writing():
            self._database.state.put(self.stored_kind, key, value)
