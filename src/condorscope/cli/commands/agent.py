"""`condorscope agent`"""

from pathlib import Path
from typing import Annotated

import typer

from condorscope.cli import options


def agent(
    server: options.Server = None,
    token_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Holds what `token create NAME --agent SCHEDD` printed."),
    ] = None,
    config: options.ConfigFile = None,
) -> None:
    """On an access point: give the server this host's history, workflow files and logs."""
    from condorscope.agent.loop import run_agent
    from condorscope.settings.load import load_settings

    run_agent(load_settings({"server": server, "token_file": token_file}, config))
