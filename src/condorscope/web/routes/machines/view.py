"""What the list of machines and a machine's page need worked out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from condorscope.analysis.machines.listing import Machine

# Each column's field and title, and whether it holds numbers.
COLUMNS = (
    ("machine", "Machine", False),
    ("presence", "State", False),
    ("site", "Site", False),
    ("platform", "Platform", False),
    ("capacity_cores", "Cores", True),
    ("allocated_cores", "Cores allocated", True),
    ("detected_cores", "Cores detected", True),
    ("capacity_memory_bytes", "Memory", True),
    ("allocated_memory_bytes", "Memory allocated", True),
    ("capacity_gpus", "GPUs", True),
    ("allocated_gpus", "GPUs allocated", True),
    ("jobs", "Jobs", True),
    ("cpu_efficiency", "CPU use now", True),
)
CLOSED_BECAUSE = {
    "draining": "This machine is draining: it takes no new jobs, and some still run on it.",
    "drained": "This machine is drained: it takes no new jobs, and none runs on it.",
    "partly_draining": "Some slots of this machine are draining, and take no new jobs.",
    "kept_by_owner": "This machine takes no jobs: its policy keeps each slot in the Owner state.",
    "unwell": "This machine reports that it is unwell.",
}


def overcommitment(advertised: float | None, detected: float | None) -> float | None:
    """Returns how many times its hardware a machine advertises, if that is more than once."""
    return advertised / detected if advertised and detected and advertised > detected else None


@dataclass(frozen=True)
class ResourceSize:
    """How much of one resource a machine has allocated, advertises, and really has."""

    resource: str
    allocated: float | None
    advertised: float | None
    detected: float | None


def sizes(machine: Machine, gpu_cards: int) -> Iterator[ResourceSize]:
    yield ResourceSize(
        "cores", machine.allocated_cores, machine.capacity_cores, machine.detected_cores
    )
    yield ResourceSize(
        "memory_bytes",
        machine.allocated_memory_bytes,
        machine.capacity_memory_bytes,
        machine.detected_memory_bytes,
    )
    if machine.capacity_gpus:
        yield ResourceSize("gpus", machine.allocated_gpus, machine.capacity_gpus, gpu_cards or None)


def unallocated_memory(machine: Machine) -> float | None:
    capacity, allocated = machine.capacity_memory_bytes, machine.allocated_memory_bytes
    return capacity - allocated if capacity and allocated is not None else None


def short_slot_name(name: str) -> str:
    """Drops the machine from a name such as `slot1@machine`."""
    return name.rpartition("@")[0] or name


def shown_slot(ads: Mapping[str, object], asked: str | None) -> str:
    """Returns the slot that was asked for, or the first if the machine has no such slot."""
    return asked if asked and asked in ads else next(iter(ads))
