"""The simulated pool's machines. A machine's faults follow from its number."""

from dataclasses import dataclass
from functools import cached_property

DOMAIN = "demo.example"
# By a machine's number, in each 200.
_TROUBLES = {9: "silent", 11: "owner", 21: "draining", 30: "offline"}
BLACK_HOLE = 7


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


NODE = Hardware("node", "Main-Campus", 64, 196_608)
_PILOT = Hardware("pilot", "Lakeside-College", 16, 40_960, glidein=True)
# Machines are built in this order, over and over, so that a small pool has every kind.
RACK = (
    NODE,
    Hardware("gpu", "Main-Campus", 32, 196_608, gpus=4),
    Hardware("lab", "Main-Campus", 8, 16_384, system="WINDOWS", static=True),
    _PILOT,
    NODE,
    Hardware("arm", "Coastal-Institute", 48, 98_304, architecture="aarch64"),
    _PILOT,
    NODE,
)

# It belongs to the sky survey, and takes no other project's jobs.
SURVEY = Hardware("survey", "Main-Campus", 16, 65_536)


@dataclass(frozen=True)
class SimulatedMachine:
    """One machine of the simulated pool."""

    number: int
    hardware: Hardware

    @cached_property
    def name(self) -> str:
        return f"{self.hardware.prefix}{self.number:03}.{DOMAIN}"

    @property
    def is_black_hole(self) -> bool:
        return self.number == BLACK_HOLE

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
