"""The list of workflows."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.forecasts.answer import Forecast
from condorscope.analysis.jobs.queued import QueuedJobs, queued_jobs
from condorscope.analysis.pool.completeness import HistoryCompleteness, history_completeness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.workflows.from_ads import FIELDS, dag_counts, dag_status, nodes_of
from condorscope.analysis.workflows.job_rows import MOST_JOBS, jobs_with
from condorscope.analysis.workflows.keys import bursts_of, stand_in_job, title_of
from condorscope.analysis.workflows.queued_nodes import QueuedNodes, queued_nodes
from condorscope.analysis.workflows.states import state_of, with_subdags
from condorscope.analysis.workflows.summary import UNDER_WAY
from condorscope.analysis.workflows.without_dag import status_without_dag, unseen_jobs
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.jobs.groups import uncounted_from
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.tables import Row, kept, rows_of, where
from condorscope.model.units.times import moment, parse_range
from condorscope.model.workflow import QUEUED, Node
from condorscope.store.query import Selection, Sum


@dataclass(frozen=True)
class WorkflowRow:
    """The status and progress of a DAG, a batch, a cluster or a burst of condor_run jobs."""

    schedd: str
    id: str
    # dag, batch, cluster or run
    kind: str
    name: str
    owner: str | None
    status: str
    # A DAG's figures count nodes, as DAGMan does. Any other workflow's count jobs.
    total: int
    done: int
    failed: int
    held: int
    started_at: datetime | None
    ended_at: datetime | None
    # The middle of its `forecast`.
    estimated_finish: datetime | None = None
    # This is counted only where there is no DAGMan job.
    removed: int = 0
    # The status, but `stuck` if it cannot move and `queued` if nothing of it has started.
    state: str = ""
    forecast: Forecast | None = None
    # Both are null where its schedd's queue cannot be read. `held` is then unknown too.
    running: int | None = 0
    idle: int | None = 0


@dataclass(frozen=True)
class WorkflowList:
    """One page of workflows, with unfinished ones first and then the newest."""

    found: int
    workflows: list[WorkflowRow]
    missing: list[SourceStatus]
    history: HistoryCompleteness
    # Only the viewer's own are listed, and those shared with them.
    only_own: bool


def _status_of(part: Row) -> str:
    """Translates the status and outcome of a job, or of like jobs, into a node's status."""
    if part["outcome"]:
        return {"succeeded": "done", "killed": "failed"}.get(part["outcome"], str(part["outcome"]))
    return str(part["status"]) if part["status"] in ("held", "idle") else "running"


def _by_status(parts: Sequence[Row]) -> Counter[str]:
    """Counts jobs by node status, where each part stands for `jobs` like jobs."""
    counts: Counter[str] = Counter()
    for part in parts:
        counts[_status_of(part)] += part["jobs"]
    return counts


def dag_row(
    job: Row,
    lately: Sequence[Node],
    jobs: Mapping[str, int],
    subdags: Iterable[str] = (),
    nodes: QueuedNodes | None = None,
) -> WorkflowRow:
    """Makes a DAG's row from its DAGMan job.

    `lately` has the nodes that ended since DAGMan last counted. `jobs` has the number that are
    held, idle and running, and `subdags` the state of each sub-DAG among those. `nodes` counts
    the same by node.
    """
    counts, held = dag_counts(job, lately) or Counter(), jobs.get("held", 0)
    key, status = f"dag:{job['cluster_id']}", dag_status(job)
    if status == "running" and held and not (jobs.get("running") or jobs.get("idle")):
        status = "held"
    queued = {word: jobs.get(word, 0) for word in QUEUED}
    state = state_of(status, with_subdags({**counts, **queued}, subdags))
    running, idle = nodes.running_and_idle(job, lately, counts) if nodes else (0, 0)
    return WorkflowRow(
        schedd=job["schedd"] or "",
        id=key,
        kind="dag",
        name=title_of(key, job) + (f" / {job['dag_node']}" if job["dag_node"] else ""),
        owner=job["owner"],
        status=status,
        total=counts.total(),
        done=counts["done"],
        failed=counts["failed"],
        held=held,
        started_at=moment(job["submitted_at"]),
        ended_at=moment(job["finished_at"]),
        state=state,
        running=running,
        idle=idle,
    )


