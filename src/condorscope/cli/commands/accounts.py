"""`condorscope user`, `condorscope token`, `condorscope login` and `condorscope logout`"""

import os
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note, print_table, printable
from condorscope.model.errors import NotSignedIn, UsageError, UserError
from condorscope.model.units.formatting import plural

if TYPE_CHECKING:
    from condorscope.auth.accounts import Belongings
    from condorscope.server_client import ServerClient

user = typer.Typer(
    no_args_is_help=True, help="Add, list and remove the users who sign in with a password."
)
token = typer.Typer(
    no_args_is_help=True, help="Make, list and revoke tokens for scripts, Prometheus and agents."
)
Login = Annotated[str, typer.Argument(metavar="LOGIN")]


def _secret(prompt: str, twice: bool = False) -> str:
    if not sys.stdin.isatty():
        return sys.stdin.buffer.readline().decode("utf-8-sig", "replace").rstrip("\r\n")
    return str(typer.prompt(prompt, hide_input=True, confirmation_prompt=twice, err=True))


def _token_routes(
    data: Path | None, config: Path | None, server: str | None
) -> AbstractContextManager["ServerClient"]:
    """Reaches the tokens of this account's own store, or else those of the named server.

    On the server's machine the settings may name the server too, and its account has no token.
    """
    from condorscope.server_client import remote, saved_token_file
    from condorscope.settings.load import load_settings

    settings = load_settings({"data": data, "server": server}, config)
    if server:
        return remote(settings)
    if settings.server and data is None:
        is_logged_in = os.path.exists(saved_token_file(settings))
        if is_logged_in or not os.access(settings.data_folder, os.W_OK):
            return remote(settings)
    return _own_store(data, config)


def _own_store(
    data: Path | None, config: Path | None, creates: bool = False
) -> AbstractContextManager["ServerClient"]:
    """Warns now if this is not the running server's store, and opens it when it is entered."""
    from condorscope.cli.store_check import check_store
    from condorscope.connection.data_folder import as_owner
    from condorscope.settings.load import load_settings

    settings = load_settings({"data": data}, config)
    check_store(settings, is_for_server=True, creates=creates)
    return as_owner(settings, creates)


def _in_words(removed: "Belongings") -> str:
    counts = (
        (removed.tokens, "token", ""),
        (removed.shares_given, "share", " given"),
        (removed.shares_received, "share", " received"),
        (removed.subscriptions, "subscription", ""),
    )
    return ", ".join(plural(number, noun) + more for number, noun, more in counts if number)


@user.command("add")
def add_user(login: Login, data: options.Data = None, config: options.ConfigFile = None) -> None:
    """Add a user, or give one a new password. The password is asked for, or read from stdin.

    Run it on the server's machine, under the server's account.
    """
    from condorscope.auth.user_changes import UserChange

    store = _own_store(data, config, creates=True)
    given = {"login": login, "password": _secret("Password", twice=True)}
    with store as client:
        change = client.call(UserChange, "PUT", "/owner/users", {}, json=given)
    name = printable(change.login)
    if change.had_password:
        print(f"{name} has a new password, and is signed out everywhere.")
    elif client.is_own:
        print(f"{name} can sign in once a server runs on this store, with `--access users`.")
    elif change.access != "users":
        print(f"{name} can sign in once the server's `access` is users. It is {change.access} now.")
    else:
        print(f"{name} can sign in.")
    if left := _in_words(change.removed):
        note(f"Removed what was left under this name from before: {left}.")
    if change.named_in and not change.had_password:
        note(f"The settings already name {change.login}, in {', '.join(change.named_in)}.")


@user.command("remove")
def remove_user(login: Login, data: options.Data = None, config: options.ConfigFile = None) -> None:
    """Remove a user, with their sessions, tokens, shares and subscriptions.

    It also works for a login of a single sign-on, which has no password here.
    """
    from condorscope.auth.user_changes import UserChange

    with _own_store(data, config) as client:
        change = client.call(UserChange, "DELETE", "/owner/users", {"login": login})
    removed = _in_words(change.removed)
    print(f"Removed {printable(change.login)}{f', with {removed}' if removed else ''}.")
    if change.named_in:
        note(
            f"The settings still name {change.login}, in {', '.join(change.named_in)}. Take the "
            "name out there, or its next user inherits that."
        )
    if change.access == "proxy":
        note("They can still sign in for as long as your single sign-on lets them.")


@user.command("list")
def list_users(
    as_json: options.AsJson = False, data: options.Data = None, config: options.ConfigFile = None
) -> None:
    """List the users who have a password."""
    from condorscope.outputs.exports import to_json

    with _own_store(data, config) as client:
        logins = client.call(list[str], "GET", "/owner/users", {})
    print(to_json(logins) if as_json else "\n".join(logins))


