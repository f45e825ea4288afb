"""The simulated pool's machines and who runs on them. It follows from the size and seed alone.

Each machine is divided into lanes. A lane runs one job after another, a round each, so that
any process can work out the queue, the slots and the history at any moment, and they agree.
"""

import math
import random
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

DOMAIN = "demo.example"
CORES_PER_SCHEDD = 8_500


@dataclass(frozen=True)
class Workload:
    """One user's kind of job. `weight` is how often it is chosen to fill a machine."""

    owner: str
    project: str
    command: str
    cores: int
    memory_mb: int
    round_seconds: int
    cpu_efficiency: float
    memory_share: float
    failure_rate: float = 0.02
    gpus: int = 0
    system: str = "LINUX"
    in_dag: bool = False
    weight: int = 3


WORKLOADS = (
    Workload(
        "astro", "SkySurvey", "stack_frames", 1, 2048, 2400, 0.96, 0.8, in_dag=True, weight=22
    ),
    Workload("genomics", "PlantGenomes", "align_reads", 4, 12288, 7200, 0.81, 0.7, weight=6),
    Workload("climate", "OceanModel", "run_ensemble", 8, 16384, 21600, 0.93, 0.6, weight=2),
    Workload("chem", "Catalysis", "dft_scan", 4, 16384, 10800, 0.24, 0.11, 0.06),
    Workload("hep", "Neutrinos", "simulate", 1, 2048, 3600, 0.98, 0.85, in_dag=True, weight=18),
    Workload("econ", "LaborMarkets", "bootstrap.R", 1, 4096, 1800, 1.7, 0.3, 0.12, weight=5),
    Workload("vision", "CellImaging", "train.py", 4, 24576, 14400, 0.55, 0.75, gpus=1),
    Workload("civil", "Bridges", "solver.exe", 1, 2048, 5400, 0.88, 0.6, system="WINDOWS"),
)


@dataclass(frozen=True)
class Hardware:
    """One kind of machine, and the site that it is at."""

    prefix: str
    site: str
    cores: int
    memory_mb: int
    gpus: int = 0
    system: str = "LINUX"
    architecture: str = "X86_64"
    static: bool = False
    glidein: bool = False


_NODE = Hardware("node", "Main-Campus", 64, 196_608)
_PILOT = Hardware("pilot", "Lakeside-College", 16, 40_960, glidein=True)
# Machines are built in this order, over and over, so that a small pool has every kind.
_RACK = (
    _NODE,
    Hardware("gpu", "Main-Campus", 32, 196_608, gpus=4),
    Hardware("lab", "Main-Campus", 8, 16_384, system="WINDOWS", static=True),
    _PILOT,
    _NODE,
    Hardware("arm", "Coastal-Institute", 48, 98_304, architecture="aarch64"),
    _PILOT,
    _NODE,
)

# By a machine's number. These run no jobs.
_TROUBLES = {9: "silent", 11: "owner", 21: "draining", 30: "offline"}


@dataclass
class SubmissionStream:
    """One workload's submissions to one schedd: a cluster a round, with a job for each lane."""

    number: int
    workload: Workload
    schedd: str
    lanes: list["JobLane"] = field(default_factory=list)

    @cached_property
    def offsets_and_salts(self) -> NDArray[np.int64]:
        return np.array([(lane.offset, lane.salt) for lane in self.lanes], np.int64).T

    @cached_property
    def on_black_hole(self) -> list[int]:
        return [lane.proc_id for lane in self.lanes if lane.machine.is_black_hole]

    @cached_property
    def on_slow_machine(self) -> NDArray[np.bool_]:
        return np.array([lane.machine.is_slow for lane in self.lanes], np.bool_)


