"""`condorscope user`, `condorscope token` and `condorscope login`"""

import os
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note, printable
from condorscope.model.errors import UsageError, UserError

if TYPE_CHECKING:
    from condorscope.server_client import ServerClient

user = typer.Typer(no_args_is_help=True, help="Add and remove those who sign in with a password.")
token = typer.Typer(no_args_is_help=True, help="Make, list and revoke tokens.")
Login = Annotated[str, typer.Argument(metavar="LOGIN")]


def _secret(prompt: str, twice: bool = False) -> str:
    if not sys.stdin.isatty():
        return sys.stdin.buffer.readline().decode("utf-8-sig", "replace").rstrip("\r\n")
    return str(typer.prompt(prompt, hide_input=True, confirmation_prompt=twice, err=True))


def _client(
    data: Path | None, config: Path | None, server: str | None = None
) -> AbstractContextManager["ServerClient"]:
    """The data folder is used where it is this user's, even if the settings name a server."""
    from condorscope.connection.data_folder import as_owner
    from condorscope.server_client import remote
    from condorscope.settings.load import load_settings

    settings = load_settings({"data": data, "server": server}, config)
    is_own = data is not None or os.access(settings.data_folder, os.W_OK)
    return (
        remote(settings)
        if server or (settings.server and not is_own)
        else as_owner(settings, create=True)
    )


def _owner(data: Path | None, config: Path | None) -> AbstractContextManager["ServerClient"]:
    from condorscope.connection.data_folder import as_owner
    from condorscope.settings.load import load_settings

    return as_owner(load_settings({"data": data}, config), create=True)


@user.command("add")
def add_user(login: Login, data: options.Data = None, config: options.ConfigFile = None) -> None:
    """Add a user, or set their password. It is asked for, or read from stdin."""
    given = {"login": login, "password": _secret("Password", twice=True)}
    with _owner(data, config) as client:
        client.call(object, "PUT", "/owner/users", {}, json=given)
    print(f"{printable(login)} can sign in.")


@user.command("remove")
def remove_user(login: Login, data: options.Data = None, config: options.ConfigFile = None) -> None:
    """Remove a user, with their sessions, tokens and subscriptions."""
    with _owner(data, config) as client:
        client.call(object, "DELETE", "/owner/users", {"login": login})
    print(f"Removed {printable(login)}.")


@user.command("list")
def list_users(
    as_json: options.AsJson = False, data: options.Data = None, config: options.ConfigFile = None
) -> None:
    """Print their logins."""
    from condorscope.outputs.exports import to_json

    with _owner(data, config) as client:
        logins = client.call(list[str], "GET", "/owner/users", {})
    print(to_json(logins) if as_json else "\n".join(logins))


@token.command("create")
def create_token(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What it is for.")],
    login: Annotated[
        str | None, typer.Option("--user", metavar="LOGIN", help="It acts as this user.")
    ] = None,
    metrics: Annotated[bool, typer.Option("--metrics", help="It reads /metrics only.")] = False,
    schedds: Annotated[
        list[str] | None,
        typer.Option(
            "--agent", metavar="SCHEDD", help="It is this schedd's agent. Repeat for more."
        ),
    ] = None,
    days: Annotated[
        float | None, typer.Option(help="By default 365 for a user, and else no end.")
    ] = None,
    as_json: options.AsJson = False,
    data: options.Data = None,
    config: options.ConfigFile = None,
) -> None:
    """Print a new token. Run it on the server; users make theirs on the page /account."""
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
    with _owner(data, config) as client:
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
    """List your tokens, or on the server everyone's."""
    from condorscope.outputs.exports import csv_lines, to_json

    with _client(data, config, server) as client:
        found = client.get(list[dict[str, Any]], "tokens")
    header = ("id", "purpose", "acts_as", "expires_at", "name")
    rows = [
        (t["id"], t["purpose"], t["login"] or " ".join(t["schedds"]), t["expires_at"], t["name"])
        for t in found
    ]
    if as_json:
        print(to_json(found))
    elif as_csv:
        sys.stdout.writelines(csv_lines(header, rows))
    else:
        for row in (header, *rows):
            print(printable("{:12}  {:7}  {:24}  {:20}  {}".format(*(cell or "-" for cell in row))))


@token.command("revoke")
def revoke_token(
    token_id: Annotated[str, typer.Argument(metavar="ID", help="As `token list` prints it.")],
    data: options.Data = None,
    server: options.Server = None,
    config: options.ConfigFile = None,
) -> None:
    """End a token now."""
    if not token_id.isalnum():
        raise UsageError("Give the token's id, as `condorscope token list` prints it.")
    with _client(data, config, server) as client:
        client.call(object, "DELETE", f"/api/v1/tokens/{token_id}", {})
    print(f"Revoked {token_id}.")


def login(server: options.Server = None, config: options.ConfigFile = None) -> None:
    """Save a token for your commands. It is asked for, or read from stdin."""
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
    print(f"Saved in {file}.")
