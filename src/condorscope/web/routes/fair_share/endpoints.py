"""Fair share, as a page and as JSON."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.pool.fair_share import FairShare, fair_share
from condorscope.web.context import Since, TheSnapshot, TheStore, TheViewer, Until
from condorscope.web.rendering import page
from condorscope.web.routing import router

routes = router()


@routes.get("/api/v1/shares", summary="Priorities, quotas, demand and concurrency limits")
def shares(
    snapshot: TheSnapshot,
    store: TheStore,
    viewer: TheViewer,
    pool: str | None = None,
    name: str | None = None,
    since: Since = None,
    until: Until = None,
) -> FairShare:
    return fair_share(snapshot, store.trends, viewer, pool, name, since, until)


@routes.get("/shares", include_in_schema=False)
def shares_page(
    request: Request, result: Annotated[FairShare, Depends(shares)], name: str | None = None
) -> HTMLResponse:
    return page(
        request, "fair_share/shares.html", json_twin="/api/v1/shares", result=result, name=name
    )