def _row_without_dagman(key: str, parts: list[Row], now: float) -> WorkflowRow:
    """Makes the row of a workflow that has no known DAGMan job, from its groups of jobs."""
    counts, kind = _by_status(parts), key.partition(":")[0]
    clusters: dict[int | None, list[Row]] = {}
    for part in parts if kind != "dag" else ():
        clusters.setdefault(part.get("cluster_id"), []).append(part)
    for of_cluster in clusters.values():
        size, last_proc, ended = (
            max(p[n] or 0 for p in of_cluster) for n in ("size", "last_proc", "last")
        )
        counts += unseen_jobs(int(size), int(last_proc), _by_status(of_cluster), ended, now)
    status = status_without_dag(counts)
    begin = min((p["first"] for p in parts if p["first"]), default=None)
    ends = [] if status in ("running", "held") else [p["last"] for p in parts if p["last"]]
    status = "unknown" if kind == "dag" and status not in ("running", "held") else status
    return WorkflowRow(
        *(parts[0]["schedd"] or "", key, kind, title_of(key, parts[0])),
        owner=parts[0]["owner"],
        status=status,
        total=counts.total(),
        done=counts["done"],
        failed=counts["failed"],
        held=counts["held"],
        started_at=moment(begin),
        ended_at=moment(max(ends, default=None)),
        removed=counts["removed"],
        state=state_of(status, counts),
        running=counts["running"],
        idle=counts["idle"],
    )


def _node_keys(jobs: pa.Table) -> pa.ChunkedArray:
    """Tells each job's node from those of the same name in other DAGs."""
    return pc.binary_join_element_wise(jobs["schedd"], jobs["workflow_id"], jobs["dag_node"], "\n")


def _lately_ended(
    reader: JobReader, queued: pa.Table, dagmen: Sequence[Row]
) -> dict[tuple[str, str], list[Node]]:
    """For each unfinished DAG, finds the nodes with a job that ended since DAGMan counted."""
    live = [job for job in dagmen if not job["outcome"]]
    if not live:
        return {}
    since = min(map(uncounted_from, live))
    selection = Selection({"dagman_cluster_id": [job["cluster_id"] for job in live]}, since)
    names = (*FIELDS, "schedd", "workflow_id")
    with reader.select(selection) as selected:
        ended = selected.fields(names, MOST_JOBS)
    # Such a node may have more jobs in the queue, or a new try.
    more = queued.select(names)
    more = kept(more, pc.is_in(more["dag_node"], ended["dag_node"].unique(), skip_nulls=True))
    more = kept(more, pc.is_in(_node_keys(more), _node_keys(ended).unique(), skip_nulls=True))
    jobs = pa.concat_tables([ended, more.cast(ended.schema)])
    by_dag: dict[tuple[str, str], list[Row]] = {}
    for row in rows_of(jobs.sort_by([("submitted_at", "ascending"), ("cluster_id", "ascending")])):
        by_dag.setdefault((row["schedd"], row["workflow_id"]), []).append(row)
    return {key: nodes_of(rows) for key, rows in by_dag.items()}


def _job_groups(
    reader: JobReader, queued: pa.Table, selection: Selection
) -> dict[tuple[str, str], list[Row]]:
    """Sums all jobs of each workflow that is active in the range, in groups of like jobs."""
    with reader.select(selection, queued) as selected:
        active = selected.counts(["schedd", "workflow_id"]).drop_null()
    groups: dict[tuple[str, str], list[Row]] = {
        (r["schedd"], r["workflow_id"]): [] for r in rows_of(active)
    }
    ids = active["workflow_id"].unique().to_pylist()
    keys = ["schedd", "workflow_id", "owner", "workflow", "command", "status", "outcome"]
    ends = {
        "first": Sum(("submitted_at",), smallest=True),
        "last": Sum(("finished_at",), largest=True),
        "size": Sum(("cluster_size",), largest=True),
        "last_proc": Sum(("proc_id",), largest=True),
    }
    # Only a batch has several clusters that may each have jobs to come.
    for is_batch, more_keys in ((False, []), (True, ["cluster_id"])):
        if wanted_ids := [key for key in ids if key.startswith("batch:") == is_batch]:
            whole = Selection({**selection.equal, "workflow_id": wanted_ids})
            with reader.select(whole, queued) as selected:
                for part in rows_of(selected.sums([*keys, *more_keys], ends)):
                    groups.get((part["schedd"], part["workflow_id"]), []).append(part)
    return groups


