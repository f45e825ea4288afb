"""`condorscope notify`"""

import getpass
import re
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from condorscope.cli import options
from condorscope.cli.terminal import coloured, print_json, print_table, printable
from condorscope.model.errors import Unavailable, UsageError, UserError

if TYPE_CHECKING:
    from condorscope.server_client import ServerClient

_PATH = "/api/v1/subscriptions"


def notify(
    job: Annotated[
        str | None,
        typer.Argument(
            metavar="[JOB]",
            help="Subscribe only to this job's workflow. By default, to all your workflows.",
        ),
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Your mail address, or a webhook's URL.")
    ] = None,
    on: Annotated[
        str | None,
        typer.Option(
            metavar="EVENTS",
            help="The events to be told of, from ends,fails,sticks,held. By default, all.",
        ),
    ] = None,
    owner: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Subscribe to this user's workflows. Only an admin may."),
    ] = None,
    stop: Annotated[str | None, typer.Option(metavar="ID", help="Stop this subscription.")] = None,
    advice: Annotated[
        bool,
        typer.Option(
            "--advice",
            help="Preview the advice that wasteful users would be mailed. It is for admins.",
        ),
    ] = False,
    as_json: options.AsJson = False,
    schedd: options.OneSchedd = None,
    data: options.Data = None,
    server: options.Server = None,
    config: options.ConfigFile = None,
) -> None:
    """Get a message when your work ends, fails or is held.

    It subscribes a mail address or a webhook to your DAGs, batches and clusters. With no options,
    it lists your subscriptions. It needs a running server whose admin allows that address.
    """
    from condorscope.connection.target import Target

    if sum(map(bool, (to, stop, advice))) > 1:
        raise UsageError("--to, --stop and --advice do not mix. Give one.")
    if not to and (job or on or owner or schedd):
        raise UsageError("Say where to tell you, as in --to ada@example.org.")
    if job and not re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,12})?", job):
        raise UsageError(f"{job!r} is not a job's id, such as 1234 or 1234.0.")
    if stop and not re.fullmatch(r"[0-9a-f]+", stop):
        raise UsageError("Give the subscription's id, as `condorscope notify` lists it.")
    wanted = {"to": to, "job": job, "schedd": schedd, "owner": owner, "events": _events(on)}
    with ExitStack() as stack:
        target, client = Target.of({"data": data, "server": server}, config), None
        # Its own words would suggest asking the pool, which cannot help here.
        with suppress(Unavailable):
            client = target.running_server(stack)
        if client is None:
            raise UserError(
                "Notices come from a running server. Name it with --server URL. Without one, "
                "`condorscope wait JOB` waits for a workflow's end."
            )
        if advice:
            _preview(client, as_json)
        elif stop:
            client.call(object, "DELETE", f"{_PATH}/{stop}", {})
            print_json({"stopped": stop}) if as_json else print(f"Stopped {stop}.")
        elif to:
            made = client.call(dict[str, Any], "POST", _PATH, {}, json=wanted | {"me": _account()})
            print_json(made) if as_json else _confirm(made)
        else:
            found = client.get(list[dict[str, Any]], "subscriptions")
            print_json(found) if as_json else _list(found)


def _account() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None


def _events(written: str | None) -> list[str]:
    known = ["ends", "fails", "sticks", "held"]
    events = known if written is None else written.lower().replace(",", " ").split()
    if not events or set(events) - set(known):
        raise UsageError(f"--on takes some of {','.join(known)}.")
    return sorted(set(events))


def _about(own: dict[str, Any]) -> str:
    workflow = own["workflow"]
    if workflow:
        return f"{workflow['name']} on {workflow['schedd']}"
    return f"all workflows of {', '.join(own['owners'])}"


def _confirm(own: dict[str, Any]) -> None:
    print(printable(f"{own['to']} will be told of {_about(own)}: {', '.join(own['events'])}."))
    print(printable(f"`condorscope notify --stop {own['id']}` stops that."))


def _list(found: list[dict[str, Any]]) -> None:
    if not found:
        print("You are told of nothing. `condorscope notify --to ADDRESS` subscribes.")
        return
    rows = ([own["id"], _about(own), ",".join(own["events"]), own["to"]] for own in found)
    print_table(["Id", "About", "When", "To"], rows)
    for own in (own for own in found if own["failure"]):
        print(coloured(f"Nothing reaches {own['to']} now: {own['failure']}.", "red"))


def _preview(client: "ServerClient", as_json: bool) -> None:
    from condorscope.problems.users.advising import AdvicePreview

    preview = client.get(AdvicePreview, "advice")
    if as_json:
        print_json(preview)
        return
    print(f"Advice is turned {'on' if preview.enabled else 'off, so none of this is sent'}.")
    if not preview.mails:
        print("No user is known to have wasted more in the last seven days than [advice] allows.")
    for mail in preview.mails:
        print("\n" + coloured(f"To {mail.to or mail.owner}: {mail.title or 'nothing'}", "bold"))
        lines = [f"Not sent. {mail.held_back}"] * bool(mail.held_back)
        print(*map(printable, lines + (mail.text or "").splitlines()), sep="\n")
