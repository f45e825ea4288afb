"""`condorscope import` and `condorscope backup`"""

from pathlib import Path
from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note
from condorscope.model.words import plural


def import_files(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="Files or folders; - or nothing for stdin."),
    ] = None,
    as_json: options.AsJson = False,
    data: options.Data = None,
    config: options.ConfigFile = None,
) -> None:
    """Store the finished jobs in history files, ad dumps and job event logs."""
    from condorscope.cli.import_run import run_import
    from condorscope.outputs.exports import to_json
    from condorscope.settings.load import load_settings

    result = run_import(load_settings({"data": data}, config), files or [])
    if result.unfinished_jobs:
        note(
            f"Not stored, since they had not finished: {plural(result.unfinished_jobs, 'job')}. "
            "`condorscope serve --replay FILE` shows a saved queue."
        )
    if result.other_ads:
        note(f"Not stored, since they are not jobs: {plural(result.other_ads, 'ad')}.")
    if result.skipped_files:
        note(
            f"Skipped, as of no kind that can be imported: {plural(result.skipped_files, 'file')}."
        )
    counts = {
        "{} already stored": plural(result.known_jobs, "job") if result.known_jobs else None,
        "{} completed by a fuller ad": result.replaced_jobs and plural(result.replaced_jobs, "job"),
        "{}": result.new_attempts and plural(result.new_attempts, "new attempt"),
        "{} closed": result.closed_gaps and plural(result.closed_gaps, "gap"),
        "{} reported above": result.problem_count and plural(result.problem_count, "problem"),
    }
    more = "".join(f"; {phrase.format(count)}" for phrase, count in counts.items() if count)
    summary = f"Imported {plural(result.new_jobs, 'new job')} from {plural(result.files, 'file')}"
    print(to_json(result) if as_json else f"{summary}{more}.")
    raise typer.Exit(1 if result.problem_count else 0)


def backup(
    destination: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    as_json: options.AsJson = False,
    data: options.Data = None,
    config: options.ConfigFile = None,
) -> None:
    """Copy the store, also while a server runs. The copy is itself a data folder."""
    from condorscope.cli.connection import Client, server_or_store
    from condorscope.outputs.exports import to_json
    from condorscope.settings.load import load_settings

    folder = destination.expanduser().resolve()
    with server_or_store(load_settings({"data": data}, config)) as found:
        if isinstance(found, Client):
            jobs = found.call(int, "POST", "/owner/backup", {"destination": str(folder)})
        else:
            jobs = found.backup(folder)
    said = f"Copied {plural(jobs, 'job')} to {folder}. To use the copy, give it as --data."
    print(to_json({"folder": folder, "jobs": jobs}) if as_json else said)
