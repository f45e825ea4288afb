"""Keeps small JSON values in OpenSearch."""

import time
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from condorscope.store.opensearch.database import OpenSearchDatabase
from condorscope.store.records import Leases, Records

_LEASE = "lease"


class OpenSearchRecords(Records):
    """Implements `Records` on the documents of one kind in the state index."""

    def __init__(self, database: OpenSearchDatabase, kind: str) -> None:
        self._database, self.stored_kind = database, f"note {kind}"

    def load(self) -> dict[str, Any]:
        self._database.ready()
        return self._database.state.all(self.stored_kind)

    def save(self, key: str, value: Any) -> None:
        self.save_many({key: value})

    def save_many(self, values: Mapping[str, Any]) -> None:
        state = self._database.state
        if writes := [state.action_for(self.stored_kind, *pair) for pair in values.items()]:
            with self._database.writing():
                self._database.client.write(writes)


class OpenSearchLeases(Leases):
    """Implements `Leases` with writes that fail if the document changed since it was read."""

    is_shared = True

    def __init__(self, database: OpenSearchDatabase) -> None:
        self._database = database

    def claim(self, name: str, seconds: float) -> bool:
        client, state, own = self._database.ready(), self._database.state, self._database.writer
        write = state.action_for(_LEASE, name, {"holder": own, "until": time.time() + seconds})
        where = {"index": write.index_name, "id": write.id}
        found = client.api.get(**where, ignore=HTTPStatus.NOT_FOUND)
        unchanged = {"op_type": "create"}
        if found.get("found"):
            lease = found["_source"]["value"]
            if lease["holder"] != own and lease["until"] > time.time():
                return False
            unchanged = {"if_seq_no": found["_seq_no"], "if_primary_term": found["_primary_term"]}
        answer = client.api.index(
            **where, body=write.document, ignore=HTTPStatus.CONFLICT, **unchanged
        )
        return "error" not in answer

    def held(self) -> set[str]:
        self._database.ready()
        leases = self._database.state.all(_LEASE)
        return {name for name, lease in leases.items() if lease["until"] > time.time()}
