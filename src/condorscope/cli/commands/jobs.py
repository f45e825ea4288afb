"""`condorscope jobs`"""

from pathlib import Path
from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.model.errors import UsageError

_TABLE_ROWS = 100


def jobs(
    constraint: Annotated[
        str | None,
        typer.Argument(help="A ClassAd constraint, such as 'Owner == \"alice\" && ExitCode != 0'."),
    ] = None,
    since: options.Since = None,
    until: options.Until = None,
    limit: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help=f"By default all, or in a table {_TABLE_ROWS}."),
    ] = None,
    count: Annotated[bool, typer.Option("--count", help="Print only how many.")] = False,
    sort: Annotated[
        str, typer.Option(metavar="FIELD", help="After a minus, descending.")
    ] = "-finished_at",
    columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="The fields of a table or CSV.")
    ] = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    parquet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a Parquet file.")
    ] = None,
    data: options.Data = None,
    server: options.Server = None,
    config: options.ConfigFile = None,
) -> None:
    """Search queued and finished jobs, the newest first."""
    from condorscope.analysis.jobs.search import SearchResult
    from condorscope.cli.connection import connect
    from condorscope.cli.job_output import print_job_table, warn_of_what_is_missing, write_jobs
    from condorscope.outputs.job_columns import COLUMNS, chosen_columns
    from condorscope.settings.load import load_settings
    from condorscope.sources.classad.constraints import parse_constraint

    if sum(map(bool, (as_json, as_csv, parquet))) > 1 or (count and (as_csv or parquet)):
        raise UsageError("--count, --json, --csv and --parquet do not mix. Give one.")
    if constraint and constraint.strip():
        parse_constraint(constraint, with_environment=True)
    shown = chosen_columns([columns or ""])
    search = {"constraint": constraint, "since": since, "until": until, "sort": sort}
    settings = load_settings({"data": data, "server": server}, config)
    with connect(settings, data_was_named=data is not None) as client:
        result = client.get(SearchResult, "jobs", limit=0, facets=False, **search)
        warn_of_what_is_missing(result)
        if count:
            print(result.found)
        elif as_json or as_csv or parquet:
            names = [column.name for column in shown] if columns else list(COLUMNS)
            write_jobs(client, search | {"limit": limit}, parquet, names if as_csv else None)
        else:
            rows = _TABLE_ROWS if limit is None else limit
            print_job_table(client, search | {"limit": rows}, shown, result.found)
