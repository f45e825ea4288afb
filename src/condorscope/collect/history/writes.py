"""Stores many schedds' passes in one transaction, since most of a small write's cost is fixed."""

import threading
import time
from concurrent.futures import Future

from condorscope.store.history import JobWrite
from condorscope.store.store import Store

# With fewer histories than this, each is written at once.
_MANY_STREAMS = 16
_GATHER_SECONDS = 3.0
# A write of so many records is worth its own transaction, and its history is in a hurry.
_LARGE_WRITE = 1000


class GatheredWrites:
    """Gathers small writes for a few seconds when there are many histories, and stores them."""

    def __init__(self, store: Store) -> None:
        self.store, self._lock = store, threading.Lock()
        self._streams: set[object] = set()
        self._waiting: list[tuple[JobWrite, Future[None]]] = []

    def write(self, write: JobWrite) -> None:
        """Returns once the write is stored, and raises if it is not."""
        size, done = len(write.batch.jobs) + len(write.batch.attempts), Future[None]()
        with self._lock:
            self._streams.update([write.progress.stream] if write.progress else [])
            is_alone = len(self._streams) < _MANY_STREAMS or size >= _LARGE_WRITE
            is_first = not self._waiting
            self._waiting += [] if is_alone else [(write, done)]
        if is_alone:
            return self.store.history.write_together([write])
        if is_first:
            time.sleep(_GATHER_SECONDS)
            with self._lock:
                gathered, self._waiting = self._waiting, []
            self._store_all(gathered)
        return done.result()

    def _store_all(self, gathered: list[tuple[JobWrite, Future[None]]]) -> None:
        try:
            self.store.history.write_together([write for write, _ in gathered])
        except Exception as error:
            if len(gathered) == 1:
                return gathered[0][1].set_exception(error)
            # One that cannot be stored must not hold up the rest.
            for one in gathered:
                self._store_all([one])
        else:
            for _, done in gathered:
                done.set_result(None)
