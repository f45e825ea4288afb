"""`condorscope failures`"""

import sys
from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note, print_section, printable
from condorscope.model.units.formatting import date, plural

_GROUPS_SHOWN = 15


def failures(
    since: options.Since = None,
    until: options.Until = None,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Only this user's.")] = None,
    by: Annotated[
        str,
        typer.Option(
            metavar="FIELD",
            help="Rates by owner, workflow, machine, site, system, exit_code or hold_reason.",
        ),
    ] = "owner",
    group: Annotated[
        str | None, typer.Option(metavar="ID", help="Print that group's jobs, as CSV.")
    ] = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    data: options.Data = None,
    server: options.Server = None,
    config: options.ConfigFile = None,
) -> None:
    """Say what fails, and whose fault it is. By default, in the last 24 hours."""
    from condorscope.analysis.failures.report import FailureReport
    from condorscope.cli.connection import connect
    from condorscope.cli.job_output import warn_of_gaps
    from condorscope.outputs.exports import csv_lines, to_json
    from condorscope.settings.load import load_settings

    period = {"since": since, "until": until}
    with connect(
        load_settings({"data": data, "server": server}, config), data is not None
    ) as client:
        if group:
            with client.stream(
                "GET", "/api/v1/failures.csv", period | {"group": group}
            ) as response:
                sys.stdout.buffer.write(response.read())
            return
        found = client.get(FailureReport, "failures", by=by, owner=owner, **period)
    warn_of_gaps(found.history)
    for source in found.missing:
        note(f"The held jobs of {source.name} are missing ({source.reason}).")
    if found.shortened:
        note(f"The range has too many jobs, so it starts at {date(found.since)}.")
    if as_json:
        print(to_json(found))
        return
    if as_csv:
        header = ("id", "jobs", "blame", "signature", "command", "machines", "first_at", "last_at")
        sys.stdout.writelines(
            csv_lines(header, ([getattr(g, name) for name in header] for g in found.groups))
        )
        return
    print(
        printable(
            f"{found.failed:,} of {plural(found.jobs, 'job')} failed or are held, from "
            f"{date(found.since)} until {date(found.until)}."
        )
    )
    for hole in found.black_holes:
        state = "Black hole" if hole.ongoing else "Former black hole"
        print_section(
            f"{state} {hole.machine}, since {date(hole.since)}",
            [hole.evidence, f"To avoid it: {hole.avoid}"],
        )
    for incident in found.incidents:
        shared = (
            ", ".join(f"{kind} {value}" for kind, value in incident.shared.items())
            or "nothing that is known"
        )
        size = (
            f"{incident.failures:,} failures of {incident.users:,} users on "
            f"{incident.machines:,} machines."
        )
        print_section(
            f"Incident from {date(incident.since)} until {date(incident.until)}",
            [size, f"They share {shared}."],
        )
    for each in found.groups[:_GROUPS_SHOWN]:
        owners = ", ".join(list(each.owners)[:5])
        title = (
            f"{plural(each.jobs, 'job')}{f' of {each.command}' if each.command else ''}, "
            f"{each.signature}"
        )
        rerun = "To run its held jobs again, or its DAGs from their folders:"
        print_section(
            title,
            [
                f"Side: {each.blame}. Users: {owners}. List them with --group {each.id}",
                *each.evidence,
                *([rerun, *each.commands] if each.commands else []),
            ],
        )
    if more := len(found.groups[_GROUPS_SHOWN:]) + found.more_groups:
        note(f"There are {more:,} smaller groups. --json has the largest 200.")
    print_section(
        f"Failed, by {by}", [f"{r.failed:,} of {r.jobs:,}: {r.name}" for r in found.rates[by][:10]]
    )
