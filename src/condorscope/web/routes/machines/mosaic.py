"""The mosaic, as a page and as JSON."""

from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse

from condorscope.analysis.machines.mosaic import Mosaic, MosaicView, mosaic
from condorscope.analysis.past.cores import PastMosaic, past_mosaic
from condorscope.outputs.exports import compact_json
from condorscope.web.caveats import note_past
from condorscope.web.context import TheSettings, TheSnapshot, TheViewer
from condorscope.web.rendering import page
from condorscope.web.routes.past.parameters import At, ThePast
from condorscope.web.routing import router

routes = router()

View = Annotated[MosaicView, Depends(MosaicView)]


def _drawn(
    request: Request,
    snapshot: TheSnapshot,
    settings: TheSettings,
    viewer: TheViewer,
    view: View,
    then: At,
    stored: ThePast,
) -> Mosaic:
    if then is None:
        return mosaic(snapshot, settings.mosaic, viewer, view)
    past = past_mosaic(stored, then, view)
    note_past(request, past.shortfalls)
    return past


Drawn = Annotated[Mosaic, Depends(_drawn)]


@routes.get("/api/v1/mosaic", response_model=Mosaic | PastMosaic, summary="Every core, coloured")
def mosaic_data(drawn: Drawn) -> Response:
    return Response(compact_json(drawn), media_type="application/json")


@routes.get("/mosaic", include_in_schema=False)
def mosaic_page(request: Request, drawn: Drawn, view: View) -> HTMLResponse:
    return page(
        request, "machines/mosaic.html", json_twin="/api/v1/mosaic", mosaic=drawn, view=view
    )
