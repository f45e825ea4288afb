"""Keeps the problem log up to date, at every interval."""

from collections.abc import Callable
from contextlib import suppress

from condorscope.model.errors import StoreError
from condorscope.model.units.times import DAY
from condorscope.problems.checking import RuleChecker
from condorscope.problems.log import ProblemLog
from condorscope.problems.tracking import ProblemTracker
from condorscope.runtime.loop import Loop
from condorscope.settings.schema import Settings

_TIDY_SECONDS = 600


class ProblemWatch:
    """Tests the rules, and writes what they find into the log. `then` follows each round.

    No round is made until `may_begin` has returned True.
    """

    def __init__(
        self,
        checker: RuleChecker,
        log: ProblemLog,
        settings: Settings,
        then: Callable[[], None] = lambda: None,
        may_begin: Callable[[], bool] = lambda: True,
    ) -> None:
        self._then, self._may_begin = then, may_begin
        self._checker, self._log, self._settings = checker, log, settings
        self._tracker = ProblemTracker(log.server)
        self._tidy_at = 0.0
        self.loop = Loop("problems", self._step_when_allowed, min(settings.interval, 15))

    def _step_when_allowed(self) -> float | None:
        if not self._may_begin():
            return 0.2
        self.step()
        return None

    def step(self) -> None:
        log, settings = self._log, self._settings
        pools = [pool.name for pool in self._checker.inputs().snapshot.pools]
        log.refresh(pools, lease_seconds=max(20, 4 * min(settings.interval, 15)))
        inputs = self._checker.inputs()
        outcomes = list(self._checker.outcomes(inputs))
        log.record(lambda known: self._tracker.advanced(known, outcomes, inputs, log.silences()))
        # The rule for the store tells of that.
        with suppress(StoreError):
            log.save()
            log.note_round()
            if inputs.now >= self._tidy_at:
                self._tidy_at = inputs.now + _TIDY_SECONDS
                log.tidy(settings.retention.problem_days * DAY)
        self._then()
