"""`condorscope dag`"""

from typing import Annotated

import typer

from condorscope.cli import options


def dag(
    target: Annotated[
        str,
        typer.Argument(
            metavar="DAG_FILE|JOB_ID",
            help="The DAG file, its folder, one of its logs, or the id of its DAGMan job.",
        ),
    ],
    watch: Annotated[
        bool,
        typer.Option("--watch", help="Follow the DAG to its end, and exit with 1 if it fails."),
    ] = False,
    nodes: Annotated[bool, typer.Option("--nodes", help="List every node.")] = False,
    schedd: Annotated[
        str | None, typer.Option(metavar="NAME", help="The schedd that has the DAGMan job.")
    ] = None,
    pool: options.Pools = None,
    server: options.Server = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    config: options.ConfigFile = None,
) -> None:
    """Show a DAG's progress, failures and critical path.

    Given a file, it reads only the DAG's files and logs, so it also works on a copy of the folder.
    Given a job id, it asks the pool or a server.
    """
    from condorscope.cli.dag_output import follow, print_workflow
    from condorscope.connection.target import Target
    from condorscope.connection.workflows import workflow_source

    flags = {"pool": pool, "server": server}
    with workflow_source(target, schedd, lambda: Target.of(flags, config)) as read:
        workflow = follow(read) if watch else read()
    print_workflow(workflow, as_json, as_csv, nodes)
    raise typer.Exit(1 if watch and workflow.status != "done" else 0)
