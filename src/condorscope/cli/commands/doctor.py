"""`condorscope doctor`"""

import os
import shutil
import sys
import textwrap
from dataclasses import astuple, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import coloured, printable

if TYPE_CHECKING:
    from condorscope.analysis.setup.suggestion import Suggestion


def doctor(
    pool: options.Pools = None,
    schedd: options.Schedds = None,
    config: options.ConfigFile = None,
    deadline: options.Deadline = None,
    notices: Annotated[
        bool, typer.Option(help="Send a test message to each address that gets notices.")
    ] = True,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
) -> None:
    """Check that the pool answers, and say what to set up next.

    It queries each collector and schedd once, and gives the cause and the fix for any that fails.
    It exits with 1 if a check fails. Run it under the server's account.
    """
    from condorscope.collect.doctor import DaemonCheck
    from condorscope.connection.doctor import run_doctor
    from condorscope.outputs.exports import csv_lines, to_json
    from condorscope.settings.load import load_settings
    from condorscope.settings.presence import SYSTEM_FILE, default_file

    settings = load_settings({"pool": pool, "schedd": schedd, "deadline": deadline}, config)
    checkup = run_doctor(settings, notices)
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
        if checkup.suggestions:
            _print_suggestions(
                checkup.suggestions, config or default_file(os.environ) or SYSTEM_FILE
            )
    raise typer.Exit(0 if checkup.ok else 1)


def _print_suggestions(suggestions: "list[Suggestion]", settings_file: Path) -> None:
    width = min(shutil.get_terminal_size((100, 0)).columns, 100)
    print("\n" + coloured("What would make this install more useful:", "bold"))
    for number, suggestion in enumerate(suggestions, 1):
        text = printable(f"{suggestion.message} (docs/{suggestion.manual})")
        print(
            "\n"
            + textwrap.fill(
                text,
                width,
                initial_indent=f"{number:>2}. ",
                subsequent_indent=" " * 4,
                break_on_hyphens=False,
            )
        )
        for step in suggestion.steps:
            print(f"    {printable(step.where)}:")
            # These are not wrapped, so that they can be pasted.
            print(*(f"        {coloured(line, 'blue')}" for line in step.lines), sep="\n")
    print("\n" + printable(f"The settings go in {settings_file}. Then restart the server."))
