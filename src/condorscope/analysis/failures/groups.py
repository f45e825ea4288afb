"""Like failures together, each group with whose side it is on and the evidence."""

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
from condorscope.model.units.times import moment

UNCLEAR = "unclear"
_IDS_IN_A_COMMAND = 200


@dataclass(frozen=True)
class FailureGroup:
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
    """An exit code is its own program's, unless a machine or an incident is the cause."""
    setting = ending.machine if ending.machine in holes else ending.incident is not None
    work = ending.work if ending.kind != "hold" and not setting else None
    return hashlib.sha256(repr((ending.signature, work, setting)).encode()).hexdigest()[:12]


class _RunCounts:
    """Runs and failures, by work and machine."""

    def __init__(self, endings: Sequence[Ending]) -> None:
        self.by_machine: dict[str | None, Counter[tuple[object, bool]]] = defaultdict(Counter)
        self.by_work: dict[object, Counter[tuple[str | None, bool]]] = defaultdict(Counter)
        alike = Counter((e.machine, e.work, bool(e.kind)) for e in endings if e.incident is None)
        for (machine, work, failed), runs in alike.items():
            self.by_machine[machine][work, failed] = self.by_work[work][machine, failed] = runs


def _blame(own: Sequence[Ending], tallies: _RunCounts, holes: set[str]) -> tuple[str, list[str]]:
    machines, works = {ending.machine for ending in own} - {None}, {ending.work for ending in own}
    same: Counter[bool] = Counter()
    other: Counter[bool] = Counter()
    for work in works:
        for (machine, failed), count in tallies.by_work[work].items():
            same[failed] += count if machine not in machines else 0
    for machine in machines:
        for (whose, failed), count in tallies.by_machine[machine].items():
            other[failed] += count if whose not in works else 0
    there = "this machine" if len(machines) == 1 else f"these {len(machines):,} machines"
    evidence = [
        f"On other machines, the same work succeeded in {same[False]:,} of {same.total():,} runs."
        if same.total()
        else "The same work ran on no other machine.",
        f"On {there}, other work failed in {other[True]:,} of {other.total():,} runs."
        if other.total()
        else "No other work ran where it failed.",
    ]
    if own[0].incident is not None:
        return INFRASTRUCTURE, ["They failed in an incident, along with other users' jobs."]
    if own[0].machine in holes:
        return INFRASTRUCTURE, [f"{own[0].machine} is a black hole.", *evidence]
    if side := side_of_hold(own[0].job["hold_reason"]) if own[0].kind == "hold" else None:
        return side, ["That kind of hold is on this side by its nature.", *evidence]
    others_fail = other[True] / other.total() if other.total() >= 3 else None
    if others_fail is not None and others_fail >= 0.5 and same[False] >= max(3, 4 * same[True]):
        return INFRASTRUCTURE, evidence
    # Many machines are unlikely to be broken for one user's work alone.
    is_spread = len(machines) >= 3 and len({owner for owner, _ in works}) == 1
    if (
        others_fail is not None
        and others_fail <= 0.25
        and len(own) >= 3
        and (is_spread or not same[False])
    ):
        return USER, evidence
    return USER if is_spread and others_fail is None and not same[False] else UNCLEAR, evidence


def _node_of(job: Mapping[str, Any]) -> tuple[object, ...]:
    """The same in each run of its DAG."""
    dag = (job["workflow"] or "").rpartition("+")[0]
    return job["schedd"], job["owner"], job["working_folder"], dag, job["dag_node"]


def _succeeded_nodes(endings: Sequence[Ending]) -> set[tuple[object, ...]]:
    """Those that succeeded in the end. To submit their DAG again would repeat finished work."""
    last = {_node_of(e.job): e for e in endings if e.is_last and e.job["dag_node"]}
    return {node for node, ending in last.items() if not ending.kind}


def _commands(own: Sequence[Ending], mended: set[tuple[object, ...]]) -> list[str]:
    held: dict[str, list[str]] = {}
    for ending in own:
        if ending.job["status"] == "held":
            held.setdefault(ending.job["schedd"] or "", []).append(ending.job["job_id"])
    commands = []
    for schedd, ids in held.items():
        chosen = list(dict.fromkeys(ids))
        if len(chosen) > _IDS_IN_A_COMMAND:
            clusters = ", ".join(dict.fromkeys(job_id.partition(".")[0] for job_id in chosen))
            chosen = ["-constraint", f"JobStatus == 5 && member(ClusterId, {{{clusters}}})"]
        if "memory" in (own[0].signature or ""):
            commands.append(
                join(
                    [
                        "condor_qedit",
                        "-name",
                        schedd,
                        *chosen,
                        "RequestMemory",
                        "MemoryProvisioned * 2",
                    ]
                )
            )
        commands.append(join(["condor_release", "-name", schedd, *chosen]))
    dags = {
        e.job["workflow"].rpartition("+")[0]
        for e in own
        if e.job["dag_node"] and e.job["outcome"] and e.job["workflow"]
        if _node_of(e.job) not in mended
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
    """Everyone's jobs are evidence, and only those of the owners that are shown are members."""
    holes, tallies = {hole.machine for hole in black_holes}, _RunCounts(endings)
    members: dict[str, list[Ending]] = {}
    for ending in endings:
        if ending.kind and is_shown(ending.owner):
            members.setdefault(group_id(ending, holes), []).append(ending)
    groups, mended = [], _succeeded_nodes(endings)
    for key, own in members.items():
        jobs = {ending.job["global_job_id"]: ending.owner for ending in own}
        commands = {ending.work[1] for ending in own}
        blame, evidence = _blame(own, tallies, holes)
        groups.append(
            FailureGroup(
                id=key,
                kind=own[0].kind or "",
                signature=own[0].signature or "",
                command=commands.pop() if len(commands) == 1 else None,
                jobs=len(jobs),
                machines=len({ending.machine for ending in own} - {None}),
                owners=dict(Counter(jobs.values()).most_common()),
                first_at=moment(own[0].time),
                last_at=moment(own[-1].time),
                blame=blame,
                evidence=evidence,
                example=own[-1].job["global_job_id"],
                commands=_commands(own, mended),
            )
        )
    return sorted(groups, key=lambda group: -group.jobs)
