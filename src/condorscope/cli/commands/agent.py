"""`condorscope agent`"""

from pathlib import Path
from typing import Annotated

import typer

from condorscope.cli import options


def agent(
    server: options.Server = None,
    token_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A file with the token that `condorscope token create NAME --agent SCHEDD` "
            "printed.",
        ),
    ] = None,
    config: options.ConfigFile = None,
) -> None:
    """Send an access point's history and logs to the server.

    Run it on the access point. It lets the server read that host's history files, DAG files and job
    logs. It only reads, and listens on no port.
    """
    from condorscope.agent.loop import run_agent
    from condorscope.settings.load import load_settings

    run_agent(load_settings({"server": server, "token_file": token_file}, config))
