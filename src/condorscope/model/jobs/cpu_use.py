"""The CPU efficiency of many jobs together: busy cores ÷ the cores whose use was measured.

A job with no believable reading is in neither sum, so it never counts as idle.
"""

from dataclasses import dataclass

from condorscope.model.ads.columns import Column

# Less than this is what rounding leaves in a sum from which all jobs were taken out again.
_LEAST_MEASURED = 1e-4


def cpu_terms(efficiency: Column, cores: Column) -> dict[str, Column]:
    """What each job adds to the sums `busy` and `measured`. `cores` may be core-seconds too."""
    return {"busy": cores * efficiency, "measured": cores.where(efficiency.known())}


@dataclass(frozen=True)
class CpuUse:
    """The sums of `cpu_terms` over some jobs."""

    busy: float = 0.0
    measured: float = 0.0

    def __add__(self, other: "CpuUse") -> "CpuUse":
        return CpuUse(self.busy + other.busy, self.measured + other.measured)

    @property
    def efficiency(self) -> float | None:
        return self.busy / self.measured if self.measured > _LEAST_MEASURED else None


def efficiencies(busy: Column, measured: Column) -> Column:
    """Does what `CpuUse.efficiency` does, for columns of sums."""
    return (busy / measured).where(measured > _LEAST_MEASURED)
