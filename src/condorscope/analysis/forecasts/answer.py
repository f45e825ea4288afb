"""A forecast as it is shown. Every command may load this, so it imports little."""

import math
from dataclasses import dataclass
from datetime import datetime

NEEDS_SERVER = "A forecast needs a server, which keeps the record. Name one with --server."

_UNITS = ((2 * 86400, 86400, "d"), (5400, 3600, "h"), (60, 60, "min"))


@dataclass(frozen=True)
class Forecast:
    """A range of time with its ground, or else why there is none."""

    # start, end, smaller_request, batch, dag or drain
    kind: str
    # In words, such as "It likely starts in 20 min to 2 h."
    text: str
    # What it rests on and how such forecasts have fared, or why there is no range.
    ground: str
    # Counted from `made_at`. About one truth in ten comes earlier, and one in ten later.
    low_seconds: float | None = None
    median_seconds: float | None = None
    high_seconds: float | None = None
    made_at: datetime | None = None

    @classmethod
    def withheld(cls, kind: str, reason: str) -> "Forecast":
        of_what = {"start": "its start", "drain": "when it is empty"}.get(kind, "its end")
        return cls(kind, f"There is no forecast of {of_what}.", reason)

    @property
    def range(self) -> str | None:
        """The range in words, or None if there is none."""
        if self.low_seconds is None or self.high_seconds is None:
            return None
        return range_in_words(self.low_seconds, self.high_seconds)

    def __str__(self) -> str:
        return f"{self.text} {self.ground}"


def _rounded(seconds: float, is_up: bool) -> str:
    size, unit = next(
        ((size, unit) for least, size, unit in _UNITS if seconds >= least), _UNITS[2][1:]
    )
    amount = seconds / size
    step = 5 if amount > 15 and unit == "min" else 0.5 if amount < 5 and unit != "min" else 1
    return f"{max(step, (math.ceil if is_up else math.floor)(amount / step) * step):,g} {unit}"


def range_in_words(low: float, high: float) -> str:
    """Writes a range as in `20 min to 2 h`, rounded outwards so that it claims no more."""
    first, last = _rounded(low, is_up=False), _rounded(high, is_up=True)
    if low < 60:
        return f"under {last}"
    return f"about {last}" if first == last else f"{first} to {last}"
