"""A job's logs, where they may be shown."""

from dataclasses import dataclass
from typing import Literal

from condorscope.analysis.jobs.found import FoundJob
from condorscope.collect.files.access_points import AccessPointFiles
from condorscope.collect.files.dag_runs import dag_place
from condorscope.model.ads.ad import text
from condorscope.model.errors import Forbidden, NotFound
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.files.log_pages import LogPage
from condorscope.sources.files.user_files import OwnFiles, within

LogKind = Literal["stdout", "stderr", "events", "dagman"]
_ATTRIBUTES = {"stdout": ("Out",), "stderr": ("Err",), "events": ("UserLog", "DAGManNodesLog")}


@dataclass(frozen=True)
class JobLog:
    """A page of one of a job's logs, with the paths of all of them."""

    global_job_id: str
    job_id: str | None
    in_queue: bool
    paths: dict[str, str]
    kind: str
    page: LogPage | None
    # Why there is no page.
    refusal: str | None
    # Why the page is not, or not only, the output of this job's latest attempt.
    caution: str | None = None
    # The GlobalJobId of the later attempt of its DAG node that has overwritten the file.
    overwritten_by: str | None = None


def log_paths(ad: dict[str, str]) -> dict[str, str]:
    """The path of each log that a job's ad names, by kind of log."""
    job, paths = bound_ad(ad), {}
    for kind, attributes in _ATTRIBUTES.items():
        named = next(filter(None, (text(job, name) for name in attributes)), None)
        if named and named.lower() not in ("/dev/null", "nul"):
            paths[kind] = within(text(job, "Iwd") or "", named)
    if job.get("JobUniverse") == 7 and (place := dag_place(OwnFiles(), ad)):
        paths = {"dagman": place.path + ".dagman.out", **paths}
    return paths


def job_log(
    files: AccessPointFiles,
    found: FoundJob,
    kind: LogKind | None,
    end: int | None,
    find: str | None,
) -> JobLog:
    """A page of one of a job's logs, or the reason why that log cannot be shown."""
    found.require_whole()
    job, paths, page, refusal = found.job, log_paths(found.ad), None, None
    chosen: str = kind or next(iter(paths), "stdout")
    try:
        if chosen not in paths:
            raise NotFound("This job has no such file: its submit file names none.")
        page = files.log_page(job, paths[chosen], end, find)
    except (Forbidden, NotFound) as error:
        refusal = str(error)
    return JobLog(
        job.global_job_id, job.job_id, found.as_of is not None, paths, chosen, page, refusal
    )
