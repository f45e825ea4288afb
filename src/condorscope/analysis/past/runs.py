"""Which job ran on which machine at a moment, by finished jobs, queued jobs and their attempts."""

from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.pool.completeness import history_completeness
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.tables import Row, rows_of, where
from condorscope.model.units.formatting import plural, short_list
from condorscope.model.vocabulary import Role

_FIELDS = (
    *("global_job_id", "job_id", "pool", "owner", "project", "site", "machine", "role", "status"),
    *("started_at", "last_started_at", "finished_at", "starts", "last_wall_seconds"),
    *("cores", "gpus", "memory_bytes"),
)
_ON_A_MACHINE = ("running", "suspended", "transferring_output")


@dataclass(frozen=True)
class PastRuns:
    """The attempts that were under way at a moment."""

    # Each has its job's fields, with `machine`, `site`, `started_at` and the sizes of the attempt.
    runs: list[Row]
    # Why there may have been more, in sentences.
    shortfalls: list[str]


def _last_attempt_end(job: Row) -> float | None:
    """When a job's last attempt ended. It is infinite if it goes on, and None if unknown."""
    if job["status"] in _ON_A_MACHINE:
        return float("inf")
    if job["last_wall_seconds"] is None:
        return job["finished_at"] if job["status"] == "completed" else None
    end: float = job["last_started_at"] + job["last_wall_seconds"]
    return min(end, job["finished_at"] or end)


def _jobs_under_way(
    reader: JobReader, queued: pa.Table, at: float, machine: str | None
) -> list[Row]:
    begun = (pc.field("started_at") <= at) | (pc.field("last_started_at") <= at)
    not_ended = pc.field("finished_at").is_null() | (pc.field("finished_at") > at)
    queued = queued.select(_FIELDS).filter(begun & not_ended)
    if machine:
        queued = queued.filter((pc.field("machine") == machine) | (pc.field("starts") > 1))
    # A job that has ended since its queue was read is in both, and the store knows better.
    tables = queued, reader.stored.under_way(at, _FIELDS, machine)
    jobs = (job for table in tables for job in rows_of(where(table, role=Role.WORK.value)))
    return list({job["global_job_id"]: job for job in jobs}.values())


def _by_attempts(reader: JobReader, jobs: list[Row], at: float) -> tuple[list[Row], int]:
    """Returns the recorded attempts that were under way, and how many jobs lack the record."""
    keys = pa.table({"global_job_id": pa.array([job["global_job_id"] for job in jobs], "string")})
    recorded: dict[str, list[Row]] = defaultdict(list)
    for attempt in rows_of(reader.stored.attempts_among(keys)):
        if attempt["started_at"] is not None and attempt["ended_at"] is not None:
            recorded[attempt["global_job_id"]].append(attempt)
    runs, unrecorded = [], 0
    for job in jobs:
        attempts = recorded[job["global_job_id"]]
        begun = [each for each in attempts if each["started_at"] <= at]
        if running := next((each for each in begun if at < each["ended_at"]), None):
            own = {
                name: running[name] for name in ("machine", "site", "started_at", "cores", "gpus")
            }
            runs.append(job | own | {"memory_bytes": None})
            continue
        # It was waiting if the attempt that follows the last one to have ended began later.
        later = {each["number"] for each in attempts if each["started_at"] > at}
        later.add(job["starts"] if (job["last_started_at"] or 0) > at else (job["starts"] or 0) + 1)
        unrecorded += not any((each["number"] or -1) + 1 in later for each in begun)
    return runs, unrecorded


def runs_at(reader: JobReader, viewer: Viewer, at: float, machine: str | None = None) -> PastRuns:
    """Finds the attempts that were under way at a time, on one machine or on all."""
    queued = queued_jobs(reader, viewer)
    runs, undecided = [], []
    for job in _jobs_under_way(reader, queued.jobs, at, machine):
        began = job["last_started_at"]
        if began is None or began > at or (end := _last_attempt_end(job)) is None:
            undecided.append(job)
        elif at < end:
            runs.append(job | {"started_at": began})
    earlier, unplaced = _by_attempts(reader, undecided, at)
    runs += earlier
    unplaced += sum(not run["machine"] for run in runs)

    history = history_completeness(reader.snapshot, viewer, at)
    lines = [*filter(None, [history.start_in_words]), *history.behind_in_words]
    if history.gap_count:
        lines.append(f"The history has {plural(history.gap_count, 'gap')}, so jobs may be missing.")
    if queued.missing:
        names = short_list([source.name for source in queued.missing], 5)
        lines.append(
            f"The queue of {names} cannot be read, so jobs that are still in it are missing."
        )
    if not reader.includes_queues:
        lines.append("No server is running, so jobs that are still in a queue are missing.")
    if unplaced:
        lines.append(
            f"{plural(unplaced, 'job')} may have run then, with no record of where. "
            "An earlier attempt is on record only if its schedd keeps JOB_EPOCH_HISTORY."
        )
    return PastRuns(
        [run for run in runs if run["machine"] and machine in (None, run["machine"])], lines
    )
