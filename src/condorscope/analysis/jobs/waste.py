"""Who holds cores, memory or GPUs, and does not use them?"""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, cast, get_args

import pyarrow.compute as pc

from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.jobs.sizing import SETTLED_SECONDS, RequestFit, fit_request, request_fits
from condorscope.analysis.pool.completeness import HistoryCompleteness, history_completeness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import UsageError
from condorscope.model.jobs.job import REQUESTED, Job
from condorscope.model.rows import from_table
from condorscope.model.tables import kept, rows_of
from condorscope.model.units.times import moment, parse_range
from condorscope.model.vocabulary import UNKNOWN_NAME, Outcome
from condorscope.store.query import Order, Selection, Sum

Resource = Literal["cores", "memory_bytes", "gpus"]
DEFAULT_RANGE = "24h"
_SHOWN = 25
# For each resource, a job's fields: what it left idle, what it held, and the factors of its use.
_FIELDS: dict[str, tuple[str, str, tuple[str, ...]]] = {
    "cores": ("idle_core_hours", "cores", ("cores", "cpu_efficiency")),
    "memory_bytes": ("idle_memory_byte_hours", "memory_bytes", ("memory_used_bytes",)),
    "gpus": ("idle_gpu_hours", "gpus", ("gpus", "gpu_efficiency")),
}


@dataclass(frozen=True)
class WastefulJob:
    """A job that left part of a resource unused, with a better request if one is due."""

    job: Job
    # The unused cores, bytes or GPUs, times hours.
    wasted: float
    requested: float | None
    used: float | None
    better: str | None
    held: float | None


@dataclass(frozen=True)
class WastefulUser:
    """How much of a resource one user's jobs left unused."""

    owner: str
    measured_jobs: int
    wasted: float
    wasted_share: float | None
    largest_request: float | None
    largest_use: float | None
    # A submit file line whose request would have fitted every one of the measured jobs.
    better: str | None


@dataclass(frozen=True)
class WasteReport:
    """The users and the jobs that left the most of one resource unused in a range."""

    resource: str
    since: datetime | None
    until: datetime | None
    # Jobs that hold the resource and have no reading of its use. They are in neither list.
    unmeasured_jobs: int
    users: list[WastefulUser]
    jobs: list[WastefulJob]
    missing: list[SourceStatus]
    history: HistoryCompleteness
    # False for a command that has the store alone, so that running jobs are not in it.
    includes_queues: bool = True
    # Users who left less unused than those in `users`.
    more_users: int = 0


def resource_named(name: str) -> Resource:
    """Reads a resource as people type it: `memory` too, and in any letter case."""
    for resource in get_args(Resource):
        if name.lower() in (resource, resource.removesuffix("_bytes")):
            return cast(Resource, resource)
    raise UsageError(f"{name!r} is not a resource. Write cores, memory or gpus.")


def _wasteful(job: Job, resource: Resource) -> WastefulJob:
    idle, held, _ = _FIELDS[resource]
    fit = next(
        (each for each in request_fits(job) if each.resource == resource),
        RequestFit(resource, None, None),
    )
    return WastefulJob(
        job, getattr(job, idle), fit.requested, fit.used, fit.line, getattr(job, held)
    )


def waste_report(
    reader: JobReader,
    young_seconds: float,
    viewer: Viewer,
    resource: Resource,
    owner: str | None,
    since: str | None,
    until: str | None,
) -> WasteReport:
    """Ranks users and jobs by unused resource. Running jobs count if the range has no end."""
    start, end = parse_range(since or (None if until else DEFAULT_RANGE), until, time.time())
    idle, held, factors = _FIELDS[resource]
    queues = queued_jobs(reader, viewer)
    jobs, settled = queues.jobs[: None if end is None else 0], min(SETTLED_SECONDS, young_seconds)
    is_settled = pc.greater_equal(jobs["last_wall_seconds"], settled)
    running = kept(jobs, pc.and_(pc.equal(jobs["status"], "running"), is_settled))
    selection = Selection({"role": ["work"], **({"owner": [owner]} if owner else {})}, start, end)
    seconds = "last_wall_seconds" if resource == "memory_bytes" else "wall_seconds"
    # Every job holds memory, also where its ad does not say how much.
    holds = "cores" if resource == "memory_bytes" else held
    sums = {
        "wasted": Sum((idle,)),
        "held": Sum((held, seconds), (idle,)),
        "holding": Sum((), positive=(holds, "wall_seconds")),
        "measured": Sum((), (idle,), positive=(holds, "wall_seconds")),
        "request": Sum((REQUESTED[resource],), (idle,), largest=True),
        "use": Sum(factors, (idle,), largest=True),
    }
    with reader.select(selection, running) as selected:
        rows = rows_of(selected.sums(["owner"], sums))
        longest = {"seconds": Sum(("last_wall_seconds",), (idle,), largest=True)}
        outcomes = rows_of(selected.sums(["owner", "outcome"], longest))
        jobs = from_table(Job, selected.page(Order(idle), _SHOWN))
    # Jobs that crashed, or have just started, have not shown what they need.
    proven = {
        row["owner"]
        for row in outcomes
        if row["seconds"] is not None
        if row["outcome"] == Outcome.SUCCEEDED
        or (row["outcome"] is None and row["seconds"] >= SETTLED_SECONDS)
    }
    users = [
        WastefulUser(
            owner=row["owner"] or UNKNOWN_NAME,
            measured_jobs=int(row["measured"]),
            wasted=row["wasted"],
            wasted_share=row["wasted"] * 3600 / row["held"] if row["held"] else None,
            largest_request=row["request"],
            largest_use=row["use"],
            better=fit_request(resource, row["request"], row["use"], row["owner"] in proven).line,
        )
        for row in sorted(rows, key=lambda row: -(row["wasted"] or 0))[:_SHOWN]
        if row["wasted"]
    ]
    return WasteReport(
        resource=resource,
        since=moment(start),
        until=moment(end),
        unmeasured_jobs=int(sum((row["holding"] or 0) - (row["measured"] or 0) for row in rows)),
        users=users,
        jobs=[
            _wasteful(policy.shown_job(viewer, job), resource) for job in jobs if getattr(job, idle)
        ],
        missing=queues.missing if end is None else [],
        history=history_completeness(reader.snapshot, viewer, start, end),
        includes_queues=reader.includes_queues,
        more_users=sum(bool(row["wasted"]) for row in rows) - len(users),
    )
