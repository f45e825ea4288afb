"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from condorscope.cli.typed_times import in_own_zone
from condorscope.model.units.times import is_age, parse_age


def seconds(written: str) -> float:
    """Parses a flag that takes seconds, where people also type a unit: `90`, `2s` or `5m`."""
    try:
        return parse_age(written) if is_age(written.lower()) else float(written)
    except ValueError:
        raise typer.BadParameter(
            f"{written!r} is no length of time. Write seconds, or a unit as in 30s, 5m or 2h."
        ) from None


Pools = Annotated[
    list[str] | None,
    typer.Option(
        "--pool",
        metavar="[NAME=]HOST[:PORT]",
        help="The pool's collector, with any standby collectors after commas. Repeat for more "
        "pools. By default, the pool in this host's HTCondor configuration.",
    ),
]
Schedds = Annotated[
    list[str] | None,
    typer.Option("--schedd", metavar="NAME", help="Use only this schedd. Repeat for more."),
]
OneSchedd = Annotated[
    str | None,
    typer.Option(
        "--schedd",
        metavar="NAME",
        help="The schedd that has the jobs. By default, it is looked up.",
    ),
]
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Read the settings from this TOML file."),
]
Data = Annotated[
    Path | None,
    typer.Option(
        "--data",
        metavar="DIR",
        help="The data folder, which holds the store. By default, ~/.local/share/condorscope.",
    ),
]
Deadline = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", parser=seconds, help="How long one query to a daemon may take."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
Server = Annotated[
    str | None,
    typer.Option("--server", metavar="URL", help="Ask the Condorscope server at this URL."),
]
TIME_HELP = (
    "The start of the time range: an ISO 8601 date or time, an age such as 7d, or words such "
    "as 'yesterday 14:00'."
)
Since = Annotated[
    str | None, typer.Option("--since", metavar="T", help=TIME_HELP, callback=in_own_zone)
]
Until = Annotated[
    str | None,
    typer.Option(
        "--until",
        metavar="T",
        help="The end of the time range, written like --since.",
        callback=in_own_zone,
    ),
]
NameFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--names",
        metavar="PATH",
        help="Read names and places of sites and projects from this CSV file, TOML file or "
        "checkout of OSG's Topology.",
    ),
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        metavar="TEST",
        help="Only jobs whose field passes this test, such as 'outcome == failed' or "
        "'wall_seconds > 3600'.",
    ),
]
