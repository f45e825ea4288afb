"""Tells whose output a job's file holds. A retry or another job may write to the same path."""

from contextlib import suppress
from dataclasses import replace

from condorscope.analysis.jobs.finding import find_job
from condorscope.analysis.jobs.found import ON_A_MACHINE, FoundJob
from condorscope.analysis.jobs.logs import JobLog, log_paths
from condorscope.analysis.jobs.output import is_newer_than_last_attempt, is_older_than_last_attempt
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.workflows.job_rows import jobs_with
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import NotFound, Unavailable
from condorscope.model.jobs.job import Job
from condorscope.model.units.formatting import date
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import Role
from condorscope.sources.files.log_pages import LogPage

_FIELDS = ("global_job_id", "cluster_id", "proc_id", "submitted_at", "last_started_at")


def _later_attempt(
    reader: JobReader, viewer: Viewer, job: Job, log: JobLog, written: float
) -> Job | None:
    """The last retry of a job's DAG node that had started when its file was written.

    It counts only if it names the same file.
    """
    if not (job.dag_node and job.finished_at):
        return None
    names = ("schedd", "owner", "workflow_id", "dag_node", "proc_id")
    same_node = {name: [getattr(job, name)] for name in names}
    later = [
        row
        for row in jobs_with(reader, queued_jobs(reader, viewer).jobs, _FIELDS, **same_node)
        if row["cluster_id"] > job.cluster_id
        if row["last_started_at"] and row["last_started_at"] <= written
    ]
    # If its ad cannot be had, the file's time still tells that it was written later.
    with suppress(NotFound, Unavailable):
        retry = find_job(reader, viewer, later[-1]["global_job_id"]) if later else None
        if retry and log_paths(retry.ad).get(log.kind) == log.paths[log.kind]:
            return retry.job
    return None


def _caution(job: Job, page: LogPage, written: float) -> str | None:
    """What the time at which stdout or stderr was last written says of its content."""
    when, is_old = date(moment(written)), is_older_than_last_attempt(job, written)
    if job.status in ON_A_MACHINE and job.role == Role.WORK and (is_old or not page.size):
        so_far = f"This is from an earlier attempt or job, and was written at {when}. "
        return (
            f"{so_far if page.size else ''}A running job's output usually stays on its machine "
            "until it ends, unless its submit file has `stream_output` or `stream_error`. "
            f"On the access point, `condorscope job {job.job_id}` fetches the last lines."
        )
    if job.last_started_at is None:
        return "This job has not run, so another job wrote this." if page.size else None
    if is_newer_than_last_attempt(job, written):
        return (
            f"This file was written at {when}, after this job had stopped. "
            "What you see is most likely from a later attempt or another job."
        )
    if is_old and page.size:
        return (
            f"This file was written at {when}, before this job's last attempt began. "
            "What you see is from an earlier attempt or another job."
        )
    if (job.starts or 0) > 1:
        return (
            f"This job has started {job.starts:,} times. Each start usually overwrites this file, "
            "so what you see is from the last one."
        )
    return None


def with_origin(reader: JobReader, viewer: Viewer, found: FoundJob, log: JobLog) -> JobLog:
    """Adds a caution to a page of a log, where its text may not be what its reader takes it for."""
    job, page = found.job, log.page
    # An event log is meant for many jobs, and names the job of each event.
    if page is None or log.kind == "events":
        return log
    if (written := page.modified_at) is None:
        unknown = "The access point's agent is too old to say which attempt wrote this file."
        return replace(log, caution=unknown)
    if log.kind == "dagman":
        added = "A later run of this DAG has added to this file, so its end is from that run."
        return replace(log, caution=added if is_newer_than_last_attempt(job, written) else None)
    if retry := _later_attempt(reader, viewer, job, log, written):
        overwritten = (
            f"This is not the output of job {job.job_id}. A later attempt of the node "
            f"{job.dag_node}, job {retry.job_id}, has overwritten the file. To keep each "
            "attempt's output, put `$(Cluster)` into the file's name."
        )
        return replace(log, caution=overwritten, overwritten_by=retry.global_job_id)
    return replace(log, caution=_caution(job, page, written))
