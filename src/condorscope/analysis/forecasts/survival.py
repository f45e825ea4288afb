"""How long something lasts, estimated from durations of which some have not ended yet."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

# Beyond all that was seen, twice the time leaves a quarter of the chance.
_TAIL_POWER = 2
_TINY = 1e-12


@dataclass(frozen=True)
class SurvivalCurve:
    """The chance that something lasts longer than each of `seconds`, which are in rising order."""

    seconds: Floats
    chances: Floats

    @classmethod
    def estimate(
        cls, seconds: Floats, has_ended: Flags, weights: Floats, seen_from: Floats | None = None
    ) -> "SurvivalCurve":
        """Makes the weighted Kaplan-Meier estimate.

        A duration that has not ended says only that it is at least so long. `seen_from` is how
        long each had lasted when the evidence begins: a shorter one would not be in it at all.
        """
        # Of equal durations, those that go on must come last, since they outlasted the others.
        order = np.argsort(seconds + 1e-6 * ~has_ended)
        seconds, ordered = seconds[order], weights[order]
        at_risk = ordered[::-1].cumsum()[::-1]
        if seen_from is not None and (is_late := seen_from > 0).any():
            entries = np.argsort(seen_from[is_late])
            to_come = np.append(weights[is_late][entries][::-1].cumsum()[::-1], 0)
            unseen = to_come[seen_from[is_late][entries].searchsorted(seconds, "right")]
            at_risk = np.maximum(at_risk - unseen, ordered)
        hazards = ordered * has_ended[order] / at_risk
        # The longest one so far is not the longest that there can be.
        return cls(seconds, np.cumprod(1 - np.minimum(hazards, 1 - 1e-3)))

    def remaining(self, levels: ArrayLike, age: float = 0) -> Floats:
        """Returns these quantiles of the time that is left for one that has lasted `age`."""
        seconds, chances = self.seconds, self.chances
        beyond = 1 - np.asarray(levels, float)
        longest = max(float(seconds[-1]), 1)
        if age >= seconds[-1]:
            return np.asarray(max(age, 1) * beyond ** (-1 / _TAIL_POWER) - age)
        passed = int(seconds.searchsorted(age, "right")) if age > 0 else 0
        wanted = beyond * (chances[passed - 1] if passed else 1)
        places = np.maximum((-chances).searchsorted(-wanted * (1 + _TINY)), passed)
        tail = longest * (chances[-1] / np.maximum(wanted, 1e-300)) ** (1 / _TAIL_POWER)
        return np.asarray(
            np.where(places < len(seconds), seconds.take(places, mode="clip"), tail) - age
        )
