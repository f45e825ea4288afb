"""What holds for every request: the Host header, the path prefix, sizes, and security headers."""

import ipaddress
import socket

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from condorscope.model.address import parse_address
from condorscope.settings.schema import Settings, is_loopback

_HEADERS = {
    # Plotly styles its charts inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


_BODY_BYTES, _AGENTS_BYTES = 64 * 1024, 128 * 1024 * 1024


def _host_name(written: str) -> str | None:
    address = None if set(written) & set("<>?") else parse_address(written)
    return address.host.lower().removesuffix(".") if address else None


def _is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class RequestChecks:
    """Any web page can point its own name at 127.0.0.1. Only the Host header gives it away."""

    def __init__(self, app: ASGIApp, settings: Settings, for_owner: bool) -> None:
        self._app, self._for_owner = app, for_owner
        self._prefix = "" if for_owner else settings.path_prefix
        self._on_network = not settings.listens_on_loopback
        names = list(settings.allowed_hosts)
        if self._on_network:
            own = socket.gethostname()
            names += [settings.listen, own, own.partition(".")[0], socket.getfqdn()]
        self._names = set(map(_host_name, names))

    def _admits(self, written: str) -> bool:
        host = _host_name(written)
        if host is None:
            return False
        return is_loopback(host) or host in self._names or (self._on_network and _is_ip(host))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if headers.get("location", "").startswith("/"):
                    headers["location"] = self._prefix + headers["location"]
                headers.setdefault("Cache-Control", "no-cache" if "etag" in headers else "no-store")
            await send(message)

        app = self._app
        if scope["type"] != "lifespan" and not self._admits(Headers(scope=scope).get("host", "")):
            app = PlainTextResponse(
                "This server does not answer to that host name. If it should, add the name to "
                "the `allowed_hosts` setting.\n",
                status_code=400,
            )
        # A proxy may or may not have taken the prefix off.
        if self._prefix and f"{scope.get('path')}/".startswith(f"{self._prefix}/"):
            scope = {**scope, "path": scope["path"].removeprefix(self._prefix) or "/"}
        left = _AGENTS_BYTES if scope.get("path", "").startswith("/api/v1/agent/") else _BODY_BYTES

        async def receive_within_limit() -> Message:
            nonlocal left
            message = await receive()
            left -= len(message.get("body", b""))
            if left < 0 and not self._for_owner:
                raise HTTPException(413, "This request is too large.")
            return message

        await app(scope, receive_within_limit, send_with_headers)
