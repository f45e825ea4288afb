"""`condorscope silence`"""

from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note, print_json, printable
from condorscope.model.errors import UsageError
from condorscope.model.units.formatting import date, plural


def silence(
    rule: Annotated[
        str | None,
        typer.Argument(metavar="RULE", help="The rule's name, such as HTCondorScheddDown."),
    ] = None,
    subject: Annotated[
        str | None,
        typer.Argument(
            metavar="[SUBJECT]",
            help="The full name of a machine, schedd or other subject. By default, all subjects.",
        ),
    ] = None,
    length: Annotated[
        str | None,
        typer.Option("--for", metavar="AGE", help="How long the silence lasts, such as 30m or 7d."),
    ] = None,
    lone_subject: Annotated[
        str | None,
        typer.Option(
            "--subject",
            metavar="SUBJECT",
            help="Silence this subject under every rule. Give no RULE then.",
        ),
    ] = None,
    said: Annotated[
        str, typer.Option("--note", metavar="TEXT", help="The reason for the silence.")
    ] = "",
    lists: Annotated[bool, typer.Option("--list", help="List the silences in force.")] = False,
    end: Annotated[str | None, typer.Option(metavar="ID", help="End this silence now.")] = None,
    as_json: options.AsJson = False,
    data: options.Data = None,
    server: options.Server = None,
    config: options.ConfigFile = None,
) -> None:
    """Stop the notices about a rule or a machine for a time.

    A silenced problem is still logged and shown. Only an admin may set a silence.
    """
    from condorscope.cli.connection import connect_to_stored
    from condorscope.cli.problem_output import print_silences
    from condorscope.cli.store_check import check_store
    from condorscope.connection.target import Origin, Target
    from condorscope.model.problems import Silence
    from condorscope.problems.silencing import SilenceResult, parse_length
    from condorscope.problems.wording import scope

    is_new = bool(rule or subject or lone_subject or length or said)
    if sum((is_new, lists, end is not None)) != 1:
        raise UsageError("Give one of `RULE [SUBJECT] --for AGE`, --list and --end ID.")
    if subject and lone_subject:
        raise UsageError("Name the subject once.")
    # An unset variable in a script must not widen a silence to everything.
    if any(given is not None and not given.strip() for given in (rule, subject, lone_subject)):
        raise UsageError("A rule or a subject is empty. Leave it out to mean all of them.")
    if end is not None and not end.isalnum():
        raise UsageError("Give the silence's id, as `condorscope silence --list` prints it.")
    seconds = parse_length(length or "") if is_new else None
    target = Target.of({"data": data, "server": server}, config)
    if target.chosen is not Origin.SERVER:
        check_store(target.settings)
    with connect_to_stored(target) as client:
        if lists:
            (print_json if as_json else print_silences)(client.get(list[Silence], "silences"))
            return
        if end:
            client.call(object, "DELETE", f"/api/v1/silences/{end}", {})
            (note if as_json else print)(f"Ended the silence {end}.")
            return
        wanted = {"rule": rule, "subject": subject or lone_subject, "seconds": seconds}
        made = client.call(
            SilenceResult, "POST", "/api/v1/silences", {}, json=wanted | {"note": said}
        )
    if as_json:
        print_json(made)
    else:
        print(printable(f"Silenced {scope(made.silence)} until {date(made.silence.until)}."))
        covers = plural(made.covers, "open problem") if made.covers else "no open problem"
        print(f"It covers {covers}. `condorscope silence --end {made.silence.id}` ends it sooner.")
    if made.nearest_subject:
        note(f"A subject must be named in full. Did you mean {made.nearest_subject}?")
