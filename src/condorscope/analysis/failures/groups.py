"""Groups like failures, and tells whether the user or the infrastructure is to blame."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from shlex import join
from typing import Any

from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.analysis.failures.endings import Ending
from condorscope.analysis.why.holds import INFRASTRUCTURE, USER, side_of_hold
from condorscope.model.ads.ad import MIB
from condorscope.model.units.times import moment

UNCLEAR = "unclear"
_IDS_IN_A_COMMAND = 200


@dataclass(frozen=True)
class FailureGroup:
    """Failures that look alike, with who is to blame, the evidence, and commands to retry."""

    id: str
    kind: str
    signature: str
    command: str | None
    jobs: int
    machines: int
    owners: dict[str, int]
    first_at: datetime | None
    last_at: datetime | None
    blame: str
    evidence: list[str]
    example: str
    commands: list[str]


def group_id(ending: Ending, holes: set[str]) -> str:
    """The id of a failure's group.

    An exit code means something only within its own program, so each kind of work has its own
    groups, except for holds and for failures on a black hole or in an incident.
    """
    shared_cause = ending.machine if ending.machine in holes else ending.incident is not None
    work = ending.work if ending.kind != "hold" and not shared_cause else None
    return hashlib.sha256(repr((ending.signature, work, shared_cause)).encode()).hexdigest()[:12]


class _RunCounts:
    """Counts successes and failures outside incidents, by work and by machine."""

    def __init__(self, endings: Sequence[Ending]) -> None:
        self.by_machine: dict[str | None, Counter[tuple[object, bool]]] = defaultdict(Counter)
        self.by_work: dict[object, Counter[tuple[str | None, bool]]] = defaultdict(Counter)
        alike = Counter((e.machine, e.work, bool(e.kind)) for e in endings if e.incident is None)
        for (machine, work, failed), runs in alike.items():
            self.by_machine[machine][work, failed] = self.by_work[work][machine, failed] = runs


def _blame(
    failures: Sequence[Ending], tallies: _RunCounts, holes: set[str]
) -> tuple[str, list[str]]:
    """Decides whose side a group's failures are on, and gives the evidence in sentences."""
    machines, works = (
        {ending.machine for ending in failures} - {None},
        {ending.work for ending in failures},
    )
    same_work: Counter[bool] = Counter()
    other_work: Counter[bool] = Counter()
    for work in works:
        for (machine, failed), count in tallies.by_work[work].items():
            same_work[failed] += count if machine not in machines else 0
    for machine in machines:
        for (whose, failed), count in tallies.by_machine[machine].items():
            other_work[failed] += count if whose not in works else 0
    there = "this machine" if len(machines) == 1 else f"these {len(machines):,} machines"
    evidence = [
        f"On other machines, the same work succeeded in {same_work[False]:,} of "
        f"{same_work.total():,} runs."
        if same_work.total()
        else "The same work ran on no other machine.",
        f"On {there}, other work failed in {other_work[True]:,} of {other_work.total():,} runs."
        if other_work.total()
        else "No other work ran where it failed.",
    ]
    if failures[0].incident is not None:
        return INFRASTRUCTURE, ["They failed in an incident, along with other users' jobs."]
    if failures[0].machine in holes:
        return INFRASTRUCTURE, [f"{failures[0].machine} is a black hole.", *evidence]
    if side := side_of_hold(failures[0].job["hold_reason"]) if failures[0].kind == "hold" else None:
        return side, ["That kind of hold is on this side by its nature.", *evidence]
    others_fail = other_work[True] / other_work.total() if other_work.total() >= 3 else None
    if (
        others_fail is not None
        and others_fail >= 0.5
        and same_work[False] >= max(3, 4 * same_work[True])
    ):
        return INFRASTRUCTURE, evidence
    # Many machines are unlikely to be broken for one user's work alone.
    is_spread = len(machines) >= 3 and len({owner for owner, _ in works}) == 1
    if (
        others_fail is not None
        and others_fail <= 0.25
        and len(failures) >= 3
        and (is_spread or not same_work[False])
    ):
        return USER, evidence
    return USER if is_spread and others_fail is None and not same_work[False] else UNCLEAR, evidence


