"""Puts the routes together, and gives every error a plain form."""

from functools import partial
from http import HTTPStatus
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from condorscope import __version__
from condorscope.model.errors import (
    Forbidden,
    LimitExceeded,
    NoLongerShared,
    NotFound,
    NotSignedIn,
    RateLimited,
    Unavailable,
    UsageError,
    UserError,
)
from condorscope.web.context import Services
from condorscope.web.forms import page_with_errors
from condorscope.web.middleware.authentication import Authenticator
from condorscope.web.middleware.body_limit import BodyLimit
from condorscope.web.middleware.host_check import HostCheck
from condorscope.web.middleware.path_prefix import PathPrefix
from condorscope.web.middleware.rate_limit import RequestScheduler
from condorscope.web.middleware.route_loading import RouteLoading
from condorscope.web.middleware.security_headers import SecurityHeaders
from condorscope.web.page_address import pages_with_a_range
from condorscope.web.rendering import page
from condorscope.web.routes.modules import ROUTE_MODULES

_STATUS_OF: dict[type[Exception], int] = {
    NotSignedIn: 401,
    Forbidden: 403,
    NotFound: 404,
    LimitExceeded: 422,
    RateLimited: 429,
    Unavailable: 503,
}


def create_app(services: Services, for_owner: bool = False, is_lazy: bool = False) -> FastAPI:
    """Makes the application. With `for_owner`, it is the one on the data folder's socket.

    If it `is_lazy`, it loads its routes as they are asked for, and its links keep no range.
    """
    settings = services.settings
    app = FastAPI(
        title="Condorscope",
        version=__version__,
        openapi_url="/api/v1/openapi.json",
        # Both of FastAPI's viewers load their scripts from outside.
        docs_url=None,
        redoc_url=None,
        servers=[{"url": settings.path_prefix}] if settings.path_prefix else None,
        # Its redirect would lose the proxy's scheme and prefix.
        redirect_slashes=False,
    )
    app.state.services = services
    app.state.scheduler = RequestScheduler(services.snapshot, settings.interval)
    app.state.authenticator = Authenticator(settings, services.accounts, for_owner)
    names = [*["store_owner"] * for_owner, *dict.fromkeys(each.name for each in ROUTE_MODULES)]
    if is_lazy:
        app.state.ranged_pages = None
        app.add_middleware(RouteLoading, modules=names, include=partial(_include, app))
    else:
        routes = [route for name in names for route in _include(app, name).routes]
        app.state.ranged_pages = pages_with_a_range(r for r in routes if isinstance(r, APIRoute))
    app.add_route("/static/plotly.min.js", _plotly, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in (UserError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    # The last to be added is the first to see a request.
    if not for_owner:
        app.add_middleware(BodyLimit)
        app.add_middleware(PathPrefix, prefix=settings.path_prefix)
    app.add_middleware(HostCheck, settings=settings)
    app.add_middleware(SecurityHeaders)
    return app


def _include(app: FastAPI, module: str) -> APIRouter:
    router: APIRouter = import_module(f"condorscope.web.routes.{module}").routes
    app.include_router(router)
    return router


def _plotly(request: Request) -> Response:
    script = files("plotly") / "package_data" / "plotly.min.js"
    return FileResponse(str(script), headers={"Cache-Control": "max-age=86400"})


def _errors_by_field(request: Request, error: Exception, message: str) -> dict[str, str]:
    """Returns what a form can show of an error. Nothing that was typed can mend the others."""
    if isinstance(error, RequestValidationError):
        return {
            str(fault["loc"][1]): f"{fault['loc'][1]}: {fault['msg']}."
            for fault in error.errors()
            if fault["loc"][0] == "query"
        }
    if not isinstance(error, UserError) or isinstance(error, NotSignedIn):
        return {}
    is_about_the_page = request.method == "GET" and isinstance(error, Forbidden | Unavailable)
    return {} if is_about_the_page else {error.field or "": message}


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
    if request.url.path.startswith(("/api/", "/owner/", "/metrics")):
        response: Response = JSONResponse({"detail": message}, status)
    elif status == HTTPStatus.UNAUTHORIZED and request.app.state.authenticator.takes_passwords:
        asked = (
            f"{quote(request.scope['path'])}?{request.url.query}"
            if request.method == "GET"
            else "/"
        )
        response = page(request, "account/login.html", status, then=asked.rstrip("?"), refusal=None)
    elif isinstance(error, NoLongerShared):
        response = page(request, "workflows/no_longer_shared.html", status, message=message)
    elif (errors := _errors_by_field(request, error, message)) and (
        again := page_with_errors(request, status, errors)
    ):
        response = again
    else:
        # Where a form's page has failed too, this error takes the place of the form's.
        request.state.refusal = None
        response = page(request, "error.html", status, status=status, message=message)
    if status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
