"""Calls a running server's routes, for the commands and the agent."""

import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import platformdirs
from pydantic import TypeAdapter

from condorscope.auth.accounts import TOKEN_START
from condorscope.model.caveats import CAVEATS_HEADER, Caveat
from condorscope.model.errors import (
    Forbidden,
    LimitExceeded,
    NotFound,
    NotSignedIn,
    RateLimited,
    Unavailable,
    UsageError,
    UserError,
)
from condorscope.runtime.secret_files import read_password
from condorscope.settings.schema import Settings

T = TypeVar("T")
_REFUSALS = {
    400: UsageError,
    401: NotSignedIn,
    403: Forbidden,
    404: NotFound,
    422: LimitExceeded,
    429: RateLimited,
    503: Unavailable,
}


class ServerClient:
    """Calls a server, and turns its refusals into the errors that a command prints."""

    def __init__(self, http: httpx.Client, where: str) -> None:
        self._http, self._where = http, where
        # This command runs the routes itself, with its own settings.
        self.is_own = False
        # It has also read the schedds itself, and has no lasting store.
        self.reads_the_pool = False
        # Those of the last answer.
        self.caveats: list[Caveat] = []

    @contextmanager
    def stream(
        self, method: str, path: str, parameters: Mapping[str, Any], **more: Any
    ) -> Iterator[httpx.Response]:
        given = {name: value for name, value in parameters.items() if value is not None}
        try:
            with self._http.stream(method, path, params=given, **more) as response:
                if not response.is_success:
                    raise self._refusal(response)
                said = response.headers.get(CAVEATS_HEADER, "[]")
                with suppress(ValueError):
                    self.caveats = TypeAdapter(list[Caveat]).validate_json(said)
                yield response
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise Unavailable(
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
        return _REFUSALS.get(response.status_code, UserError)(detail)

    def call(
        self, kind: type[T], method: str, path: str, parameters: Mapping[str, Any], **more: Any
    ) -> T:
        """Sends a request, and reads the JSON of its answer as a `kind`."""
        with self.stream(method, path, parameters, **more) as response:
            try:
                return TypeAdapter(kind).validate_json(response.read())
            except ValueError:
                raise UserError(f"{self._where} is not a Condorscope of this version.") from None

    def get(self, kind: type[T], path: str, /, **parameters: Any) -> T:
        return self.call(kind, "GET", f"/api/v1/{path}", parameters)


def _url_of(settings: Settings) -> httpx.URL:
    if not (written := settings.server):
        raise UsageError("Name the server with --server URL, or as `server` in the settings.")
    try:
        return httpx.URL(written if "://" in written else f"http://{written}")
    except httpx.InvalidURL as error:
        raise UsageError(f"{written} is not a server's URL: {error}.") from None


def saved_token_file(settings: Settings) -> Path:
    """Where `login` saves the token: a file for each server, so that none gets another's."""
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
def remote(
    settings: Settings, token: str | None = None, seconds: float = 600
) -> Iterator[ServerClient]:
    """Connects to the server in the settings, with the given token or else the saved one."""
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
        yield ServerClient(http, str(url))
