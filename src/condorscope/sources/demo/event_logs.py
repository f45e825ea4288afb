"""The event logs and the output of the simulated pool's jobs, in the forms of HTCondor 25."""

import time
from collections.abc import Iterable, Iterator

from condorscope.sources.demo.daemons import schedd_address
from condorscope.sources.demo.dags import DagRun
from condorscope.sources.demo.history import attempt_spans
from condorscope.sources.demo.job_ads import DISK_REQUEST_KB, OUT_OF_MEMORY, early_hold
from condorscope.sources.demo.jobs import Cluster, Fate, SimulatedJob
from condorscope.sources.demo.transfers import failed_download

# A piece of a file, with the time at which it is written.
Entry = tuple[int, str]
_ERRORS: dict[int, str] = {
    Fate.BLACK_HOLE: "{program}: error while loading shared libraries: libm.so.6: I/O error",
    Fate.LOSES_STORAGE: "{program}: cannot read {folder}/input.tar: Stale file handle\nBus error",
    Fate.BAD_INPUT: "{program}: frames/{node}.fits: the checksum does not match. Fetch it again.",
}
_ERRORS_BY_RESULT = {
    1: "{program}: no convergence after 500 iterations",
    2: "{program}: the input of part {part} has no records",
    -11: "Segmentation fault",
}


def _event(number: int, cluster: Cluster, proc_id: int, at: int, *lines: str) -> Entry:
    stamp, text = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)), "\n".join(lines)
    return at, f"{number:03} ({cluster.id:03}.{proc_id:03}.000) {stamp} {text}\n...\n"


def _cpu_line(seconds: float, kind: str) -> str:
    clock = time.strftime("%H:%M:%S", time.gmtime(seconds))
    return f"\t\tUsr {int(seconds // 86400)} {clock}, Sys 0 00:00:00  -  {kind} Usage"


def _termination(result: int, cpu_seconds: float, total_cpu_seconds: float) -> list[str]:
    how = [f"\t(1) Normal termination (return value {result})"]
    if result < 0:
        how = [f"\t(0) Abnormal termination (signal {-result})", "\t(0) No core file"]
    return [
        "Job terminated.",
        *how,
        *(_cpu_line(cpu_seconds, "Run Remote"), _cpu_line(0, "Run Local")),
        *(_cpu_line(total_cpu_seconds, "Total Remote"), _cpu_line(0, "Total Local")),
    ]


def _resources(job: SimulatedJob, started: int, ended: int) -> list[str]:
    workload, usage = job.cluster.workload, job.usage(started, ended)
    rows = (
        ("Cpus", f"{usage.busy_cores:.2f}", workload.cores),
        ("Disk (KB)", job.disk_kb, DISK_REQUEST_KB),
        ("Memory (MB)", -(-usage.resident_kb // 1024), workload.memory_mb),
    )
    table = (f"\t   {name:<21}:{used:>9}{asked:>9}{asked:>10} " for name, used, asked in rows)
    return ["\tPartitionable Resources :    Usage  Request Allocated ", *table]


def _held(code: int, subcode: int, message: str) -> list[str]:
    return ["Job was held.", f"\t{message}", f"\tCode {code} Subcode {subcode}"]


def _end_of_attempt(job: SimulatedJob, started: int, ended: int) -> tuple[int, list[str]]:
    """Returns the number and the lines of the event that ends an attempt."""
    workload, cpu_seconds = job.cluster.workload, job.usage(started, ended).cpu_seconds
    if ended < job.ends_at:
        usage = _cpu_line(cpu_seconds, "Run Remote"), _cpu_line(0, "Run Local")
        lines = "Job was evicted.", "\t(0) CPU times", *usage
        return 4, [*lines, *_resources(job, started, ended)]
    if job.fate == Fate.OUT_OF_MEMORY:
        return 12, _held(34, 102, OUT_OF_MEMORY.format(workload.memory_mb))
    if job.is_removed:
        return 9, ["Job was aborted.", f"\tvia condor_rm (by user {workload.owner})"]
    total = cpu_seconds + job.usage(job.starts_at, started).cpu_seconds
    return 5, [*_termination(job.result, cpu_seconds, total), *_resources(job, started, ended)]


def job_events(job: SimulatedJob) -> Iterator[Entry]:
    """Yields the events of a job's whole life."""
    cluster, own = job.cluster, (job.cluster, job.proc_id)
    lines = [f"Job submitted from host: {schedd_address(cluster.schedd)}"]
    if node := cluster.attributes.get("DAGNodeName"):
        batch = cluster.attributes["JobBatchName"]
        lines.append(f'    [ DAGNodeName = "{node}"; JobBatchName = "{batch}" ]')
    yield _event(0, *own, cluster.submitted_at, *lines)
    if job.lane is None:
        return
    if hold := early_hold(job) or failed_download(job):
        held_at = cluster.submitted_at if job.waits_on_hold else job.starts_at
        yield _event(12, *own, held_at, *_held(hold[0], hold[1], hold[3]))
        released = "Job was released.", f"\tvia condor_release (by user {cluster.workload.owner})"
        yield _event(13, *own, job.starts_at, *released)
    where = (
        f"Job executing on host: {job.lane.machine.address}",
        f"\tSlotName: {job.lane.slot_name}",
    )
    for started, ended in attempt_spans(job):
        yield _event(1, *own, started, *where)
        if job.fate != Fate.HANGS:
            number, lines = _end_of_attempt(job, started, ended)
            yield _event(number, *own, ended, *lines)


def events_of(jobs: Iterable[SimulatedJob]) -> list[Entry]:
    return sorted((event for job in jobs for event in job_events(job)), key=lambda entry: entry[0])


def dagman_job_events(run: DagRun) -> Iterator[Entry]:
    """Yields the events of DAGMan's own job."""
    own, host = (run.cluster, 0), schedd_address(run.cluster.schedd)
    yield _event(0, *own, run.starts_at, f"Job submitted from host: {host}")
    yield _event(1, *own, run.starts_at, f"Job executing on host: {host}")
    yield _event(5, *own, run.leaves_at, *_termination(run.exit_code, 0, 0))


def standard_output(job: SimulatedJob) -> Entry:
    """Returns a job's stdout, which reaches its folder only when the job ends."""
    lines = [f"{job.cluster.workload.program} starts on {job.place.machine.name}"]
    steps = 2 if job.result or job.is_removed else 5
    lines += (f"step {step} of 5 is done" for step in range(1, steps + 1))
    is_swallowed = job.fate == Fate.BLACK_HOLE
    return job.leaves_at, "" if is_swallowed else "".join(f"{line}\n" for line in lines)


def standard_error(job: SimulatedJob) -> Entry:
    """Returns a job's stderr, which is empty unless the job fails."""
    cluster, text = job.cluster, _ERRORS.get(job.fate) or _ERRORS_BY_RESULT.get(job.result)
    if not text or job.is_removed:
        return job.leaves_at, ""
    names = {"program": cluster.workload.program, "folder": cluster.folder, "part": job.proc_id}
    return job.leaves_at, text.format(node=cluster.attributes.get("DAGNodeName"), **names) + "\n"