def _all_rows(reader: JobReader, queued: pa.Table, selection: Selection) -> list[WorkflowRow]:
    now = time.time()
    with reader.select(
        replace(selection, equal={**selection.equal, "role": ["dagman"]}), queued
    ) as selected:
        dagmen = rows_of(selected.fields(JOB_SCHEMA.names, MOST_JOBS))
    groups, lately = _job_groups(reader, queued, selection), _lately_ended(reader, queued, dagmen)
    rows, in_queue = [], queued_nodes(queued)
    subdags: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    # A sub-DAG comes before its parent, whose state depends on it.
    for job in sorted(dagmen, key=lambda job: -job["cluster_id"]):
        dag = job["schedd"], f"dag:{job['cluster_id']}"
        # DAGMan's own job is among them, unless it is a sub-DAG's.
        counts = _by_status(groups.pop(dag, []))
        counts[_status_of(job)] -= job["workflow_id"] == dag[1]
        nodes = in_queue.get(dag)
        counts["held"] = nodes.by_status["held"] if nodes else 0
        rows.append(dag_row(job, lately.get(dag, []), +counts, subdags[dag], nodes))
        subdags[job["schedd"], job["workflow_id"]].append(rows[-1].state)
    for (schedd, key), parts in groups.items():
        if not key.startswith("run:"):
            rows += [_row_without_dagman(key, parts, now)] if parts else []
            continue
        jobs = jobs_with(
            reader,
            queued,
            (*FIELDS, "schedd", "owner", "workflow"),
            schedd=[schedd],
            workflow_id=[key],
        )
        alone = {"jobs": 1, "size": 1, "last_proc": 0}
        for first, burst in bursts_of(jobs).items():
            parts = [
                j | alone | {"first": j["submitted_at"], "last": j["finished_at"]} for j in burst
            ]
            if any((part["last"] or now) >= (selection.since or 0) for part in parts):
                rows.append(_row_without_dagman(f"{key}:{first}", parts, now))
    return sorted(
        rows,
        key=lambda row: (
            row.ended_at is not None,
            -(row.started_at.timestamp() if row.started_at else 0),
        ),
    )


def _marked(
    rows: Iterable[WorkflowRow], unmatched: Collection[tuple[str, str]], queued: pa.Table
) -> Iterator[WorkflowRow]:
    """Calls the unmatched workflows stuck, unless one of their jobs has started since."""
    still = set(unmatched)
    if still:
        own = queued.select(["schedd", "workflow_id", "role", "status"])
        started = where(own, status="running", role="work").group_by(["schedd", "workflow_id"])
        still -= {(row["schedd"], row["workflow_id"]) for row in rows_of(started.aggregate([]))}
    for row in rows:
        is_stuck = (row.schedd, row.id) in still and row.status in UNDER_WAY
        yield replace(row, state="stuck") if is_stuck else row


def _as_far_as_known(row: WorkflowRow, reader: JobReader, queues: QueuedJobs) -> WorkflowRow:
    """Leaves the running and idle jobs unknown, rather than zero, if their queue was not read."""
    is_down = any(source.name == row.schedd for source in queues.missing)
    is_read = not is_down and any(each.name == row.schedd for each in reader.snapshot.schedds)
    # Without a DAGMan job, a workflow may only look ended, as its other jobs are in that queue.
    has_ended = row.ended_at is not None and (row.kind == "dag" or not is_down)
    return row if is_read or has_ended else replace(row, running=None, idle=None)


def list_workflows(
    reader: JobReader,
    viewer: Viewer,
    filters: dict[str, str | None],
    since: str | None,
    until: str | None,
    page: range,
    unmatched: Collection[tuple[str, str]] = (),
) -> WorkflowList:
    """Lists a page of workflows. `filters` has owner, kind, status, state and a part of the name.

    The `unmatched` ones, by schedd and id, have only idle jobs that no machine will take.
    """
    start, end = parse_range(since or (None if until else "24h"), until, time.time())
    queues = queued_jobs(reader, viewer)
    owners = [filters["owner"]] if filters["owner"] else policy.workflow_owners(viewer)
    selection = Selection({} if owners is None else {"owner": owners}, start, end)
    rows = [
        row
        for row in _marked(_all_rows(reader, queues.jobs, selection), unmatched, queues.jobs)
        if policy.sees_job(viewer, stand_in_job(row.schedd, row.owner, row.id))
        if all(filters.get(n) in (None, "", getattr(row, n)) for n in ("kind", "status", "state"))
        if (filters["name"] or "").lower() in f"{row.name} {row.id} {row.owner}".lower()
    ]
    history = history_completeness(reader.snapshot, viewer, start, end)
    shown = [_as_far_as_known(row, reader, queues) for row in rows[page.start : page.stop]]
    return WorkflowList(
        len(rows), shown, queues.missing, history, not policy.sees_everyones_jobs(viewer)
    )
