"""`condorscope doctor`"""

import sys
from dataclasses import astuple, fields
from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import printable


def doctor(
    pool: options.Pools = None,
    schedd: options.Schedds = None,
    config: options.ConfigFile = None,
    deadline: options.Deadline = None,
    notices: Annotated[
        bool, typer.Option(help="Send a test message to each address that is told of problems.")
    ] = True,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
) -> None:
    """Say what can be reached and read, and how to fix the rest."""
    from condorscope.collect.doctor import DaemonCheck, DoctorReport, examine
    from condorscope.mailings import check_mail_addresses
    from condorscope.outputs.exports import csv_lines, to_json
    from condorscope.problems.catalog import configured_rules
    from condorscope.problems.notices.doctor import address_checks
    from condorscope.problems.notices.routing import check_notify_settings
    from condorscope.settings.load import load_settings

    settings = load_settings({"pool": pool, "schedd": schedd, "deadline": deadline}, config)
    # What `serve` would refuse to start with is no healthy install.
    configured_rules(settings)
    check_mail_addresses(settings)
    check_notify_settings(settings, pools=None)
    checks = examine(settings).checks + (address_checks(settings) if notices else [])
    checkup = DoctorReport(all(check.ok for check in checks), checks)
    if as_json:
        print(to_json(checkup))
    elif as_csv:
        header = [field.name for field in fields(DaemonCheck)]
        sys.stdout.writelines(csv_lines(header, map(astuple, checkup.checks)))
    else:
        for check in checkup.checks:
            verdict = typer.style("ok  ", "green") if check.ok else typer.style("FAIL", "red")
            typer.echo(f"{verdict}  " + printable(f"{check.kind} {check.name}: {check.message}"))
            if check.advice:
                typer.echo(f"      {check.advice}")
    raise typer.Exit(0 if checkup.ok else 1)
