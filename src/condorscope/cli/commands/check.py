"""`condorscope check`"""

from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import print_json


def check(
    file: Annotated[
        str, typer.Argument(metavar="SUBMIT_FILE|DAG_FILE", help="The file that you would submit.")
    ],
    schedd: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The schedd that you would submit to. By default, this host's."
        ),
    ] = None,
    pool: options.Pools = None,
    server: options.Server = None,
    as_json: options.AsJson = False,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """Check a submit file or a DAG before you submit it.

    It finds missing files, misspelt commands and doubtful requests, and says whether the jobs would
    match a machine. Run it in the folder that you would submit from. It submits nothing, and exits
    with 1 if it finds a problem or if a job could never run.
    """
    from condorscope.cli.check_output import print_check
    from condorscope.connection.check import ask_to_check
    from condorscope.connection.target import Target

    target = Target.of({"pool": pool, "server": server, "deadline": deadline}, config)
    answer = ask_to_check(target, file, schedd)
    if as_json:
        print_json(answer)
    else:
        print_check(answer)
    raise typer.Exit(0 if answer.is_sound else 1)
