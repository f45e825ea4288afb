"""Decides when an admitted request runs, so that no reader can crowd out the rest."""

import re
from collections.abc import Awaitable, Callable
from functools import partial

from fastapi import Request, Response

from condorscope.analysis.pool.caveats import health_key
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.errors import RateLimited
from condorscope.web.forms import refusal_of
from condorscope.web.middleware.page_cache import PageCache

Handler = Callable[[Request], Awaitable[Response]]
# By a route's path. The rest are pages that only show the pool.
_NEVER_SHARED = re.compile(
    r"/unsubscribe|/(api/|owner/|logs/|account|login|metrics|healthz|readyz).*"
)
# Anyone can ask for these, and must not be able to empty the cache by that.
_CHANGES_NO_PAGE = re.compile(r"/unsubscribe|/(api/v1/agent/.*|login|logout)")
_READ_ADS = ("constraint", "columns", "by", "measure", "histogram")
# Each holds one of the server's 40 threads, for up to `search.seconds`.
MOST_SEARCHES = 16


class RequestScheduler:
    """Limits the searches that run at once, and shares a large pool's pages."""

    def __init__(self, snapshot: Callable[[], Snapshot], interval: float) -> None:
        self._snapshot, self._pages = snapshot, PageCache(interval)
        self._searches = 0

    async def answer(self, request: Request, path: str, handle: Handler) -> Response:
        if request.method != "GET":
            response = await handle(request)
            if response.status_code < 400 and not _CHANGES_NO_PAGE.fullmatch(path):
                self._pages.forget()
            return response
        is_search = any(map(request.query_params.get, _READ_ADS))
        make = partial(self._search, handle, request) if is_search else partial(handle, request)
        if _NEVER_SHARED.fullmatch(path) or not (snapshot := self._snapshot()).is_large:
            return await make()
        if refusal_of(request):
            return await make()
        address, health = request.state.address, health_key(snapshot, clock())
        key = request.scope["path"], str(address.typed), address.zones, request.state.viewer, health
        return await self._pages.get(key, make)

    async def _search(self, handle: Handler, request: Request) -> Response:
        if self._searches >= MOST_SEARCHES:
            raise RateLimited(f"{MOST_SEARCHES} searches are under way. Try again in a minute.")
        self._searches += 1
        try:
            return await handle(request)
        finally:
            self._searches -= 1
