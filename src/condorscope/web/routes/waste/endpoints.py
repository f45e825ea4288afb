"""Waste, as a page and as JSON."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.jobs.waste import Resource, WasteReport, waste_report
from condorscope.web.context import Since, TheJobs, TheSettings, TheViewer, Until
from condorscope.web.rendering import page
from condorscope.web.routing import router

routes = router()


@routes.get("/api/v1/waste", summary="Who holds what they do not use")
def wasted(
    jobs: TheJobs,
    settings: TheSettings,
    viewer: TheViewer,
    resource: Resource = "cores",
    owner: str | None = None,
    since: Since = None,
    until: Until = None,
) -> WasteReport:
    return waste_report(jobs, settings.mosaic.young, viewer, resource, owner, since, until)


@routes.get("/waste", include_in_schema=False)
def waste_page(
    request: Request, result: Annotated[WasteReport, Depends(wasted)], owner: str | None = None
) -> HTMLResponse:
    return page(request, "waste/waste.html", json_twin="/api/v1/waste", result=result, owner=owner)
