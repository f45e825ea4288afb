"""Waste, as a page and as JSON."""

from fastapi import Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.jobs.waste import Resource, WasteReport, waste
from condorscope.web.context import Asking, Data, Since, Until
from condorscope.web.middleware.authentication import router
from condorscope.web.rendering import page

routes = router()


@routes.get("/api/v1/waste", summary="Who holds what they do not use")
def wasted(
    backend: Data,
    viewer: Asking,
    resource: Resource = "cores",
    owner: str | None = None,
    since: Since = None,
    until: Until = None,
) -> WasteReport:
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
    return page(request, "waste/waste.html", json_twin="/api/v1/waste", result=result, owner=owner)
