"""Refuses a request for a host name that is not this server's."""

import ipaddress
import socket

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from condorscope.model.address import parse_address
from condorscope.settings.schema import Settings, is_loopback


def _host_name(written: str) -> str | None:
    address = None if set(written) & set("<>?") else parse_address(written)
    return address.host.lower().removesuffix(".") if address else None


def _is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class HostCheck:
    """Any web page can point its own name at 127.0.0.1. Only the Host header gives it away."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._on_network = app, not settings.listens_on_loopback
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
        app = self._app
        if not self._admits(Headers(scope=scope).get("host", "")):
            app = PlainTextResponse(
                "This server does not answer to that host name. If it should, add the name to "
                "the `allowed_hosts` setting.\n",
                status_code=400,
            )
        await app(scope, receive, send)
