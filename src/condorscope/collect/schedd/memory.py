"""Keeps the expected schedds in the store, so that a restart does not forget one that is down."""

import json
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict, replace

from condorscope.collect.freshness import clock
from condorscope.collect.schedd.roster import RememberedSchedd
from condorscope.model.errors import StoreError
from condorscope.store.records import Records


class ScheddMemory:
    """Loads and saves the schedds of the watched pools. Those of other pools are left alone."""

    def __init__(self, records: Records, pools: Collection[str]) -> None:
        self._records, self._pools = records, set(pools)
        self._saved: dict[str, RememberedSchedd] = {}
        self._is_loaded = False
        # Taken once, so that a time gives the same date at each save.
        self._date_at_zero = time.time() - clock()

    def date_of(self, clock_time: float) -> float:
        return round(self._date_at_zero + clock_time)

    def load(self) -> list[tuple[RememberedSchedd, float | None]]:
        """Returns the stored schedds, each with the clock's time at which it went missing.

        It does so once. While the store fails it returns none, and can be asked again.
        """
        found = []
        with suppress(StoreError):
            for key, value in ({} if self._is_loaded else self._records.load()).items():
                since = value["unlisted_since"]
                schedd = RememberedSchedd(value["name"], tuple(value["pools"]), since)
                if pools := tuple(pool for pool in schedd.pools if pool in self._pools):
                    self._saved[key] = schedd
                    missing_since = since and since - self._date_at_zero
                    found.append((replace(schedd, pools=pools), missing_since))
            self._is_loaded = True
        return found

    def save(self, schedds: Iterable[RememberedSchedd]) -> None:
        """Stores what has changed. After a failure, which the store reports, the next call does."""
        wanted = {json.dumps([schedd.name, *schedd.pools]): schedd for schedd in schedds}
        with suppress(StoreError):
            for key, schedd in wanted.items():
                if self._saved.get(key) != schedd:
                    self._records.save(key, asdict(schedd))
                    self._saved[key] = schedd
            for key in self._saved.keys() - wanted.keys():
                self._records.save(key, None)
                del self._saved[key]
