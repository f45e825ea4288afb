"""Warns before a command works on another store than the server's."""

import getpass
import shlex
import sys
from contextlib import ExitStack, suppress

import typer

from condorscope.cli.terminal import note
from condorscope.connection.data_folder import holder_of
from condorscope.connection.running_servers import RunningServer, running_servers
from condorscope.connection.target import is_empty
from condorscope.settings.schema import Settings

_MOST_SERVERS_NAMED = 3


def store_name(settings: Settings) -> str:
    endpoint = settings.store.endpoint
    return endpoint.url if endpoint else str(settings.data_folder)


def _how_to_reach(server: RunningServer) -> str:
    if server.data_folder is None:
        return (
            f"A server runs here under the account {server.account}. To reach its store, put "
            f"`sudo -u {server.account}` before this command, and give it the server's --data or "
            "--config, if it has one."
        )
    as_account = "" if server.account == getpass.getuser() else f" as {server.account},"
    return (
        f"A server runs here on {server.data_folder}. To reach its store, run this command"
        f"{as_account} with --data {shlex.quote(str(server.data_folder))}"
    )


def _other_servers(settings: Settings) -> list[str]:
    """Says of each server that may have been meant how to reach it."""
    others = (s for s in running_servers() if s.data_folder != settings.data_folder.resolve())
    hints = [_how_to_reach(server) for server in others][:_MOST_SERVERS_NAMED]
    if settings.server and not hints:
        return [
            f"Your settings name the server {settings.server}. This command reaches its store "
            "only on that server's machine, under its account."
        ]
    return hints


def check_store(settings: Settings, is_for_server: bool = False, creates: bool = False) -> None:
    """Says so if no server uses the store that a command is about to use, while another runs.

    `is_for_server` is true for users and tokens, which are of use only in a server's store.
    Before it `creates` a store beside a server's, it asks whoever is at the terminal. A script
    goes on, since it may be setting up a second server.
    """
    with ExitStack() as stack:
        if holder_of(settings.data_folder, stack):
            return
    is_named = settings.data or settings.store.url
    if is_named and not is_for_server:
        return
    is_new = False
    with suppress(PermissionError):
        is_new = creates and not settings.store.url and is_empty(settings.data_folder)
    hints = _other_servers(settings)
    if hints or is_for_server:
        kind = "a new store" if is_new else "the store"
        note(f"This uses {kind} in {store_name(settings)}. No server here runs on it now.")
    for hint in hints:
        note(hint)
    if hints and is_new and sys.stdin.isatty():
        typer.confirm("Make the new store all the same?", abort=True, err=True)
