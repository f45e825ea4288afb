"""How one question is put to a source: its deadline, and how long its answer stays fresh."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from condorscope.collect.freshness import Reading, Source
from condorscope.collect.gauges import Gauge
from condorscope.collect.intake import AdIntake
from condorscope.collect.plan import REPLAY_DEADLINE, WatchPlan
from condorscope.collect.snapshot import Mode
from condorscope.model.errors import SourceError
from condorscope.runtime.workers import Lane, WorkerPool
from condorscope.settings.schema import Settings

# Half an interval short of three, so that the truth is out within three.
STALE_AFTER_INTERVALS = 2.5

log = logging.getLogger(__name__)


def rest_after(seconds: float, share: float, longest: float, trifling: float = 0.0) -> float:
    """The pause after a read, so that reading takes about `share` of the time.

    The first `trifling` seconds of a read cost no pause, and none lasts longer than `longest`.
    """
    return min(max(0.0, seconds - trifling) / share, longest)


class Dated(Protocol):
    """An answer that says when it was true."""

    @property
    def as_of(self) -> float | None: ...


T = TypeVar("T", bound=Dated)


@dataclass(frozen=True)
class SourcePoller:
    """Runs the reads of a plan's sources in workers."""

    plan: WatchPlan
    settings: Settings
    workers: WorkerPool

    @property
    def intake(self) -> AdIntake:
        return AdIntake.of(self.settings)

    def gauges(self, ads: str) -> list[Gauge]:
        return [
            Gauge(g.name, g.constraint, g.sum, g.by) for g in self.settings.gauges if g.ads == ads
        ]

    def is_settled(self, source: Source[T]) -> bool:
        """Whether a source need not be read again, as a dump that was read once."""
        return self.plan.mode is Mode.REPLAY and source.failure is None

    def patience(self, source: Source[T]) -> float:
        """How long an answer may take before the source is likely to be hanging."""
        return max(self.settings.interval / 4, 0.5) + 2 * (source.query_seconds or 0)

    def ask(
        self,
        source: Source[T],
        function: Callable[..., T],
        *arguments: object,
        pause_after: Callable[[float], float] = lambda seconds: 0,
        lane: Lane | None = None,
    ) -> Source[T]:
        """Calls a read function in a worker, and returns the source with its answer or failure.

        `pause_after` is the rest that the caller takes after a read of so many seconds, which the
        answer has to outlast. A read in a `lane` of its own is a slow one, and gets more time.
        """
        replaying = self.plan.mode is Mode.REPLAY
        deadline, patience = self.settings.query_deadline, self.patience(source)
        if is_slow := lane is not None:
            deadline, patience = 10 * deadline, 10 + patience
        elif source.last and not self.settings.deadline:
            deadline = max(deadline, 3 * source.last.seconds)
        lane = lane or (Lane.FAILING if source.failure and not source.starting else Lane.HEALTHY)
        started = time.monotonic()
        try:
            answer = self.workers.call(
                function,
                self.plan.access,
                *arguments,
                lane=lane,
                deadline=REPLAY_DEADLINE if replaying else deadline,
                patience=None if replaying or lane is Lane.FAILING else patience,
            )
        except SourceError as error:
            return source.failed(error.failure, time.monotonic() - started)
        good_for = STALE_AFTER_INTERVALS * self.settings.interval + answer.seconds
        if (pause := pause_after(answer.seconds)) or is_slow:
            good_for += 1.5 * pause + answer.seconds
        good_for = math.inf if replaying else good_for
        reading = Reading(answer.value, answer.value.as_of, good_for, answer.seconds)
        return source.answered(reading, answer.seconds)


def log_change(name: str, before: Source[T], after: Source[T]) -> None:
    """Logs that a source went down or came back: once for each cause, not at every interval."""
    was = None if before.failure is None or before.starting else before.failure.cause
    if after.failure and after.failure.cause is not was:
        log.warning("%s is down: %s. %s", name, after.failure, after.failure.advice)
    elif after.failure is None and was:
        log.info("%s answers again", name)
