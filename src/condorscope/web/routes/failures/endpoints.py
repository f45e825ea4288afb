"""Failures, as a page, as JSON and as CSV."""

from dataclasses import replace

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from condorscope.analysis.failures.report import (
    DIMENSIONS,
    EXPORT_HEADER,
    FailureReport,
    failures,
    group_members,
)
from condorscope.analysis.machines.host_series import chosen_series
from condorscope.outputs.exports import csv_lines
from condorscope.web.context import Asking, Data, Since, Until
from condorscope.web.middleware.authentication import as_file, router
from condorscope.web.rendering import page

routes = router()


@routes.get("/api/v1/failures", summary="Failure rates, groups, incidents and black holes")
def failure_report(
    backend: Data,
    viewer: Asking,
    since: Since = None,
    until: Until = None,
    by: str = "owner",
    owner: str | None = None,
) -> FailureReport:
    found = failures(backend, viewer, since, until, by, owner)
    return replace(found, series=chosen_series(backend.settings.hosts, found.chart))


@routes.get(
    "/api/v1/failures.csv",
    summary="The jobs and nodes of one group of failures",
    **as_file("text/csv"),
)
def failure_export(
    backend: Data, viewer: Asking, group: str = "", since: Since = None, until: Until = None
) -> Response:
    rows = group_members(backend, viewer, group, since, until)
    headers = {"Content-Disposition": 'attachment; filename="failures.csv"'}
    return Response("".join(csv_lines(EXPORT_HEADER, rows)), media_type="text/csv", headers=headers)


@routes.get("/failures", include_in_schema=False)
def failures_page(
    request: Request,
    backend: Data,
    viewer: Asking,
    since: Since = None,
    until: Until = None,
    by: str = "owner",
    owner: str | None = None,
) -> HTMLResponse:
    result = failure_report(backend, viewer, since, until, by, owner)
    return page(
        request,
        "failures/failures.html",
        json_twin="/api/v1/failures",
        result=result,
        by=by,
        dimensions=list(DIMENSIONS),
    )
