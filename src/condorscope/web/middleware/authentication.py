"""Finds out who is asking, and holds each route to the least that it needs."""

import hmac
import re
from dataclasses import replace

from fastapi import Request

from condorscope.auth import policy
from condorscope.auth.accounts import TOKEN_START, Accounts
from condorscope.auth.passwords import Passwords
from condorscope.auth.sessions import login_of_session
from condorscope.auth.viewer import LOCAL_USER, NOBODY, PUBLIC, STORE_OWNER, STRANGER, Viewer
from condorscope.model.errors import Forbidden, UsageError
from condorscope.runtime.secret_files import read_password
from condorscope.settings.schema import Settings

COOKIE = "condorscope"


class Authenticator:
    """Tells who sent a request: by its token, its cookie, the proxy's header or `access`."""

    def __init__(self, settings: Settings, accounts: Accounts, for_owner: bool) -> None:
        self._access, self._own, self._for_owner = settings.access, settings.sign_in, for_owner
        self._accounts, self.passwords = accounts, Passwords(accounts)
        self._secret = None
        if (file := self._own.proxy_secret_file) and not for_owner:
            try:
                self._secret = read_password(file).encode()
            except OSError as error:
                raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
            if not self._secret:
                raise UsageError(f"{file} is empty. Put a long random text in it.")

    @property
    def takes_passwords(self) -> bool:
        return self._access == "users"

    def _is_from_proxy(self, request: Request) -> bool:
        sent = request.headers.get("x-proxy-secret", "").encode("latin-1")
        has_secret = self._secret is None or hmac.compare_digest(sent, self._secret)
        return has_secret and request.client is not None and self._own.is_proxy(request.client.host)

    def address_of(self, request: Request) -> str:
        """The client's address, which only a trusted proxy may name in its place."""
        forwarded = request.headers.get("x-forwarded-for", "").rpartition(",")[2].strip()
        if forwarded and self._is_from_proxy(request):
            return forwarded[:100]
        return request.client.host if request.client else ""

    def _named_by_proxy(self, request: Request) -> Viewer | None:
        named = request.headers.getlist(self._own.user_header)
        # Of two, one would be the client's own.
        if len(named) != 1 or not named[0].strip() or not self._is_from_proxy(request):
            return None
        groups = request.headers.get(self._own.groups_header or "", "")
        login, groups = (
            text.encode("latin-1").decode(errors="replace") for text in (named[0], groups)
        )
        return self._accounts.viewer_named_by_proxy(
            self._own.login_of(login), re.findall(r"[^\s,;]+", groups)
        )

    def viewer_of(self, request: Request) -> Viewer:
        """Finds the viewer. Loopback earns no more rights, since a proxy there could be public."""
        if self._for_owner:
            return STORE_OWNER
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        # A proxy may pass on a token of its own.
        if scheme.lower() == "bearer" and secret.strip().startswith(TOKEN_START):
            return self._accounts.viewer_with(secret.strip())
        if self._access in ("local", "metrics", "public"):
            return {"local": LOCAL_USER, "metrics": STRANGER, "public": PUBLIC}[self._access]
        if self._access == "proxy" and (viewer := self._named_by_proxy(request)):
            return viewer
        if self.takes_passwords and (
            login := login_of_session(self._accounts, request.cookies.get(COOKIE, ""))
        ):
            return self._accounts.viewer_of(login)
        return replace(PUBLIC if self._own.public else NOBODY, could_sign_in=True)


def _is_from_another_site(request: Request) -> bool:
    """Tells a forged form by the headers that a browser adds, and that no page can set."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def admit(request: Request, path: str) -> None:
    """Refuses a request, or notes its viewer in it. `path` is the route's, as declared."""
    viewer: Viewer = request.app.state.authenticator.viewer_of(request)
    policy.require_route(viewer, path)
    if request.method not in ("GET", "HEAD") and _is_from_another_site(request):
        raise Forbidden("This was sent by another site's page. Use Condorscope's own form.")
    request.state.viewer = viewer
