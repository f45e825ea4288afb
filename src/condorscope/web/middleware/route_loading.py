"""Loads route modules only as requests need them, for a command that runs the routes itself.

Building every route takes a third of such a command's time, and it asks for one or two.
"""

from collections.abc import Callable, Iterable

from fastapi import APIRouter
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send


class RouteLoading:
    """Loads modules in their order until one has the request's route, which is then the first."""

    def __init__(
        self, app: ASGIApp, modules: Iterable[str], include: Callable[[str], APIRouter]
    ) -> None:
        self._app, self._unloaded = app, map(include, modules)
        self._routes: list[BaseRoute] = []

    def _has_route(self, scope: Scope) -> bool:
        return any(route.matches(scope)[0] is Match.FULL for route in self._routes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            while not self._has_route(scope) and (router := next(self._unloaded, None)):
                self._routes += router.routes
        await self._app(scope, receive, send)
