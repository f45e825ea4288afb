"""A job's fields as columns for people: a title, and how to write the value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from condorscope.analysis.terms import listed_terms
from condorscope.model.jobs.job import Job
from condorscope.model.rows import field_types
from condorscope.model.units import formatting

DEFAULT_COLUMNS = (
    *("job_id", "owner", "status", "command", "finished_at", "wall_seconds", "cpu_efficiency"),
    *("memory_used_bytes", "memory_requested_bytes", "machine"),
)
_TITLES = {
    "job_id": "Job",
    "global_job_id": "Global job id",
    "finished_at": "Finished",
    "submitted_at": "Submitted",
    "started_at": "Started",
    "last_started_at": "Last started",
    "wall_seconds": "Wall time",
    "last_wall_seconds": "Last attempt",
    "wasted_seconds": "Wasted time",
    "cpu_seconds": "CPU time",
    "cpu_efficiency": "Mean CPU use",
    "cpu_efficiency_now": "CPU use now",
    "memory_bytes": "Memory held",
    "cpu_implausible": "CPU implausible",
    "gpus": "GPUs",
    "gpu_hours": "GPU hours",
    "requested_gpus": "Requested GPUs",
    "gpu_efficiency": "GPU use",
    "idle_gpu_hours": "Idle GPU hours",
    "dag_node": "DAG node",
    "dagman_cluster_id": "DAGMan job",
}


@dataclass(frozen=True)
class JobColumn:
    """One field of a job, as a column in a page or a terminal."""

    name: str
    title: str
    is_number: bool
    write: Callable[[Any], str]
    is_field: bool = True
    is_time: bool = False

    def text(self, job: Job) -> str:
        if self.name == "status":
            return state_of(job)
        value = getattr(job, self.name)
        return formatting.DASH if value is None else self.write(value)

    def in_local_time(self, jobs: Sequence[Job]) -> tuple[str, list[str]]:
        """Returns the heading and the cells, with times in the reader's zone, which it names.

        Where the clocks change between two of the times, each cell names its own zone.
        """
        if not self.is_time:
            return self.title, [self.text(job) for job in jobs]
        times = [getattr(job, self.name) for job in jobs]
        known = [time for time in times if time] or [datetime.now(UTC)]
        zones = sorted({formatting.date(time).rpartition(" ")[2] for time in known})
        named_once = f" {zones[0]}" if len(zones) == 1 else ""
        cells = [formatting.date(time).removesuffix(named_once) for time in times]
        return f"{self.title} ({'/'.join(zones)})", cells


def state_of(job: Job) -> str:
    """Returns a finished job's outcome, or a queued job's status, in words."""
    if job.outcome == "failed":
        return f"failed ({job.exit_code})"
    return "ended" if job.outcome == "unknown" else (job.outcome or job.status).replace("_", " ")


def _column(name: str, kind: type) -> JobColumn:
    write: Callable[[Any], str] = formatting.in_unit_of(name) if kind is float else str
    if kind is datetime:
        write = formatting.date
    title = _TITLES.get(name) or formatting.label(
        name.removesuffix("_bytes").removesuffix("_seconds")
    )
    return JobColumn(name, title, kind in (int, float), write, is_time=kind is datetime)


COLUMNS = {name: _column(name, kind) for name, kind in field_types(Job).items()}


def chosen_columns(names: Sequence[str], sort: str = "") -> list[JobColumn]:
    """Returns the named columns, or the default ones. An entry may hold names between commas.

    One that is no field is an expression, whose values come beside the jobs. So is the one
    that they are sorted by, since a table's order would otherwise have no visible reason.
    """
    by = sort.strip().removeprefix("-").strip()
    wanted = [
        *(listed_terms(names) or DEFAULT_COLUMNS),
        *([by] if by and by not in COLUMNS else []),
    ]
    return [
        COLUMNS.get(name) or JobColumn(name, name, False, formatting.ad_value, is_field=False)
        for name in dict.fromkeys(wanted)
    ]


def with_outcome(columns: Sequence[JobColumn]) -> list[str]:
    """Names the columns of an export of a table, whose status shows how each job ended."""
    ending = {"status": ("status", "outcome", "exit_code")}
    return list(dict.fromkeys(name for c in columns for name in ending.get(c.name, (c.name,))))
