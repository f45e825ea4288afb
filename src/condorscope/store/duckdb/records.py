"""Keeps small JSON values in the embedded store."""

import json
from typing import Any

from condorscope.store.duckdb.database import Database
from condorscope.store.records import Records


class DuckDbRecords(Records):
    """Implements `Records` on the rows of one kind in the table `notes`."""

    def __init__(self, database: Database, kind: str) -> None:
        self._database, self._kind = database, kind

    def load(self) -> dict[str, Any]:
        with self._database.reading() as session:
            rows = session.rows("SELECT key, value FROM notes WHERE kind = ?", [self._kind])
        return {key: json.loads(value) for key, value in rows}

    def save(self, key: str, value: Any) -> None:
        with self._database.writing() as session:
            session.run("DELETE FROM notes WHERE (kind, key) = (?, ?)", [self._kind, key])
            if value is not None:
                row = [self._kind, key, json.dumps(value)]
                session.run("INSERT INTO notes VALUES (?, ?, ?)", row)
