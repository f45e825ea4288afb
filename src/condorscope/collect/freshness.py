"""A source's last answer, and whether it may still be shown. That is judged at each use.

`derived` keeps what is worked out from an answer with that answer.
"""

import itertools
import math
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Generic, TypeVar

from cachetools import FIFOCache

from condorscope.model.causes import Cause, Failure

T = TypeVar("T")
R = TypeVar("R")
_serial_numbers = itertools.count()
_deriving = threading.Lock()
# Readers still use one snapshot while the next is prepared.
_VERSIONS_KEPT = 3


def clock() -> float:
    """Seconds on a clock that never jumps with the date, and runs on while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class SourceState(StrEnum):
    """A source is stale when its last answer is too old, and down if it failed or is starting."""

    FRESH = "fresh"
    STALE = "stale"
    DOWN = "down"


@dataclass(frozen=True, eq=False)
class Reading(Generic[T]):
    """One answer of a source. It may be shown for `good_for` seconds after it was received."""

    value: T
    as_of: float | None
    good_for: float
    # How long it took to read.
    seconds: float = 0.0
    received: float = field(default_factory=clock)
    serial: int = field(default_factory=lambda: next(_serial_numbers))
    derived: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def age(self, now: float) -> float | None:
        """Seconds since it was received, or None for a dump, which is shown with its own date."""
        return None if math.isinf(self.good_for) else max(0.0, now - self.received)


@dataclass(frozen=True)
class Source(Generic[T]):
    """What is known of one thing that is read again and again: its last answer, or failure."""

    last: Reading[T] | None = None
    failure: Failure | None = field(default=Failure(Cause.STARTING))
    failing_since: float | None = field(default_factory=time.time)
    query_seconds: float | None = None

    def answered(self, reading: Reading[T], seconds: float) -> "Source[T]":
        return Source(reading, None, None, seconds)

    def failed(self, failure: Failure, seconds: float | None = None) -> "Source[T]":
        since = self.failing_since or time.time()
        return replace(self, failure=failure, failing_since=since, query_seconds=seconds)

    @property
    def starting(self) -> bool:
        return self.failure is not None and self.failure.cause is Cause.STARTING

    def state(self, now: float) -> SourceState:
        if self.failure is not None or self.last is None:
            return SourceState.DOWN
        return (
            SourceState.STALE
            if now - self.last.received > self.last.good_for
            else SourceState.FRESH
        )

    def fresh(self, now: float) -> Reading[T] | None:
        """The last answer if it may be shown now, and otherwise None."""
        return self.last if self.state(now) is SourceState.FRESH else None


class _Once:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.results: list[Any] = []


def derived(
    readings: Sequence[Reading[Any]], key: Hashable, compute: Callable[[], R], version: Hashable = 0
) -> R:
    """Computes something from some readings once, however many ask at the same time.

    The result is kept with the first reading, and goes with it. A change in another reading, or in
    `version`, has it computed anew. Only the last few versions are kept, but every key is.
    """
    if not readings:
        return compute()
    with _deriving:
        if (own := (key, len(readings))) not in readings[0].derived:
            readings[0].derived[own] = FIFOCache(_VERSIONS_KEPT)
        serials = (version, *(reading.serial for reading in readings))
        once = readings[0].derived[own].setdefault(serials, _Once())
    with once.lock:
        if not once.results:
            once.results.append(compute())
    result: R = once.results[0]
    return result
