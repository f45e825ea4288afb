"""How is this user doing?"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from condorscope.analysis.pool.completeness import HistoryCompleteness, history_completeness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.pool.overview import OwnerJobs, queue_figures
from condorscope.analysis.pool.queues import JobTally
from condorscope.analysis.pool.trends import Chart, pool_trends
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.job_reader import JobReader
from condorscope.model.jobs.cpu_use import CpuUse
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table
from condorscope.model.units.times import moment, parse_range
from condorscope.model.vocabulary import Outcome, Role
from condorscope.store.query import Order, Selection, Sum
from condorscope.store.trends import TrendStore

DEFAULT_RANGE = "7d"
_RECENT_JOBS = 10
USE_SUMS = {
    "core_hours": Sum(("core_hours",)),
    "gpu_hours": Sum(("gpu_hours",)),
    "timed_jobs": Sum((), only_with=("core_hours",)),
    "measured": Sum(("core_hours",), only_with=("cpu_efficiency",)),
    "busy": Sum(("core_hours", "cpu_efficiency")),
    "idle": Sum(("idle_core_hours",)),
    "lost_core_seconds": Sum(("wasted_seconds", "cores")),
    "memory_held": Sum(("memory_bytes", "last_wall_seconds"), ("memory_used_bytes",)),
    "memory_used": Sum(("memory_used_bytes", "last_wall_seconds"), ("memory_bytes",)),
}


@dataclass(frozen=True)
class FinishedUsage:
    """What finished jobs used. Each ratio is weighted by time, over the jobs that report it."""

    jobs: int
    # Jobs whose ads give no run time or no cores, so that the hours lack them.
    untimed_jobs: int
    core_hours: float | None
    gpu_hours: float | None
    cpu_efficiency: float | None
    memory_efficiency: float | None
    # Core hours that were allocated and not kept busy.
    idle_core_hours: float | None
    # Core hours in attempts that were evicted or removed.
    lost_core_hours: float | None


def finished_usage(sums: Mapping[str, Any]) -> FinishedUsage:
    """Turns one row of the sums in `USE_SUMS` into hours and ratios."""
    held, lost = sums["memory_held"], sums["lost_core_seconds"]
    nothing = None if sums["jobs"] else 0.0
    return FinishedUsage(
        jobs=sums["jobs"],
        untimed_jobs=sums["jobs"] - int(sums["timed_jobs"] or 0),
        core_hours=nothing if sums["core_hours"] is None else sums["core_hours"],
        gpu_hours=nothing if sums["gpu_hours"] is None else sums["gpu_hours"],
        cpu_efficiency=CpuUse(sums["busy"] or 0, sums["measured"] or 0).efficiency,
        memory_efficiency=sums["memory_used"] / held if held else None,
        idle_core_hours=nothing if sums["idle"] is None else sums["idle"],
        lost_core_hours=nothing if lost is None else lost / 3600,
    )


@dataclass(frozen=True)
class UserSummary:
    """One user's queued jobs, and the outcomes and usage of those that finished in a range."""

    owner: str
    since: datetime | None
    until: datetime | None
    # Null if no schedd answers. With `missing`, it counts only the other schedds.
    queue: OwnerJobs | None
    missing: list[SourceStatus]
    chart: Chart
    outcomes: dict[str, int]
    use: FinishedUsage
    recent: list[Job]
    history: HistoryCompleteness


def user_summary(
    reader: JobReader,
    stored_trends: TrendStore,
    viewer: Viewer,
    owner: str,
    since: str | None,
    until: str | None,
) -> UserSummary:
    """Summarizes one user's jobs in a range, which is the last 7 days by default."""
    since = since or (None if until else DEFAULT_RANGE)
    start, end = parse_range(since, until, time.time())
    snapshot = reader.snapshot
    figures = queue_figures(snapshot, clock(), viewer)
    queue = None
    if queues := figures.total or figures.partial:
        owner_rows = (row for row in queues.owners or () if row.owner == owner)
        queue = next(owner_rows, OwnerJobs(owner, JobTally(), None))
    with reader.select(Selection({"owner": [owner]}, start, end)) as selected:
        outcomes = {row["outcome"]: row["jobs"] for row in selected.counts(["outcome"]).to_pylist()}
        recent = from_table(Job, selected.page(Order(), _RECENT_JOBS))
    work = Selection({"owner": [owner], "role": [Role.WORK.value]}, start, end)
    with reader.select(work) as selected:
        use = finished_usage(selected.sums([], USE_SUMS).to_pylist()[0])
    return UserSummary(
        owner=owner,
        since=moment(start),
        until=moment(end),
        queue=queue,
        missing=figures.missing,
        chart=pool_trends(stored_trends, viewer, since, until, owner=owner).charts["jobs"],
        outcomes={outcome.value: outcomes.get(outcome, 0) for outcome in Outcome},
        use=use,
        recent=[policy.shown_job(viewer, job) for job in recent],
        history=history_completeness(snapshot, viewer, start, end),
    )
