"""`condorscope doctor`"""

import sys
from dataclasses import astuple, fields

import typer

from condorscope.cli import options
from condorscope.cli.terminal import printable


def doctor(
    pool: options.Pools = None,
    schedd: options.Schedds = None,
    config: options.ConfigFile = None,
    deadline: options.Deadline = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
) -> None:
    """Say what can be reached and read, and how to fix the rest."""
    from condorscope.collect.doctor import DaemonCheck, examine
    from condorscope.outputs.exports import csv_lines, to_json
    from condorscope.settings.load import load_settings

    checkup = examine(load_settings({"pool": pool, "schedd": schedd, "deadline": deadline}, config))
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
