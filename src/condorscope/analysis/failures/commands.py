"""The shell commands that run a group's jobs again, and touch no other job."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from shlex import join
from typing import Any

from condorscope.analysis.failures.endings import Ending
from condorscope.analysis.jobs.sizing import size_after_limit
from condorscope.model.ads.ad import KIB, MIB

_IDS_IN_A_COMMAND = 200
_REQUESTS = {"memory": ("RequestMemory", MIB), "disk": ("RequestDisk", KIB)}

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


def _restrictions(jobs: Sequence[JobRow]) -> Iterator[list[str]]:
    """Yields the arguments that name just these jobs, for as many commands as that takes."""
    ids = sorted({(job["cluster_id"], job["proc_id"]) for job in jobs})
    if len(ids) <= _IDS_IN_A_COMMAND:
        yield [f"{cluster}.{proc}" for cluster, proc in ids]
        return
    terms = list(_terms(ids))
    for start in range(0, len(terms), _IDS_IN_A_COMMAND):
        yield ["-constraint", " || ".join(terms[start : start + _IDS_IN_A_COMMAND])]


def _larger_request(ending: Ending) -> tuple[str, ...]:
    """The attribute and the value that give a job more of what it ran out of, if it did."""
    if not ending.hold or not ending.hold.exceeded:
        return ()
    job, resource = ending.job, ending.hold.exceeded
    (attribute, unit), asked = _REQUESTS[resource], job[f"{resource}_requested_bytes"] or 0
    # The slot's size, since the request may have been raised already.
    had = (job["memory_bytes"] if resource == "memory" else None) or asked
    # It was stopped at its limit, so its true need is higher than any reading.
    known = max(had, job[f"{resource}_used_bytes"] or 0)
    needed = size_after_limit(known) if known else 0
    return (attribute, str(int(needed / unit))) if needed > asked else ()


def release_commands(failures: Sequence[Ending]) -> list[str]:
    """The commands for the jobs that are still held for these failures, each for one owner's."""
    held: dict[tuple[str, str], dict[tuple[str, ...], list[JobRow]]] = {}
    for ending in failures:
        job = ending.job
        # After an earlier attempt's failure, a job may be held for quite another reason.
        if ending.is_last and job["status"] == "held" and job["job_id"]:
            by_edit = held.setdefault((job["schedd"] or "", ending.owner), {})
            by_edit.setdefault(_larger_request(ending), []).append(job)
    commands = []
    for (schedd, _), by_edit in sorted(held.items()):
        for edit, jobs in sorted(by_edit.items()):
            for chosen in _restrictions(jobs):
                if edit:
                    commands.append(join(["condor_qedit", "-name", schedd, *chosen, *edit]))
                commands.append(join(["condor_release", "-name", schedd, *chosen]))
    return commands


def _node_of(job: JobRow) -> tuple[object, ...]:
    """Identifies a job's DAG node, in a way that is the same in each run of the DAG."""
    name = job["workflow"] or ""
    dag = name.rpartition("+")[0] or name
    return job["schedd"], job["owner"], job["working_folder"], dag, job["dag_node"]


class DagCommands:
    """Chooses the commands that submit a group's DAGs again, from those of `dag_resubmissions`."""

    def __init__(self, endings: Sequence[Ending], resubmissions: Mapping[DagKey, str]) -> None:
        self._resubmissions = resubmissions
        nodes = (e for e in endings if e.is_last and e.job["dag_node"]) if resubmissions else ()
        last = {_node_of(ending.job): ending for ending in nodes}
        self._succeeded = {node for node, ending in last.items() if not ending.kind}

    def for_failures(self, failures: Sequence[Ending]) -> list[str]:
        """The commands for the DAGs in which these nodes have not succeeded since."""
        commands = {
            self._resubmissions.get((job["schedd"], job["owner"], job["workflow_id"]), "")
            for job in (ending.job for ending in failures)
            if job["dag_node"] and _node_of(job) not in self._succeeded
        }
        return sorted(commands - {""})
