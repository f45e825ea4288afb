"""The types of a digest. None means unknown, and never zero."""

from dataclasses import dataclass
from datetime import datetime

from condorscope.analysis.accounting.figures import UsageFigures, UsageRow
from condorscope.analysis.failures.groups import FailureGroup
from condorscope.analysis.jobs.waste import WastefulUser

# A restart of a few minutes changes no share that is given in whole percent.
WATCHED_THROUGHOUT = 0.995


@dataclass(frozen=True)
class CapacityUse:
    """How much of the cores or the GPUs was allocated, while the slots were watched."""

    resource: str
    capacity_hours: float
    allocated_hours: float
    share: float
    # That of the period before. Null unless both periods were watched throughout.
    earlier_share: float | None


@dataclass(frozen=True)
class ProblemsOfRule:
    """The problems of one rule that were open at some time in the period."""

    rule: str
    severity: str
    problems: int
    # Those that were still open at the period's end.
    open: int
    # The words and the times of the one that lasted longest. `until` is null if it was still open.
    summary: str
    since: datetime
    until: datetime | None
    # Its source could not be read for a time, so it may have ended earlier.
    is_end_unknown: bool


@dataclass(frozen=True)
class QueueWaits:
    """How long jobs waited for their first start."""

    # The jobs that ended in the period and had started.
    jobs: int
    mean_seconds: float | None
    longest_seconds: float | None
    # These two are null if there are too many jobs to sort.
    median_seconds: float | None
    ninetieth_percentile_seconds: float | None
    # When the digest was made. Null unless every queue could be read.
    idle_now: int | None
    longest_idle_seconds: float | None


@dataclass(frozen=True)
class FailureSummary:
    """The failures of the period, as the page Failures counts them."""

    jobs: int
    failed: int
    groups: list[FailureGroup]
    more_groups: int
    black_holes: list[str]
    # The groups have only the reader's own jobs.
    only_own: bool
    # Always None, since every period is covered whole.
    shortened_to: datetime | None = None


@dataclass(frozen=True)
class WasteSummary:
    """The users who left the most of one resource unused, in jobs that ended in the period."""

    resource: str
    users: list[WastefulUser]
    unmeasured_jobs: int


@dataclass(frozen=True)
class Digest:
    """What happened in one period. A part is null if it could not be made, and `gaps` says why."""

    since: datetime
    until: datetime
    time_zone: str
    is_simulated: bool
    # The share of the period in which every pool's slots were known.
    watched_share: float
    capacity: list[CapacityUse]
    usage: UsageFigures
    # Jobs may be missing, so every count and sum of jobs is a lower bound.
    is_partial: bool
    # The period reaches past the last reading of a queue, so `usage.jobs` has the running ones.
    counts_running_jobs: bool
    # That of an equally long period just before. Null unless both periods are whole.
    earlier_usage: UsageFigures | None
    top_users: list[UsageRow]
    more_users: int
    problems: list[ProblemsOfRule]
    waits: QueueWaits | None
    failures: FailureSummary | None
    waste: list[WasteSummary] | None
    # What the data lacks, in sentences.
    gaps: list[str]

    @property
    def was_watched_throughout(self) -> bool:
        return self.watched_share >= WATCHED_THROUGHOUT


@dataclass(frozen=True)
class DigestDelivery:
    """How sending a digest to one address went. `failure` is null if it was delivered."""

    to: str
    failure: str | None
