"""What jobs were given and what they used. An unknown input gives an unknown result."""

from dataclasses import dataclass

from condorscope.model.ad import KIB, MIB
from condorscope.model.columns import AdColumns, Column, amount, instants, when

USAGE_ATTRIBUTES = (
    *("JobStatus", "JobUniverse", "MaxHosts", "ServerTime", "ShadowBday", "JobCurrentStartDate"),
    *("NumJobStarts", "NumShadowStarts", "RemoteWallClockTime", "LastRemoteWallClockTime"),
    *("CommittedTime", "CumulativeSuspensionTime", "LastSuspensionTime", "CpusUsage"),
    *("RemoteUserCpu", "RemoteSysCpu", "CumulativeRemoteUserCpu", "CumulativeRemoteSysCpu"),
    *("RequestCpus", "CpusProvisioned", "RequestGPUs", "GPUsProvisioned"),
    *("MemoryUsage", "ResidentSetSize", "ResidentSetSize_RAW", "DiskUsage", "DiskUsage_RAW"),
    *("MachineAttrDetectedCpus0", "GPUsAverageUsage"),
)
# Stands in for the machine's size where the ad does not give it.
LARGEST_MACHINE_CORES = 512.0
_PARALLEL_UNIVERSE = 11
_ON_A_MACHINE = (2, 6, 7)  # running, transferring output, suspended


def _allocated(ads: AdColumns, resource: str) -> Column:
    each = amount(ads, f"{resource}Provisioned").otherwise(amount(ads, f"Request{resource}"))
    parallel = ads.number("JobUniverse").equals(_PARALLEL_UNIVERSE)
    return each * amount(ads, "MaxHosts").where(parallel).otherwise(1.0)


def allocated_cores(ads: AdColumns) -> Column:
    return _allocated(ads, "Cpus")


def allocated_gpus(ads: AdColumns) -> Column:
    return _allocated(ads, "GPUs").otherwise(0.0)


def beyond_the_machine(busy_cores: Column, ads: AdColumns) -> Column:
    """True where a job reports more CPU than its machine could give."""
    machine = amount(ads, "MachineAttrDetectedCpus0").otherwise(LARGEST_MACHINE_CORES)
    most = machine.call("max_element_wise", allocated_cores(ads))
    return (busy_cores > most * 1.1).otherwise(False)


def cpu_seconds(ads: AdColumns, scope: str = "Remote") -> Column:
    return amount(ads, f"{scope}UserCpu") + amount(ads, f"{scope}SysCpu").otherwise(0.0)


def memory_used(ads: AdColumns) -> Column:
    """The peak. The schedd rounds sizes up, and MemoryUsage again. Zero is no sample."""
    raw, resident = (amount(ads, f"ResidentSetSize{end}") * KIB for end in ("_RAW", ""))
    usage = amount(ads, "MemoryUsage") * MIB
    finer = resident.where(((usage - resident).call("abs") < MIB).otherwise(True))
    peak = raw.where(raw > 0).otherwise(finer.where(finer > 0), usage)
    return peak.where(peak > 0)


def disk_used(ads: AdColumns) -> Column:
    return amount(ads, "DiskUsage_RAW").otherwise(amount(ads, "DiskUsage")) * KIB


@dataclass(frozen=True)
class Times:
    starts: Column
    # Over all attempts, the running one included.
    wall: Column
    cpu: Column
    last_wall: Column
    wasted: Column
    busy_cores: Column
    implausible: Column


def times(ads: AdColumns) -> Times:
    status = ads.number("JobStatus")
    running, completed = status.among(_ON_A_MACHINE), status.equals(4)
    starts = amount(ads, "NumJobStarts").call("max_element_wise", amount(ads, "NumShadowStarts"))
    restarted = (starts > 1).otherwise(False)
    ended = amount(ads, "RemoteWallClockTime")
    began = instants(ads, "ShadowBday").otherwise(instants(ads, "JobCurrentStartDate"))
    current = (instants(ads, "ServerTime") - began).call("max_element_wise", 0.0, skip_nulls=False)
    wall = when(running, ended + current, ended)
    committed = amount(ads, "CommittedTime")
    final = amount(ads, "LastRemoteWallClockTime").otherwise(committed.where(committed > 0))
    last_wall = when(running, current, when(restarted, final.where(final <= wall), wall))

    # Only the cumulative figures span attempts. Some versions leave them at zero.
    last_cpu, cumulative = cpu_seconds(ads), cpu_seconds(ads, "CumulativeRemote")
    cumulative = cumulative.where((cumulative >= last_cpu).otherwise(True))
    cpu = cumulative.otherwise(last_cpu.where(~restarted))
    awake = wall - amount(ads, "CumulativeSuspensionTime").otherwise(0.0)
    # The starter measures CPU and wall time together. A running job's CPU seconds lag by up
    # to 20 minutes, so dividing them by the time since its start would read too low.
    mean = amount(ads, "CpusUsage") * when(restarted, 1.0, (wall / awake).otherwise(1.0))
    busy = when(running, mean, (cpu / awake).otherwise(last_cpu / last_wall))
    implausible = beyond_the_machine(busy, ads)

    kept = when(completed, committed.where(committed > 0).otherwise(last_wall), committed)
    lost = (ended - kept).call("max_element_wise", 0.0, skip_nulls=False)
    lost = when(status.equals(3), lost.otherwise(ended), lost)
    wasted = when(completed & ~restarted, ended * 0.0, lost)
    return Times(starts, wall, cpu, last_wall, wasted, busy.where(~implausible), implausible)


def idle(held: Column, used: Column, seconds: Column) -> Column:
    """What was held and not used, times hours. Using more than is held makes up for nothing."""
    return (held - used).call("max_element_wise", 0.0, skip_nulls=False) * seconds / 3600.0
