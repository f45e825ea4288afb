"""A job's logs, where they may be shown."""

from dataclasses import dataclass
from typing import Literal

from condorscope.analysis.backend import Backend
from condorscope.analysis.jobs.story import find_job
from condorscope.analysis.workflows.from_files import dag_place
from condorscope.auth.viewer import Viewer
from condorscope.model.ads.ad import text
from condorscope.model.agent_protocol import LogQuestion
from condorscope.model.errors import Forbidden, NotFound
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.files.log_pages import LogPage, read_log
from condorscope.sources.files.user_files import OwnFiles, within

LogKind = Literal["stdout", "stderr", "events", "dagman"]
_ATTRIBUTES = {"stdout": ("Out",), "stderr": ("Err",), "events": ("UserLog", "DAGManNodesLog")}


@dataclass(frozen=True)
class JobLog:
    global_job_id: str
    job_id: str | None
    in_queue: bool
    paths: dict[str, str]
    kind: str
    page: LogPage | None
    # Why there is no page.
    refusal: str | None


def log_paths(ad: dict[str, str]) -> dict[str, str]:
    job, paths = bound_ad(ad), {}
    for kind, attributes in _ATTRIBUTES.items():
        named = next(filter(None, (text(job, name) for name in attributes)), None)
        if named and named.lower() not in ("/dev/null", "nul"):
            paths[kind] = within(text(job, "Iwd") or "", named)
    if job.get("JobUniverse") == 7 and (place := dag_place(OwnFiles(), ad)):
        paths = {"dagman": place.path + ".dagman.out", **paths}
    return paths


def job_log(
    backend: Backend,
    viewer: Viewer,
    key: str,
    kind: LogKind | None,
    end: int | None,
    find: str | None,
) -> JobLog:
    found = find_job(backend, viewer, key)
    found.require_whole()
    paths, page, refusal = log_paths(found.ad), None, None
    chosen: str = kind or next(iter(paths), "stdout")
    try:
        if chosen not in paths:
            raise NotFound("This job has no such file: its submit file names none.")
        files, schedd = backend.files_of(found.job.owner), found.job.schedd or ""
        if backend.has_agent(schedd):
            page = backend.ask_agent(
                LogQuestion(schedd, files.owner, paths[chosen], end, find), LogPage
            )
        else:
            page = backend.workers.for_viewer(
                read_log, files, paths[chosen], end, find, deadline=backend.settings.search.seconds
            )
    except (Forbidden, NotFound) as error:
        refusal = str(error)
    return JobLog(key, found.job.job_id, found.as_of is not None, paths, chosen, page, refusal)
