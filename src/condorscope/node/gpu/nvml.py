"""Reads the cards through NVML. It is a program of its own, so that a hang can be left behind."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from condorscope.model.gpus import Card, GpuProcess, MigInstance

NO_LIBRARY = 3


class _Device:
    """A card or a MIG instance.

    A value that gives an error is None, and a grave error is a fault.
    """

    def __init__(self, nvml: Any, handle: object) -> None:
        self._nvml, self._handle = nvml, handle
        self.faults: list[str] = []

    def get(self, what: str, *arguments: object) -> Any:
        nvml = self._nvml
        try:
            value = getattr(nvml, f"nvmlDeviceGet{what}")(self._handle, *arguments)
        except nvml.NVMLError as error:
            broken = ("GPU_IS_LOST", "RESET_REQUIRED", "UNKNOWN", "TIMEOUT", "IRQ_ISSUE")
            if error.value in (getattr(nvml, f"NVML_ERROR_{name}") for name in broken):
                self.faults.append(str(error))
            return None
        return value.decode() if isinstance(value, bytes) else value

    def memory(self) -> tuple[float | None, float | None, float | None]:
        # The first version counts reserved memory as used, where nvidia-smi does not.
        found = self.get("MemoryInfo", self._nvml.nvmlMemory_v2) or self.get("MemoryInfo")
        return (found.total, found.free, found.used) if found else (None, None, None)

    def processes(self, mig_uuid: str | None = None) -> list[GpuProcess] | None:
        if (computing := self.get("ComputeRunningProcesses")) is None:
            return None
        found = {p.pid: p for p in (*(self.get("GraphicsRunningProcesses") or ()), *computing)}
        return [GpuProcess(pid, p.usedGpuMemory, mig_uuid=mig_uuid) for pid, p in found.items()]


def _health(nvml: Any, device: _Device) -> list[str]:
    faults = []
    counter = nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, nvml.NVML_VOLATILE_ECC
    if device.get("TotalEccErrors", *counter):
        faults.append("uncorrected ECC errors")
    if (rows := device.get("RemappedRows")) and rows[3]:
        faults.append("row remapping failed")
    if field := getattr(nvml, "NVML_FI_DEV_GET_GPU_RECOVERY_ACTION", None):
        values = device.get("FieldValues", [field])
        if values and values[0].nvmlReturn == nvml.NVML_SUCCESS and values[0].value.uiVal:
            faults.append("the driver asks for a recovery")
    return faults


def _add_instances(nvml: Any, device: _Device, card: Card) -> None:
    inside: list[GpuProcess] = []
    for number in range(device.get("MaxMigDeviceCount") or 0):
        if (handle := device.get("MigDeviceHandleByIndex", number)) is not None:
            part = _Device(nvml, handle)
            if uuid := part.get("UUID"):
                profile = (part.get("Name") or "").rpartition("MIG ")[2]
                card.instances.append(MigInstance(uuid, profile, *part.memory()))
                inside += part.processes(uuid) or ()
    card.processes = inside or card.processes


def _scaled(value: Any, convert: Callable[[Any], float]) -> float | None:
    return None if value is None else convert(value)


def read_cards(nvml: Any) -> list[Card]:
    """Reads every card. One whose UUID cannot be read is left out, and so counts as missing."""
    cards = []
    for index in range(nvml.nvmlDeviceGetCount()):
        try:
            device = _Device(nvml, nvml.nvmlDeviceGetHandleByIndex(index))
        except nvml.NVMLError:
            continue
        if not (uuid := device.get("UUID")):
            continue
        card = Card(
            uuid,
            device.get("Name") or "",
            index,
            *device.memory(),
            utilization=_scaled(device.get("UtilizationRates"), lambda rates: rates.gpu / 100),
            temperature_celsius=device.get("Temperature", nvml.NVML_TEMPERATURE_GPU),
            power_watts=_scaled(device.get("PowerUsage"), lambda milliwatts: milliwatts / 1000),
            processes=device.processes(),
        )
        if (mode := device.get("MigMode")) and mode[0]:
            _add_instances(nvml, device, card)
        card.faults = list(dict.fromkeys([*_health(nvml, device), *device.faults]))
        cards.append(card)
    return cards


def main() -> None:
    """Prints the cards as JSON, or exits with NO_LIBRARY if NVML fails."""
    import pynvml

    try:
        pynvml.nvmlInit()
        print(json.dumps([asdict(card) for card in read_cards(pynvml)]))
    except pynvml.NVMLError as error:
        print(error, file=sys.stderr)
        sys.exit(NO_LIBRARY)


if __name__ == "__main__":
    main()
