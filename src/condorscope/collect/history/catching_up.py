"""Lets a reading of a queue wait for the history, which has the jobs that the queue has lost.

A schedd writes a job to its history before it drops it from the queue. So a pass that began after
the queue was read has stored every job that the reading lacks.
"""

import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple


class _LastPass(NamedTuple):
    began: float
    # Begins another.
    wake: Callable[[], None]


class HistoryPasses:
    """For each schedd whose history is being followed, when its last whole pass began."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._followed: dict[str, _LastPass] = {}

    def passed(self, schedd: str, began: float, wake: Callable[[], None]) -> None:
        """Notes a pass that succeeded. `wake` begins another."""
        with self._changed:
            self._followed[schedd] = _LastPass(began, wake)
            self._changed.notify_all()

    def forget(self, schedd: str) -> None:
        """Has nobody wait for a history that fails. Answers say by themselves that it is behind."""
        with self._changed:
            self._followed.pop(schedd, None)
            self._changed.notify_all()

    def catch_up(self, read_at: Mapping[str, float], seconds: float) -> set[str]:
        """Waits for passes that begin after each schedd's time. Returns those that were late."""

        def behind() -> set[str]:
            followed = read_at.keys() & self._followed.keys()
            return {name for name in followed if self._followed[name].began < read_at[name]}

        with self._changed:
            for name in behind():
                self._followed[name].wake()
            self._changed.wait_for(lambda: not behind(), seconds)
            return behind()
