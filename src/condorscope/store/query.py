"""The questions that can be put to the stored jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from condorscope.store.ad_files import Matcher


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
