"""What jobs were given and what they used. An unknown input gives an unknown result."""

from dataclasses import dataclass

from condorscope.model.ads.ad import KIB, MIB
from condorscope.model.ads.columns import AdColumns, Column, amount, instants, when
from condorscope.model.jobs.dates import CLOCK_SLACK, LONGEST_RUN, JobDates
from condorscope.model.vocabulary import PARALLEL_UNIVERSE

USAGE_ATTRIBUTES = (
    *("JobStatus", "JobUniverse", "MaxHosts", "ServerTime", "ShadowBday", "JobCurrentStartDate"),
    *("NumJobStarts", "NumShadowStarts", "RemoteWallClockTime", "LastRemoteWallClockTime"),
    *("CommittedTime", "CumulativeSuspensionTime", "LastSuspensionTime", "CpusUsage"),
    *("RemoteUserCpu", "RemoteSysCpu", "CumulativeRemoteUserCpu", "CumulativeRemoteSysCpu"),
    *("RequestCpus", "CpusProvisioned", "RequestGPUs", "GPUsProvisioned"),
    *("MemoryUsage", "ResidentSetSize", "ResidentSetSize_RAW", "DiskUsage", "DiskUsage_RAW"),
    *("MachineAttrDetectedCpus0", "GPUsAverageUsage", "StatsLifetimeStarter"),
    *("RequestMemory", "MemoryProvisioned", "QDate", "JobStartDate", "CompletionDate"),
    "EnteredCurrentStatus",
)
# Stands in for the machine's size where the ad does not give it.
LARGEST_MACHINE_CORES = 512.0
_ON_A_MACHINE = (2, 6, 7)  # running, transferring output, suspended


def _allocated(ads: AdColumns, resource: str) -> Column:
    each = amount(ads, f"{resource}Provisioned").otherwise(amount(ads, f"Request{resource}"))
    parallel = ads.number("JobUniverse").equals(PARALLEL_UNIVERSE)
    return each * amount(ads, "MaxHosts").where(parallel).otherwise(1.0)


def allocated_cores(ads: AdColumns) -> Column:
    """The cores provisioned, or else requested, over all of a parallel job's nodes."""
    return _allocated(ads, "Cpus")


def allocated_gpus(ads: AdColumns) -> Column:
    """The GPUs provisioned, or else requested. An ad that names none has zero."""
    return _allocated(ads, "GPUs").otherwise(0.0)


def _exceeds_machine(busy_cores: Column, ads: AdColumns) -> Column:
    """True where a job reports more CPU than its machine could give."""
    machine = amount(ads, "MachineAttrDetectedCpus0").otherwise(LARGEST_MACHINE_CORES)
    most = machine.call("max_element_wise", allocated_cores(ads))
    return (busy_cores > most * 1.1).otherwise(False)


def cpu_seconds(ads: AdColumns, scope: str = "Remote") -> Column:
    """User plus system CPU time: of the last attempt, or of all with scope `CumulativeRemote`."""
    return amount(ads, f"{scope}UserCpu") + amount(ads, f"{scope}SysCpu").otherwise(0.0)


def memory_used(ads: AdColumns) -> Column:
    """Peak memory in bytes, from the least rounded attribute. Zero means no sample: unknown."""
    raw, resident = (amount(ads, f"ResidentSetSize{end}") * KIB for end in ("_RAW", ""))
    usage = amount(ads, "MemoryUsage") * MIB
    finer = resident.where(((usage - resident).call("abs") < MIB).otherwise(True))
    peak = raw.where(raw > 0).otherwise(finer.where(finer > 0), usage)
    return peak.where(peak > 0)


def memory_held(ads: AdColumns) -> Column:
    """The memory of the last attempt's slot in bytes. For a parallel job it is that of one slot."""
    asked = amount(ads, "RequestMemory")
    # The default request before 25.x follows the use, and no longer says what was asked for.
    follows_use = asked.equals(amount(ads, "MemoryUsage")).otherwise(False)
    return amount(ads, "MemoryProvisioned").otherwise(asked.where(~follows_use)) * MIB


def disk_used(ads: AdColumns) -> Column:
    """The disk space that the job used, in bytes."""
    return amount(ads, "DiskUsage_RAW").otherwise(amount(ads, "DiskUsage")) * KIB


