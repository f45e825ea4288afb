"""What `stats` answers."""

from dataclasses import dataclass, field
from datetime import datetime

from condorscope.analysis.pool.completeness import HistoryCompleteness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.model.ads.values import JsonValue


@dataclass(frozen=True)
class Figure:
    """One measure of one group."""

    # Null if no member of the group has a value for it.
    value: float | None
    # How many members have. The figure is of those alone.
    known: int
    # The true figure is at least this, as some jobs still wait, or have unknown hours.
    is_lower_bound: bool = False


@dataclass(frozen=True)
class StatsRow:
    """One group of jobs or machines, and its figures."""

    # A value for each `by`. Undefined is null, and an error or a list is "/Expr(...)/".
    key: list[JsonValue]
    # The start of its period, with `per`.
    period: datetime | None
    # In a histogram: from the first number up to, but not with, the second. Null for no number.
    bin: list[float] | None
    # How many jobs or machines it has.
    count: int
    # These two are null for machines.
    jobs: int | None
    core_hours: float | None
    figures: dict[str, Figure]
    # The parameters with which the list of jobs or of machines gives its members, if it can.
    search: dict[str, list[str]] | None


@dataclass(frozen=True)
class MeasureName:
    """A measure as it was asked for, its heading, and a field whose name ends in its unit."""

    name: str
    title: str
    unit_field: str
    # It can only rise with more members, so that of a part is a lower bound.
    is_amount: bool


@dataclass(frozen=True)
class Stats:
    """Groups with their figures. All groups together, with `more_count`, have `total.count`."""

    of: str
    by: list[str]
    per: str | None
    zone: str
    histogram: str | None
    measures: list[MeasureName]
    rows: list[StatsRow]
    # Over all groups, also those that the limit leaves out.
    total: StatsRow
    # The keys that the limit leaves out, and how many members they have.
    more_keys: int
    more_count: int
    # False if jobs or machines are known to be missing. The next fields say why.
    is_whole: bool
    missing: list[SourceStatus]
    history: HistoryCompleteness | None = None
    includes_queues: bool = True
    queues_as_of: datetime | None = None
    only_own: bool = False
    unread_jobs: int = 0
    # Slips in the expressions that may make this the answer to another question.
    hints: list[str] = field(default_factory=list)
