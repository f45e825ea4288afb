"""Refuses a request whose body is too large, before all of it is in memory.

FastAPI's `max_body_size` answers in plain text, and the API promises its errors as JSON.
"""

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_BODY_BYTES, _AGENTS_BYTES = 64 * 1024, 128 * 1024 * 1024


class BodyLimit:
    """Allows 64 KiB, and 128 MiB for what an agent sends."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        left = _AGENTS_BYTES if scope["path"].startswith("/api/v1/agent/") else _BODY_BYTES

        async def receive_within_limit() -> Message:
            nonlocal left
            message = await receive()
            left -= len(message.get("body", b""))
            if left < 0:
                raise HTTPException(413, "This request is too large.")
            return message

        await self._app(scope, receive_within_limit, send)
