"""Failures, as a page, as JSON and as CSV."""

from dataclasses import replace
from itertools import islice
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from condorscope.analysis.failures.evidence import FailureInputs
from condorscope.analysis.failures.groups import EXPORT_HEADER
from condorscope.analysis.failures.rates import DIMENSIONS
from condorscope.analysis.failures.report import FailureReport, group_members, report_failures
from condorscope.analysis.machines.host_series import chosen_series
from condorscope.outputs.exports import csv_lines
from condorscope.web.context import (
    Since,
    TheJobs,
    TheSettings,
    TheStore,
    TheViewer,
    TheWorkers,
    Until,
)
from condorscope.web.rendering import page
from condorscope.web.routing import as_file, router

_LINES_IN_A_PIECE = 5000

routes = router()


async def _inputs(jobs: TheJobs, store: TheStore, workers: TheWorkers) -> FailureInputs:
    return FailureInputs(jobs, store.machines, store.workflows, workers)


Inputs = Annotated[FailureInputs, Depends(_inputs)]


@routes.get("/api/v1/failures", summary="Failure rates, groups, incidents and black holes")
def failure_report(
    inputs: Inputs,
    settings: TheSettings,
    viewer: TheViewer,
    since: Since = None,
    until: Until = None,
    by: str = "owner",
    owner: str | None = None,
) -> FailureReport:
    found = report_failures(inputs, viewer, since, until, by, owner)
    return replace(found, series=chosen_series(settings.hosts, found.chart))


@routes.get(
    "/api/v1/failures.csv",
    summary="The jobs and nodes of one group of failures",
    **as_file("text/csv"),
)
def failure_export(
    inputs: Inputs,
    viewer: TheViewer,
    group: str = "",
    since: Since = None,
    until: Until = None,
    owner: str | None = None,
) -> Response:
    rows = group_members(inputs, viewer, group, since, until, owner)
    headers = {"Content-Disposition": 'attachment; filename="failures.csv"'}
    lines = csv_lines(EXPORT_HEADER, rows)
    # Each piece of a stream costs a change of threads.
    pieces = iter(lambda: "".join(islice(lines, _LINES_IN_A_PIECE)), "")
    return StreamingResponse(pieces, media_type="text/csv", headers=headers)


@routes.get("/failures", include_in_schema=False)
def failures_page(
    request: Request, result: Annotated[FailureReport, Depends(failure_report)], by: str = "owner"
) -> HTMLResponse:
    return page(
        request,
        "failures/failures.html",
        json_twin="/api/v1/failures",
        result=result,
        by=by,
        dimensions=list(DIMENSIONS),
    )
