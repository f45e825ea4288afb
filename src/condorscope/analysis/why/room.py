"""How many jobs of one kind the slots that are open to them have room for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from condorscope.model.ads.ad import as_number
from condorscope.model.ads.texts import Indices, Mask
from condorscope.sources.classad.clauses import references
from condorscope.sources.classad.matching import JOB, JobSlotMatcher

Amounts = NDArray[np.float64]
# The steps to which a startd rounds requests up by default.
_STEPS = {"memory": 128, "disk": 1024}
_ALL_CARDS_SUIT = "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= TARGET.GPUs"


@dataclass(frozen=True)
class SlotRoom:
    """The slots in which a job can start now, and how many like it each can take."""

    # Each slot's number, in rising order. Claimed slots are numbered on from the others.
    slots: Indices
    jobs: Amounts
    # Whether a slot can be divided among jobs by plain arithmetic. If not, a job takes all of it.
    divisible: Mask
    # What each slot has left of each resource, and what the job takes of each.
    left: Amounts
    need: Amounts
    # The slots that the job may get, but that no promise counts on.
    unsure: Mask

    def after(self, rivals: "list[tuple[SlotRoom, float]]") -> float:
        """How many jobs surely fit, wherever so many jobs of each rival are put first.

        Both counts below are safe, and each is tight where the other is not: the first for like
        jobs in many slots, the second for unlike jobs in a few.
        """
        own = np.where(self.unsure, 0, self.jobs)
        displaced, left, whole = 0.0, self.left.copy(), self.divisible.copy()
        touched = np.zeros(len(self.slots), np.bool_)

        def sure() -> float:
            rest = np.where(whole, np.minimum(copies(left, self.need), own), 0)
            return float(max(own.sum() - displaced, np.where(touched, rest, own).sum()))

        for number, (rival, jobs) in enumerate(rivals):
            # Rivals only take room, and in a busy pool the first few take all of it.
            if number.bit_count() == 1 and not sure():
                return 0
            _, mine, theirs = np.intersect1d(self.slots, rival.slots, True, return_indices=True)
            if not len(mine) or not jobs:
                continue
            divided = self.divisible[mine] & rival.divisible[theirs]
            ratio = np.ceil(rival.need[self.need > 0] / self.need[self.need > 0]).max(initial=1)
            each = np.where(divided, np.minimum(ratio, own[mine]), own[mine])
            displaced += min(jobs * each.max(), own[mine].sum())
            left[mine] -= np.outer(np.minimum(jobs, rival.jobs[theirs]), rival.need)
            whole[mine] &= divided
            touched[mine] = True
        return sure()

    @cached_property
    def _slot_bits(self) -> int:
        """The slots as the bits of one number, since every set of jobs is compared with all."""
        bits = np.packbits(np.bincount(self.slots), bitorder="little")
        return int.from_bytes(bits.tobytes(), "little")

    def overlaps(self, other: "SlotRoom") -> bool:
        return bool(self._slot_bits & other._slot_bits)


def copies(left: Amounts, need: Amounts) -> Amounts:
    """How many jobs fit in what each slot has left."""
    fitting: Amounts = (left[:, need > 0] // need[need > 0]).min(axis=1, initial=np.inf).clip(0)
    return fitting


def rounded_request(pairing: JobSlotMatcher, resource: str) -> float | None:
    """What a job takes of a resource that is named in lower case. None if the slot decides that."""
    if f"request{resource}" not in pairing.job:
        return 0
    asked, step = as_number(pairing.value(f"MY.Request{resource}")), _STEPS.get(resource, 1)
    return None if asked is None else float(np.ceil(max(asked, 0) / step) * step)


def _least_left(
    pairing: JobSlotMatcher, clauses: list[str], resources: list[str]
) -> Amounts | None:
    """How much of each resource a slot must have left in order to match, beside the request.

    None if a match depends on a slot's leftovers in some other way.
    """
    policy = pairing.slots.references("start")
    if any(r.scope != "target" and r.name.lower() in resources for r in policy):
        return None
    least = np.zeros(len(resources))
    for clause in clauses:
        is_request = any(r.name.lower().startswith("request") for r in references(clause))
        if pairing.reach(clause, JOB)[1].isdisjoint(resources):
            continue
        name, bound = pairing.slot_comparison(clause) or ("", None)
        amount = as_number(pairing.value(bound.right)) if bound and ">" in bound.sign else None
        if bound and amount is not None and name.lower() in resources:
            number = resources.index(name.lower())
            least[number] = max(least[number], amount + (bound.sign == ">"))
        elif not is_request:
            return None
    return least


def slot_room(
    pairing: JobSlotMatcher,
    clauses: list[str],
    resources: list[str],
    free: Indices,
    partitionable: Mask,
    claimed: Indices,
) -> SlotRoom:
    """Measures the room in the `free` slots, and in the `claimed` ones that the job can preempt."""
    slots, divisible, need = pairing.slots, partitionable[free], np.zeros(len(resources))
    for number, name in enumerate(resources):
        asked = rounded_request(pairing, name)
        # A request that depends on the slot may be for all of it.
        divisible, need[number] = divisible & (asked is not None), asked or 0
    need[0] = max(need[0], 1)
    if "requiregpus" in pairing.job:
        divisible = divisible & pairing.holds(_ALL_CARDS_SUIT, JOB, free)
    left = np.nan_to_num(np.column_stack([slots.numbers(name)[free] for name in resources]))
    if (least := _least_left(pairing, clauses, resources)) is None:
        divisible = np.zeros_like(divisible)
    else:
        left -= (least - need).clip(0)
    jobs = np.where(divisible, copies(left, need).clip(1), 1)
    return SlotRoom(
        slots=np.concatenate([free, claimed + len(slots.all)]).astype(np.int32),
        jobs=np.concatenate([jobs, np.ones(len(claimed))]),
        divisible=np.concatenate([divisible, np.zeros(len(claimed), np.bool_)]),
        left=np.concatenate([left, np.zeros((len(claimed), len(resources)))]),
        need=need,
        unsure=np.zeros(len(free) + len(claimed), np.bool_),
    )
