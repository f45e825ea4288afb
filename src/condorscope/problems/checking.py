"""Tests the rules: the cheap ones whenever asked, and the costly ones in the background."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from condorscope.collect.freshness import clock
from condorscope.problems.rule import CannotTell, Outcome, Rule, RuleInputs
from condorscope.runtime.loop import Loop

# On a large pool, all costly rules together take at most this share of the time.
_SHARE_OF_TIME = 0.008
_LONGEST_PAUSE = 3600


class _Result(NamedTuple):
    outcomes: list[Outcome]
    due_at: float
    good_until: float


class RuleChecker:
    """Has the latest outcomes of each rule. Any thread may ask for them."""

    def __init__(
        self, rules: Mapping[str, Rule], inputs: Callable[[], RuleInputs], step: float
    ) -> None:
        self.rules, self.inputs, self._step = rules, inputs, step
        self._costly = [rule for rule in rules.values() if rule.is_costly]
        self._results: dict[str, _Result] = {}
        self.loop = Loop("costly rules", self.check_costly, step)

    def check_costly(self) -> None:
        """Tests each costly rule that is due."""
        for rule in self._costly:
            last, inputs = self._results.get(rule.name), self.inputs()
            if inputs.snapshot.ready and (last is None or inputs.now >= last.due_at):
                started = clock()
                outcomes, ended = rule.outcomes(inputs), clock()
                rest = (ended - started) * len(self._costly) / _SHARE_OF_TIME
                # On a small pool, a slow round has only waited for a worker or a core.
                pause = min(rest, _LONGEST_PAUSE if inputs.snapshot.is_large else self._step)
                # A source that was out may be back long before then.
                pause = min(pause, 20 * self._step) if outcomes == [CannotTell()] else pause
                good_for = 2.5 * max(pause, self._step) + 60
                self._results[rule.name] = _Result(outcomes, started + pause, ended + good_for)

    def outcomes(self, inputs: RuleInputs) -> Iterator[tuple[Rule, list[Outcome]]]:
        """Each rule with what it finds now, or for a costly one, with what it found lately."""
        for rule in self.rules.values():
            last = self._results.get(rule.name)
            if not rule.is_costly:
                yield rule, rule.outcomes(inputs)
            else:
                yield (
                    rule,
                    last.outcomes if last and inputs.now < last.good_until else [CannotTell()],
                )
