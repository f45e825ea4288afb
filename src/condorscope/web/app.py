"""Puts the routes together, and gives every error a plain form."""

from http import HTTPStatus
from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from condorscope import __version__
from condorscope.analysis.viewer import STORE_OWNER, viewer_for
from condorscope.model.failure import (
    Forbidden,
    NotFound,
    TooMuch,
    Unavailable,
    UsageError,
    UserError,
)
from condorscope.web import (
    accounting,
    demand,
    gpus,
    jobs,
    machines,
    overview,
    owner,
    probes,
    workflows,
)
from condorscope.web.context import Services
from condorscope.web.guard import Guard
from condorscope.web.rendering import page

_STATUS_OF: dict[type[Exception], int] = {
    Forbidden: 403,
    NotFound: 404,
    TooMuch: 422,
    Unavailable: 503,
}


def create_app(services: Services, for_owner: bool = False) -> FastAPI:
    """`for_owner` is for the socket in the data folder, which only its owner can reach."""
    settings = services.backend.settings
    app = FastAPI(
        title="Condorscope",
        version=__version__,
        openapi_url="/api/v1/openapi.json",
        # Both of FastAPI's viewers load their scripts from outside.
        docs_url=None,
        redoc_url=None,
    )
    app.state.services = services
    app.state.viewer = STORE_OWNER if for_owner else viewer_for(settings)
    for module in (
        probes,
        overview,
        jobs,
        machines,
        gpus,
        accounting,
        demand,
        workflows,
        *([owner] if for_owner else []),
    ):
        app.include_router(module.routes)
    app.add_route("/static/plotly.min.js", _plotly, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in (UserError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, settings=settings)
    return app


def _plotly(request: Request) -> Response:
    script = files("plotly") / "package_data" / "plotly.min.js"
    return FileResponse(str(script), headers={"Cache-Control": "max-age=86400"})


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
        if status == HTTPStatus.NOT_FOUND:
            message = "There is nothing at this address."
    elif isinstance(error, RequestValidationError):
        faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
        status, message = 400, " ".join(faults)
    else:
        status = next(
            (s for kind, s in _STATUS_OF.items() if isinstance(error, kind)),
            400 if isinstance(error, UsageError) else 409,
        )
        message = str(error)
    if request.url.path.startswith(("/api/", "/owner/")):
        return JSONResponse({"detail": message}, status)
    return page(request, "error.html", status, title=HTTPStatus(status).phrase, message=message)
