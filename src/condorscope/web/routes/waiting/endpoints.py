"""Why one job waits, and all waiting jobs by cause, as pages and as JSON."""

from fastapi import Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.jobs.story import find_job, resolved_key
from condorscope.analysis.why.answer import WhyAnswer
from condorscope.analysis.why.served import WaitingJobs, stuck_jobs
from condorscope.analysis.workflows.why import why_with_workflow
from condorscope.web.context import Asking, Data
from condorscope.web.middleware.authentication import router
from condorscope.web.rendering import page

routes = router()


@routes.get("/api/v1/why/{key:path}", summary="Why a job is not running")
def why_job(
    backend: Data, viewer: Asking, key: str, schedd: str | None = None, node: str | None = None
) -> WhyAnswer:
    found = find_job(backend, viewer, resolved_key(backend, viewer, key, schedd))
    return why_with_workflow(backend, viewer, found, node)


@routes.get("/api/v1/waiting", summary="Idle and held jobs by cause, and why cores are free")
def waiting(backend: Data, viewer: Asking, pool: str | None = None) -> WaitingJobs:
    return stuck_jobs(backend, viewer, pool)


@routes.get("/waiting", include_in_schema=False)
def waiting_page(
    request: Request, backend: Data, viewer: Asking, pool: str | None = None
) -> HTMLResponse:
    stuck = stuck_jobs(backend, viewer, pool)
    return page(request, "waiting/waiting.html", json_twin="/api/v1/waiting", stuck=stuck)
