"""Why one job waits, and all waiting jobs by cause, as pages and as JSON."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.why.answer import WhyAnswer
from condorscope.analysis.why.waiting_jobs import WaitingJobs, shown_waiting_jobs
from condorscope.analysis.workflows.why import why_of_job
from condorscope.web.context import (
    TheExplainer,
    TheJobs,
    TheViewer,
    TheWaitingJobs,
    TheWorkflowForecasts,
    TheWorkflows,
)
from condorscope.web.rendering import page
from condorscope.web.routing import router

routes = router()


@routes.get("/api/v1/why/{key:path}", summary="Why a job, or a cluster, is not running")
def why_job(
    explainer: TheExplainer,
    sources: TheWorkflows,
    forecasts: TheWorkflowForecasts,
    viewer: TheViewer,
    key: str,
    schedd: str | None = None,
    node: str | None = None,
) -> WhyAnswer:
    return why_of_job(explainer, sources, viewer, key, schedd, node, forecasts.of)


@routes.get("/api/v1/waiting", summary="Idle and held jobs by cause, and why cores are free")
def waiting(
    jobs: TheJobs, answers: TheWaitingJobs, viewer: TheViewer, pool: str | None = None
) -> WaitingJobs:
    return shown_waiting_jobs(viewer, answers.get(jobs, pool))


@routes.get("/waiting", include_in_schema=False)
def waiting_page(request: Request, stuck: Annotated[WaitingJobs, Depends(waiting)]) -> HTMLResponse:
    return page(request, "waiting/waiting.html", json_twin="/api/v1/waiting", stuck=stuck)
