"""A user's own page, and tokens: for scripts, for Prometheus and for agents."""

from dataclasses import dataclass
from datetime import datetime

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field, ValidationError

from condorscope.auth.accounts import Purpose, Token, checked_name
from condorscope.model.errors import Forbidden, NotFound, UsageError
from condorscope.model.units.times import moment
from condorscope.web.context import Asking, Data, Form
from condorscope.web.middleware.authentication import router
from condorscope.web.rendering import page

routes = router()
USUAL_DAYS = 365


class TokenRequest(BaseModel):
    name: str = Field(min_length=1, max_length=100, description="What it is for.")
    purpose: Purpose = "user"
    login: str | None = Field(None, description="An admin can make one for another user.")
    schedds: list[str] = Field([], max_length=100, description="Those that an agent speaks for.")
    days: float | None = Field(
        None, gt=0, le=3650, description="By default a year, and for a token of the site, no end."
    )


@dataclass(frozen=True)
class ShownToken:
    id: str
    name: str
    purpose: Purpose
    login: str | None
    schedds: list[str]
    created_at: datetime | None
    expires_at: datetime | None
    # Only in the answer that makes it.
    secret: str | None = None


def _shown(token: Token, secret: str | None = None) -> ShownToken:
    times = moment(token.created_at), moment(token.expires_at)
    return ShownToken(
        token.id, token.name, token.purpose, token.login, list(token.schedds), *times, secret
    )


def _require_person(viewer: Asking) -> None:
    """With `access` as local, anyone could otherwise make a token that outlasts that setting."""
    if viewer.login is None and not viewer.owns_the_store:
        raise Forbidden("This needs a sign-in. On the server, use `condorscope token`.")


@routes.get("/api/v1/tokens", summary="Your tokens; for an admin, everyone's")
def tokens(backend: Data, viewer: Asking) -> list[ShownToken]:
    _require_person(viewer)
    return [_shown(token) for token in backend.accounts.tokens_of(viewer)]


@routes.post("/api/v1/tokens", summary="Make a token. Its secret is shown this once")
def make_token(backend: Data, viewer: Asking, wanted: TokenRequest) -> ShownToken:
    _require_person(viewer)
    if viewer.by_token:
        raise Forbidden("A token cannot make another. Sign in, and open /account.")
    is_personal = wanted.purpose == "user"
    login = (wanted.login or viewer.login) if is_personal else None
    if not viewer.is_admin and login != viewer.login:
        raise Forbidden("Only an admin can make a token for the site, or for another user.")
    if is_personal and not login:
        raise UsageError("Say what it is for: --user LOGIN, --metrics or --agent SCHEDD.")
    if (wanted.purpose == "agent") != bool(wanted.schedds):
        raise UsageError("An agent's token, and no other, names its schedds.")
    if login and backend.settings.access == "users" and login not in backend.accounts.users:
        raise NotFound(f"There is no user {login}. Add them with `condorscope user add`.")
    days = wanted.days or (USUAL_DAYS if is_personal else None)
    schedds = [checked_name(schedd) for schedd in wanted.schedds]
    login = login and checked_name(login)
    return _shown(*backend.accounts.add_token(wanted.name, wanted.purpose, login, schedds, days))


@routes.delete("/api/v1/tokens/{token_id}", summary="Revoke a token")
def revoke(backend: Data, viewer: Asking, token_id: str) -> None:
    _require_person(viewer)
    backend.accounts.revoke(viewer, token_id)


def _account(request: Request, backend: Data, viewer: Asking, made: ShownToken | None) -> Response:
    values = {"tokens": tokens(backend, viewer), "shares": backend.accounts.shares_of(viewer)}
    return page(request, "account/account.html", 200, "/api/v1/tokens", made=made, **values)


@routes.get("/account", include_in_schema=False)
def account_page(request: Request, backend: Data, viewer: Asking) -> Response:
    return _account(request, backend, viewer, None)


@routes.post("/account", include_in_schema=False)
def token_form(request: Request, backend: Data, viewer: Asking, form: Form) -> Response:
    if token_id := form.get("revoke"):
        revoke(backend, viewer, token_id)
        return RedirectResponse("/account", 303)
    try:
        wanted = TokenRequest.model_validate({"name": form.get("name"), "days": form.get("days")})
    except ValidationError:
        raise UsageError(
            "A token has a name of up to 100 characters, and lasts up to 3,650 days."
        ) from None
    return _account(request, backend, viewer, make_token(backend, viewer, wanted))
