"""A reading as Prometheus text, and the cards that such a text names.

prometheus_client would take over half of the time that this command has to start in.
"""

import re

from condorscope.model import gpus
from condorscope.model.gpus import Card
from condorscope.node.gpu.reading import GpuReading

MOST_PROCESSES = 64
_CARD = "machine gpu_uuid gpu_name"
_PROCESS = "machine gpu_uuid pid command origin owner slot job_id global_job_id mig_uuid"
# Each metric's labels and meaning. The reference in the docs is generated from this.
CATALOG = {
    "gpu_vram_total_bytes": (_CARD, "The card's memory."),
    "gpu_vram_free_bytes": (_CARD, "The driver's own figure, which leaves out what it reserves."),
    "gpu_vram_used_bytes": (_CARD, "Memory in use, by all processes."),
    gpus.SUCCESS: ("machine", "1 if the cards were read and checked."),
    gpus.READ_AT: ("machine", "When they were read."),
    "gpu_utilization_ratio": (_CARD, "The share of the last moment in which a kernel ran."),
    "gpu_temperature_celsius": (_CARD, "The temperature of its core."),
    "gpu_power_watts": (_CARD, "The power that it draws."),
    gpus.INFO: (f"{_CARD} gpu_index faults processes", "1 for each card that the driver lists."),
    gpus.MISSING: (_CARD, "1 if it is listed or was seen before, and is not there. Else 0."),
    gpus.FAULTY: (_CARD, "1 if the driver reports an error for it, else 0."),
    gpus.UNAVAILABLE: (f"{_CARD} value", "1 for each value that the driver did not give."),
    gpus.MIG_INFO: (f"{_CARD} mig_uuid mig_name", "1 for each MIG instance, under its card."),
    **{
        metric: (f"{_CARD} mig_uuid mig_name", f"An instance's {name.partition('_')[0]} memory.")
        for name, metric in gpus.MIG_METRICS.items()
    },
    gpus.PROCESS_INFO: (_PROCESS, f"1 for each of a card's {MOST_PROCESSES} largest processes."),
    gpus.PROCESS_BYTES: (_PROCESS, "The memory that it holds."),
}


_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_NAMING_LINE = re.compile(rf"^(?:{gpus.MISSING}|gpu_vram_total_bytes){{(.*)}}", re.M)


class _Families:
    def __init__(self, machine: str) -> None:
        self._machine = machine
        self._lines: dict[str, list[str]] = {name: [] for name in CATALOG}

    def add(self, name: str, value: float | None, *labels: object) -> None:
        if value is not None:
            values = ("" if label is None else str(label) for label in (self._machine, *labels))
            pairs = zip(CATALOG[name][0].split(), values, strict=True)
            named = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in pairs)
            self._lines[name].append(f"{name}{{{named}}} {float(value):.15g}\n")

    def text(self) -> bytes:
        return "".join(
            f"# HELP {name} {CATALOG[name][1]}\n# TYPE {name} gauge\n{''.join(lines)}"
            for name, lines in self._lines.items()
            if lines
        ).encode(errors="replace")


def _add_card(families: _Families, card: Card) -> None:
    own = card.uuid, card.name
    families.add(gpus.MISSING, card.missing, *own)
    if card.missing:
        return
    listed = "unlisted" if card.processes is None else "listed"
    families.add(gpus.INFO, 1, *own, card.index, "; ".join(card.faults), listed)
    families.add(gpus.FAULTY, bool(card.faults), *own)
    for name, metric in gpus.CARD_METRICS.items():
        families.add(metric, getattr(card, name), *own)
    for name in card.unavailable:
        families.add(gpus.UNAVAILABLE, 1, *own, name)
    for part in card.instances:
        families.add(gpus.MIG_INFO, 1, *own, part.uuid, part.name)
        for name, metric in gpus.MIG_METRICS.items():
            families.add(metric, getattr(part, name), *own, part.uuid, part.name)
    # One series twice would make Node Exporter drop the file.
    held: dict[tuple[object, ...], float | None] = {}
    for p in sorted(card.processes or (), key=lambda p: -(p.used_bytes or 0))[:MOST_PROCESSES]:
        labels = p.pid, p.command, p.origin, p.owner, p.slot, p.job_id, p.global_job_id, p.mig_uuid
        held[labels] = (held.get(labels) or 0) + p.used_bytes if p.used_bytes is not None else None
    for process, used in held.items():
        families.add(gpus.PROCESS_INFO, 1, card.uuid, *process)
        families.add(gpus.PROCESS_BYTES, used, card.uuid, *process)


def exposition(machine: str, reading: GpuReading | None) -> bytes:
    """Returns a reading as Prometheus text. With no reading, the text only reports the failure."""
    families = _Families(machine)
    families.add(gpus.SUCCESS, reading is not None)
    if reading:
        families.add(gpus.READ_AT, reading.read_at)
        for card in reading.cards:
            _add_card(families, card)
    return families.text()


def cards_named(content: str) -> dict[str, str]:
    """Returns the cards' names by UUID from an earlier textfile, even one of an older script."""
    lines = (dict(re.findall(r'(\w+)="([^"\\]*)"', line)) for line in _NAMING_LINE.findall(content))
    return {line["gpu_uuid"]: line.get("gpu_name", "") for line in lines if line.get("gpu_uuid")}
