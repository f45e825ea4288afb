"""A job that has been found, and what it is doing in one sentence."""

import re
from dataclasses import dataclass
from datetime import datetime

from condorscope.model.ads.ad import text
from condorscope.model.errors import Forbidden
from condorscope.model.jobs.endings import exit_name, signal_name
from condorscope.model.jobs.job import Job
from condorscope.model.units import formatting
from condorscope.model.vocabulary import Outcome
from condorscope.sources.classad.to_texts import bound_ad

CLUSTER_ID = re.compile(r"[0-9]{1,12}")
JOB_ID = re.compile(r"[0-9]{1,12}\.[0-9]{1,12}")
ON_A_MACHINE = ("running", "transferring_output", "suspended")


@dataclass(frozen=True)
class FoundJob:
    """A job with its ad, as far as the viewer may see them."""

    job: Job
    ad: dict[str, str]
    # When its ad was read from the queue. None once the job has left the queue.
    as_of: datetime | None
    # True if the job is another user's, so that its ad and its private fields are left out.
    hidden: bool = False

    def require_whole(self) -> None:
        """Raises Forbidden if the job's private fields are hidden from the viewer."""
        if self.hidden:
            raise Forbidden(
                f"This is a job of {self.job.owner}, and it is not shared with you now. "
                "Ask them to share its workflow."
            )


def job_summary(found: FoundJob) -> str:
    """Says in one sentence what a job is doing, or how it ended."""
    job, ad = found.job, bound_ad(found.ad)
    where = f" on {job.machine}" if job.machine else ""
    ran = f" after {formatting.duration(job.last_wall_seconds)}" if job.last_wall_seconds else ""
    again = f", in attempt {job.starts}" if (job.starts or 0) > 1 else ""
    since = (
        (found.as_of - job.status_since).total_seconds()
        if found.as_of and job.status_since
        else None
    )
    lasted = "" if since is None else f" for {formatting.duration(since)}"

    def because(attribute: str) -> str:
        return f": {reason.rstrip('. ')}." if (reason := text(ad, attribute)) else "."

    if job.outcome == Outcome.SUCCEEDED:
        return f"It succeeded{ran}{where}{again}."
    if job.outcome == Outcome.FAILED:
        return f"It failed with {exit_name(job.exit_code or 0)}{ran}{where}{again}."
    if job.outcome == Outcome.KILLED:
        return f"It was killed by {signal_name(job.exit_signal)}{ran}{where}{again}."
    if job.outcome == Outcome.REMOVED:
        when = " before it ever ran" if job.starts == 0 else f"{ran}{where}"
        return f"It was removed{when}{because('RemoveReason')}"
    if job.outcome:
        return f"It ended{ran}{where}, and its record does not say how."
    if job.status == "held":
        return f"It has been held{lasted}{because('HoldReason')}"
    if job.status in ON_A_MACHINE:
        return f"It has been {formatting.label(job.status).lower()}{lasted}{where}{again}."
    if job.status == "idle":
        return f"It has been waiting to start{' again' if job.starts else ''}{lasted}."
    return f"Its status is {job.status}, and it is still in the queue."
