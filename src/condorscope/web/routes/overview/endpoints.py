"""The overview and its trends, as a page and as JSON."""

from contextlib import suppress
from dataclasses import replace
from typing import Literal

from fastapi import Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.pool.attention import attention
from condorscope.analysis.pool.capacity import SLOT_STATES
from condorscope.analysis.pool.overview import Overview, narrowed, overview
from condorscope.analysis.pool.trends import Trends, trends
from condorscope.collect.freshness import clock
from condorscope.model.errors import Unavailable
from condorscope.web.context import Asking, Data, Running, Since, Until
from condorscope.web.middleware.authentication import router
from condorscope.web.rendering import page

routes = router()
_USERS_SHOWN = 20


@routes.get("/api/v1/status", summary="Jobs, slots, daemons and the state of each source")
def status(services: Running, viewer: Asking, pool: str | None = None) -> Overview:
    snapshot, now, settings = services.backend.snapshot(), clock(), services.backend.settings
    holes = services.exposition.black_holes() or ()
    found = attention(narrowed(snapshot, pool), now, viewer, settings, holes)
    return replace(overview(snapshot, now, viewer, pool), attention=found)


@routes.get("/api/v1/trends", summary="Jobs, capacity, allocation and use over time")
def trend_charts(
    backend: Data,
    viewer: Asking,
    since: Since = None,
    until: Until = None,
    pool: str | None = None,
    owner: str | None = None,
    site: str | None = None,
) -> Trends:
    return trends(backend, viewer, since, until, pool, owner, site)


@routes.get("/", include_in_schema=False)
def overview_page(
    request: Request,
    services: Running,
    backend: Data,
    viewer: Asking,
    pool: str | None = None,
    users: Literal["all", "top"] = "top",
    since: Since = None,
    until: Until = None,
) -> HTMLResponse:
    charts = None
    # The present is shown without the store too, under a notice that says what is wrong with it.
    with suppress(Unavailable):
        charts = trends(backend, viewer, since, until, pool)
    return page(
        request,
        "overview/overview.html",
        json_twin="/api/v1/status",
        overview=status(services, viewer, pool),
        trends=charts,
        slot_states=SLOT_STATES,
        users_shown=None if users == "all" else _USERS_SHOWN,
    )
