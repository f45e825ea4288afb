"""Slot ads as typed rows, whose resource columns can be summed without counting twice."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from condorscope.model.address import bare_ip
from condorscope.model.ads.ad import KIB, MIB, Ad, as_number, instant, is_set, number, text
from condorscope.model.ads.naming import Naming
from condorscope.model.vocabulary import UNKNOWN

SLOT_ATTRIBUTES = (
    *("Name", "Machine", "StartdIpAddr", "MyAddress", "LastHeardFrom", "Arch", "OpSys"),
    *("State", "Activity", "SlotType", "PartitionableSlot", "DynamicSlot", "BackfillSlot"),
    *("Offline", "Absent", "SlotID", "GlobalJobId", "IsDataSlot"),
    *("Cpus", "Memory", "Disk", "GPUs"),
    *("TotalSlotCpus", "TotalSlotMemory", "TotalSlotDisk", "TotalSlotGPUs"),
    *("AssignedGPUs", "AvailableGPUs", "CUDADeviceName", "CUDAGlobalMemoryMb", "CUDADeviceUuid"),
    *(f"CUDA{number}DeviceUuid" for number in range(8)),
    *("JobId", "RemoteOwner", "TotalJobRunTime", "ImageSize", "ConcurrencyLimits", "Draining"),
    "DrainReason",
    *("Healthy", "NODE_IS_HEALTHY", "SlotBrokenReason", "DetectedCpus", "DetectedMemory"),
    *("DaemonStartTime", "MyCurrentTime", "UpdateSequenceNumber"),
    *("CpusUsage", "ResidentSetSize", "IS_GLIDEIN", "GLIDEIN_Site", "GLIDEIN_ResourceName"),
    *("JobStart", "JobUniverse", "DiskUsage", "ScratchDirFileCount", "StdoutMtime", "StderrMtime"),
    *("GPUsAverageUsage", "GPUsMemoryUsage"),
)
# By default a startd rounds every request up to this, so less is of no use to any job.
SMALLEST_USEFUL_MEMORY = 128 * MIB
_PARALLEL_UNIVERSE = 11
_CLAIMED = ("Claimed", "Preempting")
_SIZES = (("Cpus", 1), ("Memory", MIB), ("Disk", KIB), ("GPUs", 1))
_SLOT_PREFIX = re.compile(r"^(?:slot|backfill|vm|data[0-9])[^@]*@", re.IGNORECASE)


class SlotResource(NamedTuple):
    """What one slot adds to the pool's totals of one resource."""

    capacity: float | None
    remaining: float | None
    allocated: float | None


_NOTHING = SlotResource(0.0, 0.0, 0.0)


class Slot(NamedTuple):
    """One slot ad as a row. Its capacity, remaining and allocated columns add up over any slots.

    Dynamic, backfill and offline slots have zero in those columns.
    """

    name: str
    # Its name and address: glideins share machines, and cloned machines share names.
    startd: str
    machine: str
    ip: str | None
    site: str | None
    entry_point: str | None
    # The same for a partitionable slot and its dynamic slots.
    family: str
    slot_type: str
    backfill: bool
    offline: bool
    glidein: bool
    # It gives no size, or one that is no number, and so can match no job.
    malformed: bool
    platform: str
    state: str
    activity: str
    heard_at: float | None
    global_job_id: str | None
    runs_job: bool
    capacity_cores: float | None
    remaining_cores: float | None
    allocated_cores: float | None
    capacity_memory_bytes: float | None
    remaining_memory_bytes: float | None
    allocated_memory_bytes: float | None
    capacity_disk_bytes: float | None
    remaining_disk_bytes: float | None
    allocated_disk_bytes: float | None
    capacity_gpus: float | None
    remaining_gpus: float | None
    allocated_gpus: float | None
    free_cores: float | None
    stranded_cores: float | None
    used_cores: float | None
    used_memory_bytes: float | None
    # These are the slot's own, for any kind of slot, and so cannot be summed.
    size_cores: float | None
    size_memory_bytes: float | None
    size_gpus: float | None
    full_cores: float | None
    detected_cores: float | None
    detected_memory_bytes: float | None
    job_id: str | None
    remote_owner: str | None
    # Suspension aside.
    job_run_seconds: float | None
    image_bytes: float | None
    concurrency_limits: str | None
    draining: bool
    unwell: bool
    # Why it is unwell or draining, if its ad says so.
    reason: str | None
    mean_update_seconds: float | None
    # For its job's curve. `CurvePoint` explains them.
    job_started_at: float | None = None
    job_is_parallel: bool = False
    used_disk_bytes: float | None = None
    write_mark: float | None = None
    mean_busy_gpus: float | None = None
    used_gpu_memory_bytes: float | None = None


@dataclass(frozen=True)
class ClaimedSlot:
    """A claimed slot that holds a GPU. It may have no job."""

    slot: str
    owner: str | None
    job_id: str | None
    global_job_id: str | None


