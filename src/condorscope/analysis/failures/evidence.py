"""Gathers the jobs and attempts of a range, among which failures are looked for."""

import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc

from condorscope.analysis.failures.black_holes import MachinesNow
from condorscope.analysis.failures.ending_files import EndingFiles
from condorscope.analysis.failures.endings import (
    in_order_of_time,
)
from condorscope.analysis.failures.findings import FailureEvidence
from condorscope.analysis.failures.range_reader import RangeReader
from condorscope.analysis.jobs.queued import QueuedJobs, queued_jobs
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import Unavailable
from condorscope.model.tables import rows_of, where
from condorscope.model.units.times import DAY, parse_range
from condorscope.runtime.workers import WorkerPool
from condorscope.store.machines import MachineStore
from condorscope.store.workflows import WorkflowStore

_JOBS_IN_A_DEADLINE = 300_000
_RUNNING_FIELDS = ("machine", "last_started_at", "last_wall_seconds")


@dataclass(frozen=True)
class FailureInputs:
    """What failures are found in, and the workers that do the finding."""

    jobs: JobReader
    # For each machine's pool and operating system.
    machines: MachineStore
    # For the results of POST scripts.
    workflows: WorkflowStore
    workers: WorkerPool


@dataclass(frozen=True)
class GatheredRange:
    """A range's evidence, and the queues that it was taken from."""

    evidence: FailureEvidence
    start: float
    end: float
    queues: QueuedJobs
    # When its first job finished, or None if none did.
    first_finished_at: float | None
    # How long a worker may take over it, which grows with its jobs.
    seconds: float


@contextmanager
def gathered_range(
    inputs: FailureInputs, viewer: Viewer, since: str | None, until: str | None
) -> Iterator[GatheredRange]:
    """Writes the endings of a range to temporary files. The range is the last day by default."""
    now, reader = time.time(), inputs.jobs
    start, end = parse_range(since, until, now)
    end = min(end or now, now)
    start = end - DAY if start is None else start
    queues = queued_jobs(reader, viewer)
    systems, pools = {}, dict[str, set[str]]()
    for row in rows_of(inputs.machines.latest(start).select(["machine", "pool", "ad"])):
        pools.setdefault(row["machine"], set()).add(row["pool"])
        if found := re.search(r'^OpSys = "(.*)"', row["ad"], re.M):
            systems[row["machine"]] = found[1]
    running = where(queues.jobs.select(["status", *_RUNNING_FIELDS]), status="running")
    machines = MachinesNow(now if end == now else None, running.select(_RUNNING_FIELDS), pools)
    try:
        with tempfile.TemporaryDirectory(prefix="condorscope-failures-") as folder:
            files, first = EndingFiles(Path(folder)), None
            posts = inputs.workflows.post_results(start)
            for endings in RangeReader(reader, queues.jobs, posts, start, end).endings():
                files.add(in_order_of_time(endings, systems))
                first = first or pc.min(endings["finished_at"]).as_py()
            seconds = reader.seconds * max(1, sum(files.sizes) / _JOBS_IN_A_DEADLINE)
            evidence = FailureEvidence(files, machines, viewer)
            yield GatheredRange(evidence, start, end, queues, first, seconds)
    except OSError as error:
        raise Unavailable(
            f"The range's jobs cannot be written to a temporary folder ({error}). "
            "Make room there, name another in TMPDIR, or ask for a shorter range."
        ) from None
