"""The profile of a site, a contributor or a project, the lists of them, and the site map."""

from dataclasses import dataclass, fields, replace

from condorscope.analysis.accounting.capacity import capacity_charts
from condorscope.analysis.accounting.figures import UsageBasis, UsageFigures, UsageRow
from condorscope.analysis.accounting.report import UsageReport, usage_report
from condorscope.analysis.accounting.usage_totals import By, Filters, UsageTotals
from condorscope.analysis.pool.trends import Chart
from condorscope.model.directory import DirectoryEntry, EntryKind
from condorscope.model.errors import UsageError, about_field
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.runtime.parallel import both

SORTED_BY = [each.name for each in fields(UsageRow)]


@dataclass(frozen=True)
class UsageList:
    """All sites, projects or other names of one kind, each with its usage."""

    by: By
    # The total covers all rows, whatever the search.
    total: UsageFigures
    rows: list[UsageRow]
    basis: UsageBasis


def list_usage(totals: UsageTotals, by: By, search: str | None, sort: str) -> UsageList:
    """Lists the names that contain `search`. Rows that lack the sort field come last."""
    field, part = sort.removeprefix("-"), (search or "").strip().casefold()
    if field not in SORTED_BY:
        with about_field("sort"):
            raise UsageError(f"They can be sorted by: {', '.join(SORTED_BY)}.")
    report = usage_report(totals, by, {}, over_time=False)
    rows = [
        row
        for row in report.rows
        if any(part in (text or "").casefold() for text in (row.name, row.institution, row.field))
    ]

    def key(row: UsageRow) -> str | float:
        value: str | float = getattr(row, field)
        return value.casefold() if isinstance(value, str) else value

    known = sorted(
        (r for r in rows if getattr(r, field) is not None), key=key, reverse=sort != field
    )
    return UsageList(
        by, report.total, known + [r for r in rows if getattr(r, field) is None], report.basis
    )


@dataclass(frozen=True)
class ContributorProfile:
    """A site, or a contributor with all of its sites."""

    entry: DirectoryEntry
    contributor: str
    # What it contributed, and the usage of all jobs that ran on it.
    own: UsageRow
    charts: dict[str, Chart]
    # A contributor's sites, or a site's entry points.
    parts: list[UsageRow]
    projects: list[UsageRow]
    basis: UsageBasis


def contributor_profile(
    totals: UsageTotals, by: By, name: str, entry_point: str | None = None
) -> ContributorProfile:
    """Describes a site or a contributor, or with `entry_point` one entry point of a site."""
    is_site, name = by == "site", totals.canonical(by, name)
    whole: Filters = {by: name}
    filters: Filters = {**whole, "entry_point": entry_point} if entry_point else whole
    entry = totals.directory.find(EntryKind.SITE if is_site else EntryKind.INSTITUTION, name)
    usage = next(iter(totals.rows(by, filters)), UsageRow(name=name))

    def without_projects() -> ContributorProfile:
        return ContributorProfile(
            entry=entry,
            contributor=totals.contributor_of(name) if is_site else name,
            own=usage,
            charts=capacity_charts(totals, whole, entry_point),
            parts=totals.rows("entry_point" if is_site else "site", whole),
            projects=[],
            basis=totals.basis(with_contributions=True),
        )

    # The two run together, since each scans its own table and mostly waits for the store.
    profile, projects = both(without_projects, lambda: totals.rows("project", filters))
    return replace(profile, projects=projects)


@dataclass(frozen=True)
class ProjectProfile:
    """A project's directory entry and its usage."""

    entry: DirectoryEntry
    # The report has a row for each site that ran the project's jobs.
    usage: UsageReport


def project_profile(totals: UsageTotals, name: str) -> ProjectProfile:
    """Describes a project, with its usage at each site."""
    entry = totals.directory.find(EntryKind.PROJECT, name)
    entry = replace(entry, institution=totals.directory.institution_of(entry))
    return ProjectProfile(entry, usage_report(totals, "site", {"project": name}))


@dataclass(frozen=True)
class MapMarker:
    """A contributor's place on the map, with the names of its sites."""

    contributor: UsageRow
    latitude: float
    longitude: float
    sites: list[str]


@dataclass(frozen=True)
class SiteMap:
    """The contributors that have coordinates, and the sites that have none."""

    # The field that sizes the markers: contributed core hours, or used ones if none are known.
    sized_by: str
    markers: list[MapMarker]
    unplaced_sites: list[UsageRow]
    basis: UsageBasis


def site_map(totals: UsageTotals) -> SiteMap:
    """Places each contributor at its own coordinates, or else at its largest site with some."""
    contributors, find = totals.rows("contributor", {}), totals.directory.find
    sites: dict[str, list[UsageRow]] = {}
    for row in totals.rows("site", {}):
        sites.setdefault(totals.contributor_of(row.name), []).append(row)
    markers, unplaced = [], list[UsageRow]()
    for row in (row for row in contributors if row.name != UNKNOWN_NAME):
        its_sites = sites.get(row.name, [])
        entries = [
            find(EntryKind.INSTITUTION, row.name),
            *(find(EntryKind.SITE, site.name) for site in its_sites),
        ]
        for entry in entries:
            if entry.latitude is not None and entry.longitude is not None:
                markers.append(
                    MapMarker(row, entry.latitude, entry.longitude, [s.name for s in its_sites])
                )
                break
        if entries[0].latitude is None:
            unplaced += (
                s for s, e in zip(its_sites, entries[1:], strict=True) if e.latitude is None
            )
    is_watched = any(row.contributed_core_hours for row in contributors)
    sized_by = "contributed_core_hours" if is_watched else "core_hours"
    return SiteMap(sized_by, markers, unplaced, totals.basis(with_contributions=True))
