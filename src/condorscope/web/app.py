"""Puts the routes together, and gives every error a plain form."""

from http import HTTPStatus
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from condorscope import __version__
from condorscope.model.failure import NotFound, UserError
from condorscope.web import overview, probes
from condorscope.web.context import Services
from condorscope.web.guard import Guard
from condorscope.web.rendering import page

_STATUS_OF: dict[type[Exception], int] = {NotFound: 404}


def create_app(services: Services) -> FastAPI:
    app = FastAPI(
        title="Condorscope",
        version=__version__,
        openapi_url="/api/v1/openapi.json",
        # Both of FastAPI's viewers load their scripts from outside.
        docs_url=None,
        redoc_url=None,
    )
    app.state.services = services
    app.include_router(probes.routes)
    app.include_router(overview.routes)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in (UserError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, settings=services.settings)
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
        if status == HTTPStatus.NOT_FOUND:
            message = "There is nothing at this address."
    elif isinstance(error, RequestValidationError):
        faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
        status, message = 400, " ".join(faults)
    else:
        status, message = _STATUS_OF.get(type(error), 400), str(error)
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": message}, status)
    return page(request, "error.html", status, title=HTTPStatus(status).phrase, message=message)
