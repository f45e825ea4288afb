"""The report on the failures in a range. A worker process does the analysis."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa

from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.analysis.failures.commands import DagKey
from condorscope.analysis.failures.evidence import FailureEvidence, FailureInputs, gathered_range
from condorscope.analysis.failures.groups import (
    EXPORT_HEADER,
    FailureGroup,
    group_failures,
    last_failures,
)
from condorscope.analysis.failures.incidents import Incident
from condorscope.analysis.failures.rates import (
    DIMENSIONS,
    FailureRate,
    LastEndings,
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
from condorscope.model.tables import decoded, rows_of
from condorscope.model.units.times import moment
from condorscope.runtime.memory import without_collection

_MOST_LINES, _ROWS_IN_A_BATCH = 6, 10_000
_EXPORT_SCHEMA = pa.schema(dict.fromkeys(EXPORT_HEADER, "string") | {"time": "float64"})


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
    # Always false, since every range is covered whole.
    shortened: bool
    # The groups, and the rates by workflow, have only the viewer's own jobs.
    only_own: bool
    missing: list[SourceStatus]
    history: HistoryCompleteness
    series: list[ChosenSeries] = field(default_factory=list)


def _is_shown(viewer: Viewer, wanted: str | None, owner: str) -> bool:
    """Whether an owner's jobs go into the groups, their exports and their commands."""
    return (not wanted or owner == wanted) and policy.owns(viewer, owner)


def _overturned(last: LastEndings) -> Iterator[PostScriptOverride]:
    names = "global_job_id", "job_id", "dag_node", "outcome", "post_result"
    for part in last.parts(names):
        for job in rows_of(decoded(part.select(names).filter(part["post_result"].is_valid()))):
            if (job["post_result"] == 0) != (job["outcome"] == "succeeded"):
                yield PostScriptOverride(**job)


@without_collection()
def _findings(
    evidence: FailureEvidence,
    resubmissions: Mapping[DagKey, str],
    by: str,
    owner: str | None,
    start: float,
    end: float,
) -> FailureFindings:
    timeline, incidents, holes = evidence.examined()
    # Everyone's jobs are evidence, also where only one user's are asked about.
    is_shown = partial(_is_shown, evidence.viewer, owner)
    groups, more_groups = group_failures(timeline, resubmissions, is_shown)
    last = LastEndings(evidence.files, lambda name: not owner or name == owner)
    shown = LastEndings(evidence.files, is_shown)
    # A workflow's name is private.
    among = dict.fromkeys(DIMENSIONS, last) | {"workflow": shown}
    rates = {dimension: failure_rates(among[dimension], dimension) for dimension in DIMENSIONS}
    charted, (jobs, failed) = [rate.name for rate in rates[by][0][:_MOST_LINES]], last.totals()
    return FailureFindings(
        jobs=jobs,
        failed=failed,
        black_holes=holes,
        incidents=incidents,
        groups=groups,
        more_groups=more_groups,
        rates={dimension: rows for dimension, (rows, _) in rates.items()},
        more_rates={dimension: more for dimension, (_, more) in rates.items()},
        chart=failure_rate_chart(among[by], by, charted, start, end),
        overturned=list(_overturned(shown)),
    )


@without_collection()
def _faults(evidence: FailureEvidence) -> tuple[list[Incident], list[BlackHole]]:
    return evidence.examined()[1:]


def _write_members(evidence: FailureEvidence, group: str, owner: str | None) -> Path | None:
    """Writes a group's jobs to a file beside the evidence. Returns None if it has none."""
    is_shown, path = partial(_is_shown, evidence.viewer, owner), evidence.files.folder / "members"
    rows, has_any = last_failures(evidence.examined()[0], group, is_shown), False
    with pa.ipc.new_stream(str(path), _EXPORT_SCHEMA) as file:
        while batch := list(islice(rows, _ROWS_IN_A_BATCH)):
            file.write_table(pa.Table.from_pylist(batch, _EXPORT_SCHEMA))
            has_any = True
    return path if has_any else None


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
    with gathered_range(inputs, viewer, since, until) as gathered:
        start, end, queues = gathered.start, gathered.end, gathered.queues
        dags = dag_resubmissions(inputs.jobs, queues, start, partial(_is_shown, viewer, owner))
        first = max(start, min(gathered.first_finished_at or start, end - 3600))
        found = inputs.workers.for_viewer(
            _findings, gathered.evidence, dags, by, owner, first, end, deadline=gathered.seconds
        )
    return FailureReport(
        **vars(found),
        since=moment(start),
        until=moment(end),
        only_own=not policy.sees_everyones_jobs(viewer),
        shortened=False,
        missing=queues.missing,
        history=history_completeness(inputs.jobs.snapshot, viewer, start, end),
    )


def recent_faults(inputs: FailureInputs, viewer: Viewer) -> tuple[list[Incident], list[BlackHole]]:
    """Finds the incidents and black holes of the last 24 hours, without the rest of the report."""
    with gathered_range(inputs, viewer, None, None) as gathered:
        return inputs.workers.for_viewer(_faults, gathered.evidence, deadline=gathered.seconds)


def group_members(
    inputs: FailureInputs,
    viewer: Viewer,
    group: str,
    since: str | None,
    until: str | None,
    owner: str | None = None,
) -> Iterator[tuple[object, ...]]:
    """Yields the viewer's jobs in one failure group, or `owner`'s, as rows of `EXPORT_HEADER`."""
    with gathered_range(inputs, viewer, since, until) as gathered:
        path = inputs.workers.for_viewer(
            _write_members, gathered.evidence, group, owner, deadline=gathered.seconds
        )
        if not path:
            whose = f"{owner}'s " if owner else ""
            raise NotFound(f"There is no group {group} of {whose}failures in this range.")
        # An open file outlives its folder, so a download that is broken off leaves nothing behind.
        batches = pa.ipc.open_stream(pa.OSFile(str(path)))
    rows = (row for batch in batches for row in rows_of(pa.table(batch)))
    return (tuple((row | {"time": moment(row["time"])}).values()) for row in rows)