def _node_of(job: Mapping[str, Any]) -> tuple[object, ...]:
    """Identifies a job's DAG node, in a way that is the same in each run of the DAG."""
    dag = (job["workflow"] or "").rpartition("+")[0]
    return job["schedd"], job["owner"], job["working_folder"], dag, job["dag_node"]


def _succeeded_nodes(endings: Sequence[Ending]) -> set[tuple[object, ...]]:
    """The nodes whose last job succeeded. To submit their DAG again would repeat their work."""
    last = {_node_of(e.job): e for e in endings if e.is_last and e.job["dag_node"]}
    return {node for node, ending in last.items() if not ending.kind}


def _commands(failures: Sequence[Ending], succeeded: set[tuple[object, ...]]) -> list[str]:
    """The shell commands that release a group's held jobs and submit its DAGs again."""
    held: dict[tuple[str, int | None], list[str]] = {}
    for ending in failures:
        if (job := ending.job)["status"] == "held":
            lacked_memory = "memory" in (ending.signature or "")
            had = lacked_memory and (job["memory_bytes"] or job["memory_requested_bytes"])
            # A number, since an expression over MemoryProvisioned would grow again at each run.
            more = int(2 * had / MIB) if had else None
            held.setdefault((job["schedd"] or "", more), []).append(job["job_id"])
    commands = []
    for (schedd, more), ids in held.items():
        chosen = list(dict.fromkeys(ids))
        if len(chosen) > _IDS_IN_A_COMMAND:
            clusters = ", ".join(dict.fromkeys(job_id.partition(".")[0] for job_id in chosen))
            chosen = ["-constraint", f"JobStatus == 5 && member(ClusterId, {{{clusters}}})"]
        if more:
            edit = ["condor_qedit", "-name", schedd, *chosen, "RequestMemory", str(more)]
            commands.append(join(edit))
        commands.append(join(["condor_release", "-name", schedd, *chosen]))
    dags = {
        e.job["workflow"].rpartition("+")[0]
        for e in failures
        if e.job["dag_node"] and e.job["outcome"] and e.job["workflow"]
        if _node_of(e.job) not in succeeded
    }
    return (
        commands
        + [join(["condor_submit_dag", dag]) for dag in sorted(dags) if dag.endswith(".dag")][:5]
    )


def group_failures(
    endings: Sequence[Ending],
    black_holes: Sequence[BlackHole],
    is_shown: Callable[[str], bool] = lambda owner: True,
) -> list[FailureGroup]:
    """Groups the failures of the owners that pass `is_shown`. All jobs serve as evidence."""
    holes, tallies = {hole.machine for hole in black_holes}, _RunCounts(endings)
    members: dict[str, list[Ending]] = {}
    for ending in endings:
        if ending.kind and is_shown(ending.owner):
            members.setdefault(group_id(ending, holes), []).append(ending)
    groups, succeeded = [], _succeeded_nodes(endings)
    for key, failures in members.items():
        jobs = {ending.job["global_job_id"]: ending.owner for ending in failures}
        commands = {ending.work[1] for ending in failures}
        blame, evidence = _blame(failures, tallies, holes)
        groups.append(
            FailureGroup(
                id=key,
                kind=failures[0].kind or "",
                signature=failures[0].signature or "",
                command=commands.pop() if len(commands) == 1 else None,
                jobs=len(jobs),
                machines=len({ending.machine for ending in failures} - {None}),
                owners=dict(Counter(jobs.values()).most_common()),
                first_at=moment(failures[0].time),
                last_at=moment(failures[-1].time),
                blame=blame,
                evidence=evidence,
                example=failures[-1].job["global_job_id"],
                commands=_commands(failures, succeeded),
            )
        )
    return sorted(groups, key=lambda group: -group.jobs)
