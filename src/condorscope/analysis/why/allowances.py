"""A limit that several jobs draw on, such as a concurrency limit, a quota or a user's cap."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

from condorscope.analysis.why.answer import Diagnosis, Verdict

WAIT = "It starts by itself once there is room."
_MOST_PROBED = 1 << 17


@dataclass(frozen=True)
class Allowance:
    """What is left of one limit, and what one job takes of it."""

    # Where the limit applies, and what it is called in a sentence. Together they identify it.
    scope: str
    name: str
    room: float
    need: float
    # The diagnosis of a job for which there is no room.
    when_reached: Diagnosis
    # The room that a job needs in order to start, where HTCondor lets the last one overshoot.
    least: float | None = None
    # True if it is tested only when a claim is ready, so that a later job can get there first.
    is_raced_for: bool = False

    def jobs(self, taken: float = 0) -> float:
        """How many such jobs can start, once others have `taken` so much."""
        spare = self.room - taken - (self.need if self.least is None else self.least)
        return 0 if spare < 0 else spare // self.need + 1 if self.need else math.inf


def limit(cause: str, summary: str, *suggestions: str) -> Diagnosis:
    return Diagnosis(Verdict.LIMIT, cause, summary, suggestions=list(suggestions))


def room_under(allows: Callable[[int], bool]) -> int:
    """Counts the jobs that a policy lets start. `allows(n)` tests it after n more have started."""
    if not allows(0):
        return 0
    return bisect_left(range(_MOST_PROBED), True, key=lambda started: not allows(started))
