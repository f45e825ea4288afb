"""Follows one schedd's job and epoch histories, as often as its job rate calls for."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from condorscope.collect.freshness import Reading, Source, clock
from condorscope.collect.history_passes import Follower, PassResult
from condorscope.collect.intake import Intake
from condorscope.collect.polling import STALE_AFTER_INTERVALS, Asker, Loop, log_change
from condorscope.collect.snapshot import HistoryReading
from condorscope.collect.workers import Lane
from condorscope.model.failure import Cause, SourceError
from condorscope.model.history import HistoryKind
from condorscope.sources.access import HistoryLimits, ScheddAddress
from condorscope.store.database import StoreError
from condorscope.store.ledger import Stream
from condorscope.store.store import Store

_LOOK_AGAIN_SECONDS = 600
_SHORTEST_WAIT = 0.25
# A pass is due once this share of what one can reach has piled up.
_SAFE_SHARE = 0.2

log = logging.getLogger(__name__)


def next_wait(interval: float, result: PassResult, seconds: float, limits: HistoryLimits) -> float:
    """`seconds` is the time in which the result's records piled up."""
    share = max(result.new_records / limits.scanned_records, result.text_bytes / limits.kept_bytes)
    if not result.new_records:
        return interval
    return min(interval, max(_SHORTEST_WAIT, seconds * _SAFE_SHARE / share))


class HistoryWatch:
    def __init__(
        self,
        name: str,
        whereabouts: Callable[[], tuple[str, ScheddAddress | None]],
        asker: Asker,
        store: Store,
        changed: Callable[[], None],
    ) -> None:
        self.source: Source[HistoryReading] = Source()
        self._name, self._whereabouts = name, whereabouts
        self._asker, self._store, self._changed = asker, store, changed
        self._limits = HistoryLimits()
        self._files: dict[HistoryKind, Path] = {}
        self._look_again_at = self._epochs_due = 0.0
        self._last_pass = clock()
        self.loop = Loop(f"history of {name}", self._step, asker.settings.interval)

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        deadline = 10 * self._asker.settings.query_deadline
        answer = self._asker.workers.call(
            function, *arguments, deadline=deadline, lane=Lane.HISTORY, patience=10
        )
        return answer.value

    def _step(self) -> float | None:
        before, started, wait = self.source, clock(), None
        try:
            result = self._follow()
        except (SourceError, StoreError) as error:
            if before.starting and error.failure.cause is Cause.SCHEDD_DOWN and self._is_early():
                return _SHORTEST_WAIT
            self.source = before.failed(error.failure, clock() - started)
        else:
            interval, seconds = self._asker.settings.interval, clock() - started
            value = HistoryReading(time.time(), HistoryKind.JOBS in self._files)
            good_for = STALE_AFTER_INTERVALS * interval + 2 * seconds
            self.source = before.answered(Reading(value, value.as_of, good_for), seconds)
            # It eases off slowly, since jobs tend to end in bursts.
            due = next_wait(interval, result, started - self._last_pass, self._limits)
            wait, self._last_pass = (
                min(due, 2 * (started - self._last_pass) + _SHORTEST_WAIT),
                started,
            )
        if self.source.failure is None or self.source.failure.cause is not Cause.SCHEDD_DOWN:
            log_change(f"The history of {self._name}", before, self.source)
        self._changed()
        return wait

    def _is_early(self) -> bool:
        """The schedd has not had the time to answer once."""
        return clock() - self._last_pass < self._asker.settings.query_deadline

    def _follow(self) -> PassResult:
        pool, address = self._whereabouts()
        self._look_around(address)
        result = self._pass(Stream(pool, self._name, HistoryKind.JOBS), address)
        if clock() >= self._epochs_due:
            try:
                self._pass(Stream(pool, self._name, HistoryKind.EPOCHS), address)
            except SourceError as error:
                if error.failure.cause is Cause.NOT_OFFERED:
                    self._epochs_due = clock() + _LOOK_AGAIN_SECONDS
        return result

    def _look_around(self, address: ScheddAddress | None) -> None:
        """For the schedd's limits, and for its files on this host."""
        history, access = self._asker.settings.history, self._asker.plan.access
        if address and clock() >= self._look_again_at:
            self._limits = self._call(access.history_limits, address)
            self._files = {} if history.remote_only else self._call(access.history_files, address)
            self._look_again_at = clock() + _LOOK_AGAIN_SECONDS
        for kind, named in (
            (HistoryKind.JOBS, history.files),
            (HistoryKind.EPOCHS, history.epoch_files),
        ):
            if self._name in named:
                self._files[kind] = named[self._name]

    def _pass(self, stream: Stream, address: ScheddAddress | None) -> PassResult:
        settings = self._asker.settings
        follower = Follower(self._store, stream, Intake.of(settings), self._limits, self._call)
        if path := self._files.get(stream.kind):
            return follower.read_files(path)
        if address is None:
            self._look_again_at = -math.inf
            raise SourceError(Cause.SCHEDD_DOWN)
        return follower.read_remote(
            self._asker.plan.access, address, settings.history.max_remote_jobs
        )
