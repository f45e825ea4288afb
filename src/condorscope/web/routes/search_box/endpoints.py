"""The search box."""

from typing import Annotated

from fastapi import Depends, Query, Request, Response
from fastapi.responses import RedirectResponse

from condorscope.analysis.search_box import WORKFLOW_DAYS, NameMatches, search_names
from condorscope.web import links
from condorscope.web.context import TheSettings, TheUsage, TheViewer
from condorscope.web.rendering import page
from condorscope.web.routing import router

routes = router()
Text = Annotated[str, Query(max_length=500, description="A job id, or part of a name.")]


@routes.get("/api/v1/find", summary="Everything that has this name or id")
def matches(
    inputs: TheUsage, settings: TheSettings, viewer: TheViewer, q: Text = ""
) -> NameMatches:
    return search_names(inputs, settings.mosaic, viewer, q)


@routes.get("/find", include_in_schema=False)
def find_page(request: Request, found: Annotated[NameMatches, Depends(matches)]) -> Response:
    if found.meant:
        return RedirectResponse(links.of_match(found.meant))
    return page(
        request, "search_box/find.html", json_twin="/api/v1/find", found=found, days=WORKFLOW_DAYS
    )
