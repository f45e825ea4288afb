"""Reads one pool through whichever of its collectors answers."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from condorscope.collect.freshness import Reading, Source, clock
from condorscope.collect.polling import SourcePoller, log_change, rest_after
from condorscope.collect.pool.reads import CollectorReading, PoolReading, read_collector, read_pool
from condorscope.model.causes import Cause, Failure
from condorscope.runtime.loop import Loop
from condorscope.settings.sections.pools import PoolSettings

# A startd's default time between updates, and a little more.
REFILL_SECONDS = 330
# A read this short burdens nobody. A longer one is given at most this share of the time.
_TRIFLING_SECONDS, _SHARE_OF_TIME = 3.0, 0.15
_LONGEST_PAUSE = 120.0


def _pause_after(seconds: float) -> float:
    return rest_after(seconds, _SHARE_OF_TIME, _LONGEST_PAUSE, _TRIFLING_SECONDS)


class PoolWatch:
    """Reads one collector in full, and only checks the others until that one fails or hangs.

    A large pool is read less often, and its collector is checked in between.
    """

    def __init__(
        self, pool: PoolSettings, poller: SourcePoller, changed: Callable[["PoolWatch"], None]
    ) -> None:
        self.name = pool.name
        self.ads: Source[PoolReading] = Source()
        self.collectors: dict[str, Source[CollectorReading]] = {
            collector: Source() for collector in pool.collectors
        }
        # The newest answer, even from a collector that is still filling up.
        self.latest: PoolReading | None = None
        self._poller, self._changed = poller, changed
        self._lock = threading.Lock()
        self._active = pool.collectors[0]
        self._read_started: dict[str, float] = {}
        self._read_failures: dict[str, Failure] = {}
        interval = poller.settings.interval
        self.loops = {
            collector: Loop(f"collector {collector}", partial(self._step, collector), interval)
            for collector in pool.collectors
        }

    def _step(self, collector: str) -> None:
        if self._poller.is_settled(self.ads):
            return
        if self._active_is_in_trouble() or (collector == self._active and self._is_due()):
            self._read(collector)
        else:
            self._greet(collector)
        self._changed(self)

    def _is_due(self) -> bool:
        last = self.ads.last
        return last is None or clock() - last.received >= _pause_after(last.seconds)

    def _greet(self, collector: str) -> None:
        # No greeting is sent during a reading in full, so this one has to outlast the next.
        read = self.ads.last.seconds if self.ads.last else 0
        pause = 2 * read if read > _TRIFLING_SECONDS else 0
        known = self.collectors[collector]
        greeted = self._poller.ask(known, read_collector, collector, pause_after=lambda _: pause)
        with self._lock:
            self._read_failures.pop(collector, None)
            self._set_collector(collector, greeted)
            if greeted.failure and collector == self._active:
                self._fail_over(collector, greeted.failure, greeted.query_seconds or 0)

    def _active_is_in_trouble(self) -> bool:
        started = self._read_started.get(self._active)
        hangs = started is not None and clock() - started > self._poller.patience(self.ads)
        return hangs or self._active in self._read_failures

    def _read(self, collector: str) -> None:
        self._read_started[collector] = clock()
        known = self.collectors[collector]
        basis = replace(self.ads, failure=known.failure, failing_since=known.failing_since)
        gauges, naming = self._poller.gauges("slots"), self._poller.intake.naming
        answer = self._poller.ask(
            basis, read_pool, collector, gauges, naming, pause_after=_pause_after
        )
        with self._lock:
            del self._read_started[collector]
            failure, seconds = answer.failure, answer.query_seconds or 0
            if failure:
                self._set_collector(collector, known.failed(failure, seconds))
            elif reading := answer.last:
                own = CollectorReading(reading.as_of, reading.value.collector)
                greeting = Reading(own, reading.as_of, reading.good_for)
                self._set_collector(collector, known.answered(greeting, seconds))
                self.latest = reading.value
                failure = _still_filling(self.ads.last, reading)
            if failure:
                self._fail_over(collector, failure, seconds)
            else:
                self._read_failures.pop(collector, None)
                self.ads, self._active = answer, collector

    def _fail_over(self, collector: str, failure: Failure, seconds: float) -> None:
        is_news = collector not in self._read_failures
        self._read_failures[collector] = failure
        if len(self._read_failures) == len(self.collectors):
            self.ads = self.ads.failed(self._read_failures[self._active], seconds)
        elif is_news and collector == self._active:
            for other, loop in self.loops.items():
                if other != collector:
                    loop.wake()

    def _set_collector(self, collector: str, source: Source[CollectorReading]) -> None:
        log_change(f"Collector {collector}", self.collectors[collector], source)
        self.collectors = {**self.collectors, collector: source}


def _still_filling(
    before: Reading[PoolReading] | None, now: Reading[PoolReading]
) -> Failure | None:
    """Tells a restarted collector, which answers at once with the few ads that it has so far."""
    if before is None or now.value.startds >= before.value.startds:
        return None
    if now.as_of is None or before.as_of is None or before.value.collector is None:
        return None
    earlier_start = before.value.collector.started_at
    # It takes a moment to publish its own ad, too.
    start = now.value.collector.started_at if now.value.collector else before.as_of
    if start is None or earlier_start is None or abs(start - earlier_start) <= 2:
        return None
    if now.as_of - start > REFILL_SECONDS:
        return None
    return Failure(
        Cause.REFILLING, f"it has heard from {now.value.startds} of {before.value.startds} startds"
    )
