"""The units in which the waste of each resource is written."""

from dataclasses import dataclass

from condorscope.model.units import formatting


@dataclass(frozen=True)
class WasteUnit:
    """How a resource, and the waste of it, are written."""

    noun: str
    name: str
    divisor: int = 1

    def write(self, wasted: float) -> str:
        return formatting.hours(wasted / self.divisor)


UNITS = {
    "cores": WasteUnit("cores", "core hours"),
    "memory_bytes": WasteUnit("memory", "GiB hours", 2**30),
    "gpus": WasteUnit("GPUs", "GPU hours"),
}
