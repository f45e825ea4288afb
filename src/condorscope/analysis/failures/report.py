"""The report on the failures in a range. A worker process does the analysis."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import pyarrow as pa

from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.analysis.failures.evidence import FailureInputs, gathered_range
from condorscope.analysis.failures.findings import (
    FailureFindings,
    find_all,
    find_faults,
    is_owner_shown,
    write_members,
)
from condorscope.analysis.failures.incidents import Incident
from condorscope.analysis.failures.rates import (
    DIMENSIONS,
)
from condorscope.analysis.failures.resubmissions import dag_resubmissions
from condorscope.analysis.machines.host_series import ChosenSeries
from condorscope.analysis.pool.completeness import HistoryCompleteness, history_completeness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.model.errors import NotFound, UsageError
from condorscope.model.tables import rows_of
from condorscope.model.units.times import moment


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
        dags = dag_resubmissions(inputs.jobs, queues, start, partial(is_owner_shown, viewer, owner))
        first = max(start, min(gathered.first_finished_at or start, end - 3600))
        found = inputs.workers.for_viewer(
            find_all, gathered.evidence, dags, by, owner, first, end, deadline=gathered.seconds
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
        return inputs.workers.for_viewer(find_faults, gathered.evidence, deadline=gathered.seconds)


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
            write_members, gathered.evidence, group, owner, deadline=gathered.seconds
        )
        if not path:
            whose = f"{owner}'s " if owner else ""
            raise NotFound(f"There is no group {group} of {whose}failures in this range.")
        # An open file outlives its folder, so a download that is broken off leaves nothing behind.
        batches = pa.ipc.open_stream(pa.OSFile(str(path)))
    rows = (row for batch in batches for row in rows_of(pa.table(batch)))
    return (tuple((row | {"time": moment(row["time"])}).values()) for row in rows)
