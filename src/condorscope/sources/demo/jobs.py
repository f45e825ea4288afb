"""The simulated pool's jobs, and their ads."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from condorscope.sources.demo.world import (
    DOMAIN,
    JobLane,
    SimulatedWorld,
    SubmissionStream,
    chance,
)

EPOCH = 1_735_689_600  # rounds count from 2025-01-01
ROUNDS_QUEUED = 7
ROUNDS_PER_DAG = 24
_STAGES = ("prepare", "compute", "compute", "merge")
_FIRST_DAG, _SWALLOWED_SECONDS = 8_000_000, 3
IDLE, RUNNING, HELD = 1, 2, 5
DISK_REQUEST_KB = 4 * 1024 * 1024
_HOLDS = (
    (34, 102, "Job has gone over cgroup memory limit of {memory} megabytes."),
    (13, 2, "Transfer input files failure: reading input.tar: (errno 2) No such file or directory"),
    (1, 0, "via condor_hold (by user {owner})"),
)
# A few long jobs on these machines hang after a while, and a few leak memory.
_WITH_AILING_JOBS, _HANGS_AFTER = (1, 5), 900
_DURATION, _HOLD, _USAGE = range(3)
Values = dict[str, object]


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


def _run_share(luck: Any, is_slow: Any) -> Any:
    """How much of its round a job runs for. On the slow machine that is nearly all of it."""
    return 0.72 + 0.27 * luck + is_slow * 0.26 * (1 - luck)


class SimulatedJob(NamedTuple):
    """The job of one lane in one round. All its times and figures follow from those two."""

    lane: JobLane
    round_number: int

    @property
    def starts_at(self) -> int:
        seconds = self.lane.stream.workload.round_seconds
        return EPOCH + self.round_number * seconds + self.lane.offset

    @property
    def is_swallowed(self) -> bool:
        """Whether it runs on the black hole, and so fails within seconds."""
        return self.lane.machine.is_black_hole

    @property
    def ends_at(self) -> int:
        if self.is_swallowed:
            return self.starts_at + _SWALLOWED_SECONDS
        share = _run_share(self.chance(_DURATION), self.lane.machine.is_slow)
        return self.starts_at + int(self.lane.stream.workload.round_seconds * share)

    @property
    def submitted_at(self) -> int:
        return EPOCH + (self.round_number - ROUNDS_QUEUED) * self.lane.stream.workload.round_seconds

    @property
    def busy_cores(self) -> float:
        workload = self.lane.stream.workload
        return round(
            workload.cores * workload.cpu_efficiency * (0.9 + 0.1 * self.chance(_USAGE)), 3
        )

    @property
    def resident_kb(self) -> int:
        workload = self.lane.stream.workload
        return int(
            workload.memory_mb * 1024 * workload.memory_share * (0.7 + self.chance(_USAGE) / 2)
        )

    @property
    def ailment(self) -> str | None:
        lane, workload = self.lane, self.lane.stream.workload
        if lane.machine.number not in _WITH_AILING_JOBS or workload.round_seconds < 7200:
            return None
        return {0: "hangs", 1: "leaks"}.get(lane.proc_id % 5)

    def use_at(self, now: float) -> tuple[float, float, int]:
        """Returns the cores that it keeps busy, its CPU time so far, and its memory in KiB."""
        ailment, busy, age = self.ailment, self.busy_cores, now - self.starts_at
        if ailment == "hangs" and age > _HANGS_AFTER:
            return 0.0, busy * _HANGS_AFTER, self.resident_kb
        if ailment == "leaks":
            share = 0.2 + 0.79 * age / (self.ends_at - self.starts_at)
            return busy, busy * age, int(self.lane.stream.workload.memory_mb * 1024 * share)
        return busy, busy * age, self.resident_kb

    def chance(self, topic: int) -> float:
        return self.lane.chance(self.round_number, topic)


def running_job(lane: JobLane, now: float) -> SimulatedJob | None:
    job = SimulatedJob(lane, int((now - EPOCH - lane.offset) // lane.stream.workload.round_seconds))
    return job if now < job.ends_at else None


def queued_rounds(stream: SubmissionStream, now: float) -> range:
    """Returns the rounds that may have a job in the queue now."""
    current = int((now - EPOCH) // stream.workload.round_seconds)
    return range(current - 1, current + ROUNDS_QUEUED + 1)


def queued_jobs(lane: JobLane, now: float) -> Iterator[tuple[SimulatedJob, int]]:
    """Yields a lane's jobs that are in the queue, each with its JobStatus."""
    workload = lane.stream.workload
    if job := running_job(lane, now):
        yield job, RUNNING
    first_waiting = int((now - EPOCH - lane.offset) // workload.round_seconds) + 1
    for round_number in range(first_waiting, queued_rounds(lane.stream, now).stop):
        held = lane.chance(round_number, _HOLD) < workload.failure_rate / 2
        yield SimulatedJob(lane, round_number), HELD if held else IDLE


def end_times(stream: SubmissionStream, rounds: range) -> NDArray[np.int64]:
    """Returns each job's `ends_at`, with a row for each round and a column for each lane."""
    seconds, numbers = stream.workload.round_seconds, np.array(rounds, np.int64)[:, None]
    offsets, salts = stream.offsets_and_salts
    shares = _run_share(chance(salts, numbers, _DURATION), stream.on_slow_machine)
    lengths = (seconds * shares).astype(np.int64)
    lengths[:, stream.on_black_hole] = _SWALLOWED_SECONDS
    ends: NDArray[np.int64] = EPOCH + numbers * seconds + offsets + lengths
    return ends


def _waiting_statuses(stream: SubmissionStream, now: float) -> NDArray[np.int64]:
    """Returns what `_statuses` does, but with 0 for a running job too."""
    workload, (offsets, salts) = stream.workload, stream.offsets_and_salts
    numbers = np.array(queued_rounds(stream, now))[:, None]
    held = chance(salts, numbers, _HOLD) < workload.failure_rate / 2
    is_waiting = numbers > (now - EPOCH - offsets) // workload.round_seconds
    return np.where(is_waiting, np.where(held, HELD, IDLE), 0)


def _statuses(stream: SubmissionStream, now: float) -> NDArray[np.int64]:
    """Returns the statuses that `queued_jobs` gives, laid out as `end_times`, with 0 for no job."""
    rounds, offsets = queued_rounds(stream, now), stream.offsets_and_salts[0]
    current = (now - EPOCH - offsets) // stream.workload.round_seconds
    is_running = (np.array(rounds)[:, None] == current) & (now < end_times(stream, rounds))
    return np.where(is_running, RUNNING, _waiting_statuses(stream, now))


def count_by_status(stream: SubmissionStream, now: float) -> Counter[int]:
    counts = np.bincount(_statuses(stream, now).ravel(), minlength=HELD + 1)
    return +Counter({status: int(counts[status]) for status in (RUNNING, IDLE, HELD)})


def changed_jobs(
    stream: SubmissionStream, since: float, now: float
) -> Iterator[tuple[SimulatedJob, int]]:
    """Yields the queued jobs that have started or were submitted since then, with their status."""
    seconds, rounds = stream.workload.round_seconds, queued_rounds(stream, now)
    numbers, statuses = np.array(rounds)[:, None], _statuses(stream, now)
    started = EPOCH + numbers * seconds + stream.offsets_and_salts[0]
    entered = np.where(statuses == RUNNING, started, EPOCH + (numbers - ROUNDS_QUEUED) * seconds)
    for row, lane in np.argwhere((statuses > 0) & (entered >= int(since))).tolist():
        yield SimulatedJob(stream.lanes[lane], rounds[row]), int(statuses[row, lane])


def ids_with_status(
    world: SimulatedWorld, stream: SubmissionStream, status: int, now: float
) -> Iterator[tuple[int, int]]:
    """Yields the cluster and proc id of each of a stream's jobs that has the status."""
    for round_number, row in zip(queued_rounds(stream, now), _statuses(stream, now), strict=True):
        cluster = cluster_of(world, stream, round_number)
        yield from ((cluster, stream.lanes[lane].proc_id) for lane in np.flatnonzero(row == status))


def waiting_alike(
    world: SimulatedWorld, stream: SubmissionStream, now: float, statuses: Collection[int]
) -> Iterator[tuple[Values, int]]:
    """Groups each cluster's IDLE or HELD jobs by their hold. Yields an ad and a count for each."""
    rounds, salts = queued_rounds(stream, now), stream.offsets_and_salts[1]
    for status in statuses:
        has_status = _waiting_statuses(stream, now) == status
        holds = np.add.outer(rounds, salts) % len(_HOLDS) if status == HELD else 0
        kinds = [holds == n for n in range(len(_HOLDS))]
        for alike in (has_status & kind for kind in kinds):
            firsts, counts = alike.argmax(axis=1).tolist(), alike.sum(axis=1).tolist()
            for round_number, first, count in zip(rounds, firsts, counts, strict=True):
                if count:
                    job = SimulatedJob(stream.lanes[first], round_number)
                    yield job_ad(world, job, status, now), count


def cluster_of(world: SimulatedWorld, stream: SubmissionStream, round_number: int) -> int:
    return (round_number + 1) * len(world.streams) + stream.number + 1


def identity(world: SimulatedWorld, job: SimulatedJob) -> Values:
    """Returns a job's ClusterId, ProcId and GlobalJobId."""
    stream = job.lane.stream
    cluster = cluster_of(world, stream, job.round_number)
    return {
        "ClusterId": cluster,
        "ProcId": job.lane.proc_id,
        "GlobalJobId": f"{stream.schedd}#{cluster}.{job.lane.proc_id}#{job.submitted_at}",
    }


def job_ad(world: SimulatedWorld, job: SimulatedJob, status: int, now: float) -> Values:
    stream, workload = job.lane.stream, job.lane.stream.workload
    ad = identity(world, job) | {
        "MyType": "Job",
        "Owner": workload.owner,
        "User": f"{workload.owner}@{DOMAIN}",
        "ProjectName": workload.project,
        "Cmd": f"/home/{workload.owner}/bin/{workload.command}",
        "Args": f"--part {job.lane.proc_id}",
        "Iwd": f"/home/{workload.owner}/run{job.round_number}",
        "JobUniverse": 5,
        "JobStatus": status,
        "QDate": job.submitted_at,
        "EnteredCurrentStatus": job.submitted_at,
        "ServerTime": int(now),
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
    if workload.in_dag:
        dag, step = (
            dag_of(world, stream, job.round_number // ROUNDS_PER_DAG),
            job.round_number % ROUNDS_PER_DAG,
        )
        ad |= {
            "DAGManJobId": dag,
            "DAGNodeName": f"{_STAGES[step * len(_STAGES) // ROUNDS_PER_DAG]}_{step}",
            "JobBatchName": f"{workload.command}.dag+{dag}",
        }
        if step:
            ad["DAGParentNodeNames"] = (
                f"{_STAGES[(step - 1) * len(_STAGES) // ROUNDS_PER_DAG]}_{step - 1}"
            )
    if status == HELD:
        code, subcode, reason = _HOLDS[(job.lane.salt + job.round_number) % len(_HOLDS)]
        reason = reason.format(memory=workload.memory_mb, owner=workload.owner)
        ad |= {"HoldReasonCode": code, "HoldReasonSubCode": subcode, "HoldReason": reason}
    elif status == RUNNING:
        ad |= run_attributes(job, now)
        if workload.gpus:
            ad["GPUsAverageUsage"] = round(
                job.chance(_USAGE) ** 0.5 * (job.chance(_HOLD) > 0.15), 2
            )
    return ad


def run_attributes(job: SimulatedJob, now: float) -> Values:
    busy_cores, cpu_seconds, resident_kb = job.use_at(now)
    return {
        **dict.fromkeys(
            ("EnteredCurrentStatus", "JobStartDate", "JobCurrentStartDate", "ShadowBday"),
            job.starts_at,
        ),
        "NumJobStarts": 1,
        "RemoteHost": job.lane.slot_name,
        "MachineAttrSite0": job.lane.machine.hardware.site,
        **(
            {"MachineAttrGLIDEIN_Entry_Name0": job.lane.machine.entry_point}
            if job.lane.machine.hardware.glidein
            else {}
        ),
        "CpusProvisioned": job.lane.stream.workload.cores,
        "CpusUsage": busy_cores,
        "RemoteUserCpu": float(int(cpu_seconds)),
        "RemoteSysCpu": 0.0,
        "RemoteWallClockTime": 0.0,
        "ResidentSetSize": resident_kb,
        "MemoryUsage": -(-resident_kb // 1024),
        "DiskUsage": job.resident_kb // 9,
    }


def dag_of(world: SimulatedWorld, stream: SubmissionStream, number: int) -> int:
    """Returns the cluster of the DAGMan job of a stream's DAG with that number."""
    return _FIRST_DAG + number * len(world.streams) + stream.number


def dagman_ads(world: SimulatedWorld, stream: SubmissionStream, now: float) -> Iterator[Values]:
    """Yields the ads of the stream's DAGMan jobs that have a node in the queue."""
    current = int((now - EPOCH) // stream.workload.round_seconds)
    numbers = range(
        (current - 1) // ROUNDS_PER_DAG, (current + ROUNDS_QUEUED) // ROUNDS_PER_DAG + 1
    )
    for number in numbers if stream.workload.in_dag else ():
        done = min(max(0, current - 1 - number * ROUNDS_PER_DAG), ROUNDS_PER_DAG)
        yield _dagman_ad(world, stream, number, now) | {
            "DAG_NodesDone": done,
            "DAG_AdUpdateTime": int(now),
        }


def _dagman_ad(world: SimulatedWorld, stream: SubmissionStream, number: int, now: float) -> Values:
    workload, cluster = stream.workload, dag_of(world, stream, number)
    started = EPOCH + (number * ROUNDS_PER_DAG - ROUNDS_QUEUED) * workload.round_seconds
    return {
        "MyType": "Job",
        "ClusterId": cluster,
        "ProcId": 0,
        "GlobalJobId": f"{stream.schedd}#{cluster}.0#{started}",
        "Owner": workload.owner,
        "User": f"{workload.owner}@{DOMAIN}",
        "ProjectName": workload.project,
        "Cmd": "/usr/bin/condor_dagman",
        "JobBatchName": f"{workload.command}.dag+{cluster}",
        "DAG_NodesTotal": ROUNDS_PER_DAG,
        "JobUniverse": 7,
        "JobStatus": RUNNING,
        **dict.fromkeys(("QDate", "EnteredCurrentStatus", "JobStartDate", "ShadowBday"), started),
        "ServerTime": int(now),
        "RequestCpus": 1,
        "RequestMemory": 1,
        "RequestDisk": 1024,
    }


def unmaterialized_jobs(stream: SubmissionStream) -> int:
    return 12 * len(stream.lanes) if stream.workload.owner == "econ" else 0


def factory_ad(stream: SubmissionStream) -> Values:
    return {
        "Owner": stream.workload.owner,
        "JobMaterializeNextProcId": len(stream.lanes),
        "TotalSubmitProcs": len(stream.lanes) + unmaterialized_jobs(stream),
    }
