"""The list of machines and one machine, as pages and as JSON."""

from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.forecasts.machines import with_drain_forecast
from condorscope.analysis.machines.core_blocks import CoreBlock
from condorscope.analysis.machines.detail import MachineDetail, machine_blocks, machine_detail
from condorscope.analysis.machines.listing import MachineFilter, MachineList, list_machines
from condorscope.analysis.past.cores import cores_at
from condorscope.analysis.past.machine import PastMachine, past_machine
from condorscope.model.errors import about_field
from condorscope.model.rows import from_table
from condorscope.outputs.job_columns import chosen_columns
from condorscope.problems.at_moment import with_problems
from condorscope.web import links
from condorscope.web.caveats import note_past
from condorscope.web.context import (
    IsSearchRefused,
    Offset,
    Since,
    TheDaemons,
    TheJobs,
    TheOutlook,
    TheSettings,
    TheSnapshot,
    TheStore,
    TheViewer,
    Until,
    Values,
)
from condorscope.web.rendering import page
from condorscope.web.routes.past.parameters import At, ThePast
from condorscope.web.routes.problems.parameters import TheProblemReader
from condorscope.web.routing import router

routes = router()
_PER_PAGE = 100


def _machine_filter(
    presence: Values,
    pool: str | None = None,
    constraint: Annotated[str | None, Query(description="Some slot of it must meet this.")] = None,
    name: Annotated[str | None, Query(description="Part of its name.")] = None,
) -> MachineFilter:
    return MachineFilter(pool, constraint, name, presence)


TheMachineFilter = Annotated[MachineFilter, Depends(_machine_filter)]


@routes.get("/api/v1/machines", summary="The machines, also those that should be there")
def machines(
    snapshot: TheSnapshot,
    daemons: TheDaemons,
    settings: TheSettings,
    viewer: TheViewer,
    asked: TheMachineFilter,
    columns: Values,
    sort: str = "machine",
    limit: Annotated[int, Query(ge=0, le=100_000)] = _PER_PAGE,
    offset: Offset = 0,
) -> MachineList:
    rows = range(offset, offset + limit)
    return list_machines(snapshot, daemons, settings.mosaic, viewer, asked, sort, columns, rows)


@routes.get("/machines", include_in_schema=False)
def machines_page(
    request: Request,
    snapshot: TheSnapshot,
    daemons: TheDaemons,
    settings: TheSettings,
    viewer: TheViewer,
    asked: TheMachineFilter,
    columns: Values,
    is_refused: IsSearchRefused,
    sort: str = "machine",
    offset: Offset = 0,
) -> HTMLResponse:
    result = None
    if not is_refused:
        with about_field("constraint"):
            result = machines(
                snapshot, daemons, settings, viewer, asked, columns, sort, _PER_PAGE, offset
            )
    return page(
        request,
        "machines/machines.html",
        json_twin="/api/v1/machines",
        result=result,
        pools=[known.name for known in snapshot.pools],
        sort=sort,
        offset=offset,
        page_size=_PER_PAGE,
    )


@routes.get("/api/v1/blocks", summary="What is on each core of one machine")
def blocks(
    request: Request,
    snapshot: TheSnapshot,
    settings: TheSettings,
    machine: str,
    then: At,
    stored: ThePast,
    outlook: TheOutlook,
) -> list[CoreBlock]:
    if then:
        past = cores_at(stored, then, machine=machine.lower())
        note_past(request, past.shortfalls)
        return from_table(CoreBlock, past.blocks)
    return machine_blocks(snapshot, settings.mosaic, machine)


@routes.get("/api/v1/machines/{name:path}", summary="One machine")
def machine(
    request: Request,
    jobs: TheJobs,
    store: TheStore,
    settings: TheSettings,
    viewer: TheViewer,
    reader: TheProblemReader,
    name: str,
    then: At,
    stored: ThePast,
    outlook: TheOutlook,
    since: Since = None,
    until: Until = None,
) -> MachineDetail | PastMachine:
    if then:
        past = with_problems(past_machine(stored, then, name), reader)
        note_past(request, past.shortfalls)
        return past
    detail = machine_detail(
        jobs,
        store.machines,
        store.trends,
        settings.mosaic,
        settings.hosts,
        viewer,
        name,
        since,
        until,
    )
    return with_drain_forecast(detail, outlook, jobs, viewer)


@routes.get("/machines/{name:path}", include_in_schema=False)
def machine_page(
    request: Request,
    jobs: TheJobs,
    store: TheStore,
    settings: TheSettings,
    viewer: TheViewer,
    reader: TheProblemReader,
    name: str,
    then: At,
    stored: ThePast,
    outlook: TheOutlook,
    since: Since = None,
    until: Until = None,
    slot: str | None = None,
) -> HTMLResponse:
    twin = f"/api/v1{links.machine(name)}"
    columns = [column for column in chosen_columns([]) if column.name != "machine"]
    if then:
        past = with_problems(past_machine(stored, then, name), reader)
        return page(request, "past/machine.html", json_twin=twin, past=past, columns=columns)
    # The collector goes through all its ads to find these.
    with_ads = slot is not None or not jobs.snapshot.is_large
    detail = machine_detail(
        jobs,
        store.machines,
        store.trends,
        settings.mosaic,
        settings.hosts,
        viewer,
        name,
        since,
        until,
        with_ads,
    )
    problems = reader.about(detail.name, since, until)
    return page(
        request,
        "machines/machine.html",
        json_twin=twin,
        detail=with_drain_forecast(detail, outlook, jobs, viewer),
        problems=problems,
        marks=reader.marks(problems.entries, detail.charts["cores"]),
        with_ads=with_ads,
        period={"since": since or (None if until else "24h"), "until": until},
        columns=columns,
    )
