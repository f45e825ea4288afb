"""Shares answers that cost a daemon much, so that many readers cost it little more than one."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import TLRUCache

T = TypeVar("T")
_KEPT_FOR_COST, _LONGEST_SECONDS, _MOST_ANSWERS = 10, 300, 64


class CostlyAnswers(Generic[T]):
    """Works out one answer at a time, and keeps each for ten times as long as it took."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answers: TLRUCache[Hashable, tuple[T, float], float] = TLRUCache(
            _MOST_ANSWERS, lambda key, answer, now: now + answer[1]
        )

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            if (known := self._answers.get(key)) is None:
                started = time.monotonic()
                answer = compute()
                good_for = min(_KEPT_FOR_COST * (time.monotonic() - started), _LONGEST_SECONDS)
                known = self._answers[key] = answer, good_for
            return known[0]
