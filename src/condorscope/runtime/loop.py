"""Runs a step again and again, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)


class Loop:
    """Runs a step at a fixed rate, on a thread of its own. A step may return another wait."""

    def __init__(self, name: str, step: Callable[[], float | None], interval: float) -> None:
        self._step, self._interval = step, interval
        self._woken = threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopped = True
        self.wake()

    def _run(self) -> None:
        last_fault: type[Exception] | None = None
        while not self._stopped:
            started, wait = time.monotonic(), None
            try:
                wait, last_fault = self._step(), None
            except Exception as fault:
                # At a shutdown, what the step was using is closed under it.
                if not self._stopped and type(fault) is not last_fault:
                    log.exception("%s failed; its figures will turn stale", self._thread.name)
                last_fault = type(fault)
            if self._woken.wait(max(0, started + (wait or self._interval) - time.monotonic())):
                self._woken.clear()
