"""The simulated pool's slot ads."""

from collections.abc import Iterator
from functools import lru_cache
from operator import sub

from condorscope.model.ads.ad import PlainAd
from condorscope.sources.demo import story_times
from condorscope.sources.demo.constraint_filter import ConstraintFilter
from condorscope.sources.demo.job_ads import DISK_REQUEST_KB, expression
from condorscope.sources.demo.jobs import SimulatedJob, Values
from condorscope.sources.demo.machines import DOMAIN, SURVEY, SimulatedMachine
from condorscope.sources.demo.queues import JobsOnMachines
from condorscope.sources.demo.workloads import ASTRO
from condorscope.sources.demo.world import SimulatedWorld

_RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")
_DYNAMIC: Values = {"SlotID": 1, "SlotType": "Dynamic", "DynamicSlot": True}
# The first so many machines have every kind of hardware, of trouble and of job.
_EVERY_KIND = 48
# By a machine's number.
_OLD_SYSTEM, _OLD_DRIVER = 6, 18
_USUAL_START = expression('TARGET.ProjectName =!= "Unfunded"')
_SURVEY_START = expression(f'TARGET.ProjectName =?= "{ASTRO.project}"')
_UNCLAIMED: Values = {"State": "Unclaimed", "Activity": "Idle"}


def slot_ads(world: SimulatedWorld, now: float, ad_filter: ConstraintFilter) -> Iterator[Values]:
    """Yields the slots' ads. It skips those that the filter rules out early, and checks no more."""
    machines = world.machines
    if ad_filter.names is not None:
        named = {name.rpartition("@")[2] for name in ad_filter.names}
        machines = [machine for machine in machines if machine.name in named]
    elif len(machines) > _EVERY_KIND and not ad_filter.may_pass(_absent(world, now, ad_filter)):
        machines = []
    machines = [machine for machine in machines if ad_filter.may_pass({"Machine": machine.name})]
    return _ads_of(world, machines, now, ad_filter.may_pass(_DYNAMIC))


def _absent(world: SimulatedWorld, now: float, ad_filter: ConstraintFilter) -> Values:
    """The attributes of a constraint that no slot has, each as undefined."""
    if not ad_filter.attributes - {"Machine", *_DYNAMIC}:
        return {}
    ads = _ads_of(world, world.machines[:_EVERY_KIND], now, with_dynamic=True)
    present = set(map(str.lower, set().union(*ads)))
    names = (name for name in ad_filter.attributes if name.lower() not in present)
    # Each card's ad has a name of its own.
    return {name: None for name in names if not name.lower().startswith("gpus_")}


def _ads_of(
    world: SimulatedWorld, machines: list[SimulatedMachine], now: float, with_dynamic: bool
) -> Iterator[Values]:
    running = JobsOnMachines(world, now)
    for machine in machines:
        if machine.is_black_hole and now < world.origin + story_times.BLACK_HOLE_JOINS:
            continue
        jobs, shared = running.jobs_on(machine), _machine_attributes(machine, now)
        slots = (
            _static_slots(machine, jobs, now)
            if machine.hardware.static
            else _partitioned_slots(machine, jobs, now, with_dynamic)
        )
        ads: Iterator[Values] = ({**shared, **slot} for slot in slots)
        if machine.trouble:
            ads = (ad | _troubles(world, machine, ad, bool(jobs), now) for ad in ads)
        yield from ads


def _troubles(
    world: SimulatedWorld, machine: SimulatedMachine, slot: Values, has_jobs: bool, now: float
) -> Values:
    """Returns what its machine's trouble changes in a slot's ad."""
    went_silent = world.origin + story_times.MACHINE_GOES_SILENT
    if machine.trouble == "silent":
        return {"LastHeardFrom": went_silent} if now >= went_silent else {}
    if machine.trouble != "draining":
        return (
            {"State": "Owner", "Start": False} if machine.trouble == "owner" else {"Offline": True}
        )
    if now < (began := world.origin + story_times.DRAIN_BEGINS):
        return {}
    return {
        "State": "Claimed" if slot["State"] == "Claimed" else "Drained",
        "Activity": "Retiring" if has_jobs else "Idle",
        "Draining": True,
        "DrainReason": "A memory module is to be replaced",
        "LastDrainStartTime": began,
        "Requirements": False,
    }


def _versions(machine: SimulatedMachine) -> Values:
    hardware, number = machine.hardware, machine.number % 200
    release = "25.0.3" if hardware.glidein else "24.0.5" if machine.missed_upgrade else "24.0.6"
    linux = "Rocky8" if number == _OLD_SYSTEM else "Rocky9"
    ad: Values = {
        "CondorVersion": f"$CondorVersion: {release} 2025-03-27 $",
        "OpSysAndVer": linux if hardware.system == "LINUX" else "WINDOWS1000",
    }
    if hardware.gpus:
        driver, cuda = ("550.54.15", 12.4) if number == _OLD_DRIVER else ("570.86.10", 12.8)
        ad |= {"GPUs_NvidiaDriver": driver, "GPUs_DriverVersion": cuda}
    return ad


