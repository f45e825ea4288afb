"""Groups like failures, and tells whether the user or the infrastructure is to blame."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from condorscope.analysis.failures.commands import DagCommands, DagKey, release_commands
from condorscope.analysis.failures.endings import Ending
from condorscope.analysis.why.holds import INFRASTRUCTURE, USER
from condorscope.model.units.times import moment

UNCLEAR = "unclear"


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


def group_id(ending: Ending) -> str:
    """The id of a failure's group.

    An exit code means something only within its own program, so each kind of work has its own
    groups, except for holds and for failures on a black hole or in an incident.
    """
    shared_cause = ending.machine if ending.on_black_hole else ending.incident is not None
    work = ending.work if ending.kind != "hold" and not shared_cause else None
    return _digest(ending.signature, work or ending.hold, shared_cause)


@lru_cache(maxsize=4096)
def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


class _RunCounts:
    """Counts successes and failures outside incidents and black holes, by work and by machine."""

    def __init__(self, endings: Sequence[Ending]) -> None:
        self.by_machine: dict[str | None, Counter[tuple[object, bool]]] = defaultdict(Counter)
        self.by_work: dict[object, Counter[tuple[str | None, bool]]] = defaultdict(Counter)
        self.black_holes = {ending.machine for ending in endings if ending.on_black_hole}
        usual = (e for e in endings if e.machine and e.incident is None and not e.on_black_hole)
        alike = Counter((e.machine, e.work, bool(e.kind)) for e in usual)
        for (machine, work, failed), runs in alike.items():
            self.by_machine[machine][work, failed] = self.by_work[work][machine, failed] = runs


def _blame(
    failures: Sequence[Ending], tallies: _RunCounts, group_works: Collection[object]
) -> tuple[str, list[str]]:
    """Decides whose side a group's failures are on, and gives the evidence in sentences.

    `group_works` is all work that failed this way, also that of owners who are not shown.
    """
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
            other_work[failed] += count if whose not in group_works else 0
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
    if not machines:
        evidence = ["None of them is known to have run on a machine."]
    if failures[0].incident is not None:
        return INFRASTRUCTURE, ["They failed in an incident, along with other users' jobs."]
    if failures[0].on_black_hole:
        cause = f"They failed while {failures[0].machine} was a black hole."
        return INFRASTRUCTURE, [cause, evidence[0]]
    if (hold := failures[0].hold) and hold.side in (USER, INFRASTRUCTURE):
        return hold.side, [hold.sentence, *evidence]
    if machines and machines <= tallies.black_holes:
        return UNCLEAR, ["They failed only where there was a black hole at some time.", *evidence]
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


def group_failures(
    endings: Sequence[Ending],
    resubmissions: Mapping[DagKey, str],
    is_shown: Callable[[str], bool] = lambda owner: True,
) -> list[FailureGroup]:
    """Groups the failures of the owners that pass `is_shown`. All jobs serve as evidence.

    The endings must have been through `find_incidents` and `find_black_holes`.
    """
    tallies, dags = _RunCounts(endings), DagCommands(endings, resubmissions)
    members: dict[str, list[Ending]] = {}
    works: dict[str, set[object]] = {}
    for ending in filter(lambda ending: ending.kind, endings):
        works.setdefault(key := group_id(ending), set()).add(ending.work)
        if is_shown(ending.owner):
            members.setdefault(key, []).append(ending)
    groups = []
    for key, failures in members.items():
        jobs = {ending.job["global_job_id"]: ending.owner for ending in failures}
        commands = {ending.work[1] for ending in failures}
        blame, evidence = _blame(failures, tallies, works[key])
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
                commands=[*release_commands(failures), *dags.for_failures(failures)],
            )
        )
    return sorted(groups, key=lambda group: -group.jobs)
