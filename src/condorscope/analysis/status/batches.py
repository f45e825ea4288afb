"""Sums groups of jobs into batches. A server and a command with no server both do so here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from condorscope.analysis.status.answer import Batch, Trouble
from condorscope.analysis.status.idle_causes import IdleCause
from condorscope.analysis.status.scope import BatchScope
from condorscope.analysis.status.troubles import after_reruns, hold_in_brief, troubles_of
from condorscope.analysis.workflows.from_ads import dag_counts, dag_status, nodes_of
from condorscope.analysis.workflows.keys import title_of
from condorscope.analysis.workflows.states import state_of
from condorscope.analysis.workflows.without_dag import status_without_dag, unseen_jobs
from condorscope.model.jobs.cpu_use import CpuUse
from condorscope.model.jobs.endings import result_name
from condorscope.model.jobs.groups import GroupedJobs, JobGroup
from condorscope.model.tables import Row
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import UNKNOWN
from condorscope.model.workflow import QUEUED

_COUNTS = ("done", "failed", "running", "idle", "held", "pending", "removed", "futile", "unknown")
# A sub-DAG's own DAGMan job always runs, but its node is only as far as the jobs in it.
_AS_NODE = {"running": "running", "halted": "running", "queued": "idle", "stuck": "idle"}
_Key = tuple[str, str]


def _counted(groups: Iterable[JobGroup]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for group in groups:
        counts[group.progress] += group.jobs
    return +counts


def _unseen(cluster: Sequence[JobGroup], has_pending: bool, now: float) -> list[JobGroup]:
    """The jobs of a cluster that are neither in the queue nor on record."""
    last, counts = max(cluster, key=lambda group: group.last_proc), _counted(cluster)
    size = max(group.cluster_size or 0 for group in cluster)
    ended = max(group.finished_at or 0 for group in cluster)
    unseen = unseen_jobs(size, last.last_proc, counts, ended, now)
    # Where the factories were read, there is no need to guess that more are to come.
    words = {"waiting": UNKNOWN if has_pending else "pending"}
    blank = last._replace(detail=None, cpu=CpuUse())
    return [blank._replace(progress=words.get(w, w), jobs=jobs) for w, jobs in unseen.items()]


def _whole_clusters(jobs: GroupedJobs, scope: BatchScope, now: float) -> Iterator[JobGroup]:
    """The groups of DAGs' nodes, and of each other cluster that had not ended too long ago."""
    clusters: dict[tuple[str, int | None], list[JobGroup]] = {}
    for group in jobs.groups:
        if scope.cluster_id is not None:
            group = group._replace(workflow_id=scope.workflow_of(group.workflow_id))
        if group.workflow_id.startswith("dag:"):
            yield group
        else:
            clusters.setdefault((group.schedd, group.cluster_id), []).append(group)
    for groups in clusters.values():
        if any((group.finished_at or now) >= scope.since for group in groups if group.jobs):
            yield from groups
            yield from _unseen(groups, jobs.has_pending, now) if scope.proc_id is None else ()


def capped(causes: Iterable[IdleCause], idle: int) -> Iterator[IdleCause]:
    """Cuts the causes down to so many idle jobs, since some may have started or been removed."""
    for cause in causes:
        if idle > 0:
            yield replace(cause, jobs=min(cause.jobs, idle))
        idle -= cause.jobs


def _efficiency(groups: Iterable[JobGroup]) -> float | None:
    return sum((group.cpu for group in groups if group.cpu.measured), CpuUse()).efficiency


def _batch(groups: Sequence[JobGroup], causes: Sequence[IdleCause]) -> Batch:
    first, counts = min(groups, key=lambda group: group.cluster_id or 0), _counted(groups)
    causes = list(capped(causes, counts["idle"]))
    troubles = list(after_reruns(troubles_of(groups, causes), groups))
    paused = sum(trouble.jobs for trouble in troubles if trouble.kind == "paused")
    status = status_without_dag(counts + Counter(waiting=counts["pending"] - paused, held=paused))
    state = state_of(status, counts, sum(cause.jobs for cause in causes if cause.blocks))
    ends = [] if status in ("running", "held") else [g.finished_at or 0 for g in groups]
    named = {"workflow": first.workflow, "command": first.command}
    return Batch(
        name=first.workflow or title_of(first.workflow_id, named),
        schedd=first.schedd,
        owner=first.owner,
        cluster_id=first.cluster_id,
        workflow_id=first.workflow_id,
        state=state,
        total=counts.total(),
        **{word: counts[word] for word in _COUNTS},
        cpu_efficiency=_efficiency(groups),
        submitted_at=moment(min(filter(None, (g.submitted_at for g in groups)), default=None)),
        finished_at=moment(max(ends, default=0) or None),
        troubles=troubles,
        parent=None,
        forecast=None,
    )


def queued_nodes(groups: Iterable[JobGroup]) -> dict[int | None, str]:
    """The status of each queued node, by its cluster. A node is held if any of its jobs is."""
    queued = [group for group in groups if group.is_queued and group.jobs]
    queued.sort(key=lambda group: -QUEUED.index(group.progress))
    return {group.cluster_id: group.progress for group in queued}


