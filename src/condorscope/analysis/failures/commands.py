"""The shell commands that run a group's jobs again, and touch no other job."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from shlex import join
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.failures.ending_files import EndingFiles
from condorscope.analysis.failures.hold_causes import HoldCause
from condorscope.analysis.jobs.sizing import size_after_limit
from condorscope.model.ads.ad import KIB, MIB
from condorscope.model.tables import decoded, distinct_rows, rows_of

_IDS_IN_A_COMMAND = 200
_REQUESTS = {"memory": ("RequestMemory", MIB), "disk": ("RequestDisk", KIB)}

_NODE_COLUMNS = ("schedd", "owner", "working_folder", "workflow", "dag_node")
_SIZE_COLUMNS = (
    *("memory_requested_bytes", "memory_used_bytes", "memory_bytes"),
    *("disk_requested_bytes", "disk_used_bytes"),
)
COMMAND_COLUMNS = (
    *(*_NODE_COLUMNS, *_SIZE_COLUMNS),
    *("workflow_id", "is_last", "status", "cluster_id", "proc_id"),
)

JobRow = Mapping[str, Any]
# A DAG's schedd, its owner and the `workflow_id` of its nodes.
DagKey = tuple[str | None, str | None, str | None]


def _terms(ids: Sequence[tuple[int, int]]) -> Iterator[str]:
    """Yields a ClassAd test for each run of consecutive job ids."""
    for _, run in groupby(enumerate(ids), lambda pair: (pair[1][0], pair[1][1] - pair[0])):
        procs = [job_id for _, job_id in run]
        (cluster, first), (_, last) = procs[0], procs[-1]
        which = f"ProcId == {first}" if first == last else f"ProcId >= {first} && ProcId <= {last}"
        yield f"ClusterId == {cluster} && {which}"


def _restrictions(jobs: set[tuple[int, int]]) -> Iterator[list[str]]:
    """Yields the arguments that name just these jobs, for as many commands as that takes."""
    ids = sorted(jobs)
    if len(ids) <= _IDS_IN_A_COMMAND:
        yield [f"{cluster}.{proc}" for cluster, proc in ids]
        return
    terms = list(_terms(ids))
    for start in range(0, len(terms), _IDS_IN_A_COMMAND):
        yield ["-constraint", " || ".join(terms[start : start + _IDS_IN_A_COMMAND])]


def _larger_request(job: JobRow, hold: HoldCause | None) -> tuple[str, ...]:
    """The attribute and the value that give a job more of what it ran out of, if it did."""
    if not hold or not hold.exceeded:
        return ()
    resource = hold.exceeded
    (attribute, unit), asked = _REQUESTS[resource], job[f"{resource}_requested_bytes"] or 0
    # The slot's size, since the request may have been raised already.
    had = (job["memory_bytes"] if resource == "memory" else None) or asked
    # It was stopped at its limit, so its true need is higher than any reading.
    known = max(had, job[f"{resource}_used_bytes"] or 0)
    needed = size_after_limit(known) if known else 0
    return (attribute, str(int(needed / unit))) if needed > asked else ()


class ReleaseCommands:
    """Gathers the jobs that are still held for a group's failures, to release them."""

    def __init__(self) -> None:
        # By schedd, owner and what is to be edited first.
        self._ids: dict[tuple[str, str, tuple[str, ...]], set[tuple[int, int]]] = {}

    def add(self, failures: pa.Table, hold: HoldCause | None) -> None:
        """Takes the `COMMAND_COLUMNS` of held jobs' failures, and the cause that those share."""
        # After an earlier attempt's failure, a job may be held for quite another reason.
        has_id = pc.and_(failures["cluster_id"].is_valid(), failures["proc_id"].is_valid())
        held = failures.filter(pc.and_(failures["is_last"], has_id))
        sizes = _SIZE_COLUMNS if hold and hold.exceeded else ()
        places, cases = distinct_rows(held, ("schedd", "owner", *sizes))
        keys = [
            (job["schedd"] or "", job["owner"] or "", _larger_request(job, hold)) for job in cases
        ]
        sets = [self._ids.setdefault(key, set()) for key in keys]
        ids = zip(
            *(held[name].to_numpy().tolist() for name in ("cluster_id", "proc_id")), strict=True
        )
        for place, job_id in zip(places.tolist(), ids, strict=True):
            sets[place].add(job_id)

    def commands(self) -> Iterator[str]:
        """Yields the commands, each for one owner's jobs."""
        for (schedd, _, edit), jobs in sorted(self._ids.items()):
            for chosen in _restrictions(jobs):
                if edit:
                    yield join(["condor_qedit", "-name", schedd, *chosen, *edit])
                yield join(["condor_release", "-name", schedd, *chosen])


def _node_of(job: JobRow) -> tuple[object, ...]:
    """Identifies a job's DAG node, in a way that is the same in each run of the DAG."""
    name = job["workflow"] or ""
    dag = name.rpartition("+")[0] or name
    return job["schedd"], job["owner"], job["working_folder"], dag, job["dag_node"]


class DagCommands:
    """Chooses the commands that submit a group's DAGs again, from those of `dag_resubmissions`."""

    def __init__(self, resubmissions: Mapping[DagKey, str]) -> None:
        self._resubmissions = resubmissions
        # By group, each failed node with its DAG's command.
        self._failed: dict[str, set[tuple[tuple[object, ...], str]]] = {}

    def add(self, group: str, failures: pa.Table) -> None:
        """Takes the `COMMAND_COLUMNS` of some failures of a group."""
        for job in distinct_rows(failures, (*_NODE_COLUMNS, "workflow_id"))[1]:
            command = self._resubmissions.get((job["schedd"], job["owner"], job["workflow_id"]))
            if command and job["dag_node"]:
                self._failed.setdefault(group, set()).add((_node_of(job), command))

    def by_group(self, files: EndingFiles) -> dict[str, list[str]]:
        """For each group, the commands for the DAGs in which its nodes have not succeeded since."""
        has_failed = {node: True for nodes in self._failed.values() for node, _ in nodes}
        names = pa.array({node[-1] for node in has_failed}, pa.string())
        for part in files.parts((*_NODE_COLUMNS, "is_last", "kind")) if has_failed else ():
            part = part.filter(pc.and_(pc.is_in(part["dag_node"], names), part["is_last"]))
            for job in rows_of(decoded(part)):
                if (node := _node_of(job)) in has_failed:
                    has_failed[node] = bool(job["kind"])
        return {
            group: sorted({command for node, command in nodes if has_failed[node]})
            for group, nodes in self._failed.items()
        }
