"""Analyses the endings of a range. It runs in a worker, and so imports nothing of the server."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa

from condorscope.analysis.failures.black_holes import BlackHole, MachinesNow, find_black_holes
from condorscope.analysis.failures.commands import DagKey
from condorscope.analysis.failures.ending_files import EndingFiles
from condorscope.analysis.failures.groups import (
    EXPORT_HEADER,
    FailureGroup,
    group_failures,
    last_failures,
)
from condorscope.analysis.failures.incidents import Incident, find_incidents
from condorscope.analysis.failures.rates import (
    DIMENSIONS,
    FailureRate,
    LastEndings,
    failure_rate_chart,
    failure_rates,
)
from condorscope.analysis.failures.timeline import EndingTimeline
from condorscope.analysis.pool.trends import Chart
from condorscope.auth import policy, public_fields
from condorscope.auth.viewer import Viewer
from condorscope.model.tables import decoded, rows_of
from condorscope.runtime.memory import without_collection

_MOST_LINES, _ROWS_IN_A_BATCH = 6, 10_000
_EXPORT_SCHEMA = pa.schema(dict.fromkeys(EXPORT_HEADER, "string") | {"time": "float64"})


@dataclass(frozen=True)
class FailureEvidence:
    """All that a worker needs to find failures for one viewer."""

    files: EndingFiles
    machines: MachinesNow
    viewer: Viewer

    def examined(self) -> tuple[EndingTimeline, list[Incident], list[BlackHole]]:
        """Finds incidents and black holes, hiding reasons and traits that are private."""
        timeline = EndingTimeline(self.files, lambda owner: not policy.owns(self.viewer, owner))
        incidents = find_incidents(timeline)
        if not policy.sees_everyones_jobs(self.viewer):
            for incident in incidents:
                for trait in incident.shared.keys() - public_fields.INCIDENT_TRAITS:
                    del incident.shared[trait]
        return timeline, incidents, find_black_holes(timeline, self.machines)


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


def is_owner_shown(viewer: Viewer, wanted: str | None, owner: str) -> bool:
    """Whether an owner's jobs go into the groups, their exports and their commands."""
    return (not wanted or owner == wanted) and policy.owns(viewer, owner)


def _overturned(last: LastEndings) -> Iterator[PostScriptOverride]:
    names = "global_job_id", "job_id", "dag_node", "outcome", "post_result"
    for part in last.parts(names):
        for job in rows_of(decoded(part.select(names).filter(part["post_result"].is_valid()))):
            if (job["post_result"] == 0) != (job["outcome"] == "succeeded"):
                yield PostScriptOverride(**job)


@without_collection()
def find_all(
    evidence: FailureEvidence,
    resubmissions: Mapping[DagKey, str],
    by: str,
    owner: str | None,
    start: float,
    end: float,
) -> FailureFindings:
    """Works out a report. Its chart is by the dimension `by`, from `start` to `end`."""
    timeline, incidents, holes = evidence.examined()
    # Everyone's jobs are evidence, also where only one user's are asked about.
    is_shown = partial(is_owner_shown, evidence.viewer, owner)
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
def find_faults(evidence: FailureEvidence) -> tuple[list[Incident], list[BlackHole]]:
    return evidence.examined()[1:]


def write_members(evidence: FailureEvidence, group: str, owner: str | None) -> Path | None:
    """Writes a group's jobs to a file beside the evidence. Returns None if it has none."""
    is_shown, path = (
        partial(is_owner_shown, evidence.viewer, owner),
        evidence.files.folder / "members",
    )
    rows, has_any = last_failures(evidence.examined()[0], group, is_shown), False
    with pa.ipc.new_stream(str(path), _EXPORT_SCHEMA) as file:
        while batch := list(islice(rows, _ROWS_IN_A_BATCH)):
            file.write_table(pa.Table.from_pylist(batch, _EXPORT_SCHEMA))
            has_any = True
    return path if has_any else None
