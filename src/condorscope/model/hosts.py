"""What a worker's own exporters say of it, from their samples."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from condorscope.model import gpus
from condorscope.model.ads.ad import LAST_INSTANT
from condorscope.model.gpus import Card, GpuProcess, MigInstance, ProcessOrigin

UP, SCRAPED_AT = "up", "scraped_at"
CPU_SECONDS, IDLE_SHARE, CPUS = "node_cpu_seconds_total", "idle_share", "cpus"
MTIME, FILE_ERROR = "node_textfile_mtime_seconds", "node_textfile_scrape_error"
UNAME = "node_uname_info"
MEMORY, AVAILABLE = "node_memory_MemTotal_bytes", "node_memory_MemAvailable_bytes"
_CARD_FIELDS = {metric: name for name, metric in gpus.CARD_METRICS.items()}
_MIG_FIELDS = {metric: name for name, metric in gpus.MIG_METRICS.items()}
WANTED = (
    *(MTIME, FILE_ERROR, UNAME, MEMORY, AVAILABLE, gpus.SUCCESS, gpus.READ_AT, gpus.INFO),
    *(gpus.MISSING, gpus.MIG_INFO, gpus.PROCESS_INFO, gpus.PROCESS_BYTES),
    *_CARD_FIELDS,
    *_MIG_FIELDS,
)


class HostSample(NamedTuple):
    """One sample of a Prometheus metric from a worker."""

    name: str
    labels: Mapping[str, str]
    value: float


@dataclass
class ScrapeTarget:
    """What one exporter said of its machine's CPUs, memory and GPUs at its last scrape."""

    # HOST:PORT
    address: str
    scraped_at: float | None = None
    # Why it gave nothing.
    down: str | None = None
    # What it calls its machine.
    names: list[str] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)
    # Each date that the cards' reading carries: its file's, and its own.
    gpu_dates: list[float] = field(default_factory=list)
    driver_failed: bool = False
    file_error: bool = False
    cpus: float | None = None
    cpu_busy: float | None = None
    # Summed over all CPUs. Two of these give `cpu_busy`.
    idle_and_all_seconds: tuple[float, float] | None = None
    memory_bytes: float | None = None
    available_memory_bytes: float | None = None


def _whole_number(label: str | None) -> int | None:
    return int(label) if label and label.isascii() and label.isdigit() and len(label) < 12 else None


def _add_process(card: Card, sample: HostSample) -> None:
    labels, pid = sample.labels, _whole_number(sample.labels.get("pid")) or 0
    mig_uuid = labels.get("mig_uuid") or None
    card.processes = card.processes or []
    process = next((p for p in card.processes if (p.pid, p.mig_uuid) == (pid, mig_uuid)), None)
    if process is None:
        origin = next(
            (each for each in ProcessOrigin if each == labels.get("origin")), ProcessOrigin.UNKNOWN
        )
        named = ("command", "owner", "slot", "job_id", "global_job_id", "mig_uuid")
        process = GpuProcess(pid, None, origin, *(labels.get(n) or None for n in named))
        card.processes.append(process)
    if sample.name == gpus.PROCESS_BYTES:
        process.used_bytes = sample.value


def _add_to_card(card: Card, sample: HostSample) -> None:
    name, labels, value = sample
    card.name = card.name or labels.get("gpu_name", "")
    if name in _CARD_FIELDS:
        setattr(card, _CARD_FIELDS[name], value)
    elif name == gpus.MISSING:
        card.missing = bool(value)
    elif name == gpus.INFO:
        card.index = _whole_number(labels.get("gpu_index"))
        card.faults = list(filter(None, labels.get("faults", "").split("; ")))
        if labels.get("processes") == "listed":
            card.processes = card.processes or []
    elif name in (gpus.PROCESS_INFO, gpus.PROCESS_BYTES):
        _add_process(card, sample)
    elif uuid := labels.get("mig_uuid"):
        if not (part := next((part for part in card.instances if part.uuid == uuid), None)):
            card.instances.append(part := MigInstance(uuid, labels.get("mig_name", "")))
        if name in _MIG_FIELDS:
            setattr(part, _MIG_FIELDS[name], value)


def read_target(address: str, samples: Iterable[HostSample]) -> ScrapeTarget:
    """Puts one exporter's samples together. Those that are negative or not finite are ignored."""
    target, cards, own = ScrapeTarget(address), dict[str, Card](), dict[str, float]()
    seconds: dict[str, dict[str, float]] = {}
    for sample in samples:
        name, labels, value = sample
        if not (math.isfinite(value) and value >= 0):
            continue
        if machine := labels.get("nodename" if name == UNAME else "machine"):
            target.names += [] if machine.lower() in target.names else [machine.lower()]
        if uuid := labels.get("gpu_uuid"):
            _add_to_card(cards.setdefault(uuid, Card(uuid, "")), sample)
        elif name == CPU_SECONDS:
            seconds.setdefault(labels.get("cpu", ""), {})[labels.get("mode", "")] = value
        elif name == gpus.READ_AT or (
            name == MTIME and labels.get("file", "").rpartition("/")[2] == gpus.TEXTFILE
        ):
            target.gpu_dates.append(min(value, LAST_INSTANT))
        else:
            own[name] = value
    target.cards, target.scraped_at = list(cards.values()), own.get(SCRAPED_AT)
    target.down = "Prometheus cannot scrape it" if own.get(UP) == 0 else None
    target.driver_failed, target.file_error = own.get(gpus.SUCCESS) == 0, bool(own.get(FILE_ERROR))
    target.memory_bytes, target.available_memory_bytes = own.get(MEMORY), own.get(AVAILABLE)
    target.cpus = own.get(CPUS) or len(seconds) or None
    if IDLE_SHARE in own:
        target.cpu_busy = max(0, 1 - own[IDLE_SHARE])
    if seconds:
        idle = sum(modes.get("idle", 0) + modes.get("iowait", 0) for modes in seconds.values())
        target.idle_and_all_seconds = idle, sum(sum(m.values()) for m in seconds.values())
    return target


def complete_from_previous(target: ScrapeTarget, before: ScrapeTarget) -> None:
    """Completes `target` from the scrape before it: CPU use, and its names if it gave none."""
    target.names = target.names or before.names
    if target.idle_and_all_seconds and before.idle_and_all_seconds and target.cpus == before.cpus:
        pairs = zip(target.idle_and_all_seconds, before.idle_and_all_seconds, strict=True)
        idle, whole = (now - then for now, then in pairs)
        # After a restart the counters are lower.
        target.cpu_busy = 1 - idle / whole if 0 <= idle <= whole > 0 else None


@dataclass(frozen=True)
class HostReading:
    """What all workers' exporters said at one time."""

    SOURCE_NAME: ClassVar[str] = "hosts"

    as_of: float
    targets: list[ScrapeTarget]
    # Why Prometheus gave nothing, where other targets still did.
    trouble: str | None = None
