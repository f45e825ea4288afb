"""Signing in and out with a password, and changing it."""

import re

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from condorscope.auth import policy
from condorscope.auth.accounts import Accounts
from condorscope.auth.sessions import end_sessions, start_session
from condorscope.model.errors import Forbidden, NotFound, NotSignedIn, RateLimited, about_field
from condorscope.model.units.times import DAY
from condorscope.settings.schema import Settings
from condorscope.web.context import Form, TheAccounts, TheSettings, TheViewer
from condorscope.web.middleware.authentication import COOKIE, Authenticator
from condorscope.web.rendering import page
from condorscope.web.routing import router

routes = router(include_in_schema=False)
# Anything else could lead to another site.
_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")


def _authenticator(request: Request) -> Authenticator:
    """Raises NotFound unless this server takes passwords."""
    authenticator: Authenticator = request.app.state.authenticator
    if not authenticator.takes_passwords:
        raise NotFound("This server takes no passwords, since its `access` is not `users`.")
    return authenticator


def is_https(request: Request) -> bool:
    """Whether the browser sent a form over TLS. The server itself only ever sees plain HTTP."""
    schemes = request.headers.get("x-forwarded-proto"), request.headers.get("origin", "")[:5]
    return "https" in schemes


def _signed_in(
    request: Request, accounts: Accounts, settings: Settings, login: str, then: str
) -> Response:
    response = RedirectResponse(then if _OWN_ADDRESS.fullmatch(then) else "/", 303)
    response.set_cookie(
        COOKIE,
        start_session(accounts, login),
        max_age=int(settings.sign_in.session_days * DAY),
        path=settings.path_prefix or "/",
        secure=is_https(request),
        httponly=True,
    )
    return response


@routes.get("/login")
def login_page(request: Request, then: str = "/") -> Response:
    _authenticator(request)
    return page(request, "account/login.html", then=then, refusal=None)


@routes.post("/login")
def sign_in(request: Request, accounts: TheAccounts, settings: TheSettings, form: Form) -> Response:
    authenticator, then = _authenticator(request), form.get("then", "/")
    login = settings.sign_in.login_of(form.get("login", ""))
    try:
        authenticator.passwords.check(
            login, form.get("password", ""), authenticator.address_of(request)
        )
    except (NotSignedIn, RateLimited) as error:
        status = 429 if isinstance(error, RateLimited) else 401
        values = {"then": then, "refusal": str(error), "typed_name": form.get("login", "")}
        return page(request, "account/login.html", status, None, **values)
    return _signed_in(request, accounts, settings, login, then)


@routes.post("/logout")
def sign_out(
    request: Request, accounts: TheAccounts, settings: TheSettings, viewer: TheViewer
) -> Response:
    if login := policy.session_login(viewer):
        _authenticator(request)
        end_sessions(accounts, login)
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE, settings.path_prefix or "/")
    return response


@routes.post("/account/password")
def change_password(
    request: Request, accounts: TheAccounts, settings: TheSettings, viewer: TheViewer, form: Form
) -> Response:
    authenticator, login = _authenticator(request), viewer.login or ""
    with about_field("old"):
        try:
            authenticator.passwords.check(
                login, form.get("old", ""), authenticator.address_of(request)
            )
        except NotSignedIn:
            raise Forbidden("That is not your current password. Nothing was changed.") from None
    with about_field("new"):
        authenticator.passwords.set(login, form.get("new", ""))
    return _signed_in(request, accounts, settings, login, "/account?changed=1")
