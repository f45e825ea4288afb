"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from condorscope.cli.typed_times import in_own_zone

Pools = Annotated[
    list[str] | None,
    typer.Option(
        "--pool",
        metavar="[NAME=]HOST[:PORT]",
        help="A pool's collector; add its standbys after commas. Repeat for more pools. "
        "By default, the pool in this host's HTCondor configuration.",
    ),
]
Schedds = Annotated[
    list[str] | None,
    typer.Option("--schedd", metavar="NAME", help="Only this schedd. Repeat for more."),
]
OneSchedd = Annotated[
    str | None,
    typer.Option("--schedd", metavar="NAME", help="By default, whichever has the jobs."),
]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="A TOML file of settings.")
]
Data = Annotated[Path | None, typer.Option("--data", metavar="DIR", help="The data folder.")]
Deadline = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="How long one query may take.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
Server = Annotated[
    str | None, typer.Option("--server", metavar="URL", help="Ask this running server.")
]
TIME_HELP = "An ISO 8601 date or time, an age such as 7d, or words such as 'yesterday 14:00'."
Since = Annotated[
    str | None, typer.Option("--since", metavar="T", help=TIME_HELP, callback=in_own_zone)
]
Until = Annotated[
    str | None, typer.Option("--until", metavar="T", help="As --since.", callback=in_own_zone)
]
NameFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--names", metavar="PATH", help="Names and places: CSV, TOML, or a Topology checkout."
    ),
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        metavar="TEST",
        help="A test of a job's field, such as 'outcome == failed' or 'wall_seconds > 3600'.",
    ),
]
