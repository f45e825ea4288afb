"""`condorscope waste`"""

import sys
from dataclasses import astuple, fields
from typing import TYPE_CHECKING, Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note, print_table, printable
from condorscope.model.errors import UsageError
from condorscope.model.units.formatting import (
    DASH,
    amount,
    count,
    date,
    duration,
    lower_bound,
    percent,
    plural,
)

if TYPE_CHECKING:
    from condorscope.analysis.jobs.waste import WasteReport


def waste(
    resource: Annotated[
        str, typer.Option(metavar="KIND", help="The resource to rank by: cores, memory or gpus.")
    ] = "cores",
    owner: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this user's jobs.")
    ] = None,
    since: options.Since = None,
    until: options.Until = None,
    as_json: options.AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the users as CSV.")] = False,
    pool: options.Pools = None,
    schedd: options.Schedds = None,
    data: options.Data = None,
    server: options.Server = None,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """Say who requests far more than their jobs use.

    It ranks users and jobs by the cores, memory or GPUs that they held and did not use, and
    suggests better requests. By default, it covers the last 24 hours.
    """
    from condorscope.analysis.jobs.sizing import SETTLED_SECONDS
    from condorscope.analysis.jobs.waste import WastefulUser, WasteReport, resource_named
    from condorscope.cli.connection import connect
    from condorscope.cli.job_output import note_shortfalls
    from condorscope.collect.once.scope import waste_scope
    from condorscope.connection.target import Target
    from condorscope.outputs.exports import csv_lines, to_json
    from condorscope.outputs.shortfalls import waste_shortfalls

    if as_json and as_csv:
        raise UsageError("--json and --csv do not mix. Give one.")
    asked = {"resource": resource_named(resource), "owner": owner, "since": since, "until": until}
    flags = {"pool": pool, "schedd": schedd, "data": data, "server": server, "deadline": deadline}
    with connect(Target.of(flags, config), waste_scope(since, until)) as client:
        found = client.get(WasteReport, "waste", **asked)
    note_shortfalls(waste_shortfalls(found), found.history)
    if as_json:
        print(to_json(found))
    elif as_csv:
        header = [each.name for each in fields(WastefulUser)]
        sys.stdout.writelines(csv_lines(header, map(astuple, found.users)))
    else:
        _print(found)
    if not (as_json or as_csv or found.until):
        note(f"A running job counts once it has run for {SETTLED_SECONDS // 60} minutes.")
    if found.unmeasured_jobs:
        note(f"Left out, for lack of a reading: {plural(found.unmeasured_jobs, 'job')}.")


def _print(found: "WasteReport") -> None:
    from condorscope.analysis.jobs.waste_units import UNITS
    from condorscope.outputs.job_columns import state_of

    resource, unit = found.resource, UNITS[found.resource]
    period = f"from {date(found.since)} " if found.since else ""
    period += f"until {date(found.until) if found.until else 'now'}"
    if not found.users:
        print(printable(f"No job was measured leaving {unit.noun} idle {period}."))
        return
    print(printable(f"Idle {unit.noun} {period}"), end="\n\n")
    is_part, idle = found.history.lacks_jobs or found.missing, f"Idle {unit.name}"
    print_table(
        ["User", idle, "Of given", "Jobs", "Largest request", "Largest use", "Would fit every job"],
        (
            [
                user.owner,
                lower_bound(unit.write(user.wasted), is_part),
                percent(user.wasted_share),
                count(user.measured_jobs),
                amount(user.largest_request, resource),
                amount(user.largest_use, resource),
                user.better or DASH,
            ]
            for user in found.users
        ),
        numbers=range(1, 6),
    )
    print("\nThe jobs that left the most idle:\n")
    print_table(
        ["Job", "User", "Status", idle, "Wall time", "Requested", "Given", "Used", "Would fit"],
        (
            [
                row.job.job_id or DASH,
                row.job.owner or DASH,
                state_of(row.job),
                unit.write(row.wasted),
                duration(row.job.wall_seconds),
                *(amount(size, resource) for size in (row.requested, row.held, row.used)),
                row.better or DASH,
            ]
            for row in found.jobs
        ),
        numbers=range(3, 8),
    )