def _node_counts(
    dagman: Row, nodes: Mapping[int | None, str], ended: Sequence[Row]
) -> Counter[str]:
    """DAGMan's own counts, with the nodes that ended since and those that are queued now."""
    lately = nodes_of([job for job in ended if job["cluster_id"] not in nodes])
    counts, queued = dag_counts(dagman, lately), Counter(nodes.values())
    if counts is None:
        return queued
    left = counts.total() - counts["done"] - counts["failed"] - counts["futile"]
    for word in (*QUEUED, "pre", "post"):
        # A service node's job is in none of DAGMan's counts.
        counts[word] = min(left, queued[word] if word in QUEUED else counts[word])
        left -= counts[word]
    counts["pending"] = left + counts["pre"] + counts["post"]
    return counts


def _dagman_troubles(dagman: Row, status: str, failed: int) -> Iterator[Trouble]:
    if status == "held":
        why = hold_in_brief(dagman["hold_reason"], dagman["hold_message"])
        yield Trouble("dagman", 1, f"DAGMan's own job is held: {why}", dagman["job_id"])
    elif status == "halted":
        yield Trouble("dagman", 1, "it is halted, and starts nothing new", dagman["job_id"])
    elif status == "failed" and not failed:
        ending = result_name(-(dagman["exit_signal"] or 0) or dagman["exit_code"] or 0)
        yield Trouble("dagman", 1, f"DAGMan ended with {ending}", dagman["job_id"])
    if failed:
        is_certain = bool(dagman["outcome"] or dagman["dag_nodes_failed"])
        text = f"`condorscope dag {dagman['cluster_id']}` names the nodes"
        yield Trouble("failed", failed, text, is_certain=is_certain)


def _dag(
    dagman: Row,
    groups: Sequence[JobGroup],
    ended: Sequence[Row],
    causes: Sequence[IdleCause],
    subdags: Sequence[Batch],
) -> Batch:
    nodes = queued_nodes(groups) if not dagman["outcome"] else {}
    nodes |= {sub.cluster_id: _AS_NODE[sub.state] for sub in subdags if not sub.is_over}
    counts, status = _node_counts(dagman, nodes, ended), dag_status(dagman)
    idle = _counted(groups)["idle"]
    causes = list(capped(causes, idle))
    # The causes count idle jobs, of which a node can have several.
    moving = dict(counts, idle=idle + sum(sub.state == "queued" for sub in subdags))
    moving["held"] = counts["held"] + sum(sub.state == "stuck" for sub in subdags)
    key, parent = f"dag:{dagman['cluster_id']}", dagman["dagman_cluster_id"]
    waits = troubles_of([group for group in groups if group.is_queued], causes)
    return Batch(
        name=title_of(key, dagman) + (f" / {dagman['dag_node']}" if dagman["dag_node"] else ""),
        schedd=dagman["schedd"] or "",
        owner=dagman["owner"],
        cluster_id=dagman["cluster_id"],
        workflow_id=key,
        state=state_of(status, moving, sum(cause.jobs for cause in causes if cause.blocks)),
        total=dagman["dag_nodes"],
        **{word: counts[word] for word in _COUNTS},
        cpu_efficiency=_efficiency(groups),
        submitted_at=moment(dagman["submitted_at"]),
        finished_at=moment(dagman["finished_at"]),
        troubles=[*_dagman_troubles(dagman, status, counts["failed"]), *waits],
        parent=parent,
        forecast=None,
    )


def batches_of(
    jobs: GroupedJobs, causes: Mapping[str, Sequence[IdleCause]], scope: BatchScope, now: float
) -> list[Batch]:
    """Makes the batches of a scope. `causes` are by the schedd's name."""
    groups: defaultdict[_Key, list[JobGroup]] = defaultdict(list)
    ended: defaultdict[_Key, list[Row]] = defaultdict(list)
    why: defaultdict[_Key, list[IdleCause]] = defaultdict(list)
    below: defaultdict[_Key, list[Batch]] = defaultdict(list)
    for group in _whole_clusters(jobs, scope, now):
        groups[group.schedd, group.workflow_id].append(group)
    for job in sorted(jobs.ended_nodes, key=lambda job: job["cluster_id"]):
        ended[job["schedd"], job["workflow_id"]].append(job)
    for schedd, its_causes in causes.items():
        for cause in its_causes:
            why[schedd, scope.workflow_of(cause.workflow_id)].append(cause)
    batches = []
    # By a DAG file and its folder, the cluster of its next run.
    next_runs: dict[object, int] = {}
    # A sub-DAG comes before its parent, whose state depends on it.
    for dagman in sorted(jobs.dagmen, key=lambda job: -job["cluster_id"]):
        key = dagman["schedd"], f"dag:{dagman['cluster_id']}"
        dag = _dag(dagman, groups.pop(key, []), ended[key], why[key], below[key])
        file = (dagman["workflow"] or "").rpartition("+")[0], dagman["dag_node"]
        same = dagman["schedd"], dagman["owner"], dagman["working_folder"], file
        if dag.state == "failed" and file[0] and same in next_runs:
            again = Trouble(
                "dagman", 1, f"it was submitted again, as {next_runs[same]}", None, False
            )
            dag = replace(
                dag, troubles=[*(replace(t, is_wrong=False) for t in dag.troubles), again]
            )
        next_runs[same] = dagman["cluster_id"]
        below[dagman["schedd"], dagman["workflow_id"]].append(dag)
        batches += [dag] if (dagman["finished_at"] or now) >= scope.since else []
    for key, own in groups.items():
        if not key[1].startswith("dag:"):
            batches.append(_batch(own, why[key]))
        elif queued := [group for group in own if group.is_queued and group.jobs]:
            # These nodes have outlived their DAGMan, so the rest of their DAG is unknown.
            batches.append(replace(_batch(queued, why[key]), total=None))
    return scope.chosen(batches)
