"""Which resource the jobs lack that wait only for room. It runs in a worker.

The waiting jobs are first packed into what is free now. Then, for each resource in turn, the rest
are packed into what is left as if each machine had no end of that one.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from condorscope.analysis.why.judging import SlotMatches
from condorscope.analysis.why.pool_slots import PoolSlots
from condorscope.analysis.why.room import Amounts, copies, rounded_request
from condorscope.model.ads.ad import KIB, MIB
from condorscope.model.ads.texts import Indices
from condorscope.sources.classad.matching import JobSlotMatcher

# The causes for which a job needs only room.
WAITS_FOR_ROOM = ("full", "gpus_assigned", "contested", "behind_own_jobs")
# By a slot's attribute, our name for the resource and the attribute's unit.
_RESOURCES = {
    "cpus": ("cores", 1),
    "memory": ("memory_bytes", MIB),
    "gpus": ("gpus", 1),
    "disk": ("disk_bytes", KIB),
}
_EXAMPLES = 5


class Claimants(NamedTuple):
    """Like jobs that want slots."""

    ad: Mapping[str, str]
    owner: str
    schedd: str
    last_job_id: str
    matches: Mapping[str, SlotMatches]
    jobs: int
    # How many of them may take room that is free now, and how many wait only for room.
    may_start: int
    waiting: int


@dataclass(frozen=True)
class Shortage:
    """The jobs that lack only one resource on some machine that would take them."""

    resource: str
    jobs: int
    owners: dict[str, int]
    # So many of them would have room at once, if those machines had `needed` more of it.
    jobs_with_room: int
    needed: float
    # What those machines have free of each other resource.
    free_beside: dict[str, float]
    machines: int
    examples: list[str]
    example_job_id: str
    example_schedd: str


@dataclass(frozen=True)
class RoomNeeds:
    """The idle jobs that wait only for room, less those that fit in what is free now."""

    jobs: int
    # The one that makes room for the most jobs comes first. A job can be in several.
    shortages: list[Shortage]
    # Jobs that lack two or more resources, or a whole static slot, on every machine.
    lack_several: int
    # Their request depends on the slot or is for a custom resource, or their need is not a request.
    unclear: int


@dataclass
class _Shape:
    """The waiting jobs that ask for the same, and that the same slots would take."""

    need: Amounts
    slots: Indices
    # Those of `slots` that refuse the jobs as they are now.
    refusing: np.ndarray
    example: Claimants
    owners: Counter[str] = field(default_factory=Counter)


def _pack(left: Amounts, slots: Indices, room: Amounts, need: Amounts, jobs: int) -> Amounts:
    """Fills slots in order, each up to its room. Returns how many jobs each has taken."""
    taken: Amounts = np.diff(np.minimum(np.cumsum(np.minimum(room, jobs)), jobs), prepend=0)
    left[slots] -= np.outer(taken, need)
    return taken


class _Slots:
    """The slots of all pools that can be handed out now, numbered through."""

    def __init__(self, pools: Mapping[str, PoolSlots]) -> None:
        self._pools, each = pools, pools.values()
        sizes = [len(pool.now.all) for pool in each]
        self._first = dict(zip(pools, np.cumsum([0, *sizes]).tolist(), strict=False))
        amounts = [np.column_stack([pool.now.numbers(n) for n in _RESOURCES]) for pool in each]
        self._advertised = np.nan_to_num(np.concatenate(amounts))
        self.left = self._advertised.copy()
        self._is_open = np.concatenate([pool.unclaimed & pool.negotiated for pool in each])
        self._divisible = np.concatenate([pool.partitionable for pool in each])
        names = (pool.now.columns.text("Machine").array.to_pylist() for pool in each)
        self._machines = [name for some in names for name in some]

    def machines(self, slots: Iterable[int]) -> list[str]:
        return sorted({name for slot in slots if (name := self._machines[slot])})

    def _open(self, by_pool: Mapping[str, Indices]) -> Indices:
        slots = np.concatenate([rows + self._first[pool] for pool, rows in by_pool.items()])
        found: Indices = slots[self._is_open[slots]]
        return found

    def need_of(self, like: Claimants) -> Amounts | None:
        """What each job takes of each resource, or None if that cannot be told."""
        pools = [self._pools[name] for name in like.matches]
        job = JobSlotMatcher(like.ad, pools[0].now)
        custom = {name for pool in pools for name in pool.resources} - _RESOURCES.keys()
        asked = [rounded_request(job, name) for name in _RESOURCES]
        if None in asked or any(rounded_request(job, name) != 0 for name in custom):
            return None
        return np.maximum(np.array(asked, np.float64), [1, 0, 0, 0])

    def start(self, like: Claimants, need: Amounts) -> int:
        """Gives the jobs the room that is free now, and returns how many get some."""
        slots = self._open({pool: found.free for pool, found in like.matches.items()})
        is_whole = ~self._divisible[slots]
        room = np.where(is_whole, 1, copies(self.left[slots], need))
        taken = _pack(self.left, slots, room, need, like.may_start)
        self._is_open[slots[is_whole & (taken > 0)]] = False
        return int(taken.sum())

    def shape(self, like: Claimants, need: Amounts) -> _Shape:
        slots = self._open({pool: found.willing for pool, found in like.matches.items()})
        slots = slots[self._divisible[slots]]
        free = self._open({pool: found.free for pool, found in like.matches.items()})
        refusing = (self._advertised[slots] >= need).all(axis=1) & ~np.isin(slots, free)
        return _Shape(need, slots, refusing, like)


def _lacking_only(shape: _Shape, left: Amounts, column: int) -> Indices:
    """The slots in which the jobs lack this resource, and nothing else."""
    short = left[shape.slots] < shape.need
    found: Indices = shape.slots[short[:, column] & (short.sum(axis=1) == 1) & ~shape.refusing]
    return found


def _shortage(column: int, lacking: list[tuple[_Shape, Indices]], slots: _Slots) -> Shortage:
    left, owners, with_room = slots.left.copy(), Counter[str](), 0
    for shape, own in lacking:
        rest = np.where(np.arange(len(_RESOURCES)) == column, 0, shape.need)
        room = copies(left[own], rest)
        with_room += int(_pack(left, own, room, shape.need, shape.owners.total()).sum())
        owners += shape.owners
    every = np.unique(np.concatenate([own for _, own in lacking]))
    names, units = zip(*_RESOURCES.values(), strict=True)
    free = dict(zip(names, (slots.left[every].sum(axis=0) * units).tolist(), strict=True))
    machines, example = slots.machines(every), lacking[0][0].example
    return Shortage(
        resource=names[column],
        jobs=owners.total(),
        owners=dict(owners.most_common()),
        jobs_with_room=with_room,
        needed=float((-left[every, column]).clip(0).sum() * units[column]),
        free_beside={name: amount for name, amount in free.items() if name != names[column]},
        machines=len(machines),
        examples=machines[:_EXAMPLES],
        example_job_id=example.last_job_id,
        example_schedd=example.schedd,
    )


def room_needs(pools: Mapping[str, PoolSlots], claimants: Iterable[Claimants]) -> RoomNeeds:
    """Free room goes to the claimants in their order."""
    claimants = [like for like in claimants if like.matches and (like.may_start or like.waiting)]
    if not any(like.waiting for like in claimants):
        return RoomNeeds(0, [], 0, 0)
    slots, shapes, unclear = _Slots(pools), dict[Hashable, _Shape](), 0
    for like in claimants:
        if (need := slots.need_of(like)) is None:
            unclear += like.waiting
            continue
        started = slots.start(like, need) if like.may_start else 0
        if waiting := min(like.waiting, like.jobs - started):
            rows = ((p, m.willing.tobytes(), m.free.tobytes()) for p, m in like.matches.items())
            if (key := (need.tobytes(), *rows)) not in shapes:
                shapes[key] = slots.shape(like, need)
            shapes[key].owners[like.owner] += waiting
    lacking: dict[int, list[tuple[_Shape, Indices]]] = {}
    jobs, several = unclear + sum(shape.owners.total() for shape in shapes.values()), 0
    for shape in shapes.values():
        by_column = [_lacking_only(shape, slots.left, n) for n in range(len(_RESOURCES))]
        for column, own in enumerate(by_column):
            if len(own):
                lacking.setdefault(column, []).append((shape, own))
        if not any(map(len, by_column)):
            is_unclear = (slots.left[shape.slots] >= shape.need).all(axis=1) | shape.refusing
            if is_unclear.any():
                unclear += shape.owners.total()
            else:
                several += shape.owners.total()
    found = [_shortage(column, own, slots) for column, own in sorted(lacking.items())]
    return RoomNeeds(jobs, sorted(found, key=lambda s: -s.jobs_with_room), several, unclear)
