"""Tells what happened to one job."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import pyarrow as pa

from condorscope.analysis.curves.findings import FindingKind, JobFinding, restart_finding
from condorscope.analysis.forecasts.answer import Forecast
from condorscope.analysis.jobs.activity import AttemptCurve, JobActivity, UsageSample
from condorscope.analysis.jobs.found import ON_A_MACHINE, FoundJob, job_summary
from condorscope.analysis.jobs.sizing import RequestFit, request_fits
from condorscope.model.jobs.attempts import Attempt
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table
from condorscope.model.vocabulary import UNKNOWN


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
    # `working`, `stalled` or `unknown`, and None unless it runs.
    activity: str | None = None
    # Of all attempts, the earliest first. With no server there is only the latest.
    samples: list[UsageSample] = field(default_factory=list)
    # Only from a server. Those of an idle job depend on why it waits, and come with that answer.
    forecasts: list[Forecast] = field(default_factory=list)
    curves: list[AttemptCurve] = field(default_factory=list)
    findings: list[JobFinding] = field(default_factory=list)


def job_story(
    found: FoundJob, recorded: pa.Table, activity_of: Callable[[Sequence[Attempt]], JobActivity]
) -> JobStory:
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
    use, restarts = activity_of(attempts), restart_finding(vars(job))
    return JobStory(
        job=job,
        as_of=found.as_of,
        summary=job_summary(found),
        attempts=attempts,
        unrecorded_attempts=max(0, (job.starts or 0) - len(attempts)),
        resources=_fits(job, use.findings),
        ad=found.ad,
        hidden=found.hidden,
        activity=use.activity,
        samples=use.samples,
        curves=use.curves,
        findings=[*use.findings, *filter(None, [restarts])],
    )


def _fits(job: Job, findings: Sequence[JobFinding]) -> list[RequestFit]:
    """A job that hangs, or whose memory still grows, has not shown what it needs."""
    fits = request_fits(job)
    if {each.kind for each in findings} & {FindingKind.STALLED, FindingKind.MEMORY_GROWING}:
        return [replace(fit, better=None, line=None) for fit in fits]
    return fits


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
