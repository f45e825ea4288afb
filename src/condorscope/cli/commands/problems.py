"""`condorscope problems`"""

from typing import Annotated
from urllib.parse import quote

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note, print_json
from condorscope.model.errors import UsageError


def problems(
    problem_id: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="Show this problem, with its evidence and what to do."),
    ] = None,
    with_ended: Annotated[
        bool, typer.Option("--all", help="Also list the problems that have ended.")
    ] = False,
    since: options.Since = None,
    until: options.Until = None,
    rule: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this rule's problems.")
    ] = None,
    subject: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="Only problems whose subject, such as a machine's name, contains this text.",
        ),
    ] = None,
    pool: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this pool's problems.")
    ] = None,
    acknowledge: Annotated[
        bool,
        typer.Option(
            "--acknowledge", help="Acknowledge the problem ID, which stops the reminders about it."
        ),
    ] = False,
    said: Annotated[
        str, typer.Option("--note", metavar="TEXT", help="A note to keep with the acknowledgement.")
    ] = "",
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    data: options.Data = None,
    server: options.Server = None,
    config: options.ConfigFile = None,
) -> None:
    """List what is wrong with the pool, now or in the past.

    A server finds these problems by its rules, such as a schedd that is down or a missing machine.
    By default, it lists the open problems, most severe first.
    """
    from condorscope.cli import problem_output
    from condorscope.cli.connection import connect_to_stored
    from condorscope.connection.target import Target
    from condorscope.problems.listing import MOST_ROWS, ProblemDetail, ProblemList

    is_range = bool(with_ended or since or until)
    if (acknowledge and not problem_id) or (said and not acknowledge):
        raise UsageError("Write `condorscope problems ID --acknowledge [--note TEXT]`.")
    if problem_id and (is_range or rule or subject or pool or as_csv):
        raise UsageError("With an ID, leave out the filters and --csv.")
    if problem_id is not None and not problem_id.isalnum():
        raise UsageError("Give the problem's id, as `condorscope problems` prints it.")
    found: ProblemList | ProblemDetail
    with connect_to_stored(Target.of({"data": data, "server": server}, config)) as client:
        if problem_id:
            path = f"problems/{quote(problem_id)}"
            if acknowledge:
                client.call(
                    object, "POST", f"/api/v1/{path}/acknowledgement", {}, json={"note": said}
                )
            found = client.get(ProblemDetail, path)
        else:
            asked = {"rule": rule, "subject": subject, "pool": pool, "until": until}
            asked["since"] = since or ("1970" if with_ended else None)
            found = client.get(
                ProblemList, "problems", only_open=not is_range, limit=MOST_ROWS, **asked
            )
    if as_json:
        print_json(found)
    elif isinstance(found, ProblemDetail):
        problem_output.print_detail(found)
    elif as_csv:
        problem_output.print_csv(found)
    else:
        problem_output.print_list(
            found, is_filtered=bool(rule or subject or pool), folds=not (rule or subject)
        )
    for line in found.shortfalls:
        note(line)
