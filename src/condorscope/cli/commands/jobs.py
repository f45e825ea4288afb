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
    where: options.Where = None,
    since: options.Since = None,
    until: options.Until = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help=f"Show at most N jobs. By default, a table has {_TABLE_ROWS} "
            "and other formats have all.",
        ),
    ] = None,
    count: Annotated[bool, typer.Option("--count", help="Print only the number of jobs.")] = False,
    sort: Annotated[
        str,
        typer.Option(
            metavar="TERM",
            help="Sort by this field, attribute or expression. A leading minus sorts in "
            "descending order.",
        ),
    ] = "-finished_at",
    columns: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="The fields, attributes or expressions to show."),
    ] = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    parquet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the jobs to this Parquet file.")
    ] = None,
    pool: options.Pools = None,
    schedd: options.Schedds = None,
    data: options.Data = None,
    server: options.Server = None,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """Search queued and finished jobs.

    The newest jobs come first. It asks a server or reads a data folder if there is one, and
    otherwise queries the schedds.
    """
    from condorscope.analysis.jobs.search import JobSearch, SearchResult
    from condorscope.cli.connection import connect
    from condorscope.cli.job_output import note_shortfalls, print_job_table, write_jobs
    from condorscope.connection.jobs import schedd_filter, scope_of
    from condorscope.connection.target import Target
    from condorscope.outputs.job_columns import COLUMNS, chosen_columns
    from condorscope.outputs.shortfalls import search_shortfalls

    if sum(map(bool, (as_json, as_csv, parquet))) > 1 or (count and (as_csv or parquet)):
        raise UsageError("--count, --json, --csv and --parquet do not mix. Give one.")
    if (as_csv or as_json) and (constraint or "").endswith((".csv", ".json")):
        raise UsageError(f"--csv and --json print their result. To save it, write > {constraint}.")
    shown = chosen_columns([columns or ""], "" if as_json or as_csv or parquet else sort)
    names = [column.name for column in shown] if columns else list(COLUMNS)
    values = [] if count else [column.name for column in shown if not column.is_field]
    scope = scope_of(JobSearch(constraint, since=since, until=until, sort=sort, columns=values))
    is_table = not (count or as_json or as_csv or parquet)
    limit = _TABLE_ROWS if is_table and limit is None else limit
    if sort == "-finished_at" and not (count or since or until or where):
        scope = scope.of_newest(limit)
    search: dict[str, object] = {
        "constraint": constraint,
        "where": where,
        "since": since,
        "until": until,
        "sort": sort,
        "columns": values,
    }
    flags = {"pool": pool, "schedd": schedd, "data": data, "server": server, "deadline": deadline}
    target = Target.of(flags, config)
    with connect(target, scope, narrows_to_schedds=True) as client:
        search |= schedd_filter(target, client)
        result = client.get(SearchResult, "jobs", limit=0, facets=False, **search)
        note_shortfalls(search_shortfalls(result), result.history)
        if count:
            print(result.found)
        elif not is_table:
            write_jobs(client, search | {"limit": limit}, parquet, as_csv, names)
        else:
            is_counted = not (
                client.reads_the_pool and scope.newest and result.found >= scope.newest
            )
            found = result.found if is_counted else None
            print_job_table(client, search | {"limit": limit}, shown, found)
