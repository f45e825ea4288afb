"""A simulated job's whole life. Its ads, its slot and its logs all follow from this."""

from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, NamedTuple

from condorscope.sources.demo import story_times
from condorscope.sources.demo.story_times import NEVER
from condorscope.sources.demo.workloads import Workload
from condorscope.sources.demo.world import JobLane

IDLE, RUNNING, REMOVED, COMPLETED, HELD = range(1, 6)
# The id of a cluster that is submitted at the origin.
CLUSTER_AT_ORIGIN = 800_000
Values = dict[str, object]
# The topics of chance.
START, HOLD, USAGE, ENDING, EVICTION, GPU_USE, TRANSFER_SIZE, DOWNLOAD = range(8)
# The first jobs on this machine leak memory.
_LEAKY_MACHINE, _LEAKY_LANES = 1, range(1, 5)


def chance(salt: Any, topic: int) -> Any:
    """Returns a number in [0, 1) that is fixed for a salt and a topic. It takes arrays too."""
    mixed = (salt + topic * 0x85EBCA77) & 0xFFFFFFFF
    mixed = (mixed ^ mixed >> 16) * 0x7FEB352D & 0xFFFFFFFF
    mixed = (mixed ^ mixed >> 15) * 0x846CA68B & 0xFFFFFFFF
    return (mixed ^ mixed >> 16) / 2**32


class Fate(IntEnum):
    """How a job ends, where a story decides that."""

    LEFT_TO_CHANCE = 0
    BLACK_HOLE = auto()
    LOSES_STORAGE = auto()
    SUCCEEDS = auto()
    BAD_INPUT = auto()
    # It is held when its run ends, and stays so.
    OUT_OF_MEMORY = auto()
    HANGS = auto()


@dataclass(frozen=True, eq=False)
class Cluster:
    """One submission. `attributes` are those that its jobs have beyond the workload's usual."""

    workload: Workload
    schedd: str
    origin: int
    submitted_at: int
    size: int
    attributes: Values = field(default_factory=dict)
    # The share of its jobs that are held until their turn comes.
    hold_rate: float = 0

    @property
    def id(self) -> int:
        return CLUSTER_AT_ORIGIN + self.submitted_at - self.origin

    @property
    def folder(self) -> str:
        own = f"{self.workload.home}/{self.workload.program}-{self.id}"
        return str(self.attributes.get("Iwd", own))

    def global_job_id(self, proc_id: int) -> str:
        return f"{self.schedd}#{self.id}.{proc_id}#{self.submitted_at}"


class Usage(NamedTuple):
    """What a job's present attempt uses, and the CPU time that it has had so far."""

    busy_cores: float
    cpu_seconds: float
    resident_kb: int


class SimulatedJob(NamedTuple):
    """One job, with its whole future. One that never starts has no lane."""

    cluster: Cluster
    proc_id: int
    lane: JobLane | None = None
    starts_at: int = NEVER
    ends_at: int = NEVER
    fate: int = Fate.SUCCEEDS
    salt: int = 0

    def chance(self, topic: int) -> float:
        luck: float = chance(self.salt, topic)
        return luck

    @property
    def global_job_id(self) -> str:
        return self.cluster.global_job_id(self.proc_id)

    @property
    def job_id(self) -> str:
        return f"{self.cluster.id}.{self.proc_id}"

    @property
    def place(self) -> JobLane:
        """The lane of a job that starts."""
        assert self.lane is not None
        return self.lane

    @property
    def waits_on_hold(self) -> bool:
        return self.chance(HOLD) < self.cluster.hold_rate

    @property
    def leaves_at(self) -> int:
        """When it moves from the queue to the history."""
        return NEVER if self.fate == Fate.OUT_OF_MEMORY else self.ends_at

    def status_at(self, now: float) -> int | None:
        """Returns its JobStatus, or None if it is not in the queue."""
        if not self.cluster.submitted_at <= now < self.leaves_at:
            return None
        if now < self.starts_at:
            return HELD if self.waits_on_hold else IDLE
        return RUNNING if now < self.ends_at else HELD

    @property
    def evicted_at(self) -> int | None:
        """When its first attempt is evicted and its second begins, if it has two."""
        likely = 0.15 if self.place.machine.hardware.glidein else 0.02
        if self.fate or (luck := self.chance(EVICTION)) >= likely:
            return None
        return self.starts_at + int((self.ends_at - self.starts_at) * (0.05 + luck / likely / 5))

    def attempt_start(self, now: float) -> int:
        evicted = self.evicted_at
        return evicted if evicted is not None and evicted <= now else self.starts_at

    @property
    def is_removed(self) -> bool:
        """Whether its owner ends it with condor_rm."""
        return not self.fate and self.chance(EVICTION) > 0.995

    @property
    def result(self) -> int:
        """Its exit code, or minus the signal that ends it."""
        if self.fate:
            return _RESULTS.get(self.fate, 0)
        luck = self.chance(ENDING) / self.cluster.workload.failure_rate
        return 0 if luck >= 1 else -11 if luck < 0.15 else 1 if luck < 0.8 else 2

    @property
    def gpu_use(self) -> float:
        """How busy it keeps its GPU. Some jobs never find theirs."""
        luck = self.chance(GPU_USE)
        return 0.0 if luck < 0.15 else round(0.55 + 0.4 * luck, 2)

    @property
    def disk_kb(self) -> int:
        workload = self.cluster.workload
        return int(workload.memory_mb * 100 * workload.memory_share)

    def usage(self, started: int, now: float) -> Usage:
        """Returns what the attempt that began at `started` uses now."""
        workload, luck, lane = self.cluster.workload, self.chance(USAGE), self.place
        busy = round(workload.cores * workload.cpu_efficiency * (0.9 + 0.1 * luck), 3)
        share, hung_at = workload.memory_share * (0.7 + luck / 2.2), NEVER
        if self.fate == Fate.HANGS:
            hung_at = self.cluster.origin + story_times.JOB_HANGS
        elif self.fate == Fate.OUT_OF_MEMORY or (
            lane.machine.number == _LEAKY_MACHINE and lane.position in _LEAKY_LANES
        ):
            peak = 1.01 if self.fate == Fate.OUT_OF_MEMORY else 0.99
            share = 0.2 + (peak - 0.2) * (now - started) / (self.ends_at - started)
        cpu_seconds = busy * (min(now, hung_at) - started)
        return Usage(busy * (now < hung_at), cpu_seconds, int(workload.memory_mb * 1024 * share))


_RESULTS: dict[int, int] = {Fate.BLACK_HOLE: 127, Fate.LOSES_STORAGE: -7, Fate.BAD_INPUT: 1}
