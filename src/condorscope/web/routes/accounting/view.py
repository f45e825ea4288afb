"""What the pages of accounting need worked out."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from markupsafe import Markup
from starlette.datastructures import QueryParams

from condorscope.analysis.accounting.figures import UsageBasis, UsageFigures, UsageRow
from condorscope.analysis.accounting.gaps import gaps_in_words
from condorscope.analysis.accounting.profiles import ContributorProfile, MapMarker, SiteMap
from condorscope.analysis.accounting.report import UsageReport
from condorscope.model.units import formatting
from condorscope.outputs import report_columns
from condorscope.web import links

usage_columns = report_columns.usage_columns
range_in_words = report_columns.range_in_words
gaps_or_none_in_words = report_columns.gaps_or_none_in_words
coverage_in_words = report_columns.coverage_in_words

# In pixels: where the bars stand, and how tall the tallest is.
_BASELINE, _TALLEST = 200, 182
_MOST_LABELS = 13


def style_sheet() -> Markup:
    """Returns the pages' CSS, for a report that must stand alone as one file."""
    return Markup((Path(links.__file__).parent / "static/style.css").read_text())


def notices(basis: UsageBasis) -> list[str]:
    return [*gaps_in_words(basis), *basis.warnings]


def report_address(path: str, query: QueryParams, /, **parameters: str) -> str:
    """Returns the address of a report, to which `url` adds the range of the page at `path`."""
    # With no range given, a report covers all that is stored, and the other pages a year.
    has_range = query.get("since") or query.get("until") or path == "/report"
    return links.with_query("/report", **parameters, since=None if has_range else "1y")


def name_address(path: str, query: QueryParams, kind: str, name: str) -> str:
    """Returns the page that a name leads to. An institution or a field leads to its projects."""
    if kind in ("site", "contributor", "project", "owner"):
        return links.named(kind, name)
    if kind == "entry_point":
        changes = {kind: name} if path.startswith("/sites/") else {}
        return links.changed_query(query.multi_items(), **changes)
    return report_address(path, query, by="project", **{kind: name})


def text_columns(rows: Sequence[UsageRow]) -> list[str]:
    """Returns those of the columns `institution` and `field` that some row fills."""
    return [name for name in ("institution", "field") if any(getattr(row, name) for row in rows)]


def groupings(sees_details: bool) -> list[str]:
    """Returns what this viewer's report can be grouped by."""
    kinds = ("project", "owner", "site", "contributor", "institution", "field")
    return [kind for kind in kinds if sees_details or kind != "owner"]


def chart_title_and_unit(resource: str) -> tuple[str, str]:
    title = "CPUs" if resource == "cores" else formatting.resource(resource)
    return title, "bytes" if resource.endswith("_bytes") else "count"


def lists_parts(profile: ContributorProfile, by: str) -> bool:
    """A contributor's sites are always listed, and a site's entry points if it has several."""
    return len(profile.parts) > (1 if by == "site" else 0)


def _marker_meaning(site_map: SiteMap) -> str:
    is_contributed = site_map.sized_by.startswith("contributed")
    return "core hours contributed" if is_contributed else "core hours used"


def marker_size(site_map: SiteMap, marker: MapMarker) -> float | None:
    """The figure that gives a marker its area, or None if it is unknown."""
    row, basis = marker.contributor, site_map.basis
    if site_map.sized_by != "core_hours":
        return row.contributed_core_hours
    return None if not row.core_hours and (row.untimed_jobs or basis.is_partial) else row.core_hours


def map_caption(site_map: SiteMap) -> str:
    """What the map shows. It is drawn into the picture, which can be saved without the page."""
    basis = site_map.basis
    is_watched = (basis.watched_share or 0) >= 0.999
    is_part = basis.is_partial if site_map.sized_by == "core_hours" else not is_watched
    extent = ", as far as known" if is_part else ""
    has_rings = any(marker_size(site_map, marker) is None for marker in site_map.markers)
    rings = " A dashed ring stands for unknown." if has_rings else ""
    meaning = _marker_meaning(site_map)
    return f"A marker's area is its {meaning}{extent}.{rings} {range_in_words(basis)}."


@dataclass(frozen=True)
class Segment:
    """One name's part of a bar. `tone` numbers its colour, and `y` and `height` are in pixels."""

    name: str
    tone: int
    hours: float
    y: float
    height: float


@dataclass(frozen=True)
class Bar:
    """The core hours of one period. `x` is in percent of the chart's width."""

    label: str
    x: float
    segments: list[Segment]
    has_label: bool
    has_label_when_narrow: bool
    is_partial: bool


@dataclass(frozen=True)
class BarChart:
    """A report's core hours as one stacked bar for each period."""

    names: list[str]
    has_others: bool
    has_partial: bool
    bar_width: float
    bars: list[Bar]
    # The y of each line, the y of its label, and the hours that it marks.
    grid_lines: list[tuple[float, float, float]]


def _segments(total: UsageFigures, by_name: dict[str, float], top: float) -> list[Segment]:
    parts = [(name, tone, hours) for tone, (name, hours) in enumerate(by_name.items(), 1)]
    parts.append(("all others", 0, total.core_hours - sum(by_name.values())))
    segments, stacked = [], 0.0
    for name, tone, hours in parts:
        stacked += hours
        # Anything thinner could not be seen, and may be only a rounding error.
        if hours > top / 5000:
            y, height = _BASELINE - _TALLEST * stacked / top, _TALLEST * hours / top
            segments.append(Segment(name, tone, hours, round(y, 2), round(height, 2)))
    return segments


def bar_chart(report: UsageReport) -> BarChart | None:
    """Lays out a report's periods as stacked bars. Returns None if nothing ran."""
    periods = report.periods
    if not (top := max((period.core_hours for period in periods), default=0)):
        return None
    width, label_step = 100 / len(periods), ceil(len(periods) / _MOST_LABELS)
    bars = [
        Bar(
            period.label,
            x=round(index * width + width * 0.08, 3),
            segments=_segments(period, period.core_hours_by_name, top),
            has_label=index % label_step == 0 and index * width < 96,
            has_label_when_narrow=index % (4 * label_step) == 0,
            is_partial=period.is_partial,
        )
        for index, period in enumerate(periods)
    ]
    names = list(periods[0].core_hours_by_name)
    has_others = sum(1 for row in report.rows if row.core_hours) > len(names)
    levels = [(_BASELINE - _TALLEST * share, top * share) for share in (1, 0.5)]
    grid_lines = [(y, y - 4, hours) for y, hours in levels]
    has_partial = any(period.is_partial for period in periods)
    return BarChart(names, has_others, has_partial, round(width * 0.84, 3), bars, grid_lines)
