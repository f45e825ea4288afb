"""Tokens: for scripts, for Prometheus and for agents."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, Field

from condorscope.auth import policy
from condorscope.auth.accounts import Purpose, Token, checked_name
from condorscope.model.errors import NotFound, UsageError
from condorscope.model.units.times import moment
from condorscope.web.context import TheAccounts, TheSettings, TheViewer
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
    expired: bool = False


def _shown(token: Token, secret: str | None = None) -> ShownToken:
    times = moment(token.created_at), moment(token.expires_at)
    return ShownToken(
        *(token.id, token.name, token.purpose, token.login, list(token.schedds), *times),
        secret=secret,
        expired=token.has_expired,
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
    if login and settings.access != "proxy" and not accounts.is_known(login):
        # With no passwords, a first token makes the user, who must inherit no earlier one's shares.
        accounts.remove_user(login)
    return _shown(*accounts.add_token(wanted.name, wanted.purpose, login, schedds, days))


@routes.delete("/api/v1/tokens/{token_id}", summary="Revoke a token")
def revoke(accounts: TheAccounts, viewer: TheViewer, token_id: str) -> None:
    policy.require_sign_in_for_tokens(viewer)
    accounts.revoke(viewer, token_id)
