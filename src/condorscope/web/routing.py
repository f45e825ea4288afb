"""The router that every route module uses, which admits and schedules each request."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import TypeAdapter

from condorscope.web.caveats import add_caveats_header
from condorscope.web.middleware.authentication import admit
from condorscope.web.middleware.rate_limit import RequestScheduler
from condorscope.web.page_address import has_dates, is_page, parameter_names, read_address


class AuthenticatedRoute(APIRoute):
    """Admits a request before its body is read, and gives a page's route exact times."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        parameters = frozenset(parameter_names(self.dependant))

        async def guarded(request: Request) -> Response:
            admit(request, self.path)
            if is_page(self.path):
                return await answer_page(request)
            response = await _scheduler(request).answer(request, self.path, handle)
            add_caveats_header(request, response)
            return response

        async def answer_page(request: Request) -> Response:
            if has_dates(request.query_params):
                address = await run_in_threadpool(read_address, request, parameters)
            else:
                address = read_address(request, parameters)
            request.state.address = address
            exact = {**request.scope, "query_string": urlencode(address.for_api).encode()}
            request = Request(exact, request.receive)
            response = await _scheduler(request).answer(request, self.path, handle)
            if target := response.headers.get("location"):
                response.headers["location"] = address.link(target, None)
            return response

        return guarded


def _scheduler(request: Request) -> RequestScheduler:
    scheduler: RequestScheduler = request.app.state.scheduler
    return scheduler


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
