"""Opens the port, and serves on it until told to stop."""

import errno
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from condorscope.model.errors import UsageError, UserError
from condorscope.settings.schema import Settings
from condorscope.store.folder import socket_address

log = logging.getLogger(__name__)


def check_exposure(settings: Settings) -> None:
    """Refuses settings that would show users' jobs to the network with no sign-in."""
    if not settings.listens_on_loopback and settings.access == "local":
        raise UsageError(
            f"Listening on {settings.listen} would show every user's jobs to the network. "
            "Add `--access users` for sign-in, or `--access metrics` to offer only /metrics and "
            "totals there, or keep to 127.0.0.1 and reach it through an SSH tunnel."
        )
    own = settings.sign_in
    if settings.access == "proxy" and not own.proxies:
        raise UsageError("With `access` as proxy, list the proxy's address in `sign_in.proxies`.")
    if settings.access == "proxy" and not own.proxy_secret_file and own.is_proxy("127.0.0.1"):
        log.warning("Any user of this host can pose as the proxy. Set `sign_in.proxy_secret_file`.")


def open_port(settings: Settings) -> socket.socket:
    address = settings.listen_address
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        listener = socket.create_server((address.host, address.port), family=family)
    except (OSError, UnicodeError) as error:
        in_use = getattr(error, "errno", None) == errno.EADDRINUSE
        reason = "another program has that port" if in_use else str(error)
        raise UserError(
            f"Cannot listen on {settings.listen}: {reason}. Choose another with --listen HOST:PORT."
        ) from None
    # Accepted sockets inherit it. Without it, an answer on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def _server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        timeout_graceful_shutdown=3,
    )
    return uvicorn.Server(config)


@contextmanager
def serving_on_socket(app: FastAPI, folder: Path) -> Iterator[None]:
    """Serves on a socket in the folder, to which only this user and root can connect."""
    with socket_address(folder) as address, socket.socket(socket.AF_UNIX) as listener:
        if Path(address).is_socket():
            Path(address).unlink()
        os.fchmod(listener.fileno(), 0o600)
        try:
            listener.bind(address)
        except OSError as error:
            log.warning("Commands cannot reach this server through %s: %s", folder, error.strerror)
            yield
            return
        listener.listen()
        server = _server(app)
        thread = threading.Thread(target=server.run, args=([listener],), name="socket", daemon=True)
        thread.start()
        try:
            yield
        finally:
            Path(address).unlink(missing_ok=True)
            server.should_exit = True
            thread.join(5)


def serve_until_stopped(app: FastAPI, listener: socket.socket) -> None:
    # Uvicorn raises the signal again once it has stopped, which would skip our own clean-up.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: None)
    _server(app).run([listener])
