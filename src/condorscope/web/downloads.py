"""Sends a file that is made while it is sent, and frees what it holds however the download ends."""

from collections.abc import Generator, Iterator
from typing import Any

import anyio
from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

# A reader who takes nothing for so long would keep the store's memory from all others.
STALLED_SECONDS = 120


class Download(StreamingResponse):
    """Streams `body`, and closes `source`, from which it is made, also if the reader has left."""

    def __init__(
        self, body: Iterator[bytes], source: Generator[Any, None, None], name: str, media_type: str
    ) -> None:
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        super().__init__(body, media_type=media_type, headers=headers)
        self._source = source

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            with anyio.move_on_after(STALLED_SECONDS) as waiting:
                await send(message)
            if waiting.cancelled_caught:
                whole.cancel()

        try:
            with anyio.CancelScope() as whole:
                await super().__call__(scope, receive, send_in_time)
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self._source.close)
