"""The list of workflows, and one of them: from its files, what was kept of them, or ads."""

import base64
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

import pyarrow as pa

from condorscope.analysis.backend import Backend
from condorscope.analysis.completeness import Completeness, completeness
from condorscope.analysis.health import SourceStatus
from condorscope.analysis.job_story import find_job
from condorscope.analysis.privacy import may_see
from condorscope.analysis.queued_jobs import queued_jobs
from condorscope.analysis.viewer import Grant, Viewer
from condorscope.analysis.workflows import from_files
from condorscope.analysis.workflows.from_ads import FIELDS, Row, dag_run, dag_status, plain_run
from condorscope.analysis.workflows.summary import (
    NodeStory,
    Workflow,
    estimated_finish,
    node_story,
    summarize,
)
from condorscope.model.agent_talk import DagQuestion, PackedRun
from condorscope.model.failure import Forbidden, NotFound, TooMuch, Unavailable, UserError
from condorscope.model.job_rows import JOB_SCHEMA
from condorscope.model.tables import rows_of
from condorscope.model.times import moment, parse_range
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.model.workflow import Run
from condorscope.store.query import Selection, Sum

T = TypeVar("T")
_MOST_JOBS, _DEEPEST = 1_000_000, 10
# A user's condor_run jobs are one burst until there is a pause this long.
BURST_PAUSE = 1800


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


@dataclass(frozen=True)
class WorkflowDetail:
    schedd: str
    id: str
    owner: str | None
    dagman_job: str | None
    # files, kept or ads
    source: str
    workflow: Workflow
    earlier_runs: list[WorkflowRow]
    missing: list[SourceStatus]
    history: Completeness


def _jobs(
    backend: Backend, queued: pa.Table, names: tuple[str, ...], **equal: list[Any]
) -> list[Row]:
    with backend.store.select(
        Selection(equal), queued, backend.settings.search.seconds
    ) as selected:
        table = selected.fields(names, _MOST_JOBS + 1)
    if len(table) > _MOST_JOBS:
        raise TooMuch(f"This has more than {_MOST_JOBS:,} jobs. Use the search of jobs instead.")
    return rows_of(
        table.sort_by(
            [("submitted_at", "ascending"), ("cluster_id", "ascending"), ("proc_id", "ascending")]
        )
    )


def _bursts(rows: list[Row]) -> dict[int, list[Row]]:
    """By the cluster of each one's first job."""
    bursts: dict[int, list[Row]] = {}
    current: list[Row] = []
    for row in rows:
        if (
            not current
            or (row["submitted_at"] or 0) - (current[-1]["submitted_at"] or 0) > BURST_PAUSE
        ):
            current = bursts.setdefault(row["cluster_id"], [])
        current.append(row)
    return bursts


def _title(key: str, row: Row) -> str:
    kind, _, rest = key.partition(":")
    plain = {"run": "condor_run", "cluster": f"{row['command'] or 'Cluster'} {rest}"}
    return plain.get(kind) or row["workflow"] or f"DAG {rest}"


def _dag_row(job: Row, held: int, now: float) -> WorkflowRow:
    total, done, failed = (int(job[f"dag_nodes{part}"] or 0) for part in ("", "_done", "_failed"))
    key, status = f"dag:{job['cluster_id']}", dag_status(job)
    done = total if status == "done" and not failed else done
    eta = estimated_finish(
        job["submitted_at"], now if status == "running" else None, done, total - done - failed
    )
    name = _title(key, job) + (f" / {job['dag_node']}" if job["dag_node"] else "")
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
        *(parts[0]["schedd"] or "", key, kind, _title(key, parts[0])),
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
        dagmen = rows_of(selected.fields(JOB_SCHEMA.names, _MOST_JOBS))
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
        rows.append(_dag_row(job, sum(p["jobs"] for p in parts if p["status"] == "held"), now))
    for (schedd, key), parts in groups.items():
        if not key.startswith("run:"):
            rows += [_plain_row(key, parts, now)] if parts else []
            continue
        jobs = _jobs(
            backend,
            queued,
            (*FIELDS, "schedd", "owner", "workflow"),
            schedd=[schedd],
            workflow_id=[key],
        )
        for first, burst in _bursts(jobs).items():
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


