"""Who runs where in the simulated pool. It follows from the size, the seed and the origin alone.

Each machine is divided into lanes. A lane runs one job after another, so that any process can
work out the queue, the slots and the history at any moment, and they agree.
"""

import math
import random
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from condorscope.sources.demo import story_times
from condorscope.sources.demo.machines import DOMAIN, NODE, RACK, SURVEY, Hardware, SimulatedMachine
from condorscope.sources.demo.story_times import NEVER
from condorscope.sources.demo.workloads import (
    ASTRO,
    CAMPUS_PACE,
    GENOMICS,
    GRID_PACE,
    LARGEST_CAMPUS,
    WORKLOADS,
    Pace,
    Workload,
)

CORES_PER_SCHEDD = 8_500
# A cluster's id counts the seconds up to its submission. Each kind of submitter has its own second
# in every five, so that ids rise with time and no two are the same. Streams have the first.
TICK = 5
_SMALLEST_WITH_STORIES = 50
_SWALLOWED_PER_ROUND = 16
# How much of a round a job's start may be put off by. It is what makes run times differ.
JITTER = 0.25


@dataclass(slots=True, eq=False)
class JobLane:
    """The part of a machine that runs one job after another."""

    machine: SimulatedMachine
    position: int
    # None if the stories' own jobs run here.
    stream: "SubmissionStream | None" = None
    # Its place among its stream's lanes.
    index: int = 0
    # How far into each round its job starts.
    offset: int = 0
    salt: int = 0

    @property
    def slot_name(self) -> str:
        prefix = "slot" if self.machine.hardware.static else "slot1_"
        return f"{prefix}{self.position + 1}@{self.machine.name}"


class LaneColumns(NamedTuple):
    """What decides when a stream's jobs run, with an entry for each of its lanes."""

    offset: NDArray[np.int64]
    salt: NDArray[np.int64]
    # How many rounds a job takes.
    rounds: NDArray[np.int8]
    on_black_hole: NDArray[np.bool_]
    # No job starts from this time on.
    closes_at: NDArray[np.int64]


@dataclass(eq=False)
class SubmissionStream:
    """One workload's submissions to one schedd: a cluster a round, with a job for each lane."""

    workload: Workload
    schedd: str
    pace: Pace
    origin: int
    # When its round 0 begins.
    zero: int
    lanes: list[JobLane] = field(default_factory=list)

    def _closing_time(self, lane: JobLane) -> int:
        if lane.machine.trouble == "draining":
            return self.origin + story_times.DRAIN_BEGINS
        if lane.machine.trouble == "silent":
            # It was drained first, so that it takes no running job with it.
            longest_run = math.ceil((1 + JITTER) * self.workload.round_seconds)
            return self.origin + story_times.MACHINE_GOES_SILENT - longest_run
        return NEVER

    @cached_property
    def columns(self) -> LaneColumns:
        return LaneColumns(
            np.array([lane.offset for lane in self.lanes], np.int64),
            np.array([lane.salt for lane in self.lanes], np.int64),
            np.array([2 if lane.machine.is_slow else 1 for lane in self.lanes], np.int8),
            np.array([lane.machine.is_black_hole for lane in self.lanes], np.bool_),
            np.array(list(map(self._closing_time, self.lanes)), np.int64),
        )


@dataclass(eq=False)
class SimulatedWorld:
    """The parts of the simulated pool that do not change with time."""

    origin: int
    pace: Pace
    schedds: tuple[str, ...]
    machines: list[SimulatedMachine] = field(default_factory=list)
    # By a machine's number.
    lanes: dict[int, list[JobLane]] = field(default_factory=dict)
    streams: list[SubmissionStream] = field(default_factory=list)
    # The lanes that are kept for the stories' own jobs, by owner. A tiny pool has none.
    story_lanes: dict[str, list[JobLane]] = field(default_factory=dict)