@dataclass
class SimulatedMachine:
    """One machine, whose faults follow from its number."""

    number: int
    hardware: Hardware
    lanes: list["JobLane"] = field(default_factory=list)

    @cached_property
    def name(self) -> str:
        return f"{self.hardware.prefix}{self.number:03}.{DOMAIN}"

    @property
    def is_black_hole(self) -> bool:
        return self.number == 7

    @property
    def is_slow(self) -> bool:
        return self.number == 5

    @property
    def missed_upgrade(self) -> bool:
        return self.number % 200 == 8

    @property
    def trouble(self) -> str | None:
        return _TROUBLES.get(self.number % 200)

    @property
    def entry_point(self) -> str:
        return f"Lakeside-CE{1 + self.number % 2}"

    @property
    def disk_kb(self) -> int:
        return self.hardware.cores * 20 * 1024 * 1024

    @property
    def address(self) -> str:
        if self.hardware.glidein:
            ip = f"2001:db8::{self.number:x}"
            return f"<[{ip}]:9618?CCBID=192.0.2.1:9618#{self.number}&noUDP>"
        ip = f"10.{self.number >> 16}.{self.number >> 8 & 255}.{self.number & 255}"
        return f"<{ip}:9618?addrs={ip}-9618&alias={self.name}&sock=startd>"


@dataclass(slots=True)
class JobLane:
    """The part of a machine that runs one stream's jobs, one in each round."""

    machine: SimulatedMachine
    stream: SubmissionStream
    position: int
    proc_id: int
    offset: int
    salt: int

    @property
    def slot_name(self) -> str:
        prefix = "slot" if self.machine.hardware.static else "slot1_"
        return f"{prefix}{self.position + 1}@{self.machine.name}"

    def chance(self, round_number: int, topic: int) -> float:
        luck: float = chance(self.salt, round_number, topic)
        return luck


def chance(salt: Any, round_number: Any, topic: int) -> Any:
    """Returns a number in [0, 1) that is fixed for a lane, round and topic. It takes arrays too."""
    mixed = (salt + round_number * 0x9E3779B1 + topic * 0x85EBCA77) & 0xFFFFFFFF
    mixed = (mixed ^ mixed >> 16) * 0x7FEB352D & 0xFFFFFFFF
    mixed = (mixed ^ mixed >> 15) * 0x846CA68B & 0xFFFFFFFF
    return (mixed ^ mixed >> 16) / 2**32


@dataclass(frozen=True)
class SimulatedWorld:
    """The parts of the simulated pool that do not change with time."""

    schedds: tuple[str, ...]
    machines: list[SimulatedMachine]
    streams: list[SubmissionStream]


@lru_cache(maxsize=1)
def build_world(cores: int, seed: int) -> SimulatedWorld:
    """Builds machines until they have that many cores, and fills them with workloads."""
    dice = random.Random(seed)
    schedds = tuple(
        f"ap{n + 1}.{DOMAIN}" for n in range(max(2, math.ceil(cores / CORES_PER_SCHEDD)))
    )
    streams: dict[tuple[str, str], SubmissionStream] = {}
    machines: list[SimulatedMachine] = []
    while cores > 0:
        hardware = _RACK[len(machines) % len(_RACK)]
        if hardware.cores > cores:
            hardware = Hardware("node", _NODE.site, cores, cores * 4096)
        machine = SimulatedMachine(len(machines) + 1, hardware)
        for workload in () if machine.trouble else _fill(hardware, dice):
            schedd = dice.choice(schedds)
            stream = streams.setdefault(
                (workload.owner, schedd), SubmissionStream(len(streams), workload, schedd)
            )
            offset, salt = dice.randrange(workload.round_seconds), dice.getrandbits(32)
            lane = JobLane(machine, stream, len(machine.lanes), len(stream.lanes), offset, salt)
            machine.lanes.append(lane)
            stream.lanes.append(lane)
        machines.append(machine)
        cores -= hardware.cores
    return SimulatedWorld(schedds, machines, list(streams.values()))


def _fill(hardware: Hardware, dice: random.Random) -> list[Workload]:
    suited = [w for w in WORKLOADS if w.system == hardware.system]
    chosen = [w for w in suited if w.gpus] * hardware.gpus
    cores = hardware.cores - sum(w.cores for w in chosen)
    memory = hardware.memory_mb - sum(w.memory_mb for w in chosen)
    while fit := [w for w in suited if not w.gpus and w.cores <= cores and w.memory_mb <= memory]:
        workload = dice.choices(fit, [w.weight for w in fit])[0]
        chosen.append(workload)
        cores -= workload.cores
        memory -= workload.memory_mb
    return chosen
