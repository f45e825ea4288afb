"""The mosaic, the list of machines and one machine, as pages and as JSON."""

from typing import Annotated

from fastapi import Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from condorscope.analysis.machines.core_blocks import CoreBlock
from condorscope.analysis.machines.listing import (
    MachineDetail,
    MachineList,
    list_machines,
    machine_blocks,
    machine_detail,
)
from condorscope.analysis.machines.mosaic import Mosaic, MosaicView, mosaic
from condorscope.model.errors import UsageError
from condorscope.outputs.exports import compact_json
from condorscope.outputs.job_columns import chosen_columns
from condorscope.web import links
from condorscope.web.context import Asking, Data, Offset, Since, Until, Values
from condorscope.web.middleware.authentication import router
from condorscope.web.rendering import page

routes = router()
_PER_PAGE = 100
View = Annotated[MosaicView, Depends(MosaicView)]


@routes.get("/api/v1/mosaic", response_model=Mosaic, summary="Every core, coloured")
def mosaic_data(backend: Data, viewer: Asking, view: View) -> Response:
    return Response(compact_json(mosaic(backend, viewer, view)), media_type="application/json")


@routes.get("/mosaic", include_in_schema=False)
def mosaic_page(request: Request, backend: Data, viewer: Asking, view: View) -> HTMLResponse:
    drawn = mosaic(backend, viewer, view)
    return page(
        request, "machines/mosaic.html", json_twin="/api/v1/mosaic", mosaic=drawn, view=view
    )


@routes.get("/api/v1/machines", summary="The machines, also those that should be there")
def machines(
    backend: Data,
    viewer: Asking,
    presence: Values,
    pool: str | None = None,
    constraint: Annotated[str | None, Query(description="Some slot of it must meet this.")] = None,
    name: Annotated[str | None, Query(description="Part of its name.")] = None,
    sort: str = "machine",
    limit: Annotated[int, Query(ge=0, le=100_000)] = _PER_PAGE,
    offset: Offset = 0,
) -> MachineList:
    rows = range(offset, offset + limit)
    return list_machines(backend, viewer, pool, constraint, name, presence, sort, rows)


@routes.get("/machines", include_in_schema=False)
def machines_page(
    request: Request,
    backend: Data,
    viewer: Asking,
    presence: Values,
    pool: str | None = None,
    constraint: str | None = None,
    name: str | None = None,
    sort: str = "machine",
    offset: Offset = 0,
) -> HTMLResponse:
    result, refusal = None, None
    try:
        result = machines(
            backend, viewer, presence, pool, constraint, name, sort, _PER_PAGE, offset
        )
    except UsageError as error:
        refusal = str(error)
    return page(
        request,
        "machines/machines.html",
        status_code=400 if refusal else 200,
        json_twin="/api/v1/machines",
        result=result,
        refusal=refusal,
        pools=[known.name for known in backend.snapshot().pools],
        sort=sort,
        offset=offset,
        page_size=_PER_PAGE,
    )


@routes.get("/api/v1/blocks", summary="What is on each core of one machine")
def blocks(backend: Data, viewer: Asking, machine: str) -> list[CoreBlock]:
    return machine_blocks(backend, viewer, machine)


@routes.get("/api/v1/machines/{name:path}", summary="One machine")
def machine(
    backend: Data, viewer: Asking, name: str, since: Since = None, until: Until = None
) -> MachineDetail:
    return machine_detail(backend, viewer, name, since, until)


@routes.get("/machines/{name:path}", include_in_schema=False)
def machine_page(
    request: Request,
    backend: Data,
    viewer: Asking,
    name: str,
    since: Since = None,
    until: Until = None,
    slot: str | None = None,
) -> HTMLResponse:
    # The collector goes through all its ads to find these.
    with_ads = slot is not None or not backend.snapshot().is_large
    return page(
        request,
        "machines/machine.html",
        json_twin=f"/api/v1{links.machine(name)}",
        detail=machine_detail(backend, viewer, name, since, until, with_ads),
        with_ads=with_ads,
        period={"since": since or (None if until else "24h"), "until": until},
        columns=[column for column in chosen_columns([]) if column.name != "machine"],
    )
