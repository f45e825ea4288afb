"""What the stored jobs used, summed by owner, project or site over any periods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa

from condorscope.model.jobs.usage_intervals import (
    DIMENSIONS,
    MEASURES,
)

USAGE_SCHEMA = pa.schema(
    {"name": pa.string(), "period": pa.int64()} | dict.fromkeys(MEASURES, pa.float64())
)


@dataclass(frozen=True)
class UsageQuery:
    """Asks for usage by one dimension, such as `owner`, in consecutive periods."""

    by: str
    # Each period lies between two of these.
    edges: Sequence[float]
    # A dimension must have one of its values.
    equal: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not {self.by, *self.equal} <= set(DIMENSIONS):
            raise ValueError("usage has no such dimension")


class UsageStore(Protocol):
    """Sums what the stored jobs used."""

    def sums(self, query: UsageQuery, seconds: float | None = None) -> pa.Table:
        """Returns a row of `USAGE_SCHEMA` for each name and period, within a time limit."""

    def span(self) -> tuple[float, float] | None:
        """Returns the start of the first day with any usage, and the end of the last."""
