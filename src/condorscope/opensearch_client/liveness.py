"""Tells a frozen server from a slow request, so that nothing waits long for the former."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

from condorscope.model.causes import Failure
from condorscope.model.errors import StoreError

T = TypeVar("T")

# A request that has waited so long has the server pinged, and again after each answer.
_PATIENCE_SECONDS = 1.0
# How long a request gives a new ping to find that a silent server is back.
_RECHECK_SECONDS = 0.25


def _in_background(function: Callable[[], T]) -> Future[T]:
    """Runs a function on a thread that nothing joins. An executor would wait for it at exit."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="opensearch request", daemon=True).start()
    return future


class Liveness:
    """Knows whether a server answers at all. `ping` returns why it does not, or None if it does."""

    def __init__(self, ping: Callable[[], Failure | None]) -> None:
        # Why the last ping got no answer, if it got none.
        self.failure: Failure | None = None
        self._ping, self._lock = ping, threading.Lock()
        self._latest: tuple[Future[None], float] | None = None

    def _record_ping(self) -> None:
        self.failure = self._ping()

    def _pinging(self) -> tuple[Future[None], float]:
        """Returns the ping that is under way and when it began, after starting one if none is."""
        with self._lock:
            if self._latest is None or self._latest[0].done():
                self._latest = _in_background(self._record_ping), time.monotonic()
            return self._latest

    def check(self) -> None:
        """Pings the server, and returns once `failure` is up to date."""
        self._pinging()[0].result()

    def require(self) -> None:
        """Raises StoreError, almost at once, if the server was silent and still is."""
        if self.failure:
            ping, started = self._pinging()
            wait([ping], max(0, started + _RECHECK_SECONDS - time.monotonic()))
        if failure := self.failure:
            raise StoreError(failure)

    def call(self, request: Callable[[], T]) -> T:
        """Makes a request, and gives it up with StoreError once a ping gets no answer either."""
        answer: Future[Any] = _in_background(request)
        while not wait([answer], _PATIENCE_SECONDS).done:
            if not self.failure:
                wait([answer, self._pinging()[0]], return_when=FIRST_COMPLETED)
            if (failure := self.failure) and not answer.done():
                raise StoreError(failure)
        result: T = answer.result()
        return result
