"""The report on the failures in a range. A worker process does the analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import pyarrow.compute as pc

from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.analysis.failures.commands import DagKey
from condorscope.analysis.failures.evidence import (
    MOST_JOBS,
    FailureEvidence,
    FailureInputs,
    gather_evidence,
)
from condorscope.analysis.failures.groups import FailureGroup, group_failures, group_id
from condorscope.analysis.failures.incidents import Incident
from condorscope.analysis.failures.rates import (
    DIMENSIONS,
    FailureRate,
    failure_rate_chart,
    failure_rates,
)
from condorscope.analysis.failures.resubmissions import dag_resubmissions
from condorscope.analysis.machines.host_series import ChosenSeries
from condorscope.analysis.pool.completeness import HistoryCompleteness, history_completeness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.pool.trends import Chart
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.model.errors import NotFound, UsageError
from condorscope.model.units.times import moment
from condorscope.runtime.memory import without_collection

_MOST_LINES, _MOST_GROUPS, _MOST_RATES = 6, 200, 500
EXPORT_HEADER = ("global_job_id", "job_id", "schedd", "owner", "dag_node", "machine", "time")


@dataclass(frozen=True)
class PostScriptOverride:
    """A job whose POST script's result disagrees with its own outcome."""

    global_job_id: str
    job_id: str
    dag_node: str | None
    outcome: str
    post_result: int


@dataclass(frozen=True)
class FailureFindings:
    """The failure rates, groups, incidents and black holes among a set of jobs."""

    jobs: int
    failed: int
    black_holes: list[BlackHole]
    incidents: list[Incident]
    groups: list[FailureGroup]
    more_groups: int
    rates: dict[str, list[FailureRate]]
    # By dimension, how many names with fewer failures are left out of `rates`.
    more_rates: dict[str, int]
    chart: Chart
    # Jobs on which the POST script and the exit code disagree.
    overturned: list[PostScriptOverride]


@dataclass(frozen=True)
class FailureReport(FailureFindings):
    """The failure rates, groups, incidents and black holes in a range of time."""

    since: datetime | None
    until: datetime | None
    # The range had too many jobs, so `since` is later than was asked.
    shortened: bool
    # The groups, and the rates by workflow, have only the viewer's own jobs.
    only_own: bool
    missing: list[SourceStatus]
    history: HistoryCompleteness
    series: list[ChosenSeries] = field(default_factory=list)


def _is_shown(viewer: Viewer, wanted: str | None, owner: str) -> bool:
    """Whether an owner's jobs go into the groups, their exports and their commands."""
    return (not wanted or owner == wanted) and policy.owns(viewer, owner)


@without_collection()
def _findings(
    evidence: FailureEvidence,
    resubmissions: Mapping[DagKey, str],
    by: str,
    owner: str | None,
    start: float,
    end: float,
) -> FailureFindings:
    found, incidents, holes = evidence.examined()
    # Everyone's jobs are evidence, also where only one user's are asked about.
    is_shown = partial(_is_shown, evidence.viewer, owner)
    groups = group_failures(found, resubmissions, is_shown)
    last = [e for e in found if e.is_last and (not owner or e.owner == owner)]
    viewer_endings = [ending for ending in last if is_shown(ending.owner)]
    # A workflow's name is private.
    among = dict.fromkeys(DIMENSIONS, last) | {"workflow": viewer_endings}
    rates = {dimension: failure_rates(among[dimension], dimension) for dimension in DIMENSIONS}
    return FailureFindings(
        jobs=len(last),
        failed=sum(bool(ending.kind) for ending in last),
        black_holes=holes,
        incidents=incidents,
        groups=groups[:_MOST_GROUPS],
        more_groups=len(groups[_MOST_GROUPS:]),
        rates={dimension: rows[:_MOST_RATES] for dimension, rows in rates.items()},
        more_rates={dimension: len(rows[_MOST_RATES:]) for dimension, rows in rates.items()},
        chart=failure_rate_chart(
            among[by], by, [rate.name for rate in rates[by][:_MOST_LINES]], start, end
        ),
        overturned=[
            PostScriptOverride(
                e.job["global_job_id"],
                e.job["job_id"],
                e.job["dag_node"],
                e.job["outcome"],
                e.post_result,
            )
            for e in viewer_endings
            if e.post_result is not None
            and (e.post_result == 0) != (e.job["outcome"] == "succeeded")
        ],
    )


@without_collection()
def _faults(evidence: FailureEvidence) -> tuple[list[Incident], list[BlackHole]]:
    return evidence.examined()[1:]


def _members(evidence: FailureEvidence, group: str, owner: str | None) -> list[tuple[object, ...]]:
    found = [e for e in evidence.examined()[0] if _is_shown(evidence.viewer, owner, e.owner)]
    by_job = {e.job["global_job_id"]: e for e in found if e.kind and group_id(e) == group}
    return [
        (*(e.job[name] for name in EXPORT_HEADER[:5]), e.machine, moment(e.time))
        for e in by_job.values()
    ]


def report_failures(
    inputs: FailureInputs,
    viewer: Viewer,
    since: str | None,
    until: str | None,
    by: str = "owner",
    owner: str | None = None,
) -> FailureReport:
    """Reports on the failures in a range, which is the last 24 hours by default."""
    if by not in DIMENSIONS:
        raise UsageError(f"Failures can be shown by: {', '.join(DIMENSIONS)}.")
    evidence, start, end, queues = gather_evidence(inputs, viewer, since, until)
    dags = dag_resubmissions(inputs.jobs, queues, start, partial(_is_shown, viewer, owner))
    first = max(start, min(pc.min(evidence.jobs["finished_at"]).as_py() or start, end - 3600))
    found = inputs.workers.for_viewer(
        _findings, evidence, dags, by, owner, first, end, deadline=inputs.jobs.seconds
    )
    return FailureReport(
        **vars(found),
        since=moment(start),
        until=moment(end),
        only_own=not policy.sees_everyones_jobs(viewer),
        shortened=len(evidence.jobs) >= MOST_JOBS,
        missing=queues.missing,
        history=history_completeness(inputs.jobs.snapshot, viewer, start, end),
    )


def recent_faults(inputs: FailureInputs, viewer: Viewer) -> tuple[list[Incident], list[BlackHole]]:
    """Finds the incidents and black holes of the last 24 hours, without the rest of the report."""
    evidence = gather_evidence(inputs, viewer, None, None)[0]
    return inputs.workers.for_viewer(_faults, evidence, deadline=inputs.jobs.seconds)


def group_members(
    inputs: FailureInputs,
    viewer: Viewer,
    group: str,
    since: str | None,
    until: str | None,
    owner: str | None = None,
) -> list[tuple[object, ...]]:
    """Lists the viewer's jobs in one failure group, or `owner`'s, as rows of `EXPORT_HEADER`."""
    evidence = gather_evidence(inputs, viewer, since, until)[0]
    rows = inputs.workers.for_viewer(_members, evidence, group, owner, deadline=inputs.jobs.seconds)
    if not rows:
        whose = f"{owner}'s " if owner else ""
        raise NotFound(f"There is no group {group} of {whose}failures in this range.")
    return rows
