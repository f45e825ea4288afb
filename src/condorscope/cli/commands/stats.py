"""`condorscope stats`"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import keep_caveats, note, print_json, print_table
from condorscope.model.errors import UsageError
from condorscope.model.units.formatting import plural

if TYPE_CHECKING:
    from condorscope.analysis.stats.result import Stats, StatsRow

_TABLE_KEYS = 50


def stats(
    constraint: Annotated[
        str | None, typer.Argument(help="A ClassAd constraint, such as 'RequestGpus > 0'.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="EXPRESSION",
            help="Group by this field, such as owner, or by an attribute or an expression. Give "
            "it up to three times.",
        ),
    ] = None,
    measure: Annotated[
        list[str] | None,
        typer.Option(
            "--measure",
            metavar="MEASURE",
            help="What to measure: jobs, core_hours, gpu_hours, failure_rate, cpu_efficiency or "
            "gpu_efficiency. Or the sum, mean, min, max, median or p90 of any number, as in "
            "'p90(MemoryUsage)'.",
        ),
    ] = None,
    per: Annotated[
        str | None,
        typer.Option(metavar="PERIOD", help="Also group by hour, day, week, month or year."),
    ] = None,
    histogram: Annotated[
        str | None, typer.Option(metavar="EXPRESSION", help="Also group by bins of this number.")
    ] = None,
    where: options.Where = None,
    since: options.Since = None,
    until: options.Until = None,
    dated_by: Annotated[
        str,
        typer.Option(
            metavar="FIELD",
            help="Which of a job's times the range and --per use: finished_at, submitted_at or "
            "started_at.",
        ),
    ] = "finished_at",
    zone: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="The time zone of dates and periods, such as Asia/Tokyo."
        ),
    ] = "UTC",
    of: Annotated[
        str, typer.Option(metavar="WHAT", help="What to group: jobs or machines.")
    ] = "jobs",
    sort: Annotated[
        str | None,
        typer.Option(
            metavar="MEASURE",
            help="Sort by this measure, or by `key`. A leading minus sorts in descending order.",
        ),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help=f"Show at most N keys. By default, a table has {_TABLE_KEYS} "
            "and other formats have all.",
        ),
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
    """Group jobs or machines by anything, and measure each group.

    You can group by and measure any field, ClassAd attribute or expression. By default, it gives
    the number of jobs and their core hours.
    """
    from condorscope.analysis.jobs.selecting import JobFilter
    from condorscope.analysis.stats.question import StatsQuestion
    from condorscope.cli.connection import connect
    from condorscope.cli.job_output import note_shortfalls
    from condorscope.connection.stats import ask_for_stats
    from condorscope.connection.target import Target
    from condorscope.outputs.shortfalls import stats_shortfalls
    from condorscope.outputs.stats_columns import stats_csv

    if as_json and as_csv:
        raise UsageError("--json and --csv do not mix. Give one.")
    limit = _TABLE_KEYS if limit is None and not (as_json or as_csv) else limit
    question = StatsQuestion(by or [], measure or [], per, dated_by, zone, histogram, sort, limit)
    flags = {"pool": pool, "schedd": schedd, "data": data, "server": server, "deadline": deadline}
    found, caveats = ask_for_stats(
        Target.of(flags, config),
        of,
        JobFilter(constraint, {}, since, until, where or []),
        question,
        connect,
    )
    keep_caveats(caveats)
    note_shortfalls(stats_shortfalls(found), found.history)
    if per and (since or until):
        note(f"The range may cut the first and the last {per} short.")
    if as_json:
        print_json(found)
    elif as_csv:
        sys.stdout.writelines(stats_csv(found))
    elif found.total.count:
        _print(found)
    else:
        from condorscope.cli.job_output import hint_on_quotes

        known, hint = "" if found.is_whole else "known ", hint_on_quotes(constraint or "")
        note(f"No {known}{of.removesuffix('s')} matches.{hint}")
    if found.more_keys and not as_json:
        rest = plural(found.more_count, of.removesuffix("s"))
        note(f"This leaves out {plural(found.more_keys, 'key')} with {rest}. Use --limit for more.")


def _print(found: "Stats") -> None:
    from condorscope.outputs.stats_columns import figure_text, key_cells, key_headings, partly_known

    def figures(row: "StatsRow") -> list[str]:
        return [figure_text(found, each, row.figures[each.name]) for each in found.measures]

    keys = key_headings(found)
    rows = [[*key_cells(found, row), *figures(row)] for row in found.rows]
    if len(rows) > 1 or found.more_keys:
        rows.append([*["All", "", "", ""][: len(keys)], *figures(found.total)])
    header = [*keys, *(each.title for each in found.measures)]
    print_table(header, rows, range(len(keys), len(header)))
    for line in partly_known(found):
        note(line)
    for place, name in enumerate(found.by):
        if not found.more_keys and all(row.key[place] is None for row in found.rows):
            note(f"{name} is undefined in all of these {found.of}. Check its spelling.")