def _as_job(schedd: str, owner: str | None, key: str) -> Row:
    """Enough of a job of that workflow to tell who may see it."""
    stored_id, _, first = key.rpartition(":") if key.startswith("run:") else (key, "", "")
    cluster = int(first) if first.isdecimal() else None
    return {
        "schedd": schedd,
        "owner": owner,
        "workflow_id": stored_id,
        "cluster_id": cluster,
        "role": None,
    }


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
    if viewer.owners is not None:
        owners = owners or sorted({*viewer.owners, *(grant.owner for grant in viewer.grants)})
    selection = Selection({} if owners is None else {"owner": owners}, start, end)
    rows = [
        row
        for row in _all_rows(backend, queues.jobs, selection)
        if viewer.sees_job(_as_job(row.schedd, row.owner, row.id))
        if all(filters[name] in (None, "", getattr(row, name)) for name in ("kind", "status"))
        if (filters["name"] or "").lower() in f"{row.name} {row.id} {row.owner}".lower()
    ]
    history = completeness(backend.snapshot(), viewer, start, end)
    shown = rows[page.start : page.stop]
    return WorkflowList(len(rows), shown, queues.missing, history, viewer.owners is not None)


def _from_agent(
    backend: Backend, dagman: Row, place: from_files.DagPlace
) -> tuple[bytes, bool, dict[int, int]]:
    whose = dagman["schedd"], dagman["owner"] or UNKNOWN_NAME
    asked = DagQuestion(*whose, place.path, place.folder, place.cluster_id)
    packed = backend.ask_agent(asked, PackedRun)
    try:
        return base64.b64decode(packed.run), packed.is_over, packed.post_results
    except ValueError:
        raise Unavailable("The agent's answer cannot be read.") from None


class _Found:
    """One workflow, and the best source that there is for it."""

    def __init__(self, backend: Backend, viewer: Viewer, schedd: str, key: str) -> None:
        viewer.require_details()
        self._backend, self._viewer, self.schedd, self.key = backend, viewer, schedd, key
        self.queues, self.why_no_files = queued_jobs(backend, viewer), ""
        kind, _, rest = key.partition(":")
        self.is_dag = kind == "dag" and rest.isdecimal() and len(rest) < 13
        self.dagman = self._dagman(int(rest)) if self.is_dag else None
        self.owner = self.dagman["owner"] if self.dagman else None
        self._clusters: tuple[int, int] | None = None
        if self.dagman and not may_see(backend, viewer, self.dagman):
            raise self._unknown()

    def _unknown(self) -> NotFound:
        """The same as for one that is another's, since an id can hold a private name."""
        private = "" if self._viewer.owners is None else " If it is another's, they can share it."
        return NotFound(f"No workflow {self.key} is known on {self.schedd}.{private}")

    def grant(self) -> Grant:
        if not self.dagman:
            self._run_from_ads(self.key, None)
        stored_id = _as_job(self.schedd, self.owner, self.key)["workflow_id"]
        return Grant(self.schedd, self.owner or UNKNOWN_NAME, stored_id, self._clusters)

    def _dagman(self, cluster: int) -> Row | None:
        jobs = _jobs(
            self._backend,
            self.queues.jobs,
            tuple(JOB_SCHEMA.names),
            schedd=[self.schedd],
            cluster_id=[cluster],
            role=["dagman"],
        )
        return jobs[-1] if jobs else None

    def _run_from_ads(self, key: str, dagman: Row | None, depth: int = 0) -> Run:
        stored_id, _, first = key.rpartition(":") if key.startswith("run:") else (key, "", "")
        rows = _jobs(
            self._backend,
            self.queues.jobs,
            (*FIELDS, "owner", "workflow"),
            schedd=[self.schedd],
            workflow_id=[stored_id],
        )
        if key.startswith("run:"):
            rows = _bursts(rows).get(int(first), []) if first.isdecimal() else rows
        if self._viewer.owners is not None:
            # Anyone can write another's DAG into a job's ad.
            rows = [
                row
                for row in rows
                if (
                    row["owner"] == self.owner
                    if self.dagman
                    else self._viewer.sees_job(
                        row | {"schedd": self.schedd, "workflow_id": stored_id, "role": None}
                    )
                )
            ]
        if not rows and not dagman:
            raise self._unknown()
        self.owner = self.owner or rows[0]["owner"]
        if key.startswith("run:"):
            self._clusters = rows[0]["cluster_id"], rows[-1]["cluster_id"]
        name = _title(key, dagman or rows[0])
        if not self.is_dag:
            return plain_run(name, rows)
        run = dag_run(name, dagman, [r for r in rows if f"dag:{r['cluster_id']}" != key])
        for node in run.nodes:
            if node.kind == "subdag" and depth < _DEEPEST and (job_id := node.tries[-1].job_id):
                cluster = int(job_id.partition(".")[0])
                node.subdag = self._run_from_ads(f"dag:{cluster}", self._dagman(cluster), depth + 1)
        return run

    def answer(
        self,
        of_files: Callable[..., T],
        of_kept: Callable[..., T],
        of_ads: Callable[[Run], T],
        *more: object,
    ) -> tuple[str, T]:
        backend, seconds = self._backend, self._backend.settings.search.seconds

        def read(function: Callable[..., T], source: object) -> T:
            return backend.file_workers.for_viewer(function, source, *more, deadline=seconds)

        if self.dagman:
            key = self.dagman["global_job_id"]
            try:
                files, by_agent = backend.files_of(self.owner), backend.has_agent(self.schedd)
                if not by_agent:
                    files.require_folders()
                ad = find_job(backend, self._viewer, key).ad
                if place := from_files.dag_place(files, ad):
                    if by_agent:
                        return "files", read(of_kept, _from_agent(backend, self.dagman, place)[0])
                    return "files", read(of_files, place)
            except UserError as error:
                self.why_no_files = str(error)
            if (kept := backend.store.kept_run(key)) and (kept[1] or not self.dagman["outcome"]):
                return "kept", read(of_kept, kept[0])
        return "ads", of_ads(self._run_from_ads(self.key, self.dagman))


