"""The last line of a failed job's stderr, where the file is surely that job's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from condorscope.analysis.batches.inputs import BatchInputs
from condorscope.model.errors import NotFound, UserError
from condorscope.model.tables import Row
from condorscope.sources.classad.expressions import equals
from condorscope.sources.files.user_files import is_absolute, within

_ATTRIBUTES = ("Err", "Iwd")
_WRITER_ATTRIBUTES = (
    "Err",
    "Iwd",
    "ClusterId",
    "JobStatus",
    "JobCurrentStartDate",
    "EnteredCurrentStatus",
)
_LONGEST_LINE = 300
# An ad's times are whole seconds, and a file server has its own clock.
_SLACK_SECONDS = 3
_RUNNING = (2, 6, 7)
Values = Mapping[str, Any]


@dataclass(frozen=True)
class StderrLine:
    """The last line that a job wrote to stderr, or else why it is not shown."""

    path: str | None
    line: str | None
    refusal: str | None


def _path(ad: Values) -> str | None:
    named = ad["Err"]
    if not isinstance(named, str) or named.lower() in ("", "/dev/null", "nul"):
        return None
    return within(str(ad["Iwd"] or ""), named)


def _same_file(ad: Values) -> str:
    name = equals("Err", ad["Err"])
    return name if is_absolute(ad["Err"]) else f"{name} && {equals('Iwd', str(ad['Iwd'] or ''))}"


def _last_run(job: Row) -> tuple[float, float]:
    """When a job's last attempt began and ended. A held job may be removed long after that."""
    start, end = job["last_started_at"], job["finished_at"] or job["status_since"] or 0
    if job["last_wall_seconds"] is not None and job["status"] != "completed":
        end = min(end, start + job["last_wall_seconds"])
    return start, end


def _writes_too(job: Row, other: Values) -> bool:
    """Whether another job with the same stderr is of the same cluster, or ran at the same time."""
    start, end = _last_run(job)
    began, left = other["JobCurrentStartDate"], other["EnteredCurrentStatus"]
    if not isinstance(began, (int, float)) or not isinstance(left, (int, float)):
        return False
    overlaps = began <= end + _SLACK_SECONDS and (other["JobStatus"] in _RUNNING or left >= start)
    return overlaps or other["ClusterId"] == job["cluster_id"]


def _read_line(inputs: BatchInputs, job: Row, path: str) -> StderrLine:
    try:
        page = inputs.file_page(job["owner"], path)
    except NotFound:
        return StderrLine(path, None, f"{path} is not there.")
    except UserError as error:
        return StderrLine(path, None, str(error))
    start, end = _last_run(job)
    lines = [line.strip() for line in page.text.splitlines() if line.strip()]
    if page.modified_at is None:
        refusal = "The access point's agent is too old to say when the file was written."
    elif page.modified_at > end + _SLACK_SECONDS:
        refusal = f"{path} was written again after this job ended."
    elif page.modified_at < start - (_SLACK_SECONDS if job["status"] == "completed" else 0):
        refusal = f"{path} is older than this job's last attempt."
    elif not lines:
        refusal = f"{path} is empty."
    else:
        cut = "\N{HORIZONTAL ELLIPSIS}" * (len(lines[-1]) > _LONGEST_LINE)
        return StderrLine(path, lines[-1][:_LONGEST_LINE] + cut, None)
    return StderrLine(path, None, refusal)


def _lines(inputs: BatchInputs, jobs: Sequence[Row]) -> dict[str, StderrLine]:
    ads, found = inputs.ads_of(jobs, _ATTRIBUTES), {}
    for job in jobs:
        if (ad := ads.get(key := job["global_job_id"])) is None:
            found[key] = StderrLine(None, None, "Its ad is no longer on record.")
        elif (path := _path(ad)) is None:
            found[key] = StderrLine(None, None, "Its submit file has no `error` line.")
        else:
            found[key] = _read_line(inputs, job, path)
    readable = [job for job in jobs if found[job["global_job_id"]].line]
    for owner in {job["owner"] for job in readable}:
        own = [job for job in readable if job["owner"] == owner]
        files = " || ".join(sorted({f"({_same_file(ads[job['global_job_id']])})" for job in own}))
        constraint = f"{equals('Owner', owner)} && JobCurrentStartDate > 0 && ({files})"
        writers = inputs.ads_meeting(owner, constraint, _WRITER_ATTRIBUTES)
        for job in own:
            path = found[key := job["global_job_id"]].path
            others = (ad for k, ad in writers.items() if k != key and _path(ad) == path)
            if any(_writes_too(job, other) for other in others):
                found[key] = StderrLine(
                    path,
                    None,
                    f"Several jobs write to {path}. Put `$(Cluster).$(Process)` into its name.",
                )
    return found


def last_stderr_lines(inputs: BatchInputs, jobs: Sequence[Row]) -> dict[str, StderrLine]:
    """By GlobalJobId, the last line of stderr of each of a few jobs that have ended or are held."""
    ran = [job for job in jobs if job["last_started_at"] and job["owner"]]
    found = {job["global_job_id"]: StderrLine(None, None, "It never started.") for job in jobs}
    try:
        return found | _lines(inputs, ran)
    except UserError as error:
        return found | {job["global_job_id"]: StderrLine(None, None, str(error)) for job in ran}
