"""Reads the cards through nvidia-smi, where NVML cannot be loaded."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from condorscope.model.ads.ad import MIB
from condorscope.model.errors import UserError
from condorscope.model.gpus import Card, GpuProcess, MigInstance
from condorscope.runtime.deadline import ProgramResult, run_program

# A card's field, and what one unit of the column is worth.
_VALUES = {
    "memory.total": ("total_bytes", MIB),
    "memory.free": ("free_bytes", MIB),
    "memory.used": ("used_bytes", MIB),
    "utilization.gpu": ("utilization", 0.01),
    "temperature.gpu": ("temperature_celsius", 1),
    "power.draw": ("power_watts", 1),
}
CARD_COLUMNS = ("uuid", "index", *_VALUES, "name")
# What marks a card as faulty. Not every driver has these columns.
_HEALTH = {
    "ecc.errors.uncorrected.volatile.total": (r"[1-9][0-9]*", "uncorrected ECC errors"),
    "remapped_rows.failure": (r"Yes|1", "row remapping failed"),
    "gpu_recovery_action": (
        r"(?i).*(reset|reboot|drain|recover).*",
        "the driver asks for a recovery",
    ),
}
_PROCESS_COLUMNS = ("gpu_uuid", "pid", "used_gpu_memory")
_NOT_OFFERED = re.compile(r"\[?(N/A|Not Supported|Insufficient Permissions)\]?")
_NUMBER = re.compile(r"([0-9]{1,15}(?:\.[0-9]+)?) *(?:MiB|%|W|C)?")
_UUID = re.compile(r"GPU-[\w-]+")
_ONE_CARD_LOST = "Unable to determine the device handle"


def rows_of(output: str, columns: Sequence[str]) -> Iterator[dict[str, str]]:
    """Yields the rows of nvidia-smi's CSV, by its header if it has one and else by `columns`.

    A row that is cut short keeps only its card's UUID.
    """
    lines = [line for line in output.splitlines() if line.strip()]
    if lines and "uuid" in lines[0] and not _UUID.search(lines[0]):
        columns = [name.partition("[")[0].strip() for name in lines.pop(0).split(",")]
    # Names are not quoted, and may hold commas.
    name_column = next((n for n, name in enumerate(columns) if name in ("name", "process_name")), 0)
    for line in lines:
        cells = line.split(",")
        if (extra := len(cells) - len(columns)) > 0:
            cells[name_column : name_column + extra + 1] = [
                ",".join(cells[name_column : name_column + extra + 1])
            ]
        if extra >= 0:
            yield dict(zip(columns, map(str.strip, cells), strict=True))
        elif found := _UUID.match(line):
            yield {"uuid": found[0]}


def _number(cell: str | None, unit: float = 1) -> float | None:
    found = _NUMBER.fullmatch(cell or "")
    return round(float(found[1]) * unit, 6) if found else None


def _faults(row: dict[str, str]) -> list[str]:
    return [fault for name, (bad, fault) in _HEALTH.items() if re.fullmatch(bad, row.get(name, ""))]


def parse_cards(output: str, columns: Sequence[str] = CARD_COLUMNS) -> list[Card]:
    """Parses the output of `--query-gpu`.

    A cell that holds an error becomes a fault of its card.
    """
    cards = []
    for row in rows_of(output, columns):
        if not _UUID.fullmatch(row.get("uuid", "")):
            continue
        index = _number(row.get("index"))
        card = Card(row["uuid"], row.get("name", ""), None if index is None else int(index))
        card.faults = _faults(row) if len(row) > 1 else ["its row was cut short"]
        for column in _VALUES.keys() & row.keys():
            name, unit = _VALUES[column]
            setattr(card, name, _number(row[column], unit))
            if getattr(card, name) is None and not _NOT_OFFERED.fullmatch(row[column]):
                card.faults.append(row[column].strip("[]")[:60] or "an empty value")
        card.faults = sorted(set(card.faults))
        cards.append(card)
    return cards


def parse_processes(output: str) -> dict[str, list[GpuProcess]]:
    """Parses the output of `--query-compute-apps` into processes by their card's UUID."""
    found: dict[str, list[GpuProcess]] = {}
    for row in rows_of(output, _PROCESS_COLUMNS):
        if (pid := _number(row.get("pid"))) is not None:
            used = _number(row.get("used_gpu_memory"), MIB)
            found.setdefault(row.get("gpu_uuid", ""), []).append(GpuProcess(int(pid), used))
    return found


def parse_instances(listing: str) -> dict[str, list[MigInstance]]:
    """Parses `nvidia-smi -L` into MIG instances by their card's UUID. It gives no memory."""
    found: dict[str, list[MigInstance]] = {}
    own: list[MigInstance] = []
    for line in listing.splitlines():
        if parent := re.match(r"GPU [0-9]+: .*\(UUID: (\S+)\)", line):
            own = found.setdefault(parent[1], [])
        elif part := re.match(r"\s+MIG (\S+) .*\(UUID: (\S+)\)", line):
            own.append(MigInstance(part[2], part[1]))
    return found


class _NvidiaSmi:
    """Runs nvidia-smi several times under one deadline."""

    def __init__(self, seconds: float) -> None:
        self._until = time.monotonic() + seconds

    def run(self, *arguments: str) -> ProgramResult:
        return run_program(["nvidia-smi", *arguments], self._until - time.monotonic())

    def query(self, kind: str, columns: Sequence[str]) -> ProgramResult:
        return self.run(f"--query-{kind}={','.join(columns)}", "--format=csv,noheader,nounits")

    def faults(self) -> dict[str, list[str]]:
        """Returns each card's faults, asking again without any column that the driver lacks."""
        columns = ["uuid", *_HEALTH]
        while len(columns) > 1:
            ended = self.query("gpu", columns)
            refused = re.search(r'Field "(\S+)" is not a valid', ended.out + ended.err)
            if not refused or refused[1] not in columns:
                return {row["uuid"]: _faults(row) for row in rows_of(ended.out, columns)}
            columns.remove(refused[1])
        return {}


def read_cards(seconds: float) -> list[Card]:
    """Reads every card. If time runs out after the figures, processes and faults are left out."""
    smi = _NvidiaSmi(seconds)
    ended = smi.query("gpu", CARD_COLUMNS)
    cards = parse_cards(ended.out)
    if ended.status and not (cards and _ONE_CARD_LOST in ended.out + ended.err):
        raise UserError(f"nvidia-smi ended with status {ended.status}: {ended.last_line}")
    if not cards:
        return []
    # The figures stand without the rest.
    with suppress(TimeoutError):
        listed, faults = smi.query("compute-apps", _PROCESS_COLUMNS), smi.faults()
        processes, instances = parse_processes(listed.out), parse_instances(smi.run("-L").out)
        for card in cards:
            card.processes = None if listed.status else processes.get(card.uuid, [])
            card.instances = instances.get(card.uuid, [])
            card.faults += faults.get(card.uuid, ())
    return cards
