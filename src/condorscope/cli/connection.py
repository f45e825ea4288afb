"""How a command reaches stored data: through a server's URL, through the socket of the server
that holds the folder, or with no server, through the same routes run by the command itself."""

import logging
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import httpx

from condorscope.cli.terminal import keep_caveats
from condorscope.collect.open_store import open_store
from condorscope.model.errors import UserError
from condorscope.server_client import ServerClient, remote
from condorscope.settings.schema import Settings
from condorscope.store.folder import (
    FORMAT_FILE,
    DataFolder,
    FolderBusy,
    socket_address,
    stored_parts,
)
from condorscope.store.store import Store

T = TypeVar("T")
_WAIT_SECONDS = 30
# An import only appends, so more would just fill with pages that it never reads again.
_IMPORT_MB = 200

log = logging.getLogger(__name__)


def _over_socket(address: str, where: str, stack: ExitStack) -> ServerClient:
    transport = httpx.HTTPTransport(uds=address)
    http = httpx.Client(transport=transport, base_url="http://localhost", timeout=None)
    return ServerClient(stack.enter_context(http), where)


def _holder_of(folder: Path, stack: ExitStack) -> ServerClient | None:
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
        is_empty = not (folder / FORMAT_FILE).exists() and not stored_parts(folder)
        if is_empty and not create and not settings.store.url:
            raise UserError(
                f"Nothing is stored in {folder}. Run `condorscope serve` or `condorscope import` "
                "first, or name the data with --data DIR or --server URL."
            )
    with ExitStack() as stack:
        while not (found := _holder_of(folder, stack)):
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
        yield found if isinstance(found, ServerClient) else _own_server(settings, found, stack)


@contextmanager
def connect(settings: Settings, data_was_named: bool) -> Iterator[ServerClient]:
    """Reaches the server in the settings, or the data folder if there is none or it was named.

    The command then ends by saying what the answer's data lacked.
    """
    is_remote = settings.server and not data_was_named
    with remote(settings) if is_remote else as_owner(settings) as client:
        yield client
        keep_caveats(client.caveats)


def _own_server(settings: Settings, store: Store, stack: ExitStack) -> ServerClient:
    from condorscope.server import offline_services
    from condorscope.web.app import create_app
    from condorscope.web.listening import serving_on_socket

    app = create_app(stack.enter_context(offline_services(settings, store)), for_owner=True)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    stack.enter_context(serving_on_socket(app, folder))
    client = _over_socket(
        stack.enter_context(socket_address(folder)), str(store.folder.path), stack
    )
    client.is_own = True
    return client
