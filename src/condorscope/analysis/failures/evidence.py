"""Gathers the jobs and attempts of a range, among which failures are looked for."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.failures.black_holes import BlackHole, MachinesNow, find_black_holes
from condorscope.analysis.failures.endings import FIELDS, Ending, list_endings
from condorscope.analysis.failures.incidents import Incident, find_incidents
from condorscope.analysis.jobs.queued import QueuedJobs, queued_jobs
from condorscope.auth import policy, public_fields
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.tables import rows_of, where
from condorscope.model.units.times import DAY, parse_range
from condorscope.runtime.workers import WorkerPool
from condorscope.store.machines import MachineStore
from condorscope.store.query import Selection
from condorscope.store.workflows import WorkflowStore

MOST_JOBS = 300_000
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
class FailureEvidence:
    """All that a worker needs to find failures for one viewer."""

    jobs: pa.Table
    attempts: pa.Table
    posts: Mapping[tuple[str, int], int]
    systems: Mapping[str, str]
    machines: MachinesNow
    viewer: Viewer

    def examined(self) -> tuple[list[Ending], list[Incident], list[BlackHole]]:
        """Finds endings, incidents and black holes, hiding reasons and traits that are private."""
        found = list_endings(self.jobs, self.attempts, self.posts, self.systems)
        for ending in found:
            ending.is_private = bool(ending.kind) and not policy.owns(self.viewer, ending.owner)
        incidents = find_incidents(found)
        if not policy.sees_everyones_jobs(self.viewer):
            for incident in incidents:
                for trait in incident.shared.keys() - public_fields.INCIDENT_TRAITS:
                    del incident.shared[trait]
        return found, incidents, find_black_holes(found, self.machines)


def gather_evidence(
    inputs: FailureInputs, viewer: Viewer, since: str | None, until: str | None
) -> tuple[FailureEvidence, float, float, QueuedJobs]:
    """Returns a range's evidence, its start and end, and the queues that it was taken from.

    The range is the last 24 hours by default. Its start moves later if it has too many jobs.
    """
    now, reader = time.time(), inputs.jobs
    start, end = parse_range(since, until, now)
    end = min(end or now, now)
    start = end - DAY if start is None else start
    queues = queued_jobs(reader, viewer)
    changed = queues.jobs["status_since"]
    queued = queues.jobs.filter(pc.and_(pc.greater_equal(changed, start), pc.less(changed, end)))
    queued = queued.filter(
        pc.or_kleene(pc.equal(queued["status"], "held"), pc.greater(queued["starts"], 0))
    )
    selection = Selection({"role": ["work"]}, start, end)
    with reader.select(selection, queued) as selected:
        if cutoff := selected.start_of_last(MOST_JOBS):
            start = cutoff
    with reader.select(replace(selection, since=start), queued) as selected:
        jobs = selected.fields(FIELDS, 2 * MOST_JOBS)
    systems, pools = {}, dict[str, set[str]]()
    for row in rows_of(inputs.machines.latest(start)):
        pools.setdefault(row["machine"], set()).add(row["pool"])
        if found := re.search(r'^OpSys = "(.*)"', row["ad"], re.M):
            systems[row["machine"]] = found[1]
    running = where(queues.jobs.select(["status", *_RUNNING_FIELDS]), status="running")
    evidence = FailureEvidence(
        jobs,
        reader.stored.troubled_attempts(start, end),
        inputs.workflows.post_results(start),
        systems,
        MachinesNow(now if end == now else None, running, pools),
        viewer,
    )
    return evidence, start, end, queues
