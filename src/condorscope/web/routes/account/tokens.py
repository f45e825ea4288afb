"""A user's own page, and tokens: for scripts, for Prometheus and for agents."""

from dataclasses import dataclass
from datetime import datetime

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field, ValidationError

from condorscope.auth import policy
from condorscope.auth.accounts import Purpose, Token, checked_name
from condorscope.model.errors import NotFound, UsageError
from condorscope.model.units.times import moment
from condorscope.problems.users.addresses import allowed_forms
from condorscope.web.context import Form, Services, TheAccounts, TheSettings, TheViewer
from condorscope.web.rendering import page
from condorscope.web.routes.account.subscriptions import subscribed
from condorscope.web.routing import router

routes = router()
USUAL_DAYS = 365


class TokenRequest(BaseModel):
    """The token to make."""

    name: str = Field(min_length=1, max_length=100, description="What it is for.")
    purpose: Purpose = "user"
    login: str | None = Field(None, description="An admin can make one for another user.")
    schedds: list[str] = Field([], max_length=100, description="Those that an agent speaks for.")
    days: float | None = Field(
        None, gt=0, le=3650, description="By default a year, and for a token of the site, no end."
    )


@dataclass(frozen=True)
class ShownToken:
    """A token, as its owner or an admin sees it."""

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


@routes.get("/api/v1/tokens", summary="Your tokens; for an admin, everyone's")
def tokens(accounts: TheAccounts, viewer: TheViewer) -> list[ShownToken]:
    policy.require_sign_in_for_tokens(viewer)
    return [_shown(token) for token in accounts.tokens_of(viewer)]


@routes.post("/api/v1/tokens", summary="Make a token. Its secret is shown this once")
def make_token(
    accounts: TheAccounts, settings: TheSettings, viewer: TheViewer, wanted: TokenRequest
) -> ShownToken:
    is_personal = wanted.purpose == "user"
    login = (wanted.login or viewer.login) if is_personal else None
    policy.require_may_make_token(viewer, login)
    if is_personal and not login:
        raise UsageError("Say what it is for: --user LOGIN, --metrics or --agent SCHEDD.")
    if (wanted.purpose == "agent") != bool(wanted.schedds):
        raise UsageError("An agent's token, and no other, names its schedds.")
    if login and settings.access == "users" and login not in accounts.users:
        raise NotFound(f"There is no user {login}. Add them with `condorscope user add`.")
    days = wanted.days or (USUAL_DAYS if is_personal else None)
    schedds = [checked_name(schedd) for schedd in wanted.schedds]
    login = login and checked_name(login)
    return _shown(*accounts.add_token(wanted.name, wanted.purpose, login, schedds, days))


@routes.delete("/api/v1/tokens/{token_id}", summary="Revoke a token")
def revoke(accounts: TheAccounts, viewer: TheViewer, token_id: str) -> None:
    policy.require_sign_in_for_tokens(viewer)
    accounts.revoke(viewer, token_id)


def _account(
    request: Request, accounts: TheAccounts, viewer: TheViewer, made: ShownToken | None
) -> Response:
    services: Services = request.app.state.services
    values = {
        "tokens": tokens(accounts, viewer),
        "shares": accounts.shares_of(viewer),
        "subscriptions": subscribed(services.subscriptions, services.dispatcher, viewer),
        "address_forms": allowed_forms(services.settings.user_notices),
    }
    return page(request, "account/account.html", 200, "/api/v1/tokens", made=made, **values)


@routes.get("/account", include_in_schema=False)
def account_page(request: Request, accounts: TheAccounts, viewer: TheViewer) -> Response:
    return _account(request, accounts, viewer, None)


@routes.post("/account", include_in_schema=False)
def token_form(
    request: Request, accounts: TheAccounts, settings: TheSettings, viewer: TheViewer, form: Form
) -> Response:
    if token_id := form.get("revoke"):
        revoke(accounts, viewer, token_id)
        return RedirectResponse("/account", 303)
    try:
        wanted = TokenRequest.model_validate({"name": form.get("name"), "days": form.get("days")})
    except ValidationError:
        raise UsageError(
            "A token has a name of up to 100 characters, and lasts up to 3,650 days."
        ) from None
    return _account(request, accounts, viewer, make_token(accounts, settings, viewer, wanted))
