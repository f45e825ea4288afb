"""All about one site, contributor or project, and the lists of them."""

from dataclasses import dataclass, fields, replace

from condorscope.analysis.accounting.capacity import capacity_charts
from condorscope.analysis.accounting.figures import UsageBasis, UsageFigures, UsageRow
from condorscope.analysis.accounting.report import UsageReport, usage_report
from condorscope.analysis.accounting.usage_totals import By, Filters, UsageTotals
from condorscope.analysis.pool.trends import Chart
from condorscope.model.directory import DirectoryEntry, EntryKind
from condorscope.model.errors import UsageError
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.runtime.parallel import both

SORTED_BY = [each.name for each in fields(UsageRow)]


@dataclass(frozen=True)
class UsageList:
    by: By
    # Of all rows, whatever the search.
    total: UsageFigures
    rows: list[UsageRow]
    basis: UsageBasis


def list_usage(totals: UsageTotals, by: By, search: str | None, sort: str) -> UsageList:
    field, part = sort.removeprefix("-"), (search or "").strip().casefold()
    if field not in SORTED_BY:
        raise UsageError(f"They can be sorted by: {', '.join(SORTED_BY)}.")
    whole = usage_report(totals, by, {}, over_time=False)
    rows = [
        row
        for row in whole.rows
        if any(part in (text or "").casefold() for text in (row.name, row.institution, row.field))
    ]

    def key(row: UsageRow) -> str | float:
        value: str | float = getattr(row, field)
        return value.casefold() if isinstance(value, str) else value

    known = sorted(
        (r for r in rows if getattr(r, field) is not None), key=key, reverse=sort != field
    )
    return UsageList(
        by, whole.total, known + [r for r in rows if getattr(r, field) is None], whole.basis
    )


@dataclass(frozen=True)
class ContributorProfile:
    """A site, or a contributor with all of its sites."""

    entry: DirectoryEntry
    contributor: str
    # Its contribution, and all that ran on it.
    own: UsageRow
    charts: dict[str, Chart]
    # Of a contributor its sites, and of a site its entry points.
    parts: list[UsageRow]
    projects: list[UsageRow]
    basis: UsageBasis


def contributor_profile(
    totals: UsageTotals, by: By, name: str, entry_point: str | None = None
) -> ContributorProfile:
    is_site, name = by == "site", totals.canonical(by, name)
    whole: Filters = {by: name}
    filters: Filters = {**whole, "entry_point": entry_point} if entry_point else whole
    entry = totals.directory.find(EntryKind.SITE if is_site else EntryKind.INSTITUTION, name)
    own = next(iter(totals.rows(by, filters)), UsageRow(name=name))

    def without_projects() -> ContributorProfile:
        return ContributorProfile(
            entry=entry,
            contributor=totals.contributor_of(name) if is_site else name,
            own=own,
            charts=capacity_charts(totals, whole, entry_point),
            parts=totals.rows("entry_point" if is_site else "site", whole),
            projects=[],
            basis=totals.basis(with_contributions=True),
        )

    # Each scans a different table, and waits for the store most of the time.
    profile, projects = both(without_projects, lambda: totals.rows("project", filters))
    return replace(profile, projects=projects)


@dataclass(frozen=True)
class ProjectProfile:
    entry: DirectoryEntry
    # By the sites that served it.
    usage: UsageReport


def project_profile(totals: UsageTotals, name: str) -> ProjectProfile:
    entry = totals.directory.find(EntryKind.PROJECT, name)
    entry = replace(entry, institution=totals.directory.institution_of(entry))
    return ProjectProfile(entry, usage_report(totals, "site", {"project": name}))


@dataclass(frozen=True)
class MapMarker:
    contributor: UsageRow
    latitude: float
    longitude: float
    sites: list[str]


@dataclass(frozen=True)
class SiteMap:
    # What was used, where no contribution is known.
    sized_by: str
    markers: list[MapMarker]
    unplaced_sites: list[UsageRow]
    basis: UsageBasis


def site_map(totals: UsageTotals) -> SiteMap:
    """A contributor with no coordinates of its own stands at its largest site that has some."""
    contributors, find = totals.rows("contributor", {}), totals.directory.find
    sites: dict[str, list[UsageRow]] = {}
    for row in totals.rows("site", {}):
        sites.setdefault(totals.contributor_of(row.name), []).append(row)
    markers, unplaced = [], list[UsageRow]()
    for row in (row for row in contributors if row.name != UNKNOWN_NAME):
        own = sites.get(row.name, [])
        entries = [
            find(EntryKind.INSTITUTION, row.name),
            *(find(EntryKind.SITE, site.name) for site in own),
        ]
        for entry in entries:
            if entry.latitude is not None and entry.longitude is not None:
                markers.append(
                    MapMarker(row, entry.latitude, entry.longitude, [s.name for s in own])
                )
                break
        if entries[0].latitude is None:
            unplaced += (s for s, e in zip(own, entries[1:], strict=True) if e.latitude is None)
    is_watched = any(row.contributed_core_hours for row in contributors)
    sized_by = "contributed_core_hours" if is_watched else "core_hours"
    return SiteMap(sized_by, markers, unplaced, totals.basis(with_contributions=True))
