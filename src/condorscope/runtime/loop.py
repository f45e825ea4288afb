"""Runs a step again and again, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

# Short, since service managers kill a server that takes long to end, Docker after 10 s.
_STOP_SECONDS = 2

log = logging.getLogger(__name__)


class ShuttingDown(Exception):
    """What a step was waiting for has been closed. A loop passes over this without a log line."""


class Loop:
    """Calls `step` every `interval` seconds, counted from start to start.

    A step may return the seconds to use in place of `interval` this once. If it raises, the
    fault is logged and the loop goes on.
    """

    def __init__(self, name: str, step: Callable[[], float | None], interval: float) -> None:
        self._step, self._interval = step, interval
        self._woken = threading.Event()
        self._stop_requested = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """Runs the next step now, or as soon as the present one ends."""
        self._woken.set()

    def request_stop(self) -> None:
        """Lets no further step begin. It does not wait, so it is safe while holding a lock."""
        self._stop_requested = True
        self.wake()

    def stop(self, seconds: float = _STOP_SECONDS) -> None:
        """Stops the loop, and waits at most `seconds` for a running step to end.

        The caller must hold no lock that the step takes. A step may stop its own loop.
        """
        self.request_stop()
        if self.is_running and self._thread is not threading.current_thread():
            self._thread.join(seconds)
            if self.is_running:
                log.info("No longer waiting for the loop %r to end its step", self._thread.name)

    def _run(self) -> None:
        last_fault: type[Exception] | None = None
        # `top -H` then shows what each loop costs.
        with suppress(OSError):
            Path("/proc/thread-self/comm").write_bytes(self._thread.name.encode("ascii", "replace"))
        while not self._stop_requested:
            started, wait = time.monotonic(), None
            try:
                wait, last_fault = self._step(), None
            except ShuttingDown:
                pass
            except Exception as fault:
                # A step that outlasts `stop` finds what it uses closed, which is not news.
                if not self._stop_requested and type(fault) is not last_fault:
                    log.exception("%s failed; its figures will turn stale", self._thread.name)
                last_fault = type(fault)
            if self._woken.wait(max(0, started + (wait or self._interval) - time.monotonic())):
                self._woken.clear()


def stop_all(loops: Collection[Loop], seconds: float = _STOP_SECONDS) -> None:
    """Stops the loops together, and waits at most `seconds` in all for their steps to end."""
    for loop in loops:
        loop.request_stop()
    deadline = time.monotonic() + seconds
    for loop in loops:
        loop.stop(max(0, deadline - time.monotonic()))
