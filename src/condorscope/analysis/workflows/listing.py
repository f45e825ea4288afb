"""The list of workflows."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime

import pyarrow as pa

from condorscope.analysis.backend import Backend
from condorscope.analysis.completeness import Completeness, completeness
from condorscope.analysis.health import SourceStatus
from condorscope.analysis.queued_jobs import queued_jobs
from condorscope.analysis.viewer import Viewer
from condorscope.analysis.workflows.from_ads import FIELDS, Row, dag_status
from condorscope.analysis.workflows.keys import (
    MOST_JOBS,
    as_job,
    bursts_of,
    jobs_with,
    title_of,
)
from condorscope.analysis.workflows.summary import (
    estimated_finish,
)
from condorscope.model.job_rows import JOB_SCHEMA
from condorscope.model.tables import rows_of
from condorscope.model.times import moment, parse_range
from condorscope.store.query import Selection, Sum


@dataclass(frozen=True)
class WorkflowRow:
    schedd: str
    id: str
    # dag, batch, cluster or run
    kind: str
    name: str
    owner: str | None
    status: str
    # Nodes, by DAGMan's own count; else jobs.
    total: int
    done: int
    failed: int
    held: int
    started_at: datetime | None
    ended_at: datetime | None
    estimated_finish: datetime | None


@dataclass(frozen=True)
class WorkflowList:
    found: int
    workflows: list[WorkflowRow]
    missing: list[SourceStatus]
    history: Completeness
    # Only the viewer's own are listed, and those shared with them.
    only_own: bool


def dag_row(job: Row, held: int, now: float) -> WorkflowRow:
    total, done, failed = (int(job[f"dag_nodes{part}"] or 0) for part in ("", "_done", "_failed"))
    key, status = f"dag:{job['cluster_id']}", dag_status(job)
    done = total if status == "done" and not failed else done
    eta = estimated_finish(
        job["submitted_at"], now if status == "running" else None, done, total - done - failed
    )
    name = title_of(key, job) + (f" / {job['dag_node']}" if job["dag_node"] else "")
    times = moment(job["submitted_at"]), moment(job["finished_at"]), eta
    return WorkflowRow(
        job["schedd"] or "",
        key,
        "dag",
        name,
        job["owner"],
        status,
        total,
        done,
        failed,
        held,
        *times,
    )


def _plain_row(key: str, parts: list[Row], now: float) -> WorkflowRow:
    """Each part stands for `jobs` jobs of one status and outcome."""
    counts: Counter[str] = Counter()
    for part in parts:
        counts[part["outcome"] or ("held" if part["status"] == "held" else "queued")] += part[
            "jobs"
        ]
    done, left = counts["succeeded"], counts["queued"] + counts["held"]
    failed = counts.total() - done - left
    begin = min((p["first"] for p in parts if p["first"]), default=None)
    end = None if left else max((p["last"] for p in parts if p["last"]), default=None)
    kind = key.partition(":")[0]
    return WorkflowRow(
        *(parts[0]["schedd"] or "", key, kind, title_of(key, parts[0])),
        owner=parts[0]["owner"],
        status="running"
        if left
        else "unknown"
        if kind == "dag"
        else "failed"
        if failed
        else "done",
        total=counts.total(),
        done=done,
        failed=failed,
        held=counts["held"],
        started_at=moment(begin),
        ended_at=moment(end),
        estimated_finish=estimated_finish(begin, now, done + failed, left),
    )


def _all_rows(backend: Backend, queued: pa.Table, selection: Selection) -> list[WorkflowRow]:
    now, seconds = time.time(), backend.settings.search.seconds
    with backend.store.select(selection, queued, seconds) as selected:
        active = selected.counts(["schedd", "workflow_id"]).drop_null()
    with backend.store.select(
        replace(selection, equal={**selection.equal, "role": ["dagman"]}), queued, seconds
    ) as selected:
        dagmen = rows_of(selected.fields(JOB_SCHEMA.names, MOST_JOBS))
    # Whole, also where a workflow began before the range.
    whole = Selection(
        {**selection.equal, "workflow_id": active["workflow_id"].unique().to_pylist()}
    )
    times = {
        "first": Sum(("submitted_at",), smallest=True),
        "last": Sum(("finished_at",), largest=True),
    }
    with backend.store.select(whole, queued, seconds) as selected:
        sums = selected.sums(
            ["schedd", "workflow_id", "owner", "workflow", "command", "status", "outcome"], times
        )
    groups: dict[tuple[str, str], list[Row]] = {
        (r["schedd"], r["workflow_id"]): [] for r in rows_of(active)
    }
    for part in rows_of(sums):
        groups.get((part["schedd"], part["workflow_id"]), []).append(part)
    rows = []
    for job in dagmen:
        parts = groups.pop((job["schedd"], f"dag:{job['cluster_id']}"), [])
        rows.append(dag_row(job, sum(p["jobs"] for p in parts if p["status"] == "held"), now))
    for (schedd, key), parts in groups.items():
        if not key.startswith("run:"):
            rows += [_plain_row(key, parts, now)] if parts else []
            continue
        jobs = jobs_with(
            backend,
            queued,
            (*FIELDS, "schedd", "owner", "workflow"),
            schedd=[schedd],
            workflow_id=[key],
        )
        for first, burst in bursts_of(jobs).items():
            parts = [
                j | {"jobs": 1, "first": j["submitted_at"], "last": j["finished_at"]} for j in burst
            ]
            if any((part["last"] or now) >= (selection.since or 0) for part in parts):
                rows.append(_plain_row(f"{key}:{first}", parts, now))
    return sorted(
        rows,
        key=lambda row: (
            row.ended_at is not None,
            -(row.started_at.timestamp() if row.started_at else 0),
        ),
    )


def list_workflows(
    backend: Backend,
    viewer: Viewer,
    filters: dict[str, str | None],
    since: str | None,
    until: str | None,
    page: range,
) -> WorkflowList:
    """`filters` has owner, kind, status, and `name`: a part of the name or id."""
    viewer.require_details()
    start, end = parse_range(since or (None if until else "24h"), until, time.time())
    queues = queued_jobs(backend, viewer)
    owners = [filters["owner"]] if filters["owner"] else None
    if not viewer.is_admin:
        owners = owners or sorted(
            {*(viewer.owners or ()), *(grant.owner for grant in viewer.grants)}
        )
    selection = Selection({} if owners is None else {"owner": owners}, start, end)
    rows = [
        row
        for row in _all_rows(backend, queues.jobs, selection)
        if viewer.sees_job(as_job(row.schedd, row.owner, row.id))
        if all(filters[name] in (None, "", getattr(row, name)) for name in ("kind", "status"))
        if (filters["name"] or "").lower() in f"{row.name} {row.id} {row.owner}".lower()
    ]
    history = completeness(backend.snapshot(), viewer, start, end)
    shown = rows[page.start : page.stop]
    return WorkflowList(len(rows), shown, queues.missing, history, not viewer.is_admin)
