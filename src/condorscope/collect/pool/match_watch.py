"""Keeps one pool's slot ads and limits at hand, so that `why` need not wait for them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice

from condorscope.collect.freshness import Source, clock
from condorscope.collect.polling import SourcePoller, rest_after
from condorscope.collect.pool.match_reads import (
    NegotiatorLimits,
    SlotAds,
    read_limits,
    read_slot_ads,
    read_update_interval,
)
from condorscope.collect.snapshot import PoolState
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import SourceError
from condorscope.runtime.loop import Loop
from condorscope.runtime.workers import Lane

_SHARE_OF_TIME = 0.05
_MOST_WANTED = 400
_LONGEST_PAUSE = _INTERVAL_SECONDS = 600.0


def _pause_after(seconds: float) -> float:
    return rest_after(seconds, _SHARE_OF_TIME, _LONGEST_PAUSE)


class MatchWatch:
    """Reads one pool's slot ads and its negotiator's limits, each in a loop."""

    def __init__(
        self, poller: SourcePoller, pool: Callable[[], PoolState], changed: Callable[[], None]
    ) -> None:
        self._poller, self._pool, self._changed = poller, pool, changed
        self.slot_ads: Source[SlotAds] = Source()
        self.limits: Source[NegotiatorLimits] = Source()
        self.update_interval: float | None = None
        # Slot attributes that jobs have been found to name.
        self.wanted: set[str] = set()
        self._interval_due = 0.0
        self.loops = (
            Loop("slot ads", self._read_slot_ads, poller.settings.interval),
            Loop("limits", self._read_limits, poller.settings.trend_step),
        )

    def want(self, names: Iterable[str]) -> None:
        """Has those slot attributes read too from now on, since some job refers to them."""
        if more := set(islice(set(names) - self.wanted, _MOST_WANTED - len(self.wanted))):
            self.wanted = self.wanted | more
            # Until they are at hand, each answer that needs one asks the collector for it.
            if not self.slot_ads.last or more - self.slot_ads.last.value.asked:
                self.loops[0].wake()

    def _read_slot_ads(self) -> float | None:
        pool, now = self._pool(), clock()
        collector = pool.answering_collector(now)
        if not pool.fresh_slots(now) or collector is None:
            return 0.3 if pool.ads.starting else None
        if self._poller.is_settled(self.slot_ads):
            return None
        own = pool.ads.last.value.collector if pool.ads.last else None
        if now >= self._interval_due and own and own.address:
            with suppress(SourceError):
                self.update_interval = self._poller.workers.call(
                    read_update_interval,
                    self._poller.plan.access,
                    own.address,
                    pool.name,
                    deadline=self._poller.settings.query_deadline,
                    lane=Lane.BULK,
                ).value
            self._interval_due = now + _INTERVAL_SECONDS
        self.slot_ads = self._poller.ask(
            self.slot_ads,
            read_slot_ads,
            collector,
            sorted(self.wanted),
            pause_after=_pause_after,
            lane=Lane.BULK,
        )
        self._changed()
        return max(self._poller.settings.interval, _pause_after(self.slot_ads.query_seconds or 0))

    def _read_limits(self) -> float | None:
        pool, step = self._pool(), self._poller.settings.trend_step
        if not (reading := pool.ads.fresh(clock())):
            return 0.3 if pool.ads.starting else None
        newest = sorted(reading.value.negotiators, key=lambda n: -(n.daemon.heard_at or 0))
        if address := next((n.daemon.address for n in newest if n.daemon.address), None):
            # A negotiator answers only between its cycles, which can take minutes.
            self.limits = self._poller.ask(
                self.limits,
                read_limits,
                address,
                pool.name,
                pause_after=lambda _: step,
                lane=Lane.FAILING,
            )
        else:
            self.limits = self.limits.failed(Failure(Cause.NOT_ADVERTISED))
        self._changed()
        return None
