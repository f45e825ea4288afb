"""How a command reaches stored data: through a server's URL, through the socket of the server
that holds the folder, or with no server, through the same routes run by the command itself."""

import logging
import re
import socket
import ssl
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import platformdirs
from pydantic import TypeAdapter

from condorscope.analysis.accounts import TOKEN_START
from condorscope.collect.opening import open_store
from condorscope.model.failure import NotSignedIn, UsageError, UserError
from condorscope.model.secret_files import read_password
from condorscope.settings.schema import Settings
from condorscope.store.folder import FORMAT_FILE, Folder, FolderBusy, socket_address, stored_parts
from condorscope.store.store import Store

T = TypeVar("T")
_WAIT_SECONDS = 30
# An import only appends, so more would just fill with pages that it never reads again.
_IMPORT_MB = 200

log = logging.getLogger(__name__)


class Client:
    def __init__(self, http: httpx.Client, where: str) -> None:
        self._http, self._where = http, where
        # This command runs the routes itself, with its own settings.
        self.is_own = False

    @contextmanager
    def stream(
        self, method: str, path: str, parameters: Mapping[str, Any], **more: Any
    ) -> Iterator[httpx.Response]:
        given = {name: value for name, value in parameters.items() if value is not None}
        try:
            with self._http.stream(method, path, params=given, **more) as response:
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise UserError(
                f"No whole answer from {self._where}: {error}. Check that the server runs."
            ) from None

    def _refusal(self, response: httpx.Response) -> UserError:
        response.read()
        try:
            detail = str(response.json()["detail"])
        except (ValueError, KeyError, TypeError):
            return UserError(
                f"{self._where} answered {response.status_code}: {response.text[:300]}"
            )
        return {400: UsageError, 401: NotSignedIn}.get(response.status_code, UserError)(detail)

    def call(
        self, kind: type[T], method: str, path: str, parameters: Mapping[str, Any], **more: Any
    ) -> T:
        with self.stream(method, path, parameters, **more) as response:
            try:
                return TypeAdapter(kind).validate_json(response.read())
            except ValueError:
                raise UserError(f"{self._where} is not a Condorscope of this version.") from None

    def get(self, kind: type[T], path: str, **parameters: Any) -> T:
        return self.call(kind, "GET", f"/api/v1/{path}", parameters)


def _over_socket(address: str, where: str, stack: ExitStack) -> Client:
    transport = httpx.HTTPTransport(uds=address)
    http = httpx.Client(transport=transport, base_url="http://localhost", timeout=None)
    return Client(stack.enter_context(http), where)


def _holder_of(folder: Path, stack: ExitStack) -> Client | None:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
        address = stack.enter_context(socket_address(folder))
        probe.connect(address)
        return _over_socket(address, f"the server of {folder}", stack)
    return None


@contextmanager
def server_or_store(
    settings: Settings, create: bool = False, as_it_is: bool = False
) -> Iterator[Client | Store]:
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
                store = open_store(Folder(folder), settings, memory_mb=memory_mb, as_it_is=as_it_is)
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


def _url_of(settings: Settings) -> httpx.URL:
    if not (written := settings.server):
        raise UsageError("Name the server with --server URL, or as `server` in the settings.")
    try:
        return httpx.URL(written if "://" in written else f"http://{written}")
    except httpx.InvalidURL as error:
        raise UsageError(f"{written} is not a server's URL: {error}.") from None


def saved_token_file(settings: Settings) -> Path:
    """One for each server, so that none is sent another's token."""
    name = quote(str(_url_of(settings)).rstrip("/"), safe="")
    return platformdirs.user_config_path("condorscope") / "tokens" / name


def _token(settings: Settings) -> str | None:
    file = settings.token_file or saved_token_file(settings)
    try:
        return read_password(file).strip()
    except OSError as error:
        if settings.token_file or not isinstance(error, FileNotFoundError):
            raise UserError(f"Cannot read the token in {file}: {error.strerror}.") from None
        return None


@contextmanager
def remote(settings: Settings, token: str | None = None, seconds: float = 600) -> Iterator[Client]:
    url, token = _url_of(settings), token or _token(settings)
    if token is not None and not re.fullmatch(rf"{TOKEN_START}[\w-]+", token, re.ASCII):
        raise UsageError(f"That is not a token of Condorscope, which starts with {TOKEN_START}.")
    try:
        trust = ssl.create_default_context(
            cafile=settings.ca_file and settings.ca_file.expanduser()
        )
    except OSError as error:
        raise UserError(f"Cannot use {settings.ca_file} as a CA: {error.strerror}.") from None
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    timeout = httpx.Timeout(seconds, connect=10)
    with httpx.Client(base_url=url, timeout=timeout, headers=headers, verify=trust) as http:
        yield Client(http, str(url))


@contextmanager
def as_owner(settings: Settings, create: bool = False) -> Iterator[Client]:
    with server_or_store(settings, create) as found, ExitStack() as stack:
        yield found if isinstance(found, Client) else _own_server(settings, found, stack)


def connect(settings: Settings, data_was_named: bool) -> AbstractContextManager[Client]:
    return remote(settings) if settings.server and not data_was_named else as_owner(settings)


def _own_server(settings: Settings, store: Store, stack: ExitStack) -> Client:
    from condorscope.cli.service import offline_services
    from condorscope.web.app import create_app
    from condorscope.web.server import serving_on_socket

    app = create_app(stack.enter_context(offline_services(settings, store)), for_owner=True)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    stack.enter_context(serving_on_socket(app, folder))
    client = _over_socket(
        stack.enter_context(socket_address(folder)), str(store.folder.path), stack
    )
    client.is_own = True
    return client
