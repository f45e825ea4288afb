"""A user's batches as a server knows them, from the queues' last readings and the store."""

import time
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.pool.completeness import history_completeness
from condorscope.analysis.status.answer import Batch, BatchList
from condorscope.analysis.status.batches import batches_of
from condorscope.analysis.status.idle_causes import idle_causes
from condorscope.analysis.status.scope import BatchScope
from condorscope.analysis.workflows.from_ads import FIELDS
from condorscope.analysis.workflows.job_rows import MOST_JOBS
from condorscope.analysis.workflows.keys import stand_in_job
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.collect.on_demand import WatchedPools
from condorscope.model.jobs.cpu_use import CpuUse
from condorscope.model.jobs.groups import (
    GROUP_FIELDS,
    GroupedJobs,
    JobGroup,
    ended_since_count,
    job_group,
    uncounted_from,
)
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.tables import Row, rows_of
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import Role
from condorscope.store.query import Selection, Sum

_SUMS = {
    "submitted_at": Sum(("submitted_at",), smallest=True),
    "finished_at": Sum(("finished_at",), largest=True),
    "cluster_size": Sum(("cluster_size",), largest=True),
    "first_proc": Sum(("proc_id",), smallest=True),
    "last_proc": Sum(("proc_id",), largest=True),
    "busy": Sum(("cores", "wall_seconds", "cpu_efficiency")),
    "measured": Sum(("cores", "wall_seconds"), ("cpu_efficiency",)),
}
# Everyone's idle jobs are explained only up to this many. The Waiting page has no such limit.
_MOST_EXPLAINED = 25_000


def _groups(
    reader: JobReader, queued: pa.Table | None, selection: Selection, by_cluster: bool = True
) -> list[JobGroup]:
    with reader.select(selection, queued) as selected:
        rows = rows_of(selected.sums([*GROUP_FIELDS, *["cluster_id"] * by_cluster], _SUMS))
    return [
        job_group(
            row,
            row["jobs"],
            cluster_id=row.get("cluster_id"),
            submitted_at=row["submitted_at"],
            finished_at=row["finished_at"],
            cpu=CpuUse(row["busy"] or 0, row["measured"] or 0),
            **{name: int(row[name] or 0) for name in ("cluster_size", "first_proc", "last_proc")},
        )
        for row in rows
        if row["role"] != Role.DAGMAN
    ]


def _grouped_jobs(reader: JobReader, queued: pa.Table, scope: BatchScope) -> GroupedJobs:
    chosen = {"schedd": scope.schedd, "cluster_id": scope.cluster_id, "proc_id": scope.proc_id}
    equal: dict[str, Sequence[object]] = {n: [v] for n, v in chosen.items() if v is not None}
    equal |= {} if scope.owners is None else {"owner": scope.owners}
    if scope.cluster_id is not None:
        return GroupedJobs(_groups(reader, queued, Selection(equal, scope.since)), [], [])
    with reader.select(Selection(equal, scope.since), queued) as selected:
        active = selected.counts(["workflow_id"])["workflow_id"].drop_null().to_pylist()
    with reader.select(Selection(equal | {"role": [Role.DAGMAN]}, scope.since), queued) as selected:
        dagmen = rows_of(selected.fields(JOB_SCHEMA.names, MOST_JOBS))
    groups: list[JobGroup] = []
    ended: list[Row] = []
    if others := [key for key in active if not key.startswith("dag:")]:
        groups += _groups(reader, queued, Selection(equal | {"workflow_id": others}))
    if dags := [key for key in active if key.startswith("dag:")]:
        nodes = equal | {"workflow_id": dags}
        groups += _groups(reader, queued, Selection(nodes | {"outcome": [None]}))
        groups += _groups(reader, None, Selection(nodes), by_cluster=False)
        running = [job for job in dagmen if not job["outcome"]]
        if counted := list(map(uncounted_from, running)):
            with reader.select(Selection(nodes, min(counted))) as selected:
                ended = rows_of(selected.fields((*FIELDS, "schedd", "workflow_id"), MOST_JOBS))
    return GroupedJobs(groups, dagmen, ended_since_count(dagmen, ended))


def _shown(viewer: Viewer, batches: Sequence[Batch]) -> list[Batch]:
    """Keeps the viewer's own and those shared with them. A share reaches into sub-DAGs."""
    seen: dict[tuple[str, str], Batch] = {}
    for batch in batches:
        parent = seen.get((batch.schedd, f"dag:{batch.parent}"))
        if (parent and parent.owner == batch.owner) or policy.sees_job(
            viewer, stand_in_job(batch.schedd, batch.owner, batch.workflow_id)
        ):
            seen[batch.schedd, batch.workflow_id] = batch
    return list(seen.values())


def served_batches(
    reader: JobReader, viewer: Viewer, scope: BatchScope, explains: bool
) -> BatchList:
    """Lists the batches of a scope that the viewer may see, with why their idle jobs wait."""
    reader, notes, asked = reader.of_schedd(scope.schedd), [], scope.owners
    is_one = scope.workflow_id or scope.cluster_id is not None
    if (visible := policy.workflow_owners(viewer)) is not None:
        if asked is None or not all(policy.owns(viewer, owner) for owner in asked):
            notes += [] if is_one else ["You see only your own work, and what is shared with you."]
        scope = replace(scope, owners=tuple(o for o in visible if asked is None or o in asked))
    queues = queued_jobs(reader, viewer)
    jobs = _grouped_jobs(reader, queues.jobs, scope)
    if is_one and not batches_of(jobs, {}, scope, time.time()):
        # It may be newer than the last reading of its queue.
        queues = queued_jobs(reader, viewer, scope.constraint)
        jobs = _grouped_jobs(reader, queues.jobs, scope)
    idle: dict[str, list[JobGroup]] = {}
    for group in jobs.groups if explains else ():
        if group.progress == "idle":
            idle.setdefault(group.schedd, []).append(group)
    if scope.owners is None and sum(g.jobs for s in idle.values() for g in s) > _MOST_EXPLAINED:
        idle = {}
        notes.append("With so many idle jobs, their causes are given only for one owner at a time.")
    source = WatchedPools(reader.snapshot, reader.daemons)
    causes = {name: idle_causes(source, name, scope.constraint, its) for name, its in idle.items()}
    batches = batches_of(jobs, causes, scope, time.time())
    history = history_completeness(reader.snapshot, viewer, scope.since)
    notes += (
        f"The queued jobs of {each.name} are missing ({each.reason})." for each in queues.missing
    )
    if not reader.includes_queues:
        notes.append("No server is running, so these are finished jobs only.")
    if history.gap_count or history.behind or history.store_failure:
        notes.append("Some of the latest finished jobs may be missing from the server's history.")
    unread = {each.name for each in queues.missing}
    return BatchList(
        # Without its queue, a batch would look further on than it is.
        batches=[
            batch
            for batch in (batches if scope.cluster_id is not None else _shown(viewer, batches))
            if batch.schedd not in unread
        ],
        owners=None if asked is None else list(asked),
        as_of=queues.as_of,
        since=moment(scope.since),
        unread_schedds=sorted(unread),
        notes=notes,
    )
