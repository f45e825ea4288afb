"""The figures that every page and report of usage is made of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from condorscope.analysis.pool.completeness import HistoryCompleteness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.model.jobs.cpu_use import CpuUse
from condorscope.model.jobs.usage_intervals import MEASURES

METHOD = (
    "Core and GPU hours are what was allocated, times wall time, over all attempts.",
    "Time is split over the periods in which it passed. A job is counted once, where and when its "
    "last attempt ended. Running jobs count up to the last reading of their queue.",
    "Wasted hours are those of evicted and removed attempts. They are part of the core hours.",
    "An earlier attempt with no epoch record goes under the unknown site, as estimated.",
    "Jobs that never ran, DAGMan's own jobs and others on the access point are left out.",
    "Contributed hours are the capacity in a site's slot ads, idle included, while it was watched.",
)


@dataclass(kw_only=True)
class UsageFigures:
    """The jobs and hours of some usage, over all attempts."""

    jobs: int = 0
    core_hours: float = 0
    gpu_hours: float = 0
    # The wasted and the estimated hours are both part of `core_hours`.
    wasted_core_hours: float = 0
    estimated_core_hours: float = 0
    cpu_efficiency: float | None = None
    # Jobs whose ads give no usable run time or cores, so that the hours lack them.
    untimed_jobs: int = 0


def usage_figures(rows: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Sums rows of usage seconds into the keyword arguments of `UsageFigures`."""
    sums = dict.fromkeys(MEASURES, 0.0)
    for row in rows:
        for name in MEASURES:
            sums[name] += row[name]
    efficiency = CpuUse(sums["busy_core_seconds"], sums["measured_core_seconds"]).efficiency
    return {
        **{name: round(sums[name]) for name in ("jobs", "untimed_jobs")},
        **{
            f"{name}_hours": round(max(0, sums[f"{name}_seconds"]) / 3600, 9)
            for name in ("core", "gpu", "wasted_core", "estimated_core")
        },
        "cpu_efficiency": None if efficiency is None else round(efficiency, 6),
    }


@dataclass(kw_only=True)
class UsageRow(UsageFigures):
    """The usage of one project, owner, site or other name."""

    name: str
    institution: str | None = None
    field: str | None = None
    # What a site or a contributor offered while its slots were watched. Null if they never were.
    contributed_core_hours: float | None = None
    contributed_gpu_hours: float | None = None


@dataclass(kw_only=True)
class UsagePeriod(UsageFigures):
    """The usage within one period of a report, such as a day or a month."""

    since: datetime | None
    until: datetime | None
    label: str
    # Only the report's largest rows are named here.
    core_hours_by_name: dict[str, float]
    # Jobs that ran in it may be missing, so its figures are lower bounds.
    is_partial: bool = False


@dataclass(frozen=True)
class UsageBasis:
    """What the figures rest on, and what they are known to lack."""

    since: datetime | None
    until: datetime | None
    time_zone: str
    # False with no server: running jobs are then left out.
    includes_queues: bool
    running_as_of: datetime | None
    missing: list[SourceStatus]
    history: HistoryCompleteness
    # The share of the range in which every pool's slots were known. Null where that is not asked.
    watched_share: float | None
    # Problems in the files that name sites, projects and institutions.
    warnings: list[str]
    # Jobs that ran in the range may be missing, so jobs and hours are lower bounds.
    is_partial: bool = False
    # No start was asked for, so the totals are those of whatever is on record.
    is_of_all_stored: bool = False

    def lacks_jobs_from(self, time: float) -> bool:
        """Whether an outage or a gap may have lost jobs that ran at or after a time."""
        history = self.history
        if self.missing or history.behind or (history.gap_count and history.gaps is None):
            return True
        # A job that was lost may have run at any time before it ended.
        return any(gap.until and gap.until.timestamp() > time for gap in history.gaps or ())
