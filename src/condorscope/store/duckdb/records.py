"""Keeps small JSON values in the embedded store."""

import json
import time
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from condorscope.store.duckdb.database import Database
from condorscope.store.records import Leases, Records


class DuckDbRecords(Records):
    """Implements `Records` on the rows of one kind in the table `notes`."""

    def __init__(self, database: Database, kind: str) -> None:
        self._database, self._kind = database, kind

    def load(self) -> dict[str, Any]:
        with self._database.reading() as session:
            rows = session.rows("SELECT key, value FROM notes WHERE kind = ?", [self._kind])
        return {key: json.loads(value) for key, value in rows}

    def save(self, key: str, value: Any) -> None:
        self.save_many({key: value})

    def save_many(self, values: Mapping[str, Any]) -> None:
        if not values:
            return
        written = [None if value is None else json.dumps(value) for value in values.values()]
        new = pa.table({"key": list(values), "value": pa.array(written, pa.string())})
        with self._database.writing() as session:
            replaced = "DELETE FROM notes WHERE kind = ? AND key IN (SELECT key FROM new_notes)"
            session.run(replaced, [self._kind], new_notes=new)
            added = "INSERT INTO notes SELECT ?, key, value FROM new_notes WHERE value IS NOT NULL"
            session.run(added, [self._kind])


class SoleLeases(Leases):
    """Implements `Leases` for a store that only one process can have open."""

    is_shared = False

    def __init__(self) -> None:
        self._ends: dict[str, float] = {}

    def claim(self, name: str, seconds: float) -> bool:
        self._ends[name] = time.time() + seconds
        return True

    def held(self) -> set[str]:
        return {name for name, end in list(self._ends.items()) if end > time.time()}
