"""Waiting jobs, fair share and waste, as pages and as JSON."""

from fastapi import Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.fair_share import FairShare, fair_share
from condorscope.analysis.job_story import find_job, resolved_key
from condorscope.analysis.waste import Resource, Waste, waste
from condorscope.analysis.why.answer import Why
from condorscope.analysis.why.served import Stuck, stuck_jobs
from condorscope.analysis.workflows.why import why_with_workflow
from condorscope.web.context import Asking, Data, Since, Until
from condorscope.web.gate import router
from condorscope.web.rendering import page

routes = router()


@routes.get("/api/v1/why/{key:path}", summary="Why a job is not running")
def why_job(
    backend: Data, viewer: Asking, key: str, schedd: str | None = None, node: str | None = None
) -> Why:
    found = find_job(backend, viewer, resolved_key(backend, viewer, key, schedd))
    return why_with_workflow(backend, viewer, found, node)


@routes.get("/api/v1/waiting", summary="Idle and held jobs by cause, and why cores are free")
def waiting(backend: Data, viewer: Asking, pool: str | None = None) -> Stuck:
    return stuck_jobs(backend, viewer, pool)


@routes.get("/waiting", include_in_schema=False)
def waiting_page(
    request: Request, backend: Data, viewer: Asking, pool: str | None = None
) -> HTMLResponse:
    stuck = stuck_jobs(backend, viewer, pool)
    return page(request, "waiting.html", json_twin="/api/v1/waiting", stuck=stuck)


@routes.get("/api/v1/shares", summary="Priorities, quotas, demand and concurrency limits")
def shares(
    backend: Data,
    viewer: Asking,
    pool: str | None = None,
    name: str | None = None,
    since: Since = None,
    until: Until = None,
) -> FairShare:
    return fair_share(backend, viewer, pool, name, since, until)


@routes.get("/shares", include_in_schema=False)
def shares_page(
    request: Request,
    backend: Data,
    viewer: Asking,
    pool: str | None = None,
    name: str | None = None,
    since: Since = None,
    until: Until = None,
) -> HTMLResponse:
    result = fair_share(backend, viewer, pool, name, since, until)
    return page(request, "shares.html", json_twin="/api/v1/shares", result=result, name=name)


@routes.get("/api/v1/waste", summary="Who holds what they do not use")
def wasted(
    backend: Data,
    viewer: Asking,
    resource: Resource = "cores",
    owner: str | None = None,
    since: Since = None,
    until: Until = None,
) -> Waste:
    return waste(backend, viewer, resource, owner, since, until)


@routes.get("/waste", include_in_schema=False)
def waste_page(
    request: Request,
    backend: Data,
    viewer: Asking,
    resource: Resource = "cores",
    owner: str | None = None,
    since: Since = None,
    until: Until = None,
) -> HTMLResponse:
    result = waste(backend, viewer, resource, owner, since, until)
    return page(request, "waste.html", json_twin="/api/v1/waste", result=result, owner=owner)
