"""A report: one range's usage by one kind of name, and over time."""

from dataclasses import dataclass

from condorscope.analysis.accounting.books import Books, By, Filters
from condorscope.analysis.accounting.figures import METHOD, Basis, Figures, Period, Row, figures_of
from condorscope.model.periods import Unit
from condorscope.model.stretches import MEASURES
from condorscope.model.tables import group_sums, rows_of


@dataclass(frozen=True)
class Report:
    by: By
    filters: dict[By, str]
    rows: list[Row]
    total: Figures
    period_unit: Unit
    periods: list[Period]
    basis: Basis
    method: tuple[str, ...] = METHOD


def report(
    books: Books, by: By, filters: Filters, every: Unit | None = None, over_time: bool = True
) -> Report:
    edges, unit = books.periods(every)
    sums = books.sums(by, filters, edges if over_time else ())
    rows = books.rows(by, filters, sums)
    return Report(
        by=by,
        filters={kind: books.canonical(kind, name) for kind, name in filters.items()},
        rows=rows,
        total=Figures(**figures_of(rows_of(group_sums(sums, [], MEASURES)))),
        period_unit=unit,
        periods=books.over_time(sums, rows, edges, unit) if over_time else [],
        basis=books.basis({by, *filters} <= {"site", "contributor"}),
    )
