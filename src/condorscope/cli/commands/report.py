"""`condorscope report`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note, print_section, print_table, printable
from condorscope.model.errors import UsageError, UserError
from condorscope.model.units import formatting

if TYPE_CHECKING:
    from condorscope.analysis.accounting.report import UsageReport


def _only(whose: str) -> Any:
    return typer.Option(metavar="NAME", help=f"Only the usage {whose}.")


def report(
    by: Annotated[
        str,
        typer.Option(
            metavar="KIND",
            help="What the rows are: project, owner (or user), site, contributor, institution, "
            "field or entry_point.",
        ),
    ] = "project",
    since: Annotated[str | None, typer.Option(metavar="T", help=options.TIME_HELP)] = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="T", help="The end of the time range, written like --since."),
    ] = None,
    time_zone: Annotated[
        str | None,
        typer.Option(
            metavar="ZONE",
            help="The time zone of dates and periods. By default, the setting "
            "`accounting.time_zone`, or UTC.",
        ),
    ] = None,
    every: Annotated[
        str | None,
        typer.Option(
            metavar="PERIOD", help="Also give the figures for each hour, day, month or year."
        ),
    ] = None,
    project: Annotated[str | None, _only("of this project")] = None,
    owner: Annotated[str | None, _only("of this user")] = None,
    site: Annotated[str | None, _only("at this site")] = None,
    contributor: Annotated[str | None, _only("at the sites of this institution")] = None,
    institution: Annotated[str | None, _only("of this institution's projects")] = None,
    field: Annotated[str | None, _only("in this field of science")] = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    html: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write the report as one HTML page with charts. Give - for stdout."
        ),
    ] = None,
    names: options.NameFiles = None,
    pool: options.Pools = None,
    schedd: options.Schedds = None,
    data: options.Data = None,
    server: options.Server = None,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """Report core hours and GPU hours by project, user or site.

    By default, it covers all stored jobs. With no server and no store, it covers as much history as
    the schedds will give.
    """
    from condorscope.analysis.accounting.gaps import gaps_in_words
    from condorscope.analysis.accounting.report import UsageReport
    from condorscope.cli.connection import connect
    from condorscope.cli.typed_times import in_zone
    from condorscope.collect.once.scope import usage_scope
    from condorscope.connection.target import Target
    from condorscope.model.units import periods
    from condorscope.outputs.exports import to_json
    from condorscope.outputs.report_columns import report_csv

    if sum(map(bool, (as_json, as_csv, html))) > 1:
        raise UsageError("--json, --csv and --html do not mix. Give one.")
    flags = {"pool": pool, "schedd": schedd, "data": data, "server": server, "deadline": deadline}
    target = Target.of(flags | {"names": names}, config)
    settings = target.settings
    if "time_zone" in settings.accounting.model_fields_set:
        time_zone = time_zone or settings.accounting.time_zone
    zone = periods.time_zone(time_zone) if time_zone else None
    since, until = in_zone(since, zone), in_zone(until, zone)
    by = "owner" if by == "user" else by
    asked = {"by": by, "since": since, "until": until, "time_zone": time_zone, "every": every}
    asked |= {"project": project, "owner": owner, "site": site, "field": field}
    asked |= {"contributor": contributor, "institution": institution}
    scope = usage_scope(since, until, time_zone or settings.accounting.time_zone)
    with connect(target, scope) as client:
        if names and not client.is_own:
            raise UsageError("A running server uses its own names. Give --names to `serve`.")
        found = client.get(UsageReport, "usage", **asked)
        if html:
            with client.stream("GET", "/api/v1/usage.html", asked) as response:
                _save(response.read(), html)
    is_table = not (as_json or as_csv or html)
    for line in (*found.basis.warnings, *(() if is_table else gaps_in_words(found.basis))):
        note(line)
    for line in found.basis.history.reach_in_words if as_json or html else ():
        note(line)
    if as_json:
        print(to_json(found))
    elif as_csv:
        sys.stdout.writelines(report_csv(found.rows, found.basis))
        for line in _coverage(found):
            note(line)
    elif is_table:
        _print(found, with_periods=every is not None)


def _save(page: bytes, path: Path) -> None:
    try:
        sys.stdout.buffer.write(page) if path == Path("-") else path.write_bytes(page)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


def _coverage(found: "UsageReport") -> list[str]:
    from condorscope.outputs.report_columns import coverage_in_words, range_in_words

    return [f"{range_in_words(found.basis)}.", *coverage_in_words(found.basis, found.total)]


def _print(found: "UsageReport", with_periods: bool) -> None:
    from condorscope.outputs.report_columns import gaps_or_none_in_words, usage_columns

    narrowed = "".join(f", {kind} {name}" for kind, name in found.filters.items())
    print(printable(f"Usage by {formatting.label(found.by).lower()}{narrowed}"))
    tables = {found.by: [*((row.name, row) for row in found.rows), ("Total", found.total)]}
    periods = {found.period_unit: [(period.label, period) for period in found.periods]}
    for title, named in (*tables.items(), *(periods.items() if with_periods else ())):
        columns = usage_columns([figures for _, figures in named])
        rows = ([name, *(c.text(figures, found.basis) for c in columns)] for name, figures in named)
        print()
        print_table(
            [formatting.label(title), *(c.title for c in columns)], rows, range(1, len(columns) + 1)
        )
    print_section("Coverage", [*_coverage(found), *gaps_or_none_in_words(found.basis)])
    print_section("Method", found.method)
