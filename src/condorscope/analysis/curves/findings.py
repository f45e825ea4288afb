"""The verdicts on running jobs, as results. Commands import this, so it loads little."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from condorscope.model.units.formatting import span

LEAST_RESTARTS, LEAST_LOST_SECONDS = 3, 600


class FindingKind(StrEnum):
    """What can be wrong with a job that runs, the gravest first."""

    STALLED = "stalled"
    MEMORY_GROWING = "memory_growing"
    RESTARTING = "restarting"
    OVERDUE = "overdue"
    GPU_UNUSED = "gpu_unused"
    ONE_CORE = "one_core"


# Each follows a number of jobs, as in `3 running: stalled`.
IN_BRIEF = {
    FindingKind.STALLED: "stalled, with no CPU use and nothing written",
    FindingKind.MEMORY_GROWING: "memory is growing towards its limit",
    FindingKind.RESTARTING: "restarted again and again, with the work lost each time",
    FindingKind.OVERDUE: "taking far longer than siblings took",
    FindingKind.GPU_UNUSED: "holding a GPU, and not using it",
    FindingKind.ONE_CORE: "holding several cores, and using one",
}


@dataclass(frozen=True)
class JobFinding:
    """One verdict on one job. Its words have only figures that any viewer of the job may see."""

    kind: FindingKind
    text: str
    advice: str
    # For `stalled`, when it was first seen idle. For `memory_growing`, when it meets its limit.
    time: datetime | None = None


class FlaggedJob(NamedTuple):
    """A queued job with one of its findings."""

    global_job_id: str
    job_id: str
    cluster_id: int
    workflow_id: str
    status: str
    starts: int | None
    finding: JobFinding


class OwnerOnSchedd(NamedTuple):
    """Whose jobs some are, and where."""

    owner: str
    schedd: str


@dataclass(frozen=True)
class JobVerdicts:
    """What was found of all queued jobs at one time."""

    flagged: Mapping[FindingKind, Mapping[OwnerOnSchedd, Sequence[FlaggedJob]]]
    # By kind, those with a running job of which too little is known to rule that kind out.
    undecided: Mapping[FindingKind, Collection[OwnerOnSchedd]]
    # The keys of the jobs whose latest point shows work, as an array.
    working: Collection[int]

    def of_owner(self, owner: str | None, schedd: str | None) -> list[FlaggedJob]:
        whose = OwnerOnSchedd(owner or "", schedd or "")
        return [job for kind in FindingKind for job in self.flagged.get(kind, {}).get(whose, ())]


def roughly(seconds: float) -> str:
    """Writes a time to come no more exactly than it can be known."""
    if seconds < 5400:
        return f"{max(1, round(seconds / 60) if seconds < 900 else 5 * round(seconds / 300))} min"
    return f"{seconds / 3600:.0f} h"


def restart_finding(job: Mapping[str, Any]) -> JobFinding | None:
    """Judges a job's earlier attempts by its own ad. One that saves checkpoints loses little."""
    is_running = job["status"] == "running"
    ended, lost = (job["starts"] or 0) - is_running, job["wasted_seconds"] or 0
    earlier = (job["wall_seconds"] or 0) - (job["last_wall_seconds"] or 0) * is_running
    if job["status"] not in ("running", "idle") or ended < LEAST_RESTARTS:
        return None
    if lost < max(LEAST_LOST_SECONDS, 0.9 * earlier):
        return None
    return JobFinding(
        FindingKind.RESTARTING,
        f"It has been stopped {ended:,} times, and HTCondor counts {span(lost)} of its work "
        "as lost.",
        "Make it shorter, or have it save its state and exit with its `checkpoint_exit_code`.",
    )
