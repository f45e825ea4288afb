"""A report: one range's usage by one kind of name, and over time."""

from dataclasses import dataclass

from condorscope.analysis.accounting.figures import (
    METHOD,
    UsageBasis,
    UsageFigures,
    UsagePeriod,
    UsageRow,
    usage_figures,
)
from condorscope.analysis.accounting.usage_totals import By, Filters, UsageTotals
from condorscope.model.jobs.usage_intervals import MEASURES
from condorscope.model.tables import group_sums, rows_of
from condorscope.model.units.periods import Unit


@dataclass(frozen=True)
class UsageReport:
    """The usage of one range of time, in a row for each name and in periods."""

    by: By
    filters: dict[By, str]
    rows: list[UsageRow]
    total: UsageFigures
    period_unit: Unit
    periods: list[UsagePeriod]
    basis: UsageBasis
    method: tuple[str, ...] = METHOD


def usage_report(
    totals: UsageTotals, by: By, filters: Filters, every: Unit | None = None, over_time: bool = True
) -> UsageReport:
    """Reports usage by one kind of name. `every` is the length of its periods."""
    edges, unit = totals.periods(every)
    sums = totals.sums(by, filters, edges if over_time else ())
    rows = totals.rows(by, filters, sums)
    basis = totals.basis({by, *filters} <= {"site", "contributor"})
    return UsageReport(
        by=by,
        filters={kind: totals.canonical(kind, name) for kind, name in filters.items()},
        rows=rows,
        total=UsageFigures(**usage_figures(rows_of(group_sums(sums, [], MEASURES)))),
        period_unit=unit,
        periods=totals.over_time(sums, rows, edges, unit, basis) if over_time else [],
        basis=basis,
    )
