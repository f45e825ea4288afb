"""One schedd, as a page and as JSON."""

from fastapi import Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.pool.schedd import ScheddDetail, schedd_detail
from condorscope.collect.freshness import clock
from condorscope.model.errors import NotFound, Unavailable
from condorscope.web import links
from condorscope.web.context import Since, TheSnapshot, TheViewer, Until
from condorscope.web.rendering import page
from condorscope.web.routes.problems.parameters import TheProblemReader
from condorscope.web.routing import router

routes = router()


@routes.get("/api/v1/schedds/{name:path}", summary="One schedd: its state, load and queue")
def schedd(snapshot: TheSnapshot, viewer: TheViewer, name: str) -> ScheddDetail:
    return schedd_detail(snapshot, clock(), viewer, name)


@routes.get("/schedds/{name:path}", include_in_schema=False)
def schedd_page(
    request: Request,
    snapshot: TheSnapshot,
    viewer: TheViewer,
    reader: TheProblemReader,
    name: str,
    since: Since = None,
    until: Until = None,
) -> HTMLResponse:
    problems, detail = reader.about(name, since or (None if until else "7d"), until), None
    try:
        detail = schedd(snapshot, viewer, name)
    except (NotFound, Unavailable):
        # The log links to schedds that are gone.
        if not reader.about(name, "1970", None).entries:
            raise
    twin = f"/api/v1{links.schedd(name)}" if detail else None
    return page(
        request, "schedds/schedd.html", 200, twin, name=name, detail=detail, problems=problems
    )
