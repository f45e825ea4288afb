"""Refuses a foreign Host header, and puts the security headers on every answer."""

import ipaddress
import socket

from starlette.datastructures import Headers, MutableHeaders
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
    "Referrer-Policy": "no-referrer",
}


def _host_name(written: str) -> str | None:
    address = None if set(written) & set("<>?") else parse_address(written)
    return address.host.lower().removesuffix(".") if address else None


def _is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class Guard:
    """Any web page can point its own name at 127.0.0.1. Only the Host header gives it away."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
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
                headers.setdefault("Cache-Control", "no-cache" if "etag" in headers else "no-store")
            await send(message)

        app = self._app
        if scope["type"] != "lifespan" and not self._admits(Headers(scope=scope).get("host", "")):
            app = PlainTextResponse(
                "This server does not answer to that host name. If it should, add the name to "
                "the `allowed_hosts` setting.\n",
                status_code=400,
            )
        await app(scope, receive, send_with_headers)
