"""Follows one schedd's job or epoch history, as often as its job rate calls for."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from condorscope.collect.freshness import Reading, Source, clock
from condorscope.collect.history.passes import HistoryFollower, PassResult
from condorscope.collect.history.through_agent import read_through_agent
from condorscope.collect.history.writes import GatheredWrites
from condorscope.collect.polling import STALE_AFTER_INTERVALS, SourcePoller, log_change
from condorscope.collect.snapshot import HistoryReading
from condorscope.model.causes import Cause
from condorscope.model.errors import Forbidden, NotFound, SourceError, StoreError
from condorscope.model.history import HistoryKind
from condorscope.runtime.loop import Loop
from condorscope.runtime.workers import Lane
from condorscope.sources.htcondor.pool_access import HistoryLimits, ScheddAddress
from condorscope.store.history import HistoryStream

_LOOK_AGAIN_SECONDS = 600
_SHORTEST_WAIT = 0.25
# A pass is due once this share of what one can reach has piled up.
_SAFE_SHARE = 0.2

log = logging.getLogger(__name__)


def next_wait(interval: float, result: PassResult, seconds: float, limits: HistoryLimits) -> float:
    """Returns the wait before the next pass. The result's records piled up in `seconds`."""
    share = max(result.new_records / limits.scanned_records, result.text_bytes / limits.kept_bytes)
    if not result.new_records:
        return interval
    return min(interval, max(_SHORTEST_WAIT, seconds * _SAFE_SHARE / share))


class HistoryWatch:
    """Follows one history on a loop: by its files if it can, or else by an agent or by queries.

    `whereabouts` returns the schedd's pool, and its address unless it is down.
    """

    def __init__(
        self,
        name: str,
        kind: HistoryKind,
        whereabouts: Callable[[], tuple[str, ScheddAddress | None]],
        poller: SourcePoller,
        writes: GatheredWrites,
        changed: Callable[[], None],
    ) -> None:
        self.source: Source[HistoryReading] = Source()
        self._name, self._kind, self._whereabouts = name, kind, whereabouts
        self._poller, self._writes, self._changed = poller, writes, changed
        history = poller.settings.history
        named = history.files if kind is HistoryKind.JOBS else history.epoch_files
        self._named_file = self._file = named.get(name)
        self._limits, self._agent_said = HistoryLimits(), ""
        self._look_again_at = -math.inf
        self._last_pass = clock()
        self.loop = Loop(f"{kind} history of {name}", self._step, poller.settings.interval)

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        deadline = 10 * self._poller.settings.query_deadline
        answer = self._poller.workers.call(
            function, *arguments, deadline=deadline, lane=Lane.HISTORY, patience=10
        )
        return answer.value

    def _step(self) -> float | None:
        before, started = self.source, clock()
        wait: float | None
        try:
            result = self._follow()
        except (SourceError, StoreError) as error:
            cause = error.failure.cause
            if before.starting and cause is Cause.SCHEDD_DOWN and self._is_early():
                return None
            self.source = before.failed(error.failure, clock() - started)
            wait = _LOOK_AGAIN_SECONDS if cause is Cause.NOT_OFFERED else None
            # A schedd's own failure has been logged, and epoch records are optional.
            is_news = cause is not Cause.SCHEDD_DOWN and (
                self._kind is HistoryKind.JOBS or not wait
            )
        else:
            wait, is_news = self._passed(result, started), True
        if is_news:
            log_change(f"The {self._kind} history of {self._name}", before, self.source)
        self._changed()
        if self._kind is HistoryKind.JOBS:
            self._tell_those_who_wait(started)
        return wait

    def _tell_those_who_wait(self, started: float) -> None:
        passes = self._poller.plan.history_passes
        if self.source.failure:
            passes.forget(self._name)
        else:
            passes.passed(self._name, started, self.loop.wake)

    def _passed(self, result: PassResult, started: float) -> float:
        """Records a pass that succeeded, and returns the wait before the next."""
        interval, seconds = self._poller.settings.interval, clock() - started
        value = HistoryReading(time.time(), from_files=self._file is not None)
        good_for = STALE_AFTER_INTERVALS * interval + 2 * seconds
        self.source = self.source.answered(Reading(value, value.as_of, good_for), seconds)
        waited, self._last_pass = started - self._last_pass, started
        # It eases off slowly, since jobs tend to end in bursts.
        return min(next_wait(interval, result, waited, self._limits), 2 * waited + _SHORTEST_WAIT)

    def _is_early(self) -> bool:
        """Says whether the schedd has not yet had the time to answer once."""
        return clock() - self._last_pass < self._poller.settings.query_deadline

    def _follow(self) -> PassResult:
        pool, address = self._whereabouts()
        access, history = self._poller.plan.access, self._poller.settings.history
        if address is None:
            # It may come back with other settings.
            self._look_again_at = -math.inf
        elif clock() >= self._look_again_at:
            self._limits = self._call(access.history_limits, address)
            if not self._named_file and not history.remote_only:
                self._file = self._call(access.history_files, address).get(self._kind)
            self._look_again_at = clock() + _LOOK_AGAIN_SECONDS
        stream = HistoryStream(pool, self._name, self._kind)
        follower = HistoryFollower(
            self._writes, stream, self._poller.intake, self._limits, self._call
        )
        if self._file:
            return follower.read_files(self._file)
        if (agents := self._poller.plan.agents).offers(self._name, self._kind):
            try:
                return read_through_agent(follower, agents)
            except (SourceError, Forbidden, NotFound) as error:
                # Remote queries stand in, so that a faulty agent loses no more than none would.
                if address is None:
                    raise SourceError(Cause.AGENT, str(error)) from None
                if str(error) != self._agent_said:
                    log.warning("The history of %s is read remotely: %s", self._name, error)
                self._agent_said = str(error)
        if address is None:
            raise SourceError(Cause.SCHEDD_DOWN)
        return follower.read_remote(access, address, history.max_remote_jobs)
