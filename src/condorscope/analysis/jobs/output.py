"""The last lines of a job's stdout or stderr, where they are surely of its latest attempt."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from condorscope.analysis.jobs.found import ON_A_MACHINE, FoundJob
from condorscope.analysis.jobs.story import JobStory
from condorscope.analysis.why.answer import WhyAnswer
from condorscope.model.ads.ad import text
from condorscope.model.errors import NotFound, UserError
from condorscope.model.jobs.job import Job
from condorscope.model.vocabulary import Role
from condorscope.sources.classad.expressions import equals
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.files.log_pages import LogPage
from condorscope.sources.files.user_files import is_absolute, within

LINES = 10
_LONGEST_LINE = 1000
_ATTRIBUTES = {"stdout": "Out", "stderr": "Err"}
# An ad's times are whole seconds, and a file server has its own clock.
_SLACK_SECONDS = 3


@dataclass(frozen=True)
class OutputTail:
    """The last lines of a job's stdout or stderr, or else why they are not shown."""

    path: str | None
    lines: list[str] = field(default_factory=list)
    refusal: str | None = None
    # They come from the running job's machine, and not yet from the file at `path`.
    is_fetched: bool = False
    # Why they may be another job's.
    caution: str | None = None


class OutputAccess(NamedTuple):
    """How a job's output is reached. Each raises UserError with the reason why it cannot be."""

    # Takes `stdout` or `stderr`, and the file's path.
    read: Callable[[str, str], LogPage]
    # Takes the same word, and asks the running job's machine.
    fetch: Callable[[str], str]
    # Tells whether any job meets a constraint.
    any_job: Callable[[str], bool]


def _last_lines(content: str) -> list[str]:
    # A progress bar rewrites its line after each carriage return.
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in content.rstrip().split("\n"))
    return [line[:_LONGEST_LINE] for line in lines if line][-LINES:]


def is_older_than_last_attempt(job: Job, modified_at: float) -> bool:
    start = job.last_started_at.timestamp() if job.last_started_at else 0
    return modified_at < start - _SLACK_SECONDS


def is_newer_than_last_attempt(job: Job, modified_at: float) -> bool:
    end = job.finished_at or (job.status_since if job.status in ("idle", "held") else None)
    return end is not None and modified_at > end.timestamp() + _SLACK_SECONDS


def _is_of_quick_retry(
    found: FoundJob, kind: str, modified_at: float, access: OutputAccess
) -> bool:
    """Whether DAGMan's next attempt wrote the file, so soon that its time alone does not tell."""
    job = found.job
    if not (job.dag_node and job.finished_at and modified_at >= job.finished_at.timestamp() + 1):
        return False
    same_file = equals(_ATTRIBUTES[kind], text(bound_ad(found.ad), _ATTRIBUTES[kind]) or "")
    return access.any_job(
        f"DAGManJobId == {job.dagman_cluster_id or -1} && {equals('DAGNodeName', job.dag_node)} && "
        f"ClusterId > {job.cluster_id} && JobCurrentStartDate <= {int(modified_at)} && {same_file}"
    )


def _doubt_about_file(
    found: FoundJob, kind: str, page: LogPage, path: str, access: OutputAccess
) -> str | None:
    if (written := page.modified_at) is None:
        return "The access point's agent is too old to say when the file was written."
    if is_older_than_last_attempt(found.job, written):
        return f"{path} is older than this job's last attempt."
    if is_newer_than_last_attempt(found.job, written):
        return f"{path} was written again after this job's last attempt."
    if _is_of_quick_retry(found, kind, written, access):
        return f"{path} was written again by a later attempt of this job's node."
    return None


def _sharing_constraint(found: FoundJob, kind: str) -> str | None:
    """Matches the other jobs of a cluster that write to the same file, where there may be any."""
    job, ad = found.job, bound_ad(found.ad)
    named, folder = text(ad, _ATTRIBUTES[kind]) or "", text(ad, "Iwd") or ""
    numbers = set(map(int, re.findall(r"[0-9]{1,12}", os.path.basename(named))))
    if (job.cluster_size or 1) == 1 or job.proc_id in numbers:
        return None
    others = f"ClusterId == {job.cluster_id} && ProcId != {job.proc_id}"
    in_folder = "" if is_absolute(named) else f" && {equals('Iwd', folder)}"
    return f"{others} && {equals(_ATTRIBUTES[kind], named)}{in_folder}"


def _is_shared(found: FoundJob, kind: str, access: OutputAccess) -> bool:
    try:
        return bool((others := _sharing_constraint(found, kind)) and access.any_job(others))
    except UserError:
        return True


def output_tail(found: FoundJob, kind: str, access: OutputAccess) -> OutputTail:
    """Reads a job's file. A running job's is fetched from its machine, unless it grows here."""
    job, ad = found.job, bound_ad(found.ad)
    named = text(ad, _ATTRIBUTES[kind])
    if not named or named.lower() in ("/dev/null", "nul"):
        line = "error" if kind == "stderr" else "output"
        return OutputTail(None, refusal=f"Its submit file has no `{line}` line.")
    path, lines = within(text(ad, "Iwd") or "", named), []
    try:
        page = access.read(kind, path)
        refusal, lines = _doubt_about_file(found, kind, page, path, access), _last_lines(page.text)
    except NotFound:
        refusal = f"{path} is not there."
    except UserError as error:
        refusal = str(error)
    is_shared = bool(lines) and not refusal and _is_shared(found, kind, access)
    if job.status == "running" and job.role == Role.WORK and (refusal or is_shared or not lines):
        try:
            return OutputTail(path, _last_lines(access.fetch(kind)), is_fetched=True)
        except UserError as error:
            refusal = str(error) if refusal or not lines else None
    if refusal:
        return OutputTail(path, refusal=refusal)
    shared = (
        "Other jobs of its cluster may write to this file too." if is_shared and lines else None
    )
    return OutputTail(path, lines, caution=shared)


@dataclass(frozen=True, kw_only=True)
class JobReport(JobStory):
    """A job's story, with why it waits and the end of its output."""

    job_id: str | None
    schedd: str | None
    status: str
    # None unless it is idle or held, or its machine has stopped reporting.
    why: WhyAnswer | None
    # None if it never started, or is another user's. Stdout is read only while it runs.
    stderr: OutputTail | None
    stdout: OutputTail | None


def job_report(story: JobStory, why: WhyAnswer | None, access: OutputAccess) -> JobReport:
    job, found = story.job, FoundJob(story.job, story.ad, story.as_of)
    has_output = job.last_started_at is not None and not story.hidden
    runs = has_output and job.status in ON_A_MACHINE
    return JobReport(
        **vars(replace(story, forecasts=why.forecasts) if why else story),
        job_id=job.job_id,
        schedd=job.schedd,
        status=job.status,
        why=why if why and why.verdict != "not_waiting" else None,
        stderr=output_tail(found, "stderr", access) if has_output else None,
        stdout=output_tail(found, "stdout", access) if runs else None,
    )
