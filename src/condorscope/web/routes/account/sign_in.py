"""Signing in and out with a password, and changing it."""

import re

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from condorscope.model.errors import Forbidden, NotFound, NotSignedIn, RateLimited
from condorscope.model.units.times import DAY
from condorscope.web.context import Asking, Data, Form
from condorscope.web.middleware.authentication import COOKIE, Authenticator, router
from condorscope.web.rendering import page

routes = router(include_in_schema=False)
# Anything else could lead to another site.
_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")


def _gate(request: Request) -> Authenticator:
    gate: Authenticator = request.app.state.gate
    if not gate.takes_passwords:
        raise NotFound("This server takes no passwords, since its `access` is not `users`.")
    return gate


def _signed_in(request: Request, backend: Data, login: str, then: str) -> Response:
    settings = backend.settings
    response = RedirectResponse(then if _OWN_ADDRESS.fullmatch(then) else "/", 303)
    schemes = request.headers.get("x-forwarded-proto"), request.headers.get("origin", "")[:5]
    response.set_cookie(
        COOKIE,
        _gate(request).passwords.session_for(login),
        max_age=int(settings.sign_in.session_days * DAY),
        path=settings.path_prefix or "/",
        secure="https" in schemes,
        httponly=True,
    )
    return response


@routes.get("/login")
def login_page(request: Request, then: str = "/") -> Response:
    _gate(request)
    return page(request, "account/login.html", then=then, refusal=None)


@routes.post("/login")
def sign_in(request: Request, backend: Data, form: Form) -> Response:
    gate, then = _gate(request), form.get("then", "/")
    login = backend.settings.sign_in.login_of(form.get("login", ""))
    try:
        gate.passwords.check(login, form.get("password", ""), gate.address_of(request))
    except (NotSignedIn, RateLimited) as error:
        status = 429 if isinstance(error, RateLimited) else 401
        return page(request, "account/login.html", status, then=then, refusal=str(error))
    return _signed_in(request, backend, login, then)


@routes.post("/logout")
def sign_out(request: Request, backend: Data, viewer: Asking) -> Response:
    if viewer.login and not viewer.by_token:
        _gate(request).passwords.end_sessions(viewer.login)
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE, backend.settings.path_prefix or "/")
    return response


@routes.post("/account/password")
def change_password(request: Request, backend: Data, viewer: Asking, form: Form) -> Response:
    gate, login = _gate(request), viewer.login or ""
    try:
        gate.passwords.check(login, form.get("old", ""), gate.address_of(request))
    except NotSignedIn:
        raise Forbidden("That is not your present password. Nothing was changed.") from None
    gate.passwords.set(login, form.get("new", ""))
    return _signed_in(request, backend, login, "/account?changed=1")
