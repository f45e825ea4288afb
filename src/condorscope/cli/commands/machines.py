"""`condorscope machines`"""

import sys
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from condorscope.cli import options
from condorscope.cli.terminal import keep_caveats, note, print_table
from condorscope.model.errors import UsageError
from condorscope.model.units.formatting import (
    DASH,
    ad_value,
    count,
    date,
    in_unit_of,
    percent,
    plural,
    size,
)

if TYPE_CHECKING:
    from condorscope.analysis.machines.listing import Machine, MachineList


def machines(
    constraint: Annotated[
        str | None,
        typer.Argument(help="A ClassAd constraint that some slot must meet, such as 'GPUs > 0'."),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Only machines whose name contains this text."),
    ] = None,
    state: Annotated[
        list[str] | None,
        typer.Option(
            "--state",
            metavar="STATE",
            help="Only machines in this state, such as missing or drained. Repeat for more.",
        ),
    ] = None,
    sort: Annotated[
        str,
        typer.Option(
            metavar="TERM",
            help="Sort by this field, attribute or expression. A leading minus sorts in "
            "descending order.",
        ),
    ] = "machine",
    columns: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="The fields, attributes or expressions to show."),
    ] = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    pool: options.Pools = None,
    data: options.Data = None,
    server: options.Server = None,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """List the machines, and how much of each is allocated."""
    from condorscope.analysis.machines.listing import MACHINE_SCHEMA, MachineFilter
    from condorscope.analysis.terms import listed_terms
    from condorscope.connection.machines import ask_for_machines
    from condorscope.connection.target import Target
    from condorscope.outputs.exports import csv_lines, to_json

    if as_json and as_csv:
        raise UsageError("--json and --csv do not mix. Give one.")
    target = Target.of({"pool": pool, "data": data, "server": server, "deadline": deadline}, config)
    shown = listed_terms([columns or ""])
    found, caveats = ask_for_machines(
        target, MachineFilter(None, constraint, name, state or []), sort, shown
    )
    keep_caveats(caveats)
    for source in found.missing:
        note(f"The machines of {source.name} are missing ({source.reason}). {source.advice}")
    for warning in found.warnings:
        note(warning)
    if as_json:
        print(to_json(found))
    elif as_csv:
        header = shown or MACHINE_SCHEMA.names
        sys.stdout.writelines(csv_lines(header, found.rows(header)))
    elif found.machines and shown:
        print_table(shown, (list(map(_cell, shown, row)) for row in found.rows(shown)))
    elif found.machines:
        _print(found)
    else:
        note("No known machine matches." if found.missing else "No machine matches.")


def _cell(name: str, value: Any) -> str:
    if isinstance(value, float) and name.islower():
        return in_unit_of(name)(value)
    return date(value) if isinstance(value, datetime) else ad_value(value)


def _cells(machine: "Machine") -> dict[str, str]:
    return {
        "Machine": machine.machine,
        "State": machine.state.replace("_", " "),
        "Pool": machine.pool,
        "Site": machine.site or DASH,
        "Platform": machine.platform or DASH,
        "Cores": f"{count(machine.allocated_cores)}/{count(machine.capacity_cores)}",
        "Memory": f"{size(machine.allocated_memory_bytes)}/{size(machine.capacity_memory_bytes)}",
        "GPUs": f"{count(machine.allocated_gpus)}/{count(machine.capacity_gpus)}",
        "Jobs": count(machine.jobs),
        "CPU use": percent(machine.cpu_efficiency),
        "Reason": machine.reason or "",
    }


def _print(found: "MachineList") -> None:
    rows = list(map(_cells, found.machines))
    # A column that tells no machine from another only takes room.
    idle = {title for title in ("Pool", "Site") if len({row[title] for row in rows}) == 1}
    idle |= set() if any(machine.capacity_gpus for machine in found.machines) else {"GPUs"}
    idle |= set() if any(machine.reason for machine in found.machines) else {"Reason"}
    titles = [title for title in rows[0] if title not in idle]
    numbers = range(titles.index("Cores"), titles.index("CPU use") + 1)
    print_table(titles, ([row[title] for title in titles] for row in rows), numbers)
    at_least = "At least " if found.total is None else ""
    note(f"{at_least}{plural(found.found, 'machine')}. Sizes are allocated/advertised.")
