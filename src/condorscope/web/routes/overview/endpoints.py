"""The overview and its trends, as a page and as JSON."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.past.overview import PastOverview, past_overview
from condorscope.analysis.pool.capacity import SLOT_STATES
from condorscope.analysis.pool.overview import Overview, narrow_to_pool, overview
from condorscope.analysis.pool.trends import Trends, pool_trends
from condorscope.auth import policy
from condorscope.collect.freshness import clock
from condorscope.model.errors import Unavailable
from condorscope.model.units.times import iso_time
from condorscope.problems.at_moment import with_problems
from condorscope.problems.attention import attention
from condorscope.problems.listing import ProblemFilter
from condorscope.web.caveats import note_past
from condorscope.web.context import (
    Since,
    TheRules,
    TheSnapshot,
    TheStore,
    TheViewer,
    Until,
)
from condorscope.web.rendering import page
from condorscope.web.routes.past.parameters import At
from condorscope.web.routes.problems.parameters import TheProblemReader
from condorscope.web.routing import router

routes = router()
_USERS_SHOWN = 20


@routes.get("/api/v1/status", summary="Jobs, slots, daemons and the state of each source")
def status(
    request: Request,
    snapshot: TheSnapshot,
    rules: TheRules,
    viewer: TheViewer,
    store: TheStore,
    problems: TheProblemReader,
    then: At,
    pool: str | None = None,
) -> Overview | PastOverview:
    if then:
        pools = [each.name for each in snapshot.pools]
        past = past_overview(store.trends, then, viewer, pool or None, pools)
        past = with_problems(past, problems) if policy.may_open(viewer, "/problems") else past
        note_past(request, past.shortfalls)
        return past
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
    answer: Annotated[Overview | PastOverview, Depends(status)],
    store: TheStore,
    viewer: TheViewer,
    problems: TheProblemReader,
    then: At,
    pool: str | None = None,
    users: Literal["all", "top"] = "top",
    since: Since = None,
    until: Until = None,
) -> HTMLResponse:
    users_shown = None if users == "all" else _USERS_SHOWN
    if then:
        return page(
            request,
            "past/overview.html",
            json_twin="/api/v1/status",
            past=answer,
            trends=pool_trends(store.trends, viewer, None, iso_time(then.at), pool),
            users_shown=users_shown,
        )
    services = request.app.state.services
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
        overview=answer,
        trends=charts,
        marks=marks,
        slot_states=SLOT_STATES,
        # It names users and their jobs.
        tour=services.tour if policy.sees_everyones_jobs(viewer) else (),
        tour_server=f"{request.url.scheme}://{request.url.netloc}{services.settings.path_prefix}",
        users_shown=users_shown,
    )