class _WorldBuilder:
    """Adds machines to a world, and gives each of their lanes to a stream or to a story."""

    def __init__(self, world: SimulatedWorld, seed: int) -> None:
        self._world, self._dice = world, random.Random(seed)
        self._streams: dict[tuple[str, str], SubmissionStream] = {}

    def add_machine(self, machine: SimulatedMachine, for_stories: list[Workload]) -> None:
        self._world.machines.append(machine)
        lanes = self._world.lanes[machine.number] = []
        for position, workload in enumerate(for_stories):
            lanes.append(lane := JobLane(machine, position))
            self._world.story_lanes.setdefault(workload.owner, []).append(lane)
        if machine.is_black_hole:
            # Its jobs last seconds, so it gets through far more of them than it has room for.
            small = [w for w in WORKLOADS if (w.cores, w.system) == (1, "LINUX")]
            workloads = small * _SWALLOWED_PER_ROUND
        elif machine.trouble in ("owner", "offline"):
            workloads = []
        else:
            workloads = _fill(machine.hardware, for_stories, self._dice)
        for workload in workloads:
            self._add_lane(machine, self._stream(workload))

    def _stream(self, workload: Workload) -> SubmissionStream:
        world, schedd = self._world, self._dice.choice(self._world.schedds)
        if (workload.owner, schedd) not in self._streams:
            paced = world.pace.applied_to(workload)
            # Rounds are multiples of ten minutes long, so these never fall on the same second.
            tick = (WORKLOADS.index(workload) + len(WORKLOADS) * world.schedds.index(schedd)) % 120
            zero = world.origin - self._dice.randrange(0, paced.round_seconds, 600) + TICK * tick
            world.streams.append(SubmissionStream(paced, schedd, world.pace, world.origin, zero))
            self._streams[workload.owner, schedd] = world.streams[-1]
        return self._streams[workload.owner, schedd]

    def _add_lane(self, machine: SimulatedMachine, stream: SubmissionStream) -> None:
        lanes, offset = self._world.lanes[machine.number], self._dice.random()
        lane = JobLane(machine, len(lanes), stream, salt=self._dice.getrandbits(32))
        lane.offset = int(offset * stream.workload.round_seconds)
        lanes.append(lane)
        stream.lanes.append(lane)


@lru_cache(maxsize=1)
def build_world(cores: int, seed: int, origin: int) -> SimulatedWorld:
    """Builds machines until they have that many cores, and fills them with workloads."""
    schedds = range(1, max(2, math.ceil(cores / CORES_PER_SCHEDD)) + 1)
    pace = CAMPUS_PACE if cores <= LARGEST_CAMPUS else GRID_PACE
    world = SimulatedWorld(origin, pace, tuple(f"ap{n}.{DOMAIN}" for n in schedds))
    builder, number = _WorldBuilder(world, seed), 1
    if has_stories := cores >= _SMALLEST_WITH_STORIES:
        builder.add_machine(SimulatedMachine(0, SURVEY), [ASTRO] * SURVEY.cores)
        cores -= SURVEY.cores
    while cores > 0:
        hardware = RACK[(number - 1) % len(RACK)]
        if hardware.cores > cores:
            hardware = Hardware("node", NODE.site, cores, cores * 4096)
        for_stories = [GENOMICS] if has_stories and number == 1 else []
        builder.add_machine(SimulatedMachine(number, hardware), for_stories)
        cores, number = cores - hardware.cores, number + 1
    for stream in world.streams:
        # A cluster's jobs then start roughly in the order of their ids, as in a real pool.
        stream.lanes.sort(key=lambda lane: lane.offset)
        for index, lane in enumerate(stream.lanes):
            lane.index = index
    return world


def _fill(hardware: Hardware, taken: list[Workload], dice: random.Random) -> list[Workload]:
    """Chooses workloads for what is not yet taken of a machine, until no other fits."""
    suited = [w for w in WORKLOADS if w.system == hardware.system]
    chosen = [w for w in suited if w.gpus] * hardware.gpus
    cores = hardware.cores - sum(w.cores for w in chosen + taken)
    memory = hardware.memory_mb - sum(w.memory_mb for w in chosen + taken)
    while fit := [w for w in suited if not w.gpus and w.cores <= cores and w.memory_mb <= memory]:
        workload = dice.choices(fit, [w.weight for w in fit])[0]
        chosen.append(workload)
        cores -= workload.cores
        memory -= workload.memory_mb
    return chosen
