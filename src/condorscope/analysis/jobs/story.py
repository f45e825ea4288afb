"""Finds one job by its id, and tells what happened to it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from condorscope.analysis.jobs.queued import not_known, queued_jobs
from condorscope.analysis.jobs.search import JobSearch, search_jobs
from condorscope.analysis.jobs.sizing import RequestFit, request_fits
from condorscope.analysis.workflows.keys import dagman_above, dagman_job
from condorscope.auth import policy, public_fields
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.ads.ad import text
from condorscope.model.ads.secrets import is_hidden
from condorscope.model.errors import Forbidden, NotFound, SourceError, Unavailable, UsageError
from condorscope.model.jobs.attempts import Attempt
from condorscope.model.jobs.endings import exit_name, signal_name
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table
from condorscope.model.tables import Row
from condorscope.model.units import formatting
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import UNKNOWN, Outcome
from condorscope.sources.classad.expressions import is_job
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.store.jobs import JobStore

CLUSTER_ID = re.compile(r"[0-9]{1,12}")
JOB_ID = re.compile(r"[0-9]{1,12}\.[0-9]{1,12}")
_MOST_WITH_ONE_ID = 100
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


def jobs_with_id(
    reader: JobReader,
    viewer: Viewer,
    job_id: str,
    schedd: str | None = None,
    asks_schedds: bool = True,
) -> list[Job]:
    """Finds the jobs with an id such as 123.0, which several schedds can each have."""
    search = JobSearch(filters={"job_id": [job_id], "schedd": [schedd] if schedd else []})
    jobs = search_jobs(reader, viewer, search, _MOST_WITH_ONE_ID, 0, False).jobs
    if not jobs and asks_schedds:
        # It may be newer than the last reading of its queue.
        cluster, proc = map(int, job_id.split("."))
        search = replace(search, constraint=f"ClusterId == {cluster} && ProcId == {proc}")
        jobs = search_jobs(reader, viewer, search, _MOST_WITH_ONE_ID, 0, False).jobs
    return jobs


def global_job_ids(
    reader: JobReader, viewer: Viewer, job_id: str, schedd: str | None = None
) -> list[str]:
    """The GlobalJobIds that an id such as 123.0 can mean."""
    jobs = jobs_with_id(reader, viewer, job_id, schedd)
    # Where a schedd has used an id before, the job in its queue is the one that is meant.
    queued = {job.schedd for job in jobs if job.outcome is None}
    return [j.global_job_id for j in jobs if j.outcome is None or j.schedd not in queued]


def _global_job_id(reader: JobReader, viewer: Viewer, key: str, schedd: str | None) -> str:
    """Turns an id such as 123.0 into a GlobalJobId, and leaves any other key as it is."""
    if not JOB_ID.fullmatch(key):
        return key
    keys = global_job_ids(reader, viewer, key, schedd)
    if not keys:
        missing = queued_jobs(reader.of_schedd(schedd), viewer).missing
        raise not_known(f"job {key}", ". Check its id.", missing)
    if len(keys) > 1:
        raise UsageError(f"Several jobs are {key}: {', '.join(keys)}. Name one, or its schedd.")
    return keys[0]


def find_job(reader: JobReader, viewer: Viewer, key: str, schedd: str | None = None) -> FoundJob:
    """Finds a job by its GlobalJobId or as 123.0, and hides what the viewer may not see."""
    found = _whole_job(reader, _global_job_id(reader, viewer, key, schedd))

    def dagman(schedd: str, cluster: int) -> Row | None:
        return dagman_job(reader, queued_jobs(reader, viewer).jobs, schedd, cluster)

    if policy.sees_job(viewer, vars(found.job), partial(dagman_above, dagman)):
        return found
    return FoundJob(policy.only_public(found.job, public_fields.JOB), {}, found.as_of, hidden=True)


def _whole_job(reader: JobReader, key: str) -> FoundJob:
    if stored := reader.stored.job(key):
        ad = {name: value for name, value in stored[1].items() if not is_hidden(name)}
        return FoundJob(from_table(Job, stored[0])[0], ad, None)
    schedds = [s for s in reader.snapshot.schedds if key.startswith(s.name + "#")]
    for schedd in schedds:
        try:
            answer = reader.daemons.whole_ads(schedd, is_job(key))
        except SourceError as error:
            raise Unavailable(
                f"This job is not among the finished ones, and its schedd {schedd.name} cannot "
                f"be asked ({error}). {error.failure.advice}"
            ) from None
        if answer.ads:
            job = from_table(Job, answer.detail.jobs)[0]
            return FoundJob(
                replace(job, pool=schedd.pool), answer.ads[0], moment(answer.detail.as_of)
            )
    hint = "If it has only just ended, it will be here in a moment." if schedds else "Check its id."
    raise NotFound(f"The job {key} is in no queue, and not among the finished ones. {hint}")


def job_story(stored: JobStore, found: FoundJob) -> JobStory:
    """Adds to a job its attempts, a summary in words, and its use against its request."""
    job, key = found.job, found.job.global_job_id
    attempts = [_with_stop_cause(run, job) for run in from_table(Attempt, stored.attempts(key))]
    last = _last_attempt(job)
    if last and not any(
        a.number >= last.number or a.started_at == last.started_at for a in attempts
    ):
        attempts.append(last)
    if found.hidden:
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
