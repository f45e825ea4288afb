"""The problem log and one problem, as pages and as JSON."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query, Request
from fastapi.responses import HTMLResponse

from condorscope.auth import policy
from condorscope.model.errors import StoreError
from condorscope.problems.grouping import grouped
from condorscope.problems.listing import MOST_ROWS, ProblemDetail, ProblemList
from condorscope.problems.timeline import lanes, unrecorded
from condorscope.web import links
from condorscope.web.context import (
    Offset,
    Since,
    TheDispatcher,
    TheSettings,
    TheSnapshot,
    TheStore,
    TheViewer,
    Until,
)
from condorscope.web.rendering import page
from condorscope.web.routes.problems.parameters import TheProblemReader, WantedProblems
from condorscope.web.routing import router

routes = router()
_PER_PAGE = 100


@routes.get("/api/v1/problems", summary="The problems that were open in a range, or are now")
def problems(
    reader: TheProblemReader,
    wanted: WantedProblems,
    since: Since = None,
    until: Until = None,
    only_open: Annotated[bool, Query(description="In place of a range.")] = False,
    limit: Annotated[int, Query(ge=0, le=MOST_ROWS)] = 1000,
    offset: Offset = 0,
) -> ProblemList:
    period = None if only_open else reader.range_of(since, until)
    return reader.listing(wanted, period, range(offset, offset + limit))


@routes.get("/problems", include_in_schema=False)
def problems_page(
    request: Request,
    reader: TheProblemReader,
    wanted: WantedProblems,
    snapshot: TheSnapshot,
    store: TheStore,
    settings: TheSettings,
    dispatcher: TheDispatcher,
    viewer: TheViewer,
    since: Since = None,
    until: Until = None,
    offset: Offset = 0,
) -> HTMLResponse:
    period = reader.range_of(since, until)
    in_range = reader.within(*period, wanted)
    present = reader.listing(wanted, None, range(10**9))
    ended = grouped((entry for entry in in_range if entry.until), reader.rules, by_start=True)
    gaps = []
    # The open problems are shown without the store too.
    with suppress(StoreError):
        gaps = unrecorded(store.trends, period, wanted.pool or None, settings.trend_step)
    return page(
        request,
        "problems/problems.html",
        json_twin="/api/v1/problems",
        present=present,
        open_groups=grouped(present.problems, reader.rules, by_start=False),
        period=period,
        lanes=lanes(in_range, period),
        gaps=gaps,
        ended=ended[offset : offset + _PER_PAGE],
        ended_found=len(ended),
        offset=offset,
        page_size=_PER_PAGE,
        addresses=dispatcher.states() if policy.manages_problems(viewer) else None,
        rules=sorted(reader.rules),
        pools=[pool.name for pool in snapshot.pools],
    )


@routes.get("/api/v1/problems/{problem_id}", summary="One problem, with its runbook")
def problem(reader: TheProblemReader, problem_id: str) -> ProblemDetail:
    return reader.detail(problem_id)


@routes.get("/problems/{problem_id}", include_in_schema=False)
def problem_page(request: Request, reader: TheProblemReader, problem_id: str) -> HTMLResponse:
    twin = f"/api/v1{links.problem(problem_id)}"
    return page(request, "problems/problem.html", json_twin=twin, detail=reader.detail(problem_id))