def _machine_attributes(machine: SimulatedMachine, now: float) -> Values:
    hardware = machine.hardware
    ad: Values = {
        "MyType": "Machine",
        "Machine": machine.name,
        "StartdIpAddr": machine.address,
        "MyAddress": machine.address,
        "LastHeardFrom": int(now) - (int(now) + machine.number * 37) % 120,
        "Arch": hardware.architecture,
        "OpSys": hardware.system,
        "HasFileTransfer": True,
        "TotalCpus": float(hardware.cores),
        "DetectedCpus": hardware.cores,
        "TotalMemory": hardware.memory_mb,
        "DetectedMemory": hardware.memory_mb,
        **_versions(machine),
        "Start": _SURVEY_START if hardware is SURVEY else _USUAL_START,
        "Requirements": expression("START"),
        "GLIDEIN_ResourceName" if hardware.glidein else "Site": hardware.site,
    }
    if hardware.glidein:
        ad |= {"IS_GLIDEIN": True, "GLIDEIN_Entry_Name": machine.entry_point}
    return ad


@lru_cache(maxsize=256)
def _sizes(left: tuple[int, ...], full: tuple[int, ...]) -> Values:
    return dict(zip(_RESOURCES, left, strict=True)) | {
        f"TotalSlot{name}": size for name, size in zip(_RESOURCES, full, strict=True)
    }


def _claim(job: SimulatedJob, now: float) -> Values:
    owner, started = job.cluster.workload.owner, job.attempt_start(now)
    busy_cores, _, resident_kb = job.usage(started, now)
    return {
        "State": "Claimed",
        "Activity": "Busy",
        "GlobalJobId": job.global_job_id,
        "JobId": job.job_id,
        "RemoteOwner": f"{owner}@{DOMAIN}",
        "RemoteUser": f"{owner}@{DOMAIN}",
        "RemoteScheddName": job.cluster.schedd,
        "JobStart": started,
        "TotalJobRunTime": int(now) - started,
        "CpusUsage": busy_cores,
        "ImageSize": resident_kb * 3 // 2,
        "DiskUsage": job.disk_kb,
        **({"ResidentSetSize": resident_kb} if now - started > 60 else {}),
        **({"ConcurrencyLimits": "solver"} if owner == "civil" else {}),
    }


def _gpus(machine: SimulatedMachine, positions: range) -> Values:
    ids = [f"GPU-{machine.number:06x}{position:02x}" for position in positions]
    cards: Values = {
        "GPUs_" + gpu_id.replace("-", "_"): PlainAd(
            {"Id": gpu_id, "DeviceName": "NVIDIA L40S", "GlobalMemoryMb": 45_460, "Capability": 8.9}
        )
        for gpu_id in ids
    }
    return cards | {"AssignedGPUs": ",".join(ids)} if ids else {}


def _available_gpus(machine: SimulatedMachine, jobs: list[SimulatedJob]) -> Values:
    # A machine's first lanes are those with a GPU.
    idle = sorted(set(range(machine.hardware.gpus)) - {job.place.position for job in jobs})
    names = [
        name for n in idle for name in _gpus(machine, range(n, n + 1)) if name.startswith("GPUs_")
    ]
    return {"AvailableGPUs": expression("{" + ",".join(names) + "}")}


def _static_slots(
    machine: SimulatedMachine, jobs: list[SimulatedJob], now: float
) -> Iterator[Values]:
    hardware = machine.hardware
    size = (1, hardware.memory_mb // hardware.cores, machine.disk_kb // hardware.cores, 0)
    by_slot = {job.place.position + 1: job for job in jobs}
    for number in range(1, hardware.cores + 1):
        job = by_slot.get(number)
        yield (
            {"Name": f"slot{number}@{machine.name}", "SlotID": number, "SlotType": "Static"}
            | _sizes(size, size)
            | (_claim(job, now) if job else _UNCLAIMED)
        )


def _partitioned_slots(
    machine: SimulatedMachine, jobs: list[SimulatedJob], now: float, with_dynamic: bool
) -> Iterator[Values]:
    hardware = machine.hardware
    full = (hardware.cores, hardware.memory_mb, machine.disk_kb, hardware.gpus)
    left: tuple[int, ...] = full
    for job in jobs:
        workload, lane = job.cluster.workload, job.place
        size = (workload.cores, workload.memory_mb, DISK_REQUEST_KB, workload.gpus)
        left = tuple(map(sub, left, size))
        if with_dynamic:
            yield {
                "Name": lane.slot_name,
                **_DYNAMIC,
                **_sizes(size, size),
                **(_gpus(machine, range(lane.position, lane.position + 1)) if size[3] else {}),
                **_claim(job, now),
            }
    yield (
        {"Name": f"slot1@{machine.name}", "SlotID": 1}
        | {"SlotType": "Partitionable", "PartitionableSlot": True}
        | _sizes(left, full)
        | _gpus(machine, range(hardware.gpus))
        | _available_gpus(machine, jobs)
        | _UNCLAIMED
    )
