"""What the probe needs of a batch system."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from condorscope.model.units import formatting


@dataclass(frozen=True)
class ProbeRequest:
    """The cores, memory, time and partition that the probe job asks for."""

    cores: int
    memory_mb: int
    minutes: int
    partition: str | None

    def __str__(self) -> str:
        sizes = f"{formatting.plural(self.cores, 'core')}, {self.memory_mb:,} MB"
        where = f" in {self.partition}" if self.partition else ""
        return f"{sizes} and {self.minutes / 60:g} h{where}"


class ProbeRefused(Exception):
    """The batch system will never run the probe job. The message is its reason."""


class NoAnswer(Exception):
    """The batch system cannot be asked."""


@dataclass(frozen=True)
class ProbeState:
    """How far the probe job has got."""

    # As the batch system puts it.
    state: str
    ended: bool = False
    exit_code: int | None = None


class BatchSystem(Protocol):
    """Runs the probe job. Its methods may raise ProbeRefused or NoAnswer."""

    # What a run proves about the time limit.
    caveat: str

    def version(self) -> str: ...

    def submit(self, script: Path, shape: ProbeRequest) -> str: ...

    def progress(self, job_id: str, shape: ProbeRequest) -> ProbeState: ...

    def remove(self, job_id: str) -> None: ...
