"""The whole answer about failures in a range. The work runs in a worker."""

import re
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.failures.black_holes import BlackHole, find_black_holes
from condorscope.analysis.failures.endings import FIELDS, Ending, endings
from condorscope.analysis.failures.groups import FailureGroup, group_failures, group_id
from condorscope.analysis.failures.incidents import Incident, find_incidents
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.machines.host_series import ChosenSeries
from condorscope.analysis.pool.completeness import HistoryCompleteness, completeness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.pool.trends import Chart, Series
from condorscope.auth import policy, public_fields
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import NotFound, UsageError
from condorscope.model.tables import rows_of
from condorscope.model.units.times import DAY, moment, parse_range
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.runtime.memory import without_collection
from condorscope.runtime.workers import WorkerPool
from condorscope.store.machines import MachineStore
from condorscope.store.query import Selection
from condorscope.store.workflows import WorkflowStore

MOST_JOBS = 300_000
DIMENSIONS: dict[str, Callable[[Ending], str | None]] = {
    "owner": lambda e: e.job["owner"],
    "workflow": lambda e: e.job["workflow"] or e.job["workflow_id"],
    "machine": lambda e: e.machine,
    "site": lambda e: e.job["site"],
    "system": lambda e: e.system,
    "exit_code": lambda e: e.signature if e.kind in ("exit", "signal", "post") else None,
    "hold_reason": lambda e: e.job["hold_reason"] if e.kind == "hold" else None,
}
# A success has none of these, so their rate is a share of all jobs.
_OF_FAILURES = ("exit_code", "hold_reason")
_STEPS = (60, 300, 900, 3600, 21600, 86400, 7 * 86400)
_LINES, _ROWS, _GROUPS = 6, 25, 200
EXPORT_HEADER = ("global_job_id", "job_id", "schedd", "owner", "dag_node", "machine", "time")


@dataclass(frozen=True)
class FailureRate:
    name: str
    failed: int
    jobs: int


@dataclass(frozen=True)
class PostScriptOverride:
    global_job_id: str
    job_id: str
    dag_node: str | None
    outcome: str
    post_result: int


@dataclass(frozen=True)
class FailureFindings:
    jobs: int
    failed: int
    black_holes: list[BlackHole]
    incidents: list[Incident]
    groups: list[FailureGroup]
    more_groups: int
    rates: dict[str, list[FailureRate]]
    chart: Chart
    # Jobs on which the POST script and the exit code disagree.
    overturned: list[PostScriptOverride]


@dataclass(frozen=True)
class FailureReport(FailureFindings):
    since: datetime | None
    until: datetime | None
    # The range had too many jobs, so `since` is later than was asked.
    shortened: bool
    # The groups, and the rates by workflow, have only the viewer's own jobs.
    only_own: bool
    missing: list[SourceStatus]
    history: HistoryCompleteness
    series: list[ChosenSeries] = field(default_factory=list)


@dataclass(frozen=True)
class FailureInputs:
    """What failures are found in, and the workers that do the finding."""

    jobs: JobReader
    # For each machine's operating system.
    machines: MachineStore
    # For the results of POST scripts.
    workflows: WorkflowStore
    workers: WorkerPool


@dataclass(frozen=True)
class _Evidence:
    jobs: pa.Table
    attempts: pa.Table
    posts: Mapping[tuple[str, int], int]
    systems: Mapping[str, str]
    viewer: Viewer

    def examined(self) -> tuple[list[Ending], list[Incident], list[BlackHole]]:
        found = endings(self.jobs, self.attempts, self.posts, self.systems)
        for ending in found:
            # The others quote a reason.
            if ending.kind in ("hold", "restart") and not policy.owns(self.viewer, ending.owner):
                ending.signature = f"a {ending.kind}"
        incidents = find_incidents(found)
        if not policy.sees_everyones_jobs(self.viewer):
            for incident in incidents:
                for trait in incident.shared.keys() - public_fields.INCIDENT_TRAITS:
                    del incident.shared[trait]
        return found, incidents, find_black_holes(found)


def _rates(last: Sequence[Ending], dimension: str) -> list[FailureRate]:
    name_of = DIMENSIONS[dimension]
    failed = Counter(name_of(e) for e in last if e.kind)
    jobs = Counter(map(name_of, () if dimension in _OF_FAILURES else last))
    return [
        FailureRate(
            name or UNKNOWN_NAME, count, len(last) if dimension in _OF_FAILURES else jobs[name]
        )
        for name, count in failed.most_common(_ROWS)
        if name or dimension not in _OF_FAILURES
    ]


