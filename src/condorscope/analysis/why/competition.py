"""Decides how many of the jobs that could start can be promised to, since others wait too.

The order in which the negotiator serves submitters is not foreseen. So a job is promised a start
only if there is room for it after every other submitter's jobs, and its own submitter's earlier
ones.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from condorscope.analysis.why.allowances import WAIT, Allowance, limit
from condorscope.analysis.why.answer import Diagnosis, Verdict
from condorscope.analysis.why.room import SlotRoom
from condorscope.model.units.formatting import plural

# A start is promised within so many cycles, and a slot is given to one submitter in each.
_CYCLES = 3


@dataclass(frozen=True)
class Opening:
    """What a job that nothing holds back would take, and what to say if it gets that."""

    promise: Diagnosis
    # Its schedd, and the name that its usage is charged to.
    submitter: tuple[str, str]
    allowances: list[Allowance]
    # Both are None for a job that needs no slot.
    pool: str | None = None
    room: SlotRoom | None = None
    # Said in place of the promise, if there is a reason to make none.
    doubt: Diagnosis | None = None
    # That it has sat through negotiation cycles, as the end of a sentence.
    long_wait: str | None = None
    # False if nobody got a slot in the last cycle, so that other jobs do not explain a wait.
    is_matching: bool = True

    def shares_slots_with(self, other: "Opening") -> bool:
        if self.room is None or other.room is None or self.pool != other.pool:
            return False
        return self.room.overlaps(other.room)

    @cached_property
    def most_jobs(self) -> float:
        """How many such jobs could start if no other job waited."""
        in_slots = float(self.room.jobs.sum()) if self.room else math.inf
        return min([in_slots, *(allowance.jobs() for allowance in self.allowances)])


@dataclass(frozen=True)
class Rival:
    """Like jobs that could start too."""

    opening: Opening
    jobs: int
    # True for the same submitter's later jobs, which the schedd offers only afterwards.
    is_behind: bool = False


def _slots_left(own: Opening, rivals: list[Rival]) -> tuple[float, Diagnosis]:
    """How many jobs the slots surely have room for, and the diagnosis of the others."""
    near = [r for r in rivals if not r.is_behind and own.shares_slots_with(r.opening)]
    others = {rival.opening.submitter for rival in near} - {own.submitter}
    cause, who = "behind_own_jobs", "its user's earlier jobs come first, and leave no sure room"
    if others:
        cause, who = "contested", "more jobs wait for that room than it surely holds"
    summary = f"It fits where there is room now, but {who}."
    rest = Diagnosis(
        Verdict.BUSY, cause, summary, suggestions=["Wait: it starts as its turn comes."]
    )
    if own.room is None:
        return math.inf, rest
    if len(others) >= _CYCLES * len(own.room.slots):
        return 0, rest
    return own.room.after(
        [(r.opening.room, min(r.jobs, r.opening.most_jobs)) for r in near if r.opening.room]
    ), rest


def _can_be_overtaken(own: Opening, allowance: Allowance, sharing: list[Rival]) -> bool:
    """Whether several slots can be claimed at once, for more jobs than a limit will let start."""
    if not allowance.is_raced_for or own.room is None:
        return False
    jobs_by_slot: dict[object, float] = {}
    for opening in (own, *(rival.opening for rival in sharing)):
        room = opening.room
        for slot, jobs in zip(room.slots, room.jobs, strict=True) if room else ():
            key = opening.pool, slot
            jobs_by_slot[key] = max(jobs, jobs_by_slot.get(key, 0))
        if len(jobs_by_slot) > 1 and sum(jobs_by_slot.values()) > allowance.jobs():
            return True
    return False


def _allowance_left(
    own: Opening, jobs: int, allowance: Allowance, rivals: list[Rival]
) -> tuple[float, Diagnosis]:
    """How many of so many jobs a limit surely has room for, and the diagnosis of the others."""
    needs = [
        (rival, theirs.need)
        for rival in rivals
        for theirs in rival.opening.allowances
        if (theirs.scope, theirs.name) == (allowance.scope, allowance.name)
    ]
    in_any_order = _can_be_overtaken(own, allowance, [rival for rival, _ in needs])
    taken = sum(
        min(rival.jobs, rival.opening.most_jobs) * need
        for rival, need in needs
        if in_any_order or not rival.is_behind
    )
    sure = allowance.jobs(taken)
    if in_any_order and sure < jobs:
        sure = 0
    summary = (
        f"What is left of {allowance.name} is enough for {plural(allowance.jobs(), 'job')} like "
        "it, and other waiting jobs can take that first."
    )
    return sure, limit(allowance.when_reached.cause, summary, WAIT)


def allot(own: Opening, jobs: int, rivals: Iterable[Rival]) -> list[tuple[Diagnosis, int]]:
    """Diagnoses like jobs in their order: those that there is sure room for, then the rest."""
    if own.doubt and own.long_wait and not own.is_matching:
        return [(own.doubt, jobs)]
    rivals = list(rivals)
    bounds = [
        *(_allowance_left(own, jobs, a, rivals) for a in own.allowances),
        _slots_left(own, rivals),
    ]
    most, rest = min(bounds, key=lambda bound: bound[0])
    if own.long_wait:
        rest = replace(rest, summary=f"{rest.summary} It {own.long_wait}")
    first = int(min(most, jobs))
    parts = (own.doubt or own.promise, first), (rest, jobs - first)
    return [(diagnosis, count) for diagnosis, count in parts if count]
