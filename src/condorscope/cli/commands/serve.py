"""`condorscope serve`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.model.errors import UsageError
from condorscope.runtime.memory import PLAIN_ALLOCATOR, limit_heaps


def serve(
    pool: options.Pools = None,
    schedd: options.Schedds = None,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help="The address to serve on. By default, 127.0.0.1:9888."
        ),
    ] = None,
    access: Annotated[
        str | None,
        typer.Option(
            metavar="MODE",
            help="Who may see what: local, metrics, public, users or proxy. The default, local, "
            "works only on a loopback address.",
        ),
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            parser=options.seconds,
            help="The time between two readings of the pool. By default, 15.",
        ),
    ] = None,
    deadline: options.Deadline = None,
    data: options.Data = None,
    config: options.ConfigFile = None,
    nodes: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A list of the machines that should be in the pool, with a name and a number of "
            "cores on each line.",
        ),
    ] = None,
    names: options.NameFiles = None,
    demo: Annotated[bool, typer.Option("--demo", help="Watch a simulated pool.")] = False,
    demo_cores: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The number of cores in the simulated pool. By default, 2000."
        ),
    ] = None,
    replay: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Show this saved output of condor_status or condor_q, instead of a live pool. "
            "Repeat for more files.",
        ),
    ] = None,
) -> None:
    """Watch the pool, and serve its pages and metrics.

    It stores every finished job in the data folder, and never changes a job or the pool. By
    default, it watches the pool in this host's HTCondor configuration, and serves
    http://127.0.0.1:9888/.
    """
    os.environ.update(PLAIN_ALLOCATOR)
    limit_heaps(4)
    from condorscope.server import run_server
    from condorscope.settings.load import load_settings

    if sum(map(bool, (demo, replay, pool or schedd))) > 1:
        raise UsageError(
            "--demo, --replay and a real pool (--pool, --schedd) do not mix. Give one."
        )
    flags = {
        "pool": pool,
        "schedd": schedd,
        "listen": listen,
        "access": access,
        "interval": interval,
        "deadline": deadline,
        "data": data,
        "nodes": nodes,
        "names": names,
        "demo_cores": demo_cores,
    }
    run_server(load_settings(flags, config), demo, replay or [], data_was_named=data is not None)
