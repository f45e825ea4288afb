"""The questions that can be put to the stored jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.store.duckdb.ad_files import Matcher


@dataclass(frozen=True)
class Selection:
    # A field must have one of its values. None stands for unknown.
    equal: Mapping[str, Sequence[object]] = field(default_factory=dict)
    # On the time that a job finished. `until` is left out.
    since: float | None = None
    until: float | None = None
    constraint: Matcher | None = None


@dataclass(frozen=True)
class Order:
    field: str = "finished_at"
    descending: bool = True


@dataclass(frozen=True)
class Sum:
    """The product of `fields`, over the jobs that have them all and `only_with` too."""

    fields: tuple[str, ...]
    only_with: tuple[str, ...] = ()
    # Only jobs in which these are above zero.
    positive: tuple[str, ...] = ()
    # That product, rather than the sum.
    largest: bool = False
    smallest: bool = False

    @property
    def function(self) -> str:
        return "max" if self.largest else "min" if self.smallest else "sum"


def column(name: str) -> str:
    if name not in JOB_SCHEMA.names:
        raise ValueError(f"a job has no field {name}")
    return name