def _earlier_runs(backend: Backend, found: _Found) -> list[WorkflowRow]:
    """DAGs of the same owner, folder and name."""
    if not (own := found.dagman):
        return []

    def stem(job: Row) -> object:
        return (job["workflow"] or "").rpartition("+")[0] or job["workflow"], job["dag_node"]

    same = {name: [own[name]] for name in ("schedd", "owner", "working_folder", "role")}
    jobs = _jobs(backend, JOB_SCHEMA.empty_table(), tuple(JOB_SCHEMA.names), **same)
    earlier = [
        job for job in jobs if stem(job) == stem(own) and job["cluster_id"] < own["cluster_id"]
    ]
    return [_dag_row(job, 0, 0) for job in earlier[:-11:-1]]


def workflow_detail(backend: Backend, viewer: Viewer, schedd: str, key: str) -> WorkflowDetail:
    found = _Found(backend, viewer, schedd, key)
    source, workflow = found.answer(
        from_files.summary_from_files,
        from_files.summary_from_kept,
        lambda run: summarize(run, time.time()),
    )
    if found.why_no_files:
        kept = "This is what was kept of its files. " if source == "kept" else ""
        workflow = replace(
            workflow,
            notes=[*workflow.notes, f"{kept}Its files were not read: {found.why_no_files}"],
        )
    if (
        found.dagman
        and workflow.status in ("running", "halted")
        and (status := dag_status(found.dagman)) != "running"
    ):
        workflow = replace(workflow, status=status, estimated_finish=None)
    start = workflow.started_at.timestamp() if workflow.started_at else None
    return WorkflowDetail(
        schedd=schedd,
        id=key,
        owner=found.owner,
        dagman_job=found.dagman["global_job_id"] if found.dagman else None,
        source=source,
        workflow=workflow,
        earlier_runs=_earlier_runs(backend, found) if viewer.owns(found.owner) else [],
        missing=[source for source in found.queues.missing if source.name == schedd],
        history=completeness(backend.snapshot(), viewer, start),
    )


def grant_of(backend: Backend, viewer: Viewer, schedd: str, key: str) -> Grant:
    """What sharing it would give."""
    grant = _Found(backend, viewer, schedd, key).grant()
    if not viewer.owns(grant.owner):
        raise Forbidden(f"Only {grant.owner} can say who sees this workflow.")
    return grant


def workflow_node(backend: Backend, viewer: Viewer, schedd: str, key: str, name: str) -> NodeStory:
    found = _Found(backend, viewer, schedd, key)
    story = found.answer(
        from_files.node_from_files,
        from_files.node_from_kept,
        lambda run: node_story(run, name, time.time()),
        name,
    )[1]
    if story is None:
        raise NotFound(f"This workflow has no node {name}.")
    return story


def keep_runs(backend: Backend, viewer: Viewer) -> None:
    """Stores what the files say of each current or recent DAG, before they are overwritten."""
    queued, seconds = queued_jobs(backend, viewer).jobs, backend.settings.search.seconds
    with backend.store.select(
        Selection({"role": ["dagman"]}, time.time() - 86400), queued
    ) as selected:
        dagmen = rows_of(selected.fields(("global_job_id", "owner", "schedd"), 10_000))
    over = backend.store.runs_kept_whole()
    for job in (job for job in dagmen if job["global_job_id"] not in over):
        by_agent = backend.has_agent(job["schedd"])
        if not backend.settings.files.folders and not by_agent:
            continue
        with suppress(UserError):
            ad = find_job(backend, viewer, job["global_job_id"]).ad
            if place := from_files.dag_place(backend.files_of(job["owner"]), ad):
                if by_agent:
                    kept = _from_agent(backend, job, place)
                else:
                    kept = backend.file_workers.for_viewer(
                        from_files.run_to_keep, place, deadline=seconds
                    )
                backend.store.keep_run(job["global_job_id"], job["schedd"], *kept)
