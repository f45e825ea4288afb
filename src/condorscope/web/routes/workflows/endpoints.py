"""Workflows and logs, as pages and as JSON."""

from typing import Annotated, Literal

from fastapi import Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from condorscope.analysis.batches.items import FailedItems
from condorscope.analysis.batches.report import BATCH_FIELDS, cluster_items
from condorscope.analysis.batches.server_inputs import ServerInputs
from condorscope.analysis.forecasts import evidence
from condorscope.analysis.jobs.finding import find_job
from condorscope.analysis.jobs.log_origin import with_origin
from condorscope.analysis.jobs.logs import JobLog, LogKind, job_log
from condorscope.analysis.status.of_workflow import with_idle_troubles
from condorscope.analysis.workflows.detail import WorkflowDetail, workflow_detail
from condorscope.analysis.workflows.listing import WorkflowList, list_workflows
from condorscope.analysis.workflows.node_story import NodeStory
from condorscope.analysis.workflows.reading import WorkflowReader
from condorscope.outputs.exports import compact_json
from condorscope.outputs.workflow_drawing import graph_drawing, grid_data, nested
from condorscope.runtime.memory import without_collection
from condorscope.web import links
from condorscope.web.context import (
    Offset,
    Since,
    TheAccounts,
    TheCurves,
    TheFiles,
    TheJobs,
    TheUnmatched,
    TheViewer,
    TheWorkflowForecasts,
    TheWorkflows,
    Until,
)
from condorscope.web.rendering import page
from condorscope.web.routing import router

routes = router()
_PER_PAGE = 50
_DETAIL_FIELDS = (*BATCH_FIELDS, *evidence.FIELDS)
End = Annotated[int | None, Query(ge=0, lt=2**62, description="A byte offset; by default the end.")]
Find = Annotated[str | None, Query(max_length=500, description="Text, in any letter case.")]


@routes.get("/api/v1/workflows", summary="DAGs, batches and clusters, with their progress")
def workflows(
    jobs: TheJobs,
    viewer: TheViewer,
    unmatched: TheUnmatched,
    forecasts: TheWorkflowForecasts,
    name: str | None = None,
    owner: str | None = None,
    kind: Literal["dag", "batch", "cluster", "run"] | None = None,
    status: str | None = None,
    state: str | None = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, Query(ge=0, le=10_000)] = _PER_PAGE,
    offset: Offset = 0,
) -> WorkflowList:
    filters = {"name": name, "owner": owner, "kind": kind, "status": status, "state": state}
    rows = range(offset, offset + limit)
    found = list_workflows(jobs, viewer, filters, since, until, rows, unmatched)
    return forecasts.added_to_list(found)


@routes.get("/workflows", include_in_schema=False)
def workflows_page(
    request: Request,
    jobs: TheJobs,
    viewer: TheViewer,
    unmatched: TheUnmatched,
    forecasts: TheWorkflowForecasts,
    name: str | None = None,
    owner: str | None = None,
    kind: Literal["dag", "batch", "cluster", "run"] | None = None,
    status: str | None = None,
    state: str | None = None,
    since: Since = None,
    until: Until = None,
    offset: Offset = 0,
) -> HTMLResponse:
    result = workflows(
        jobs,
        viewer,
        unmatched,
        forecasts,
        name,
        owner,
        kind,
        status,
        state,
        since,
        until,
        _PER_PAGE,
        offset,
    )
    values = {"result": result, "offset": offset, "page_size": _PER_PAGE}
    return page(request, "workflows/workflows.html", 200, "/api/v1/workflows", **values)


@routes.get(
    "/api/v1/workflows/{schedd}/{key:path}",
    response_model=WorkflowDetail | NodeStory | FailedItems,
    summary="One workflow, one `node` of it, or the `failed_items` of one of its clusters",
)
def workflow(
    sources: TheWorkflows,
    jobs: TheJobs,
    files: TheFiles,
    unmatched: TheUnmatched,
    forecasts: TheWorkflowForecasts,
    curves: TheCurves,
    viewer: TheViewer,
    schedd: str,
    key: str,
    node: str | None = None,
    failed_items: Annotated[int | None, Query(ge=0, description="A cluster's id.")] = None,
) -> Response:
    found: WorkflowDetail | NodeStory | FailedItems
    opened = WorkflowReader(sources, viewer, schedd, key, () if node else _DETAIL_FIELDS)
    if node:
        found = opened.node(node)
    elif failed_items is not None:
        rows = opened.jobs(BATCH_FIELDS)
        found = cluster_items(ServerInputs(jobs, files, schedd), rows, failed_items)
    else:
        detail = workflow_detail(opened, jobs, files, viewer, unmatched, curves)
        found = forecasts.added_to_detail(with_idle_troubles(detail, opened, jobs), opened)
    return Response(compact_json(found), media_type="application/json")


@routes.get("/workflows/{schedd}/{key:path}", include_in_schema=False)
def workflow_page(
    request: Request,
    sources: TheWorkflows,
    jobs: TheJobs,
    files: TheFiles,
    accounts: TheAccounts,
    unmatched: TheUnmatched,
    forecasts: TheWorkflowForecasts,
    curves: TheCurves,
    viewer: TheViewer,
    schedd: str,
    key: str,
    node: str | None = None,
    sub: str = "",
) -> Response:
    twin = f"/api/v1{links.workflow(key, schedd)}"
    opened = WorkflowReader(sources, viewer, schedd, key, () if node else _DETAIL_FIELDS)
    if node:
        story = opened.node(node)
        if not key.startswith("dag:"):
            return RedirectResponse(links.job_by_id(story.name, schedd))
        return page(
            request,
            "workflows/node.html",
            json_twin=twin,
            story=story,
            schedd=schedd,
            key=key,
            node=node,
        )
    with without_collection():
        detail = workflow_detail(opened, jobs, files, viewer, unmatched, curves)
        detail = forecasts.added_to_detail(with_idle_troubles(detail, opened, jobs), opened)
    shown = nested(detail.workflow, sub)
    return page(
        request,
        "workflows/workflow.html",
        json_twin=twin,
        detail=detail,
        workflow=shown,
        prefix=f"{sub}/" if sub else "",
        readers=accounts.readers_of(schedd, detail.owner, key),
        known_readers=accounts.known_readers(),
        inner=[node for node in shown.nodes if node.subdag],
        grid=grid_data(shown),
        drawing=graph_drawing(shown),
    )


@routes.get("/api/v1/logs/{key:path}", summary="A page of a job's log, or a search of it")
def log(
    jobs: TheJobs,
    files: TheFiles,
    viewer: TheViewer,
    key: str,
    file: LogKind | None = None,
    end: End = None,
    find: Find = None,
    schedd: str | None = None,
) -> JobLog:
    found = find_job(jobs, viewer, key, schedd)
    return with_origin(jobs, viewer, found, job_log(files, found, file, end, find))


@routes.get("/logs/{key:path}", include_in_schema=False)
def log_page(
    request: Request,
    found: Annotated[JobLog, Depends(log)],
    key: str,
    end: End = None,
    find: Find = None,
) -> HTMLResponse:
    return page(
        request,
        "workflows/log.html",
        json_twin=f"/api/v1{links.logs(key)}",
        log=found,
        end=end,
        find=find,
    )
