"""A report's figures as columns, and what it lacks as sentences."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from condorscope.analysis.accounting.figures import UsageBasis, UsageFigures, UsagePeriod, UsageRow
from condorscope.analysis.accounting.gaps import gaps_in_words
from condorscope.model.units.formatting import (
    DASH,
    count,
    date,
    hours,
    lower_bound,
    percent,
    plural,
)
from condorscope.outputs.exports import csv_lines

CSV_FIELDS = ("name", *(each.name for each in fields(UsageRow) if each.name != "name"))


@dataclass(frozen=True)
class UsageColumn:
    """One figure of a usage report, as a column in a page or a terminal."""

    name: str
    title: str
    write: Callable[[Any], str] = hours

    def text(self, row: UsageFigures, basis: UsageBasis) -> str:
        """Writes a row's figure, with ≥ before one that is known to be only a part."""
        value = getattr(row, self.name, None)
        if value is None or self.name == "cpu_efficiency":
            return self.write(value)
        if self.name.startswith("contributed"):
            is_part = (basis.watched_share or 0) < 0.999
            return lower_bound(self.write(value), is_part)
        lacks_jobs = row.is_partial if isinstance(row, UsagePeriod) else basis.is_partial
        lacks_hours = self.name in ("core_hours", "gpu_hours") and row.untimed_jobs > 0
        if lacks_jobs and not (row.jobs or row.core_hours):
            return DASH
        if lacks_hours and not value and row.untimed_jobs >= row.jobs:
            return DASH
        return lower_bound(self.write(value), lacks_jobs or (lacks_hours and value))


_COLUMNS = (
    UsageColumn("contributed_core_hours", "Core hours contributed"),
    UsageColumn("contributed_gpu_hours", "GPU hours contributed"),
    UsageColumn("jobs", "Jobs", count),
    UsageColumn("core_hours", "Core hours"),
    UsageColumn("gpu_hours", "GPU hours"),
    UsageColumn("wasted_core_hours", "Wasted core hours"),
    UsageColumn("estimated_core_hours", "Estimated core hours"),
    UsageColumn("cpu_efficiency", "CPU use", percent),
)


def usage_columns(rows: Sequence[UsageFigures]) -> list[UsageColumn]:
    """Returns the columns that every report has, and those others that some row fills."""
    always = ("jobs", "core_hours", "gpu_hours", "wasted_core_hours", "cpu_efficiency")
    return [
        c for c in _COLUMNS if c.name in always or any(getattr(row, c.name, None) for row in rows)
    ]


def report_csv(rows: list[UsageRow], basis: UsageBasis) -> Iterator[str]:
    """Writes rows as CSV. The last column says what they lack, since a file travels alone."""
    lacks = " ".join(gaps_in_words(basis)) or None
    cells = ([*(getattr(row, name) for name in CSV_FIELDS), lacks] for row in rows)
    return csv_lines((*CSV_FIELDS, "partial_because"), cells)


def range_in_words(basis: UsageBasis) -> str:
    def local(time: datetime | None) -> str:
        return f"{time.astimezone(ZoneInfo(basis.time_zone)):%Y-%m-%d %H:%M}" if time else DASH

    start = "All jobs on record, from" if basis.is_of_all_stored else "From"
    return f"{start} {local(basis.since)} until {local(basis.until)}, time zone {basis.time_zone}"


def _read_since(basis: UsageBasis) -> datetime | None:
    return max((start.since for start in basis.history.late_starts if start.since), default=None)


def gaps_or_none_in_words(basis: UsageBasis) -> list[str]:
    """The sentences of `gaps_in_words`, or else one that says for what time there are none."""
    when = f" from {date(start)} on" if (start := _read_since(basis)) else ""
    return list(gaps_in_words(basis)) or [f"No gap in the history is known{when}."]


def coverage_in_words(basis: UsageBasis, total: UsageFigures) -> Iterator[str]:
    """Yields sentences that say which jobs and times a report covers, and what it estimates."""
    if (start := _read_since(basis)) and not basis.history.deleted_before:
        yield (
            f"Every schedd's history has been read from {date(start)} on. Jobs that "
            "ended earlier may be missing, unless they were imported."
        )
    yield from basis.history.reach_in_words
    if not basis.includes_queues:
        yield "No server is running, so these are finished jobs only."
    elif basis.running_as_of:
        yield f"Running jobs count up to {date(basis.running_as_of)}."
    if basis.watched_share is not None and basis.watched_share < 0.999:
        watched = percent(basis.watched_share)
        yield f"Slots were watched for {watched} of the range. Contribution in the rest is unknown."
    if total.untimed_jobs:
        yield f"The hours lack {plural(total.untimed_jobs, 'job')} with no usable run time."
    if total.estimated_core_hours:
        estimated = hours(total.estimated_core_hours)
        yield f"For {estimated} core hours, the site is unknown and the date estimated."
