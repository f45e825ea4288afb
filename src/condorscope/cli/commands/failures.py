"""`condorscope failures`"""

import re
import sys
from shlex import join
from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note, print_section, printable
from condorscope.model.units.formatting import date, plural, short_list

_GROUPS_SHOWN = 15


def _how_to_tell(global_job_id: str) -> str:
    whole = re.fullmatch(r"(?!provisional#)([^#]+)#([0-9]+\.[0-9]+)#[0-9]+", global_job_id)
    job = join([whole[2], "--schedd", whole[1]]) if whole else "JOB_ID"
    return f"To tell, read the stderr of one of them with `condorscope job {job}`."


def failures(
    since: options.Since = None,
    until: options.Until = None,
    owner: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this user's failures.")
    ] = None,
    by: Annotated[
        str,
        typer.Option(
            metavar="FIELD",
            help="Give failure rates by owner, workflow, machine, site, system, exit_code or "
            "hold_reason.",
        ),
    ] = "owner",
    group: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Print the jobs in this group of failures, as CSV."),
    ] = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    pool: options.Pools = None,
    schedd: options.Schedds = None,
    data: options.Data = None,
    server: options.Server = None,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """Say which jobs fail, and whose fault that is.

    It groups similar failures, and finds machines that fail every job and incidents that hit many
    users. By default, it covers the last 24 hours.
    """
    from condorscope.analysis.failures.report import FailureReport
    from condorscope.cli.connection import connect
    from condorscope.cli.job_output import note_shortfalls
    from condorscope.collect.once.scope import failures_scope
    from condorscope.connection.target import Target
    from condorscope.outputs.exports import csv_lines, to_json
    from condorscope.outputs.shortfalls import failure_shortfalls

    asked = {"since": since, "until": until, "owner": owner}
    flags = {"pool": pool, "schedd": schedd, "data": data, "server": server, "deadline": deadline}
    with connect(Target.of(flags, config), failures_scope(since, until)) as client:
        found = client.get(FailureReport, "failures", by=by, **asked)
        if group:
            with client.stream("GET", "/api/v1/failures.csv", asked | {"group": group}) as response:
                sys.stdout.buffer.write(response.read())
    note_shortfalls(failure_shortfalls(found), found.history)
    if group:
        return
    if as_json:
        print(to_json(found))
        return
    if as_csv:
        header = ("id", "jobs", "blame", "signature", "command", "machines", "first_at", "last_at")
        sys.stdout.writelines(
            csv_lines(header, ([getattr(g, name) for name in header] for g in found.groups))
        )
        return
    noun = "known job" if found.history.lacks_jobs or found.missing else "job"
    print(
        printable(
            f"{found.failed:,} of {plural(found.jobs, noun)} failed or are held, from "
            f"{date(found.since)} until {date(found.until)}."
        )
    )
    if not found.jobs and not since:
        note("By default this covers one day. For older jobs, give a range, as in --since 30d.")
    for hole in found.black_holes:
        start = date(hole.since) + (" or earlier" if hole.may_be_older else "")
        title, lines = f"Black hole {hole.machine}, since {start}", [hole.evidence]
        if not hole.ongoing:
            period = f"from {start} until {date(hole.last_failure)}"
            title = f"{hole.machine} was a black hole {period}"
            unknown = "No later job shows whether it has recovered."
            lines.append("It has recovered." if hole.recovered else unknown)
        print_section(title, lines if hole.recovered else [*lines, f"To avoid it: {hole.avoid}"])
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
        owners = short_list(list(each.owners), 5)
        title = (
            f"{plural(each.jobs, 'job')}{f' of {each.command}' if each.command else ''}, "
            f"{each.signature}"
        )
        listing = ["--group", each.id]
        listing += (word for name, value in asked.items() if value for word in (f"--{name}", value))
        listing += (word for name in schedd or () for word in ("--schedd", name))
        rerun = "Then, to run them again:" if each.fix else "To run them again:"
        print_section(
            title,
            [
                f"Side: {each.blame}. Users: {owners}. List them with {join(listing)}",
                *each.evidence,
                *each.remarks,
                *[_how_to_tell(each.example)] * (each.blame == "unclear"),
                *([f"The fix: {each.fix}"] if each.fix else []),
                *([rerun, *each.commands] if each.commands else []),
            ],
        )
    if more := len(found.groups[_GROUPS_SHOWN:]) + found.more_groups:
        note(f"There are {more:,} smaller groups. --json has the largest 200.")
    print_section(
        f"Failed, by {by}", [f"{r.failed:,} of {r.jobs:,}: {r.name}" for r in found.rates[by]]
    )
    if more := found.more_rates[by]:
        note(f"That leaves out {plural(more, 'row')} with fewer failures.")
