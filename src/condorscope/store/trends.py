"""Figures over time, each with how long its source was expected and how long it was known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import pyarrow as pa

from condorscope.model.units.times import DAY


class TrendSample(NamedTuple):
    """The value of one series, such as `running`, for one name, such as an owner, at one source."""

    topic: str
    pool: str
    source: str
    # It is counted under an earlier pool too, and so is left out of the sum over pools.
    shared: bool
    name: str
    series: str
    value: float


@dataclass(frozen=True)
class TrendQuery:
    """Asks for a topic's series over a period, in at most `most_points` buckets."""

    topic: str
    since: float
    until: float
    most_points: int
    pool: str | None = None
    name: str | None = None
    # Gives a series for each of these names, rather than their sum.
    names: Sequence[str] | None = None


@dataclass(frozen=True)
class TrendRows:
    """The answer to a `TrendQuery`, in buckets of `step` seconds."""

    step: int
    # By bucket start. A bucket is whole if every expected source was known for some of it.
    whole: dict[int, bool]
    # start, name, series, mean
    means: pa.Table


_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21600, 43200, DAY, 7 * DAY)


def step_for(query: TrendQuery, stored_step: int = 1) -> int:
    """Chooses the length of a query's buckets in seconds: a round one, `stored_step` at least."""
    finest = max((query.until - query.since) / query.most_points, stored_step)
    return next((s for s in _STEPS if s >= finest), int(finest) + 1)


# These two series say for how long a source was watched, and for how long it answered.
EXPECTED, KNOWN = "(expected)", "(known)"


class TrendStore(Protocol):
    """Keeps samples of figures, such as the number of running jobs."""

    def add_samples(
        self, start: float, seconds: float, step: int, samples: Sequence[TrendSample]
    ) -> None:
        """Stores values that held for `seconds`, in the step that begins at `start`."""

    def means(self, query: TrendQuery) -> TrendRows:
        """Returns the mean of each series in each bucket of time, as a chart shows it."""

    def merged_samples(
        self,
        topics: Sequence[str],
        since: float,
        until: float,
        step: int,
        names: Sequence[str] = (),
    ) -> pa.Table:
        """Returns stored samples merged into steps of `step` seconds, or into one if that is 0."""