def _chart(
    last: Sequence[Ending], by: str, names: Sequence[str], start: float, end: float
) -> Chart:
    step = next(
        (step for step in _STEPS if (end - start) / step <= 100), int((end - start) / 100) + 1
    )
    steps, name_of = range(int(start // step), int(end // step) + 1), DIMENSIONS[by]
    jobs: Counter[tuple[str | None, int]] = Counter()
    failed: Counter[tuple[str | None, int]] = Counter()
    alike = Counter((name_of(e), int(e.time // step), bool(e.kind)) for e in last)
    for (name, number, has_failed), count in alike.items():
        for key in ((None, number), (name or UNKNOWN_NAME, number)):
            jobs[key] += count
            failed[key] += count * has_failed

    def line(name: str | None) -> Series:
        whole = None if by in _OF_FAILURES else name
        rates = [failed[name, s] / jobs[whole, s] if jobs[whole, s] else None for s in steps]
        return Series(name or "all jobs", rates, None)

    return Chart(moment(steps.start * step), step, [line(name) for name in (None, *names)])


@without_collection()
def _findings(
    evidence: _Evidence, by: str, owner: str | None, start: float, end: float
) -> FailureFindings:
    found, incidents, holes = evidence.examined()
    # Everyone's jobs are evidence, also where only one user's are asked about.
    owns = partial(policy.owns, evidence.viewer)
    groups = [g for g in group_failures(found, holes, owns) if not owner or owner in g.owners]
    last = [e for e in found if e.is_last and (not owner or e.owner == owner)]
    own = [ending for ending in last if owns(ending.owner)]
    # A workflow's name is private.
    among = dict.fromkeys(DIMENSIONS, last) | {"workflow": own}
    rates = {dimension: _rates(among[dimension], dimension) for dimension in DIMENSIONS}
    return FailureFindings(
        jobs=len(last),
        failed=sum(bool(ending.kind) for ending in last),
        black_holes=holes,
        incidents=incidents,
        groups=groups[:_GROUPS],
        more_groups=len(groups[_GROUPS:]),
        rates=rates,
        chart=_chart(among[by], by, [rate.name for rate in rates[by][:_LINES]], start, end),
        overturned=[
            PostScriptOverride(
                e.job["global_job_id"],
                e.job["job_id"],
                e.job["dag_node"],
                e.job["outcome"],
                e.post_result,
            )
            for e in own
            if e.post_result is not None
            and (e.post_result == 0) != (e.job["outcome"] == "succeeded")
        ],
    )


@without_collection()
def _black_holes(evidence: _Evidence) -> list[BlackHole]:
    return evidence.examined()[2]


def _members(evidence: _Evidence, group: str) -> list[tuple[object, ...]]:
    found, _, holes = evidence.examined()
    names = {hole.machine for hole in holes}
    found = [ending for ending in found if policy.owns(evidence.viewer, ending.owner)]
    own = {e.job["global_job_id"]: e for e in found if e.kind and group_id(e, names) == group}
    return [
        (*(e.job[name] for name in EXPORT_HEADER[:5]), e.machine, moment(e.time))
        for e in own.values()
    ]


def _gather(
    inputs: FailureInputs, viewer: Viewer, since: str | None, until: str | None
) -> tuple[_Evidence, float, float, list[SourceStatus]]:
    now, reader = time.time(), inputs.jobs
    start, end = parse_range(since, until, now)
    end = min(end or now, now)
    start = end - DAY if start is None else start
    queues = queued_jobs(reader, viewer)
    changed = queues.jobs["status_since"]
    queued = queues.jobs.filter(pc.and_(pc.greater_equal(changed, start), pc.less(changed, end)))
    queued = queued.filter(
        pc.or_kleene(pc.equal(queued["status"], "held"), pc.greater(queued["starts"], 0))
    )
    selection = Selection({"role": ["work"]}, start, end)
    with reader.select(selection, queued) as selected:
        if cutoff := selected.start_of_last(MOST_JOBS):
            start = cutoff
    with reader.select(replace(selection, since=start), queued) as selected:
        jobs = selected.fields(FIELDS, 2 * MOST_JOBS)
    named = (
        (row["machine"], re.search(r'^OpSys = "(.*)"', row["ad"], re.M))
        for row in rows_of(inputs.machines.latest(start))
    )
    systems = {machine: found[1] for machine, found in named if found}
    evidence = _Evidence(
        jobs,
        reader.stored.troubled_attempts(start, end),
        inputs.workflows.post_results(start),
        systems,
        viewer,
    )
    return evidence, start, end, queues.missing


def failures(
    inputs: FailureInputs,
    viewer: Viewer,
    since: str | None,
    until: str | None,
    by: str = "owner",
    owner: str | None = None,
) -> FailureReport:
    """By default, of the last 24 hours."""
    if by not in DIMENSIONS:
        raise UsageError(f"Failures can be shown by: {', '.join(DIMENSIONS)}.")
    evidence, start, end, missing = _gather(inputs, viewer, since, until)
    first = max(start, min(pc.min(evidence.jobs["finished_at"]).as_py() or start, end - 3600))
    found = inputs.workers.for_viewer(
        _findings, evidence, by, owner, first, end, deadline=inputs.jobs.seconds
    )
    return FailureReport(
        **vars(found),
        since=moment(start),
        until=moment(end),
        only_own=not policy.sees_everyones_jobs(viewer),
        shortened=len(evidence.jobs) >= MOST_JOBS,
        missing=missing,
        history=completeness(inputs.jobs.snapshot, viewer, start, end),
    )


def black_holes(inputs: FailureInputs, viewer: Viewer) -> list[BlackHole]:
    """Those of `failures`, without the rest of its work."""
    evidence = _gather(inputs, viewer, None, None)[0]
    return inputs.workers.for_viewer(_black_holes, evidence, deadline=inputs.jobs.seconds)


def group_members(
    inputs: FailureInputs, viewer: Viewer, group: str, since: str | None, until: str | None
) -> list[tuple[object, ...]]:
    evidence = _gather(inputs, viewer, since, until)[0]
    rows = inputs.workers.for_viewer(_members, evidence, group, deadline=inputs.jobs.seconds)
    if not rows:
        raise NotFound(f"There is no group {group} of failures in this range.")
    return rows
