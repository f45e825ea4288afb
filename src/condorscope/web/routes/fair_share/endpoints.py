"""Fair share, as a page and as JSON."""

from fastapi import Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.pool.fair_share import FairShare, fair_share
from condorscope.web.context import Asking, Data, Since, Until
from condorscope.web.middleware.authentication import router
from condorscope.web.rendering import page

routes = router()


@routes.get("/api/v1/shares", summary="Priorities, quotas, demand and concurrency limits")
def shares(
    backend: Data,
    viewer: Asking,
    pool: str | None = None,
    name: str | None = None,
    since: Since = None,
    until: Until = None,
) -> FairShare:
    return fair_share(backend, viewer, pool, name, since, until)


@routes.get("/shares", include_in_schema=False)
def shares_page(
    request: Request,
    backend: Data,
    viewer: Asking,
    pool: str | None = None,
    name: str | None = None,
    since: Since = None,
    until: Until = None,
) -> HTMLResponse:
    result = fair_share(backend, viewer, pool, name, since, until)
    return page(
        request, "fair_share/shares.html", json_twin="/api/v1/shares", result=result, name=name
    )
