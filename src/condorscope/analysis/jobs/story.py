"""Tells what happened to one job."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import pyarrow as pa

from condorscope.analysis.jobs.activity import UsageSample, activity_of
from condorscope.analysis.jobs.sizing import RequestFit, request_fits
from condorscope.model.ads.ad import text
from condorscope.model.errors import Forbidden
from condorscope.model.jobs.attempts import Attempt
from condorscope.model.jobs.endings import exit_name, signal_name
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table
from condorscope.model.units import formatting
from condorscope.model.vocabulary import UNKNOWN, Outcome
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
                f"This is a job of {self.job.owner}, who can share its workflow with you."
            )


@dataclass(frozen=True)
class JobStory:
    """One job, with its attempts, a summary in words, and its use against its requests."""

    job: Job
    as_of: datetime | None
    summary: str
    attempts: list[Attempt]
    # Attempts that the ad counts, and of which there is no record.
    unrecorded_attempts: int
    resources: list[RequestFit]
    ad: dict[str, str]
    # True if the job is another user's, so that its ad and its private fields are left out.
    hidden: bool
    # `working` or `unknown`, and None unless it runs.
    activity: str | None = None
    samples: list[UsageSample] = field(default_factory=list)


def job_story(found: FoundJob, recorded: pa.Table, samples: Sequence[UsageSample] = ()) -> JobStory:
    """Adds to a job its `recorded` attempts, a summary, and its use against its request."""
    job = found.job
    attempts = [_with_stop_cause(run, job) for run in from_table(Attempt, recorded)]
    last = _last_attempt(job)
    if last and not any(
        a.number >= last.number or a.started_at == last.started_at for a in attempts
    ):
        attempts.append(last)
    if found.hidden:
        from condorscope.auth import policy, public_fields

        attempts = [policy.only_public(each, public_fields.ATTEMPT) for each in attempts]
    return JobStory(
        job=job,
        as_of=found.as_of,
        summary=job_summary(found),
        attempts=attempts,
        unrecorded_attempts=max(0, (job.starts or 0) - len(attempts)),
        resources=request_fits(job),
        ad=found.ad,
        hidden=found.hidden,
        activity=activity_of(job, samples),
        samples=list(samples),
    )


def _with_stop_cause(run: Attempt, job: Job) -> Attempt:
    """Tells from what became of the job whether an attempt was stopped by a hold or a removal."""
    if run.ending != "stopped":
        return run
    if run.number < (job.starts or 0):
        return replace(run, ending="held")
    if job.status == "removed" and not job.hold_reason:
        return replace(run, ending="removed", reason=job.reason)
    return replace(run, ending="held", reason=job.hold_message, hold_reason=job.hold_reason)


def _last_attempt(job: Job) -> Attempt | None:
    """Builds a job's latest attempt from its own ad, or returns None if it never started."""
    if job.last_started_at is None:
        return None
    running, ended_at = job.status in ON_A_MACHINE, None
    if not running and job.last_wall_seconds is not None:
        with suppress(OverflowError):
            ended_at = job.last_started_at + timedelta(seconds=job.last_wall_seconds)
    ending = "killed" if job.exit_signal else "exited" if job.exit_code is not None else UNKNOWN
    only = job.starts == 1
    return Attempt(
        global_job_id=job.global_job_id,
        number=job.starts or 1,
        owner=job.owner,
        machine=job.machine,
        site=job.site,
        entry_point=job.entry_point,
        started_at=job.last_started_at,
        ended_at=ended_at,
        ending="running" if running else ending,
        exit_code=job.exit_code,
        exit_signal=job.exit_signal,
        reason=None,
        cores=job.cores,
        gpus=job.gpus,
        cpu_seconds=job.cpu_seconds if only else None,
        memory_used_bytes=job.memory_used_bytes if only else None,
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
