"""All about one site, contributor or project, and the lists of them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace

from condorscope.analysis.accounting.books import Books, By, Filters
from condorscope.analysis.accounting.capacity import capacity_charts
from condorscope.analysis.accounting.figures import Basis, Figures, Row
from condorscope.analysis.accounting.report import Report, report
from condorscope.analysis.trends import Chart
from condorscope.model.directory import Entry, Kind
from condorscope.model.failure import UsageError
from condorscope.model.vocabulary import UNKNOWN_NAME

SORTED_BY = [each.name for each in fields(Row)]


@dataclass(frozen=True)
class Listing:
    by: By
    # Of all rows, whatever the search.
    total: Figures
    rows: list[Row]
    basis: Basis


def listing(books: Books, by: By, search: str | None, sort: str) -> Listing:
    field, part = sort.removeprefix("-"), (search or "").strip().casefold()
    if field not in SORTED_BY:
        raise UsageError(f"They can be sorted by: {', '.join(SORTED_BY)}.")
    whole = report(books, by, {}, over_time=False)
    rows = [
        row
        for row in whole.rows
        if any(part in (text or "").casefold() for text in (row.name, row.institution, row.field))
    ]

    def key(row: Row) -> str | float:
        value: str | float = getattr(row, field)
        return value.casefold() if isinstance(value, str) else value

    known = sorted(
        (r for r in rows if getattr(r, field) is not None), key=key, reverse=sort != field
    )
    return Listing(
        by, whole.total, known + [r for r in rows if getattr(r, field) is None], whole.basis
    )


@dataclass(frozen=True)
class Giver:
    """A site, or a contributor with all of its sites."""

    entry: Entry
    contributor: str
    # Its contribution, and all that ran on it.
    own: Row
    charts: dict[str, Chart]
    # Of a contributor its sites, and of a site its entry points.
    parts: list[Row]
    projects: list[Row]
    basis: Basis


def giver(books: Books, by: By, name: str, entry_point: str | None = None) -> Giver:
    is_site, name = by == "site", books.canonical(by, name)
    whole: Filters = {by: name}
    filters: Filters = {**whole, "entry_point": entry_point} if entry_point else whole
    entry = books.directory.find(Kind.SITE if is_site else Kind.INSTITUTION, name)
    own = next(iter(books.rows(by, filters)), Row(name=name))
    # Each scans a different table, and waits for the store most of the time.
    with ThreadPoolExecutor(1) as beside:
        projects = beside.submit(books.rows, "project", filters)
        return Giver(
            entry=entry,
            contributor=books.contributor_of(name) if is_site else name,
            own=own,
            charts=capacity_charts(books, whole, entry_point),
            parts=books.rows("entry_point" if is_site else "site", whole),
            basis=books.basis(with_contributions=True),
            projects=projects.result(),
        )


@dataclass(frozen=True)
class Project:
    entry: Entry
    # By the sites that served it.
    usage: Report


def project(books: Books, name: str) -> Project:
    entry = books.directory.find(Kind.PROJECT, name)
    entry = replace(entry, institution=books.directory.institution_of(entry))
    return Project(entry, report(books, "site", {"project": name}))


@dataclass(frozen=True)
class Marker:
    contributor: Row
    latitude: float
    longitude: float
    sites: list[str]


@dataclass(frozen=True)
class Atlas:
    # What was used, where no contribution is known.
    sized_by: str
    markers: list[Marker]
    unplaced_sites: list[Row]
    basis: Basis


def atlas(books: Books) -> Atlas:
    """A contributor with no coordinates of its own stands at its largest site that has some."""
    contributors, find = books.rows("contributor", {}), books.directory.find
    sites: dict[str, list[Row]] = {}
    for row in books.rows("site", {}):
        sites.setdefault(books.contributor_of(row.name), []).append(row)
    markers, unplaced = [], list[Row]()
    for row in (row for row in contributors if row.name != UNKNOWN_NAME):
        own = sites.get(row.name, [])
        entries = [find(Kind.INSTITUTION, row.name), *(find(Kind.SITE, site.name) for site in own)]
        for entry in entries:
            if entry.latitude is not None and entry.longitude is not None:
                markers.append(Marker(row, entry.latitude, entry.longitude, [s.name for s in own]))
                break
        if entries[0].latitude is None:
            unplaced += (s for s, e in zip(own, entries[1:], strict=True) if e.latitude is None)
    is_watched = any(row.contributed_core_hours for row in contributors)
    sized_by = "contributed_core_hours" if is_watched else "core_hours"
    return Atlas(sized_by, markers, unplaced, books.basis(with_contributions=True))