@dataclass
class GpuCard:
    """One GPU as slot ads show it. `shares` is how many times the startd offers it."""

    machine: str
    gpu_id: str
    model: str | None
    # The GlobalJobIds of those that it is assigned to.
    jobs: list[str] = field(default_factory=list)
    uuid: str | None = None
    memory_bytes: float | None = None
    shares: int = 0
    free_shares: int = 0
    holders: list[ClaimedSlot] = field(default_factory=list)


def slot_type(ad: Ad) -> str:
    """Returns `partitionable`, `dynamic` or `static`."""
    written = (text(ad, "SlotType") or "").lower()
    if written == "partitionable" or is_set(ad, "PartitionableSlot"):
        return "partitionable"
    return "dynamic" if written == "dynamic" or is_set(ad, "DynamicSlot") else "static"


def _size(value: object, unit: int) -> float | None:
    size = as_number(value)
    return size * unit if size is not None and size >= 0 else None


def _share(kind: str, state: str | None, full: float | None, left: float | None) -> SlotResource:
    if kind == "partitionable":
        if full is None or left is None or left > full:
            return SlotResource(full, None, None)
        return SlotResource(full, left, full - left)
    size = left if full is None else full
    if size is None or state is None:
        return SlotResource(size, None, None)
    return SlotResource(
        size, size if state == "Unclaimed" else 0.0, size if state in _CLAIMED else 0.0
    )


def _shares(ad: Ad, kind: str, state: str | None) -> tuple[list[SlotResource], bool]:
    """Returns a slot's cores, memory, disk and GPUs, and whether its ad is malformed."""
    shares, malformed = [], False
    for attribute, unit in _SIZES:
        written = ad.get("TotalSlot" + attribute), ad.get(attribute)
        if attribute == "GPUs" and written == (None, None):
            shares.append(_NOTHING)  # a machine without GPUs says nothing about them
            continue
        full, left = _size(written[0], unit), _size(written[1], unit)
        shares.append(_share(kind, state, full, left))
        if attribute in ("Cpus", "Memory"):
            malformed |= written[0] is not None and full is None
            malformed |= written[1] is not None and left is None
    return shares, malformed or shares[0].capacity is None


def _free_and_stranded(
    state: str | None, cores: float | None, memory: float | None
) -> tuple[float | None, float | None]:
    """Returns the unclaimed cores that a job could use, and those left with no memory."""
    if cores == 0 or state in ("Owner", "Drained"):
        return 0.0, 0.0
    if cores is None or memory is None:
        return None, None
    return (cores, 0.0) if memory >= SMALLEST_USEFUL_MEMORY else (0.0, cores)


def _mean_update_seconds(ad: Ad) -> float | None:
    started, now = instant(ad, "DaemonStartTime"), instant(ad, "MyCurrentTime")
    updates = number(ad, "UpdateSequenceNumber")
    return (now - started) / updates if started and now and updates else None


def _job_use(ad: Ad) -> tuple[Any, ...]:
    """Returns the fields of `Slot` from `job_started_at` on."""
    written_at = max(number(ad, "StdoutMtime") or 0, number(ad, "StderrMtime") or 0)
    has_gpus = bool(ad.get("GPUs"))
    return (
        instant(ad, "JobStart"),
        ad.get("JobUniverse") == _PARALLEL_UNIVERSE,
        _size(ad.get("DiskUsage"), KIB),
        written_at + (number(ad, "ScratchDirFileCount") or 0) * 2**32,
        _size(ad.get("GPUsAverageUsage"), 1) if has_gpus else None,
        _size(ad.get("GPUsMemoryUsage"), MIB) if has_gpus else None,
    )


def machine_of(ad: Ad) -> str:
    """Returns the name of a slot's machine, in lower case."""
    return (text(ad, "Machine") or (text(ad, "Name") or UNKNOWN).rpartition("@")[2]).lower()


