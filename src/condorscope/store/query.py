"""The questions that can be put to the stored jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from condorscope.model.ads.values import AdExpression
from condorscope.model.jobs.job import JOB_SCHEMA


@dataclass(frozen=True)
class Selection:
    """Which jobs a query is about."""

    # A field must have one of its values. None stands for unknown.
    equal: Mapping[str, Sequence[object]] = field(default_factory=dict)
    # On the time that a job finished. `until` is left out.
    since: float | None = None
    until: float | None = None
    constraint: AdExpression | None = None
    # A field must be at least the first, and below the second. None is no bound.
    within: Mapping[str, tuple[float | None, float | None]] = field(default_factory=dict)


@dataclass(frozen=True)
class Order:
    """How to sort jobs. Unknown values come last, and ties go by job id."""

    field: str = "finished_at"
    descending: bool = True
    # In place of `field`. Numbers come before texts, which sort in any letter case.
    expression: AdExpression | None = None


@dataclass(frozen=True)
class Sum:
    """The sum of the product of `fields`, over the jobs that have them and `only_with` too."""

    fields: tuple[str, ...]
    only_with: tuple[str, ...] = ()
    # Only jobs in which these are above zero.
    positive: tuple[str, ...] = ()
    # These ask for the largest or the smallest product, rather than the sum.
    largest: bool = False
    smallest: bool = False

    @property
    def function(self) -> str:
        return "max" if self.largest else "min" if self.smallest else "sum"


def column(name: str) -> str:
    """Returns the name of a job's field, after checking that it is one and so is safe in SQL."""
    if name not in JOB_SCHEMA.names:
        raise ValueError(f"a job has no field {name}")
    return name
