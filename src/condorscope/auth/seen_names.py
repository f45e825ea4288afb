"""The logins and groups that a sign-in proxy has named. It gives the server no list of them."""

import threading
from collections.abc import Set

from condorscope.store.records import Records


class SeenNames:
    """Logins, and groups after an @. A request only notes them, and `sync` stores them later."""

    def __init__(self, records: Records) -> None:
        self._records, self._lock = records, threading.Lock()
        self._stored: frozenset[str] = frozenset()
        self._unsaved: frozenset[str] = frozenset()

    def all(self) -> frozenset[str]:
        with self._lock:
            return self._stored | self._unsaved

    def note(self, names: Set[str]) -> None:
        with self._lock:
            self._unsaved |= names - self._stored

    def sync(self) -> None:
        """Stores the new names, and reads those that other servers have seen."""
        saving = self._unsaved
        self._records.save_many(dict.fromkeys(saving, True))
        stored = frozenset(self._records.load())
        with self._lock:
            self._stored, self._unsaved = stored, self._unsaved - saving

    def forget(self, name: str) -> None:
        self._records.save(name, None)
        with self._lock:
            self._stored, self._unsaved = self._stored - {name}, self._unsaved - {name}
