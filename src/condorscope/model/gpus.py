"""A GPU as its driver reports it. A worker writes this as metrics, and the server reads it back."""

from dataclasses import dataclass, field
from enum import StrEnum

# By a card's field. The first three names and their labels are those of existing dashboards.
CARD_METRICS = {
    "total_bytes": "gpu_vram_total_bytes",
    "free_bytes": "gpu_vram_free_bytes",
    "used_bytes": "gpu_vram_used_bytes",
    "utilization": "gpu_utilization_ratio",
    "temperature_celsius": "gpu_temperature_celsius",
    "power_watts": "gpu_power_watts",
}
MEMORY_FIELDS = ("total_bytes", "free_bytes", "used_bytes")
MIG_METRICS = {name: f"gpu_mig_vram_{name}" for name in MEMORY_FIELDS}
SUCCESS, READ_AT = "gpu_vram_collector_success", "gpu_vram_collector_timestamp_seconds"
INFO, MISSING, FAULTY = "gpu_card_info", "gpu_card_missing", "gpu_card_faulty"
UNAVAILABLE, MIG_INFO = "gpu_card_value_unavailable", "gpu_mig_info"
PROCESS_INFO, PROCESS_BYTES = "gpu_process_info", "gpu_process_vram_bytes"
TEXTFILE = "gpu_vram.prom"


class ProcessOrigin(StrEnum):
    """Whether a process on a GPU belongs to an HTCondor job."""

    HTCONDOR = "htcondor"
    OUTSIDE = "outside"
    # The process cannot be seen, as from within a container.
    UNKNOWN = "unknown"


@dataclass
class GpuProcess:
    """A process that holds memory on a GPU, with its job if it has one."""

    pid: int
    used_bytes: float | None
    origin: ProcessOrigin = ProcessOrigin.UNKNOWN
    command: str | None = None
    # A job's owner, or else the process's account.
    owner: str | None = None
    slot: str | None = None
    job_id: str | None = None
    global_job_id: str | None = None
    mig_uuid: str | None = None


@dataclass
class MigInstance:
    """One part of a card that is divided by NVIDIA's Multi-Instance GPU."""

    uuid: str
    name: str
    total_bytes: float | None = None
    free_bytes: float | None = None
    used_bytes: float | None = None


@dataclass
class Card:
    """One GPU's reading from its driver. A figure that the driver did not give is None."""

    uuid: str
    name: str
    index: int | None = None
    total_bytes: float | None = None
    free_bytes: float | None = None
    used_bytes: float | None = None
    utilization: float | None = None
    temperature_celsius: float | None = None
    power_watts: float | None = None
    # It is expected, and the driver does not list it.
    missing: bool = False
    faults: list[str] = field(default_factory=list)
    instances: list[MigInstance] = field(default_factory=list)
    # None if the driver would not list them.
    processes: list[GpuProcess] | None = None

    @property
    def unavailable(self) -> list[str]:
        """The names of the figures that the driver did not give."""
        return [name for name in CARD_METRICS if getattr(self, name) is None]


def is_same_card(uuid: str, written: str) -> bool:
    """Tells whether `written` names the card with this UUID.

    Ads and admins write the whole UUID, or its first eight digits, with or without `GPU-`.
    """
    whole, start = (each.lower().removeprefix("gpu-") for each in (uuid, written))
    return len(start) >= 8 and whole.startswith(start)
