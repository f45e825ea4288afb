"""The ads of the simulated pool's queued jobs."""

from functools import cache, lru_cache

from condorscope.model.ads.ad import PlainAd
from condorscope.sources.demo.jobs import HELD, RUNNING, Cluster, SimulatedJob, Values
from condorscope.sources.demo.machines import DOMAIN
from condorscope.sources.demo.transfers import failed_download

DISK_REQUEST_KB = 4 * 1024 * 1024
# The holds of a job that has yet to start: the code, the subcode, HTCondor's name and the message.
EARLY_HOLDS = (
    (1, 0, "UserRequest", "via condor_hold (by user {owner})"),
    (
        *(13, 2, "TransferInputError"),
        "Transfer input files failure: reading input.tar: (errno 2) No such file or directory",
    ),
)
OUT_OF_MEMORY = "Job has gone over cgroup memory limit of {} megabytes."


def expression(text: str) -> str:
    """Marks text as a ClassAd expression, as HTCondor's JSON does."""
    return f"/Expr({text})/"


def is_expression(value: object) -> bool:
    return isinstance(value, str) and value.startswith("/Expr(")


@cache
def requirements(system: str, *more: str) -> str:
    """Returns a job's usual Requirements for an operating system, with any further clauses."""
    sizes = (f"TARGET.{name} >= Request{name}" for name in ("Disk", "Memory", "Cpus"))
    return expression(" && ".join(f"({c})" for c in (f'TARGET.OpSys == "{system}"', *sizes, *more)))


@lru_cache(maxsize=1024)
def cluster_ad(cluster: Cluster) -> Values:
    """Returns what all jobs of a cluster have as they are submitted."""
    workload = cluster.workload
    ad: Values = {
        "MyType": "Job",
        "ClusterId": cluster.id,
        "TotalSubmitProcs": cluster.size,
        "Owner": workload.owner,
        "User": f"{workload.owner}@{DOMAIN}",
        "ProjectName": workload.project,
        "Cmd": f"{workload.home}/bin/{workload.command}",
        "Iwd": cluster.folder,
        "UserLog": f"{cluster.folder}/{workload.program}.log",
        "JobUniverse": 5,
        "QDate": cluster.submitted_at,
        "EnteredCurrentStatus": cluster.submitted_at,
        "RequestCpus": workload.cores,
        "RequestMemory": workload.memory_mb,
        "RequestDisk": DISK_REQUEST_KB,
        "NumJobStarts": 0,
        "RemoteWallClockTime": 0.0,
        "Requirements": requirements(
            workload.system, *["TARGET.GPUs >= RequestGPUs"] * workload.gpus
        ),
    }
    if workload.gpus:
        ad["RequestGPUs"] = workload.gpus
    if workload.owner == "civil":
        ad["ConcurrencyLimits"] = "solver"
    return ad | cluster.attributes


def output_stem(job: SimulatedJob) -> str:
    """The name of a job's stdout and stderr files, without the ending."""
    node = job.cluster.attributes.get("DAGNodeName")
    return f"{node}.{job.cluster.id}" if node else f"part{job.proc_id}"


def early_hold(job: SimulatedJob) -> tuple[int, int, str, str] | None:
    """Returns the entry of `EARLY_HOLDS` for the hold that a job waits in, if it does."""
    if not job.waits_on_hold:
        return None
    code, subcode, name, message = EARLY_HOLDS[job.salt % len(EARLY_HOLDS)]
    return code, subcode, name, message.format(owner=job.cluster.workload.owner)


def _released_hold(job: SimulatedJob) -> Values:
    if not (hold := early_hold(job) or failed_download(job)):
        return {}
    code, _, name, message = hold
    by_reason = {"NumHolds": 1, "NumHoldsByReason": PlainAd({name: 1})}
    return by_reason | {"LastHoldReasonCode": code, "LastHoldReason": message}


def submitted_ad(job: SimulatedJob, status: int) -> Values:
    stem = output_stem(job)
    return {
        "Args": f"--part {job.proc_id}",
        **cluster_ad(job.cluster),
        "ProcId": job.proc_id,
        "GlobalJobId": job.global_job_id,
        "JobStatus": status,
        "Out": f"{stem}.out",
        "Err": f"{stem}.err",
    }


def attempt_attributes(job: SimulatedJob, started: int, now: float) -> Values:
    """Returns what a job's ad says of the attempt that began at `started`, and any before it."""
    machine, workload, usage = job.place.machine, job.cluster.workload, job.usage(started, now)
    is_second, cpu_seconds = started > job.starts_at, float(int(usage.cpu_seconds))
    ad = _released_hold(job) | {
        "EnteredCurrentStatus": started,
        "JobStartDate": job.starts_at,
        "JobCurrentStartDate": started,
        "NumJobStarts": 1 + is_second,
        "MachineAttrSite0": machine.hardware.site,
        "CpusProvisioned": workload.cores,
        "CpusUsage": usage.busy_cores,
        "RemoteUserCpu": cpu_seconds,
        "RemoteSysCpu": 0.0,
        "RemoteWallClockTime": float(started - job.starts_at),
        "ResidentSetSize": usage.resident_kb,
        "MemoryUsage": -(-usage.resident_kb // 1024),
        "DiskUsage": job.disk_kb,
    }
    if is_second:
        earlier = int(job.usage(job.starts_at, started).cpu_seconds)
        ad |= {"LastVacateTime": started, "CumulativeRemoteUserCpu": earlier + cpu_seconds}
    if machine.hardware.glidein:
        ad["MachineAttrGLIDEIN_Entry_Name0"] = machine.entry_point
    if workload.gpus:
        ad["GPUsAverageUsage"] = job.gpu_use
    return ad


def ended_run_attributes(job: SimulatedJob) -> Values:
    """Returns what a job's ad says of its attempts, once the last has ended."""
    started = job.attempt_start(job.ends_at)
    ad = attempt_attributes(job, started, job.ends_at)
    return {"CumulativeRemoteUserCpu": ad["RemoteUserCpu"], **ad} | {
        "LastJobStatus": RUNNING,
        "EnteredCurrentStatus": job.ends_at,
        "NumShadowStarts": ad["NumJobStarts"],
        "LastRemoteHost": job.place.slot_name,
        "RemoteWallClockTime": float(job.ends_at - job.starts_at),
        "LastRemoteWallClockTime": float(job.ends_at - started),
        "ResidentSetSize_RAW": ad["ResidentSetSize"],
    }


def _hold_attributes(job: SimulatedJob) -> Values:
    memory = OUT_OF_MEMORY.format(job.cluster.workload.memory_mb)
    code, subcode, _, message = (early := early_hold(job)) or (34, 102, "", memory)
    hold = {"HoldReasonCode": code, "HoldReasonSubCode": subcode, "HoldReason": message}
    return hold | {"NumHolds": 1} | ({} if early else ended_run_attributes(job))


def queued_ad(job: SimulatedJob, now: float) -> Values:
    """Returns the ad of a job that is in the queue now."""
    status = job.status_at(now)
    assert status is not None
    ad = submitted_ad(job, status)
    ad["ServerTime"] = int(now)
    if status == HELD:
        ad |= _hold_attributes(job)
    elif status == RUNNING:
        ad |= attempt_attributes(job, started := job.attempt_start(now), now)
        ad |= {"RemoteHost": job.place.slot_name, "ShadowBday": started}
    return ad
