"""The overview, as a page and as JSON."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.capacity import SLOT_STATES
from condorscope.analysis.overview import Overview, overview
from condorscope.collect.freshness import clock
from condorscope.web.context import Asking, Running
from condorscope.web.rendering import page

routes = APIRouter()
_USERS_SHOWN = 20


@routes.get("/api/v1/status", summary="Jobs, slots, daemons and the state of each source")
def status(services: Running, viewer: Asking, pool: str | None = None) -> Overview:
    return overview(services.snapshot(), clock(), viewer, pool)


@routes.get("/", include_in_schema=False)
def overview_page(
    request: Request,
    services: Running,
    viewer: Asking,
    pool: str | None = None,
    users: Literal["all", "top"] = "top",
) -> HTMLResponse:
    return page(
        request,
        "overview.html",
        json_twin="/api/v1/status",
        overview=status(services, viewer, pool),
        slot_states=SLOT_STATES,
        users_shown=None if users == "all" else _USERS_SHOWN,
    )