@token.command("create")
def create_token(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A name that says what the token is for.")
    ],
    login: Annotated[
        str | None,
        typer.Option("--user", metavar="LOGIN", help="Make a token that acts as this user."),
    ] = None,
    metrics: Annotated[
        bool, typer.Option("--metrics", help="Make a token that can only read /metrics.")
    ] = False,
    schedds: Annotated[
        list[str] | None,
        typer.Option(
            "--agent",
            metavar="SCHEDD",
            help="Make a token for this schedd's agent. Repeat for more schedds.",
        ),
    ] = None,
    days: Annotated[
        float | None,
        typer.Option(
            help="Days until the token expires. By default, 365 for a user's token. Other tokens "
            "do not expire."
        ),
    ] = None,
    as_json: options.AsJson = False,
    data: options.Data = None,
    config: options.ConfigFile = None,
) -> None:
    """Make a token and print it. Run it on the server. Users make theirs on the page /account."""
    from condorscope.outputs.exports import to_json

    if sum(map(bool, (login, metrics, schedds))) != 1:
        raise UsageError("Give one of --user LOGIN, --metrics and --agent SCHEDD.")
    purpose = "user" if login else "metrics" if metrics else "agent"
    wanted = {
        "name": name,
        "purpose": purpose,
        "login": login,
        "schedds": schedds or [],
        "days": days,
    }
    with _own_store(data, config, creates=True) as client:
        made = client.call(dict[str, Any], "POST", "/api/v1/tokens", {}, json=wanted)
    print(to_json(made) if as_json else made["secret"])


@token.command("list")
def list_tokens(
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    data: options.Data = None,
    server: options.Server = None,
    config: options.ConfigFile = None,
) -> None:
    """List your tokens. On the server's machine, list everyone's."""
    from condorscope.outputs.exports import csv_lines, to_json

    with _token_routes(data, config, server) as client:
        found = client.get(list[dict[str, Any]], "tokens")
    header = ("id", "purpose", "acts_as", "expires_at", "name", "state")
    rows = [
        (
            *(t["id"], t["purpose"], t["login"] or " ".join(t["schedds"]), t["expires_at"]),
            # A server of an earlier release does not say.
            *(t["name"], {True: "expired", False: "valid", None: None}[t.get("expired")]),
        )
        for t in found
    ]
    if as_json:
        print(to_json(found))
    elif as_csv:
        sys.stdout.writelines(csv_lines(header, rows))
    else:
        print_table(header, ([cell or "-" for cell in row] for row in rows))


@token.command("revoke")
def revoke_token(
    token_id: Annotated[
        str, typer.Argument(metavar="ID", help="The token's id, as `token list` prints it.")
    ],
    data: options.Data = None,
    server: options.Server = None,
    config: options.ConfigFile = None,
) -> None:
    """Revoke a token, so that it stops working at once."""
    if not token_id.isalnum():
        raise UsageError("Give the token's id, as `condorscope token list` prints it.")
    with _token_routes(data, config, server) as client:
        client.call(object, "DELETE", f"/api/v1/tokens/{token_id}", {})
    print(f"Revoked {token_id}.")


def login(server: options.Server = None, config: options.ConfigFile = None) -> None:
    """Save a token, so that your commands can sign in to a server.

    Make the token on the server's page /account. The command asks for it, or reads it from stdin.
    """
    from condorscope.server_client import remote, saved_token_file
    from condorscope.settings.load import load_settings

    settings = load_settings({"server": server}, config)
    file = saved_token_file(settings)
    note(f"Make a token at {str(settings.server).rstrip('/')}/account, and paste it here.")
    secret = _secret("Token").strip()
    with remote(settings, secret or "none") as client:
        client.get(object, "tokens")
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
            stream.write(secret + "\n")
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}.") from None
    print(f"Saved in {file}. `condorscope logout` revokes and deletes it.")


def logout(
    keeps_token: Annotated[
        bool,
        typer.Option("--keep-token", help="Do not revoke the token, as it is used elsewhere too."),
    ] = False,
    server: options.Server = None,
    config: options.ConfigFile = None,
) -> None:
    """Revoke and delete the token that `login` saved."""
    from condorscope.auth.accounts import token_id_of
    from condorscope.runtime.secret_files import read_password
    from condorscope.server_client import remote, saved_token_file
    from condorscope.settings.load import load_settings

    settings = load_settings({"server": server}, config)
    file = saved_token_file(settings)
    if settings.token_file:
        note(f"Commands go on using the token in {settings.token_file}, which `token_file` names.")
    try:
        secret = read_password(file).strip()
        # First, so that it leaves this machine even if the server does not answer.
        file.unlink()
    except FileNotFoundError:
        print(printable(f"You are not logged in to {settings.server}."))
        return
    except OSError as error:
        raise UserError(f"Cannot delete {file}: {error.strerror}.") from None
    token_id = token_id_of(secret)
    outcome = f"The token {token_id} still works wherever else it is saved."
    if not keeps_token:
        try:
            with remote(settings, secret or "none", seconds=30) as client:
                client.call(object, "DELETE", f"/api/v1/tokens/{token_id}", {})
            outcome = f"The token {token_id} is revoked."
        except NotSignedIn:
            outcome = "The token had already expired or been revoked."
        except UserError as error:
            raise UserError(
                f"The token {token_id} is deleted from this machine, but could not be revoked. "
                f"Revoke it on the server's page /account. {error}"
            ) from None
    print(printable(f"Logged out of {settings.server}. {outcome}"))
