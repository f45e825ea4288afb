"""On a large pool, readers who ask for the same page share it, and do not wait for a slow one.

This is stale-while-revalidate: a page that is due is served, with its age, while the next is made.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass

from cachetools import LRUCache
from fastapi import Response
from fastapi.exceptions import RequestValidationError

from condorscope.collect.freshness import clock
from condorscope.model.errors import UserError
from condorscope.model.units.formatting import duration

# Where base.html has room for the page's age.
_AGE_MARK = b"<!--age-->"
_KEPT_BYTES = 100_000_000
_SLOW_SECONDS = 0.3
# A page that can wait is renewed only while fewer than this are being renewed.
_RENEWALS = 2
# A page is due after an interval, or once it is this many times as old as it took to make.
_DUE_AT_TIMES_COST, _DUE_AT_LATEST_SECONDS = 10, 200
# Until this many times that age, it may stand in while the next is made.
_SERVED_UNTIL_TIMES_DUE = 3
Maker = Callable[[], Awaitable[Response]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Made:
    response: Response
    started: float
    seconds: float

    @property
    def size(self) -> int:
        return len(self.response.body)

    @property
    def age(self) -> float:
        return clock() - self.started


class PageCache:
    """Keeps rendered pages by key. It is used only on the event loop, so it needs no lock."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self.forget()

    def forget(self) -> None:
        """Drops every page, also those that are being made."""
        self._made: LRUCache[Hashable, _Made] = LRUCache(_KEPT_BYTES, lambda made: made.size)
        self._making: dict[Hashable, asyncio.Task[_Made]] = {}

    @property
    def _renewals(self) -> int:
        """New pages do not count, or a busy server would renew none."""
        return sum(key in self._made for key in self._making)

    async def get(self, key: Hashable, make: Maker) -> Response:
        """Returns the kept page, or has `make` render it, once for all who ask meanwhile."""
        made = self._made.get(key)
        if made is None or made.age > self._due_at_age(made):
            can_wait = made is not None and self._will_do_meanwhile(made)
            if key not in self._making and not (can_wait and self._renewals >= _RENEWALS):
                self._making[key] = asyncio.create_task(self._make(key, make))
                self._making[key].add_done_callback(_note_fault)
            if made is None or not can_wait:
                made = await asyncio.shield(self._making[key])
        return self._dated(made)

    def _due_at_age(self, made: _Made) -> float:
        return made.seconds + max(
            self._interval, min(_DUE_AT_TIMES_COST * made.seconds, _DUE_AT_LATEST_SECONDS)
        )

    def _will_do_meanwhile(self, made: _Made) -> bool:
        is_slow = made.seconds > _SLOW_SECONDS or bool(self._making)
        return is_slow and made.age < _SERVED_UNTIL_TIMES_DUE * self._due_at_age(made)

    async def _make(self, key: Hashable, make: Maker) -> _Made:
        # As they are now, so that `forget` also discards what is under way.
        kept, making, started = self._made, self._making, clock()
        try:
            made = _Made(await make(), started, clock() - started)
        finally:
            del making[key]
            kept.pop(key, None)
        if made.response.status_code == 200 and made.size <= _KEPT_BYTES:
            kept[key] = made
        return made

    def _dated(self, made: _Made) -> Response:
        body, age = bytes(made.response.body), made.age
        if age > made.seconds + self._interval:
            notice = (
                f'<p class="notice" id="age">This page is as of {duration(age)} ago. On a '
                "pool of this size readers share it, while the next is made.</p>"
            )
            body = body.replace(_AGE_MARK, notice.encode(), 1)
        headers = {k: v for k, v in made.response.headers.items() if k != "content-length"}
        return Response(body, made.response.status_code, {**headers, "Age": str(int(age))})


def _note_fault(task: asyncio.Task[_Made]) -> None:
    """Logs the fault of a renewal, for which no reader may be waiting."""
    fault = None if task.cancelled() else task.exception()
    if fault and not isinstance(fault, UserError | RequestValidationError):
        log.error("A page could not be made", exc_info=fault)
