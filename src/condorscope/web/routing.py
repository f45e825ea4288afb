"""The router that every route module uses, which admits and schedules each request."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter

from condorscope.web.caveats import add_caveats_header
from condorscope.web.middleware.authentication import admit
from condorscope.web.middleware.rate_limit import RequestScheduler


class AuthenticatedRoute(APIRoute):
    """Admits a request before its body is read."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            admit(request, self.path)
            scheduler: RequestScheduler = request.app.state.scheduler
            response = await scheduler.answer(request, self.path, handle)
            add_caveats_header(request, response)
            return response

        return guarded


@dataclass(frozen=True)
class ErrorBody:
    """What the API answers with a status of 400 or above."""

    detail: str


_REFUSAL = {
    "description": "The cause, and the fix",
    "content": {"application/json": {"schema": TypeAdapter(ErrorBody).json_schema()}},
}


def as_file(*media_types: str) -> dict[str, Any]:
    """The options for a route that answers with a file of those types, and not with JSON."""
    content: dict[str, Any] = {kind.partition(";")[0]: {} for kind in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def router(**options: Any) -> APIRouter:
    """Makes a module's router. Its routes need a viewer whom `auth/policy.py` admits."""
    return APIRouter(
        route_class=AuthenticatedRoute, responses={"4XX": _REFUSAL, 503: _REFUSAL}, **options
    )
