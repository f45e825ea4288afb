"""The scored record of one kind of forecast, which calibrates the next ones or withholds them."""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from condorscope.analysis.forecasts.survival import Floats

# Gives the seconds that are left, at each of some levels between 0 and 1.
Quantiles = Callable[[Sequence[float]], Floats]

# The share of truths that each end of a range may miss.
_TAIL = 0.1
# Misses come in runs, and a run is scored only when it is over. So the aim is a little lower.
_AIM = 0.085
_STEP, _LEAST_SHIFT, _MOST_SHIFT = 0.015, -1.2, 3.0
# Beyond this rank in a burst, a job moves the calibration less and less.
_FULL_RANK = 64
FEWEST_SCORES, LEAST_COVERAGE = 20, 0.75
# How many independent scores make up the recent coverage.
_RECENT = 50


class Prediction(NamedTuple):
    """A forecast as it is scored: that something ends from `low` to `high` seconds after `at`."""

    at: float
    low: float
    high: float
    # Its job's rank in its burst.
    rank: int
    # False if the record was too short or poor to show it. It is scored all the same.
    is_offered: bool
    # The GlobalJobIds of the jobs whose starts or ends are the truth.
    jobs: Sequence[str] = ()


@dataclass
class ScoreRecord:
    """How a kind of forecast has fared. Its levels adapt as in adaptive conformal inference."""

    scored: int = 0
    # How many truths came after their range, and how many before it.
    late: int = 0
    early: int = 0
    # Of the forecasts that were good enough to be shown.
    offered: int = 0
    offered_late: int = 0
    # The scores, with the n-th of a burst counted as 1/n.
    independent: float = 0
    recent_coverage: float = 0
    # Each end of a range leaves a chance of `_TAIL / exp(shift)` beyond it.
    high_shift: float = 0
    low_shift: float = 0

    @property
    def standing(self) -> str:
        """`good`, or else why forecasts are withheld: the record is `short` or `poor`."""
        if self.independent < FEWEST_SCORES:
            return "short"
        return "good" if self.recent_coverage >= LEAST_COVERAGE else "poor"

    @property
    def levels(self) -> tuple[float, float, float]:
        """The levels of a range's low end, its middle and its high end."""
        return _TAIL * math.exp(-self.low_shift), 0.5, 1 - _TAIL * math.exp(-self.high_shift)

    def score(self, prediction: Prediction, end: float, is_whole: bool, now: float) -> bool:
        """Scores a prediction if its truth is known by `now`, and says whether it is settled.

        One that outlasts its range is late at once. One that is cut short before has no truth.
        """
        is_late = min(end, now) - prediction.at > prediction.high
        if not is_late and (end > now or not is_whole):
            return end <= now
        is_early = not is_late and end - prediction.at < prediction.low
        self.scored += 1
        self.late += is_late
        self.early += is_early
        self.offered += prediction.is_offered
        self.offered_late += prediction.is_offered and is_late
        self.independent += 1 / prediction.rank
        pull = 1 / prediction.rank / min(self.independent, _RECENT)
        self.recent_coverage += ((not is_late) - self.recent_coverage) * pull
        step = _STEP * min(1, math.sqrt(_FULL_RANK / prediction.rank))
        self.high_shift = _bounded(self.high_shift + step * (is_late - _AIM))
        self.low_shift = _bounded(self.low_shift + step * (is_early - _AIM))
        return True


def _bounded(shift: float) -> float:
    return min(_MOST_SHIFT, max(_LEAST_SHIFT, shift))


class Replay:
    """Makes forecasts for moments of the past, in order, and scores each when its truth was due."""

    def __init__(self, record: ScoreRecord) -> None:
        self._record, self._numbers = record, count()
        self._open: list[tuple[float, int, Prediction, float, bool]] = []

    def forecast(
        self,
        at: float,
        quantiles: Quantiles,
        end: float,
        is_whole: bool = True,
        rank: int = 1,
        jobs: Sequence[str] = (),
    ) -> Prediction:
        """Forecasts as of `at`. The truth, `end`, is kept from the record until its time."""
        self._settle(at)
        low, _, high = quantiles(self._record.levels).tolist()
        prediction = Prediction(at, low, high, rank, self._record.standing == "good", jobs)
        # A second after its range, it is known to be late.
        due = min(end, at + high + 1)
        heapq.heappush(self._open, (due, next(self._numbers), prediction, end, is_whole))
        return prediction

    def _settle(self, now: float) -> None:
        while self._open and self._open[0][0] < now:
            _, _, prediction, end, is_whole = heapq.heappop(self._open)
            self._record.score(prediction, end, is_whole, now)

    def finish(self, now: float) -> list[Prediction]:
        """Scores all that is due by `now`, and returns the predictions that are still open."""
        self._settle(now)
        return [prediction for _, _, prediction, _, _ in self._open]