@dataclass(frozen=True)
class JobTimes:
    """Columns of jobs' run times in seconds, and of the cores that they kept busy."""

    starts: Column
    # Over all attempts, the running one included.
    wall: Column
    cpu: Column
    last_wall: Column
    wasted: Column
    # The mean over all attempts so far; and a running job's latest sample.
    busy_cores: Column
    busy_cores_now: Column
    cpu_implausible: Column
    # A start, an end or a run time that cannot be true. The durations are then unknown.
    time_implausible: Column


def _impossible_run(dates: JobDates, wall: Column) -> Column:
    end = dates["CompletionDate"].otherwise(dates["EnteredCurrentStatus"])
    has_left = dates.ads.number("JobStatus").among([3, 4])
    lifetime = end.where(has_left).otherwise(dates.now) - dates["QDate"]
    too_long = (wall > LONGEST_RUN) | (wall > lifetime + CLOCK_SLACK)
    ends = ("CompletionDate", "EnteredCurrentStatus")
    starts = ("JobStartDate", "JobCurrentStartDate", "ShadowBday")
    return too_long.otherwise(False) | dates.is_impossible(*starts, *ends)


def _sampled_seconds(ads: AdColumns, current: Column) -> Column:
    """The seconds of the running attempt that its CPU time covers, which lags up to 20 minutes."""
    reported = amount(ads, "StatsLifetimeStarter")
    # Until the starter's first report, the CPU time is zero and no reading.
    has_reading = (cpu_seconds(ads) > 0) | amount(ads, "CpusUsage").equals(0.0)
    # A longer one is left over from an earlier attempt.
    own = reported.where((reported > 0) & (reported <= current + 5.0))
    return own.otherwise(current.where(has_reading))


def times(dates: JobDates) -> JobTimes:
    """Works out each job's run times and CPU use. Figures that cannot be true become unknown."""
    ads, status = dates.ads, dates.ads.number("JobStatus")
    running, completed = status.among(_ON_A_MACHINE), status.equals(4)
    starts = amount(ads, "NumJobStarts").call("max_element_wise", amount(ads, "NumShadowStarts"))
    restarted = (starts > 1).otherwise(False)
    ended = amount(ads, "RemoteWallClockTime")
    began = dates["ShadowBday"].otherwise(dates["JobCurrentStartDate"])
    current = (instants(ads, "ServerTime") - began).call("max_element_wise", 0.0, skip_nulls=False)
    impossible = _impossible_run(dates, when(running, ended + current, ended))
    ended, current = ended.where(~impossible), current.where(~impossible)
    wall = when(running, ended + current, ended)
    committed = amount(ads, "CommittedTime")
    final = amount(ads, "LastRemoteWallClockTime").otherwise(committed.where(committed > 0))
    last_wall = when(running, current, when(restarted, final.where(final <= wall), wall))

    # Only the cumulative figures span attempts. Some versions leave them at zero.
    last_cpu, cumulative = cpu_seconds(ads), cpu_seconds(ads, "CumulativeRemote")
    cumulative = cumulative.where((cumulative >= last_cpu).otherwise(True))
    cpu = cumulative.otherwise(last_cpu.where(~restarted))
    last_sampled = when(running, _sampled_seconds(ads, current), last_wall)
    sampled = when(running, ended + last_sampled, wall)
    awake = sampled - amount(ads, "CumulativeSuspensionTime").otherwise(0.0)
    busy = (cpu / awake).otherwise(last_cpu / last_sampled).where(~impossible)
    latest = amount(ads, "CpusUsage").where(running)
    too_busy, too_busy_now = _exceeds_machine(busy, ads), _exceeds_machine(latest, ads)

    kept = when(completed, committed.where(committed > 0).otherwise(last_wall), committed)
    lost = (ended - kept).call("max_element_wise", 0.0, skip_nulls=False)
    lost = when(status.equals(3), lost.otherwise(ended), lost)
    return JobTimes(
        starts=starts,
        wall=wall,
        cpu=cpu,
        last_wall=last_wall,
        wasted=when(completed & ~restarted, ended * 0.0, lost),
        busy_cores=busy.where(~too_busy),
        busy_cores_now=latest.where(~too_busy_now),
        cpu_implausible=too_busy | too_busy_now,
        time_implausible=impossible,
    )


def idle(held: Column, used: Column, seconds: Column) -> Column:
    """(held - used) * hours. Using more than was held counts as zero, and offsets nothing."""
    return (held - used).call("max_element_wise", 0.0, skip_nulls=False) * seconds / 3600.0