def read_slot(ad: Ad, naming: Naming) -> Slot:
    """Makes a slot's row from its ad."""
    written_name = text(ad, "Name")
    name = written_name or UNKNOWN
    address = text(ad, "StartdIpAddr") or text(ad, "MyAddress") or ""
    startd = f"{_SLOT_PREFIX.sub('', name)} {address.partition('?')[0].strip('<>')}"
    kind, state, activity = slot_type(ad), text(ad, "State"), text(ad, "Activity")
    backfill = is_set(ad, "BackfillSlot")
    offline = is_set(ad, "Offline") or is_set(ad, "Absent")
    # A dynamic slot is part of its parent; a backfill slot offers the same hardware again.
    if kind == "dynamic" or backfill or offline:
        shares, malformed = [_NOTHING] * len(_SIZES), False
    else:
        shares, malformed = _shares(ad, kind, state)
    cores, memory, disk, gpus = shares
    # A data slot holds files that jobs share, and a slot that is cleaning has seen its job end.
    has_no_job = is_set(ad, "IsDataSlot") or activity == "Cleaning"
    job = None if has_no_job else text(ad, "GlobalJobId")
    slot_id = number(ad, "SlotID") or name.partition("@")[0].partition("_")[0]
    return Slot(
        name,
        startd,
        machine_of(ad),
        bare_ip(address),
        naming.slot_site(ad),
        naming.slot_entry_point(ad),
        f"{slot_id}@{startd}",
        kind,
        backfill,
        offline,
        is_set(ad, "IS_GLIDEIN")
        or bool(text(ad, "GLIDEIN_Site") or text(ad, "GLIDEIN_ResourceName")),
        malformed or written_name is None,
        f"{text(ad, 'Arch') or UNKNOWN}/{text(ad, 'OpSys') or UNKNOWN}",
        (state or UNKNOWN).lower(),
        (activity or UNKNOWN).lower(),
        instant(ad, "LastHeardFrom"),
        job,
        state in _CLAIMED and not has_no_job and (job is not None or activity != "Idle"),
        *cores,
        *memory,
        *disk,
        *gpus,
        *_free_and_stranded(state, cores.remaining, memory.remaining),
        _size(ad.get("CpusUsage"), 1),
        _size(ad.get("ResidentSetSize"), KIB),
        _size(ad.get("Cpus"), 1),
        _size(ad.get("Memory"), MIB),
        _size(ad.get("GPUs"), 1),
        _size(ad.get("TotalSlotCpus"), 1),
        _size(ad.get("DetectedCpus"), 1),
        _size(ad.get("DetectedMemory"), MIB),
        None if has_no_job else text(ad, "JobId"),
        (text(ad, "RemoteOwner") or "").rpartition("@")[0] or None,
        _size(ad.get("TotalJobRunTime"), 1),
        _size(ad.get("ImageSize"), KIB),
        text(ad, "ConcurrencyLimits") if state in _CLAIMED else None,
        is_draining := state == "Drained" or is_set(ad, "Draining"),
        (fault := _fault(ad)) is not None,
        fault or (text(ad, "DrainReason") if is_draining else None),
        None if kind == "dynamic" else _mean_update_seconds(ad),
        *(_job_use(ad) if job else ()),
    )


def _fault(ad: Ad) -> str | None:
    """Returns why a slot is unwell, or None if it is well."""
    if (broken := text(ad, "SlotBrokenReason")) is not None:
        return broken
    flags = (name for name in ("Healthy", "NODE_IS_HEALTHY") if ad.get(name) is False)
    return next((f"{name} is false" for name in flags), None)


def gpu_ids(ad: Ad) -> list[str]:
    """Returns the ids in a slot's AssignedGPUs. A shared card's id comes once for each share."""
    return (text(ad, "AssignedGPUs") or "").replace(",", " ").split()


def _gpu_property(ad: Ad, gpu_id: str, name: str) -> object:
    nested = ad.get("GPUs_" + gpu_id.replace("-", "_"))
    # Old versions have flat attributes, with the card's id where cards differ.
    places = [(nested, name)] if isinstance(nested, Ad) else []
    places += [(ad, gpu_id + name), (ad, "CUDA" + name)]
    return next(filter(None, (where.get(written) for where, written in places)), None)


def _add_shares(card: GpuCard, slot: Slot, shares: int) -> None:
    """Adds a slot's shares to a card. `free_shares` can be below 0 until the parent comes."""
    if slot.slot_type != "partitionable" and slot.state in ("claimed", "preempting"):
        job = (slot.job_id, slot.global_job_id) if slot.runs_job else (None, None)
        card.holders.append(ClaimedSlot(slot.name, slot.remote_owner, *job))
        card.jobs += filter(None, job[1:])
    if slot.backfill:
        return
    if slot.slot_type == "dynamic":
        card.free_shares -= shares
    else:
        card.shares += shares
        is_open = slot.state == "unclaimed" and not slot.draining and slot.remaining_gpus != 0
        card.free_shares += shares if is_open else 0


class GpuCards:
    """Gathers the pool's GPUs from slot ads. An id is unique only within its machine."""

    def __init__(self) -> None:
        self._cards: dict[tuple[str, str], GpuCard] = {}

    def add(self, ad: Ad, slot: Slot) -> None:
        ids = () if slot.offline else gpu_ids(ad)
        for gpu_id, shares in Counter(ids).items() if ids else ():
            card = self._cards.setdefault(
                (slot.machine, gpu_id), GpuCard(slot.machine, gpu_id, None)
            )
            model, uuid, memory = (
                _gpu_property(ad, gpu_id, name)
                for name in ("DeviceName", "DeviceUuid", "GlobalMemoryMb")
            )
            card.model = card.model or (model if isinstance(model, str) else None)
            card.uuid = card.uuid or (uuid if isinstance(uuid, str) else None)
            card.memory_bytes = card.memory_bytes or _size(memory, MIB)
            _add_shares(card, slot, shares)

    def all(self) -> list[GpuCard]:
        return [
            replace(card, free_shares=max(0, card.free_shares)) for card in self._cards.values()
        ]
