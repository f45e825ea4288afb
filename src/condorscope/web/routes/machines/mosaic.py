"""The mosaic, as a page and as JSON."""

from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse

from condorscope.analysis.machines.mosaic import Mosaic, MosaicView, mosaic
from condorscope.outputs.exports import compact_json
from condorscope.web.context import TheSettings, TheSnapshot, TheViewer
from condorscope.web.rendering import page
from condorscope.web.routing import router

routes = router()

View = Annotated[MosaicView, Depends(MosaicView)]


@routes.get("/api/v1/mosaic", response_model=Mosaic, summary="Every core, coloured")
def mosaic_data(
    snapshot: TheSnapshot, settings: TheSettings, viewer: TheViewer, view: View
) -> Response:
    return Response(
        compact_json(mosaic(snapshot, settings.mosaic, viewer, view)), media_type="application/json"
    )


@routes.get("/mosaic", include_in_schema=False)
def mosaic_page(
    request: Request, snapshot: TheSnapshot, settings: TheSettings, viewer: TheViewer, view: View
) -> HTMLResponse:
    drawn = mosaic(snapshot, settings.mosaic, viewer, view)
    return page(
        request, "machines/mosaic.html", json_twin="/api/v1/mosaic", mosaic=drawn, view=view
    )
