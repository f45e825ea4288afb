"""The groups of `stats` as headings and cells, for the page, the terminal and CSV."""

from collections.abc import Iterator
from datetime import datetime

from condorscope.analysis.stats.result import Figure, MeasureName, Stats, StatsRow
from condorscope.model.ads.values import JsonValue
from condorscope.model.units import formatting
from condorscope.model.units.periods import time_zone
from condorscope.outputs.exports import csv_lines

_PERIOD_FORMATS = {"hour": "%Y-%m-%d %H:%M", "month": "%Y-%m", "year": "%Y"}
UNDEFINED = "undefined"


def _unit_of(written: str) -> str:
    """Only our own fields' names end in a unit, and those are all in lower case."""
    return written if written.islower() and written.isidentifier() else ""


def key_text(written: str, value: JsonValue) -> str:
    if value is None:
        return UNDEFINED
    if isinstance(value, bool | str):
        return formatting.ad_value(value)
    # Rounded to its unit, two keys could look the same.
    is_round_size = _unit_of(written).endswith("_bytes") and value % 2**20 == 0
    if is_round_size:
        return formatting.size(value) if value % 2**30 == 0 else f"{value // 2**20:,.0f} MiB"
    return str(value).removesuffix(".0")


def period_text(stats: Stats, start: datetime | None) -> str:
    if start is None:
        return "unknown"
    pattern = _PERIOD_FORMATS.get(stats.per or "", "%Y-%m-%d")
    return start.astimezone(time_zone(stats.zone)).strftime(pattern)


def edge_text(stats: Stats, edge: float) -> str:
    write = formatting.in_unit_of(_unit_of(stats.histogram or ""))
    return (
        f"{edge:,.12g}"
        if write is formatting.number
        else write(edge).removesuffix(" 0 s").removesuffix(" 0 min")
    )


def key_headings(stats: Stats) -> list[str]:
    unit = "Week from" if stats.per == "week" else formatting.label(stats.per or "")
    period = [f"{unit} ({stats.zone})"] if stats.per else []
    return [*stats.by, *period, *filter(None, [stats.histogram])]


def key_cells(stats: Stats, row: StatsRow) -> list[str]:
    cells = list(map(key_text, stats.by, row.key))
    if stats.per:
        cells.append(period_text(stats, row.period))
    if stats.histogram:
        cells.append(
            " to ".join(edge_text(stats, edge) for edge in row.bin) if row.bin else "no number"
        )
    return cells


def figure_text(stats: Stats, measure: MeasureName, figure: Figure) -> str:
    """Writes a figure, after ≥ if the true one is at least that."""
    is_low = figure.is_lower_bound or (measure.is_amount and not stats.is_whole)
    written = formatting.in_unit_of(measure.unit_field)(figure.value)
    return formatting.lower_bound(written, is_low and figure.value is not None)


def partly_known(stats: Stats) -> list[str]:
    """Says of which measures only some members have a number."""
    noun, total = stats.of.removesuffix("s"), stats.total
    return [
        f"{measure.title} is known for {known:,} of {formatting.plural(total.count, noun)}."
        for measure in stats.measures
        if (known := total.figures[measure.name].known) < total.count
    ]


def stats_csv(stats: Stats) -> Iterator[str]:
    """A line for each group. Each measure comes with how many it is of, and if it is a bound."""
    header = [*stats.by, *["period"] * bool(stats.per), *["from", "below"] * bool(stats.histogram)]
    names = [measure.name for measure in stats.measures]
    header += names
    header += (
        f"{name}:{more}"
        for name in names
        if name != stats.of
        for more in ("known", "is_lower_bound")
    )

    def cells(row: StatsRow) -> Iterator[object]:
        yield from (
            formatting.ad_value(value) if isinstance(value, str) and value else value
            for value in row.key
        )
        yield from [row.period] * bool(stats.per)
        yield from (row.bin or (None, None)) if stats.histogram else ()
        yield from (row.count if name == stats.of else row.figures[name].value for name in names)
        for figure in (row.figures[name] for name in names if name != stats.of):
            yield from (figure.known, figure.is_lower_bound)

    return csv_lines(header, map(cells, stats.rows))
