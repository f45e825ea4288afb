"""The overview and its trends, as a page and as JSON."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.pool.capacity import SLOT_STATES
from condorscope.analysis.pool.overview import Overview, narrow_to_pool, overview
from condorscope.analysis.pool.trends import Trends, pool_trends
from condorscope.auth import policy
from condorscope.collect.freshness import clock
from condorscope.model.errors import Unavailable
from condorscope.problems.attention import attention
from condorscope.problems.listing import ProblemFilter
from condorscope.web.context import (
    Since,
    TheRules,
    TheSnapshot,
    TheStore,
    TheViewer,
    Until,
)
from condorscope.web.rendering import page
from condorscope.web.routes.problems.parameters import TheProblemReader
from condorscope.web.routing import router

routes = router()
_USERS_SHOWN = 20


@routes.get("/api/v1/status", summary="Jobs, slots, daemons and the state of each source")
def status(
    snapshot: TheSnapshot,
    rules: TheRules,
    viewer: TheViewer,
    pool: str | None = None,
) -> Overview:
    now = clock()
    inputs = replace(rules.inputs(), snapshot=narrow_to_pool(snapshot, pool), viewer=viewer)
    found = attention(rules.outcomes(inputs), inputs)
    return replace(overview(snapshot, now, viewer, pool), attention=found)


@routes.get("/api/v1/trends", summary="Jobs, capacity, allocation and use over time")
def trend_charts(
    store: TheStore,
    viewer: TheViewer,
    since: Since = None,
    until: Until = None,
    pool: str | None = None,
    owner: str | None = None,
    site: str | None = None,
) -> Trends:
    return pool_trends(store.trends, viewer, since, until, pool, owner, site)


@routes.get("/", include_in_schema=False)
def overview_page(
    request: Request,
    present: Annotated[Overview, Depends(status)],
    store: TheStore,
    viewer: TheViewer,
    problems: TheProblemReader,
    pool: str | None = None,
    users: Literal["all", "top"] = "top",
    since: Since = None,
    until: Until = None,
) -> HTMLResponse:
    charts = marks = None
    # The present is shown without the store too, under a notice that says what is wrong with it.
    with suppress(Unavailable):
        charts = pool_trends(store.trends, viewer, since, until, pool)
    if charts and policy.may_open(viewer, "/problems"):
        in_range = problems.within(*problems.range_of(since, until), ProblemFilter(pool=pool))
        marks = problems.marks(in_range, charts.charts["jobs"])
    return page(
        request,
        "overview/overview.html",
        json_twin="/api/v1/status",
        overview=present,
        trends=charts,
        marks=marks,
        slot_states=SLOT_STATES,
        users_shown=None if users == "all" else _USERS_SHOWN,
    )
