"""A user's own page, and its form that makes and revokes tokens."""

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from condorscope.auth.accounts import token_id_of
from condorscope.model.errors import UsageError, about_field
from condorscope.problems.users.addresses import allowed_forms
from condorscope.web.context import (
    Form,
    TheAccounts,
    TheDispatcher,
    TheSettings,
    TheSubscriptions,
    TheViewer,
)
from condorscope.web.rendering import page
from condorscope.web.routes.account.sign_in import is_https
from condorscope.web.routes.account.subscriptions import subscribed
from condorscope.web.routes.account.tokens import TokenRequest, make_token, revoke, tokens
from condorscope.web.routing import router

routes = router(include_in_schema=False)
# It carries a new secret across the redirect, which keeps a reload from making a second token.
# Unlike the server's memory, it also reaches another server behind the same proxy.
_NEW_TOKEN_COOKIE, _NEW_TOKEN_SECONDS = "condorscope-new-token", 60
_FIELD_RULES = {
    "name": "Say what the token is for, in up to 100 characters.",
    "days": "Give a number of days from 1 to 3,650.",
}


@routes.get("/account")
def account_page(
    request: Request,
    accounts: TheAccounts,
    subscriptions: TheSubscriptions,
    dispatcher: TheDispatcher,
    settings: TheSettings,
    viewer: TheViewer,
) -> Response:
    listed, secret = tokens(accounts, viewer), request.cookies.get(_NEW_TOKEN_COOKIE, "")
    response = page(
        request,
        "account/account.html",
        json_twin="/api/v1/tokens",
        tokens=listed,
        made=next((token for token in listed if token.id == token_id_of(secret)), None),
        secret=secret,
        shares=accounts.shares_of(viewer),
        shared_with_you=accounts.shares_with(viewer),
        known_readers=accounts.known_readers(),
        subscriptions=subscribed(subscriptions, dispatcher, viewer),
        address_forms=allowed_forms(settings.user_notices),
    )
    if secret:
        response.delete_cookie(_NEW_TOKEN_COOKIE, f"{settings.path_prefix}/account")
    return response


@routes.post("/account")
def token_form(
    request: Request, accounts: TheAccounts, settings: TheSettings, viewer: TheViewer, form: Form
) -> Response:
    if token_id := form.get("revoke"):
        revoke(accounts, viewer, token_id)
        return RedirectResponse("/account#tokens", 303)
    typed = {"name": form.get("name", "").strip(), "days": form.get("days")}
    try:
        wanted = TokenRequest.model_validate(typed)
    except ValidationError as error:
        with about_field(name := str(error.errors()[0]["loc"][0])):
            raise UsageError(_FIELD_RULES[name]) from None
    response = RedirectResponse("/account", 303)
    response.set_cookie(
        _NEW_TOKEN_COOKIE,
        make_token(accounts, settings, viewer, wanted).secret or "",
        max_age=_NEW_TOKEN_SECONDS,
        path=f"{settings.path_prefix}/account",
        secure=is_https(request),
        httponly=True,
        samesite="strict",
    )
    return response
