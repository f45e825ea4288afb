"""The GPUs, as a page and as JSON."""

from typing import Annotated

from fastapi import Query, Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.gpus.listing import GpuList, list_gpus
from condorscope.web.context import (
    Offset,
    TheSettings,
    TheSnapshot,
    TheViewer,
    Values,
)
from condorscope.web.rendering import page
from condorscope.web.routing import router

routes = router()
_PER_PAGE = 200


@routes.get("/api/v1/gpus", summary="Each physical card, with its jobs and its reading")
def gpus(
    snapshot: TheSnapshot,
    settings: TheSettings,
    viewer: TheViewer,
    state: Values,
    pool: str | None = None,
    name: Annotated[str | None, Query(description="Part of a machine, card or owner.")] = None,
    limit: Annotated[int, Query(ge=0, le=100_000)] = _PER_PAGE,
    offset: Offset = 0,
) -> GpuList:
    rows = range(offset, offset + limit)
    return list_gpus(snapshot, settings.hosts, viewer, pool, name, state, rows)


@routes.get("/gpus", include_in_schema=False)
def gpus_page(
    request: Request,
    snapshot: TheSnapshot,
    settings: TheSettings,
    viewer: TheViewer,
    state: Values,
    pool: str | None = None,
    name: str | None = None,
    offset: Offset = 0,
) -> HTMLResponse:
    return page(
        request,
        "gpus/gpus.html",
        json_twin="/api/v1/gpus",
        result=gpus(snapshot, settings, viewer, state, pool, name, _PER_PAGE, offset),
        pools=[known.name for known in snapshot.pools],
        offset=offset,
        page_size=_PER_PAGE,
    )
