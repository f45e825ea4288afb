"""`condorscope wait`"""

from typing import Annotated, Literal

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note, print_json, printable


def wait(
    named: Annotated[
        str,
        typer.Argument(metavar="JOB_ID|DAG_FILE", help="A job such as 123.0, a cluster, or a DAG."),
    ],
    until: Annotated[
        Literal["done", "running", "ended"],
        typer.Option(
            help="What to wait for. `done`: all jobs have succeeded. `running`: all jobs have "
            "started, or a DAG's first has. `ended`: all jobs have ended, even if some fail along "
            "the way."
        ),
    ] = "done",
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            parser=options.seconds,
            help="Give up after this long, such as 90 or 2h.",
        ),
    ] = None,
    schedd: options.OneSchedd = None,
    pool: options.Pools = None,
    server: options.Server = None,
    as_json: options.AsJson = False,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """Wait for jobs to end, in a script or a Makefile.

    It exits with 0 when all the jobs have succeeded. It exits with 1 as soon as a job has failed,
    was removed or is held, and with 3 at the timeout.
    """
    from condorscope.connection.target import Target
    from condorscope.connection.waiting import wait_for

    target = Target.of({"pool": pool, "server": server, "deadline": deadline}, config)
    result = wait_for(target, named, schedd, until, timeout)
    if as_json:
        print_json(result)
    elif result.exit_status == 0:
        print(printable(result.reason))
    if result.exit_status:
        note(result.reason)
        if batch := result.batch:
            note(f"Next: condorscope status {batch.cluster_id} --schedd {batch.schedd}")
    raise SystemExit(result.exit_status)
