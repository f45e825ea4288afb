"""Statistics of the machines as they are now."""

from collections.abc import Sequence
from functools import cache

import pyarrow as pa

from condorscope.analysis.machines.listing import MACHINE_SCHEMA, MachineFilter, choose_machines
from condorscope.analysis.stats import members
from condorscope.analysis.stats.measures import Measure, Quantity, Read
from condorscope.analysis.stats.question import Grouping, StatsQuestion, Subject
from condorscope.analysis.stats.result import Stats, StatsRow
from condorscope.analysis.stats.table import Group, group_table, names_of
from condorscope.analysis.terms import Term
from condorscope.auth.viewer import Viewer
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.snapshot import Snapshot
from condorscope.model.ads.values import Values, value_column
from condorscope.model.errors import UsageError
from condorscope.settings.sections.mosaic import MosaicSettings

_MEASURES = (
    Measure("machines", "Machines", "count"),
    *(
        Measure(name, title, "sum", Quantity.of(Term(f"capacity_{name}")), is_total=True)
        for name, title in (("cores", "Cores"), ("memory_bytes", "Memory"), ("gpus", "GPUs"))
    ),
)
MACHINES = Subject(
    "machines",
    {field.name: field.type != pa.string() for field in MACHINE_SCHEMA},
    {measure.name: measure for measure in _MEASURES},
    ("machines", "cores"),
    {},
)


def _search_for(
    group: Group, asked: MachineFilter, grouping: Grouping
) -> dict[str, list[str]] | None:
    """The list of machines has no filter for most fields, nor for slots that differ or are gone."""
    found = {
        "pool": [asked.pool or ""],
        "name": [asked.name or ""],
        "presence": list(asked.presence),
    }
    clauses = []
    for term, value in zip(grouping.keys, group.key, strict=True):
        if term.expression and value is not None and not str(value).startswith("/Expr("):
            clauses.append(members.having_value(term.expression, value))
        elif term.written in ("pool", "presence") and isinstance(value, str):
            found[term.written] = [value]
        else:
            return None
    if grouping.histogram:
        return None
    found["constraint"] = members.all_of(asked.constraint, clauses)
    return {name: values for name, values in found.items() if any(values)}


def machine_stats(
    snapshot: Snapshot,
    daemons: OnDemand,
    settings: MosaicSettings,
    viewer: Viewer,
    asked: MachineFilter,
    question: StatsQuestion,
) -> Stats:
    """Groups and measures the machines that the list would show."""
    if question.per:
        raise UsageError("Machines are counted as they are now, so they have no periods.")
    grouping = question.parsed(MACHINES)
    chosen = choose_machines(snapshot, daemons, settings, viewer, asked, grouping.terms)

    @cache
    def read(name: str) -> Values:
        if name in MACHINES.fields:
            return Values.of_field(chosen.table[name].combine_chunks())
        return Values.from_arrow(chosen.table[value_column(name)])

    def scan(_: Sequence[Term]) -> list[tuple[int, Read]]:
        return [(len(chosen.table), read)] if len(chosen.table) else []

    def row(group: Group, by: Grouping) -> StatsRow:
        own_bin, search = list(group.bin) if group.bin else None, _search_for(group, asked, by)
        return StatsRow(
            list(group.key), None, own_bin, group.members, None, None, group.figures, search
        )

    table = group_table(scan, question, grouping)
    return Stats(
        of=MACHINES.name,
        by=[term.written for term in grouping.keys],
        per=None,
        zone=question.zone,
        histogram=grouping.histogram.written if grouping.histogram else None,
        measures=names_of(grouping.measures),
        rows=[row(group, grouping) for group in table.groups],
        total=row(table.total, Grouping([], None, [])),
        more_keys=table.more_keys,
        more_count=table.more_count,
        is_whole=not chosen.missing,
        missing=chosen.missing,
    )
