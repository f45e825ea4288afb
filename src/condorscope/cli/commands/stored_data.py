"""`condorscope import`, `condorscope backup` and `condorscope migrate`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note
from condorscope.model.errors import UsageError
from condorscope.model.units.formatting import plural
from condorscope.runtime.memory import PLAIN_ALLOCATOR, keep_freed_memory


def import_files(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE...", help="The files or folders to read. Give - or nothing for stdin."
        ),
    ] = None,
    adstash: Annotated[
        str | None,
        typer.Option(metavar="URL/INDEX", help="Read this condor_adstash index instead of files."),
    ] = None,
    username: Annotated[
        str | None, typer.Option(help="The user name for the server of --adstash.")
    ] = None,
    password_file: Annotated[
        Path | None, typer.Option(help="A file with that user's password.")
    ] = None,
    ca_file: Annotated[
        Path | None, typer.Option(help="The CA certificate to trust for that server.")
    ] = None,
    as_json: options.AsJson = False,
    data: options.Data = None,
    config: options.ConfigFile = None,
) -> None:
    """Add finished jobs from files to the store.

    It reads history files, the -long, -json and -xml output of HTCondor's tools, and job event
    logs. Importing a file again changes nothing.
    """
    os.environ.update(PLAIN_ALLOCATOR)
    keep_freed_memory()
    from condorscope.cli.import_run import import_index, run_import
    from condorscope.cli.store_check import check_store
    from condorscope.outputs.exports import to_json
    from condorscope.settings.connections import Connection
    from condorscope.settings.load import load_settings

    settings = load_settings({"data": data}, config)
    if adstash and files:
        raise UsageError("Name files or --adstash, not both.")
    check_store(settings, creates=True)
    if adstash:
        access = Connection(username=username, password_file=password_file, ca_file=ca_file)
        result = import_index(settings, adstash, access)
    else:
        result = run_import(settings, files or [])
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
    source = adstash or plural(result.files, "file")
    summary = f"Imported {plural(result.new_jobs, 'new job')} from {source}"
    print(to_json(result) if as_json else f"{summary}{more}.")
    raise typer.Exit(1 if result.problem_count else 0)


def backup(
    destination: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    as_json: options.AsJson = False,
    data: options.Data = None,
    config: options.ConfigFile = None,
) -> None:
    """Copy the store to a folder, even while the server runs.

    The copy is itself a data folder, so you can use it with --data.
    """
    from condorscope.cli.store_check import check_store
    from condorscope.connection.data_folder import server_or_store
    from condorscope.outputs.exports import to_json
    from condorscope.server_client import ServerClient
    from condorscope.settings.load import load_settings

    folder = destination.expanduser().resolve()
    check_store(settings := load_settings({"data": data}, config))
    with server_or_store(settings) as found:
        if isinstance(found, ServerClient):
            jobs = found.call(int, "POST", "/owner/backup", {"destination": str(folder)})
        else:
            jobs = found.backup(folder)
    said = f"Copied {plural(jobs, 'job')} to {folder}. To use the copy, give it as --data."
    print(to_json({"folder": folder, "jobs": jobs}) if as_json else said)


def migrate(
    as_json: options.AsJson = False, data: options.Data = None, config: options.ConfigFile = None
) -> None:
    """Move the store to OpenSearch.

    It copies the data folder's store into the cluster that the setting `store.url` names, and
    leaves the original as it is. Stop the server first. If it is interrupted, run it again to
    continue.
    """
    from rich.progress import MofNCompleteColumn

    from condorscope.cli.import_run import progress_bar
    from condorscope.collect.open_store import open_both_stores
    from condorscope.outputs.exports import to_json
    from condorscope.settings.load import load_settings
    from condorscope.store import copy_to_opensearch

    settings = load_settings({"data": data}, config)
    if not (endpoint := settings.store.endpoint):
        raise UsageError("Name the cluster first: set `store.url`, or CONDORSCOPE_STORE_URL.")
    with (
        open_both_stores(settings, endpoint) as (source, target),
        progress_bar("Copying", MofNCompleteColumn()) as bar,
    ):
        task = bar.add_task("", total=None)
        written = copy_to_opensearch.migrate(
            source, target, lambda done, total: bar.update(task, completed=done, total=total)
        )
        total = source.jobs.count_after(-1)[0]
    said = f"All of {source.folder.path} is in {endpoint.url}: {plural(total, 'job')}"
    said += f", {written.new_jobs:,} of them copied now. The folder's own copy is unchanged."
    print(to_json({"jobs": total, **vars(written)}) if as_json else said)
