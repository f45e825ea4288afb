"""Reaches a data folder: through the socket of the server that holds it, or with no server,
through the same routes run in this process."""

import logging
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import httpx

from condorscope.collect.open_store import open_store
from condorscope.connection.target import is_empty
from condorscope.model.errors import UserError
from condorscope.server_client import ServerClient
from condorscope.settings.schema import Settings
from condorscope.store.folder import (
    DataFolder,
    FolderBusy,
    socket_address,
)
from condorscope.store.store import Store

if TYPE_CHECKING:
    from condorscope.web.context import Services

_WAIT_SECONDS = 30
# An import only appends, so more would just fill with pages that it never reads again.
_IMPORT_MB = 200

log = logging.getLogger(__name__)


def _over_socket(address: str, where: str, stack: ExitStack) -> ServerClient:
    transport = httpx.HTTPTransport(uds=address)
    http = httpx.Client(transport=transport, base_url="http://localhost", timeout=None)
    return ServerClient(stack.enter_context(http), where)


def holder_of(folder: Path, stack: ExitStack) -> ServerClient | None:
    """Connects to the server that runs on a data folder, if one does."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
        address = stack.enter_context(socket_address(folder))
        probe.connect(address)
        return _over_socket(address, f"the server of {folder}", stack)
    return None


@contextmanager
def server_or_store(
    settings: Settings, create: bool = False, as_it_is: bool = False
) -> Iterator[ServerClient | Store]:
    """Connects to the server that holds the data folder, or opens the store if none does.

    `create` allows a folder with nothing in it yet. `as_it_is` skips migration, for `verify`.
    """
    memory_mb = min(settings.store.memory_mb, _IMPORT_MB) if create else settings.store.memory_mb
    folder, deadline, said = settings.data_folder, time.monotonic() + _WAIT_SECONDS, False
    with suppress(PermissionError):
        if is_empty(folder) and not create and not settings.store.url:
            raise UserError(
                f"Nothing is stored in {folder}. Run `condorscope serve` or `condorscope import` "
                "first, or name the data with --data DIR or --server URL."
            )
    with ExitStack() as stack:
        while not (found := holder_of(folder, stack)):
            try:
                store = open_store(
                    DataFolder(folder), settings, memory_mb=memory_mb, as_it_is=as_it_is
                )
            except FolderBusy:
                if time.monotonic() > deadline:
                    raise
                if not said and time.monotonic() > deadline - _WAIT_SECONDS + 2:
                    log.info("Waiting for another command to finish with %s", folder)
                    said = True
                time.sleep(0.1)
            else:
                with store:
                    yield store
                return
        yield found


@contextmanager
def as_owner(settings: Settings, create: bool = False) -> Iterator[ServerClient]:
    """Reaches the data folder's routes with all rights, whether or not a server runs on it."""
    with server_or_store(settings, create) as found, ExitStack() as stack:
        if isinstance(found, ServerClient):
            yield found
            return
        from condorscope.server import offline_services

        services = stack.enter_context(offline_services(settings, found))
        yield own_server(services, str(found.folder.path), stack)


def own_server(services: "Services", where: str, stack: ExitStack) -> ServerClient:
    """Runs the server's routes in this process until `stack` closes. `where` is for messages."""
    from condorscope.web.app import create_app
    from condorscope.web.listening import serving_on_socket

    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    app = create_app(services, for_owner=True, is_lazy=True)
    stack.enter_context(serving_on_socket(app, folder))
    client = _over_socket(stack.enter_context(socket_address(folder)), where, stack)
    client.is_own = True
    return client
