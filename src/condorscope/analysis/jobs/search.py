"""Searches the queued and the stored jobs together."""

import difflib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import pyarrow as pa

from condorscope.analysis.jobs.queued import QueuedJobs, queued_jobs
from condorscope.analysis.pool.completeness import HistoryCompleteness, history_completeness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import LimitExceeded, UsageError
from condorscope.model.jobs.job import JOB_SCHEMA, Job
from condorscope.model.rows import from_table
from condorscope.model.tables import known_sum
from condorscope.model.units.times import parse_range, parse_time
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.sources.classad.constraints import parse_constraint
from condorscope.sources.classad.expressions import equals
from condorscope.store.jobs import SelectedJobs
from condorscope.store.query import Order, Selection

FACETS = ("status", "outcome", "owner", "project", "machine")
FILTERS = (*FACETS, "pool", "schedd", "site", "workflow", "role", "job_id", "workflow_id")
# The ranges of time that are offered as one more facet.
AGES = ("1h", "24h", "7d", "30d")
_VALUES_PER_FACET = 10


@dataclass(frozen=True)
class JobSearch:
    """What a search of jobs asks for: a ClassAd constraint, filters, a range and an order."""

    constraint: str | None = None
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)
    since: str | None = None
    until: str | None = None
    # A field, after a minus for descending order.
    sort: str = "-finished_at"

    @property
    def order(self) -> Order:
        name = self.sort.removeprefix("-")
        if name not in JOB_SCHEMA.names:
            nearest = difflib.get_close_matches(name.lower(), JOB_SCHEMA.names, 1, 0)[0]
            raise UsageError(f"Jobs cannot be sorted by {name}. Did you mean {nearest}?")
        return Order(name, self.sort.startswith("-"))


@dataclass(frozen=True)
class FacetValue:
    """One value of a field, and how many of the jobs found have it."""

    value: str
    jobs: int


@dataclass(frozen=True)
class Facet:
    """The commonest values of one field among the jobs found, and how many more there are."""

    values: list[FacetValue]
    more_values: int = 0


@dataclass(frozen=True)
class SearchResult:
    """One page of the jobs that a search found, with their number and their facets."""

    # `total` is null if a queue or an ad could not be read, or the history has been cut.
    # `found` then counts the rest.
    total: int | None
    found: int
    jobs: list[Job]
    facets: dict[str, Facet]
    includes_queues: bool
    queues_as_of: datetime | None
    missing: list[SourceStatus]
    history: HistoryCompleteness
    # True if the search is on private fields, so that others' jobs were not searched.
    only_own: bool = False
    # Stored jobs that the constraint could not be tried on, as their ads are lost or damaged.
    unread_jobs: int = 0


def _limited_to(viewer: Viewer, search: JobSearch) -> list[str] | None:
    """The owners whose jobs the viewer may search in this way, or None for all."""
    has_constraint = bool((search.constraint or "").strip())
    return policy.searchable_owners(viewer, search.filters, search.order.field, has_constraint)


def _prepare(
    reader: JobReader, viewer: Viewer, search: JobSearch, keeps_environment: bool
) -> tuple[Selection, QueuedJobs]:
    """Turns a search into what the store is asked, and the queued jobs that it finds."""
    now, written = time.time(), (search.constraint or "").strip()
    since, until = parse_range(search.since, search.until, now)
    environment = keeps_environment and policy.may_search_environment(viewer)
    constraint = parse_constraint(search.constraint or "", environment) if written else None
    equal = {
        name: [None if value == UNKNOWN_NAME else value for value in values]
        for name, values in search.filters.items()
        if values
    }
    if (owners := _limited_to(viewer, search)) is not None:
        equal["owner"] = list(owners)
        if constraint:
            # The constraint is not evaluated on others' ads, since its run time could reveal them.
            whose = " || ".join(equals("Owner", owner) for owner in owners) or "false"
            constraint = constraint.after(whose)
    # A job in the queue belongs to the present moment.
    if "outcome" in equal or (since or 0) > now or (until or now) < now:
        queued = QueuedJobs(JOB_SCHEMA.empty_table(), None, [])
    else:
        queued = queued_jobs(reader, viewer, constraint.canonical if constraint else None)
    return Selection(equal, since, until, constraint), queued


def _facet(counts: pa.Table, name: str) -> Facet:
    if name == "outcome":
        counts = counts.drop_null()
    top = counts.sort_by([("jobs", "descending"), (name, "ascending")])[:_VALUES_PER_FACET]
    values = [FacetValue(row[name] or UNKNOWN_NAME, row["jobs"]) for row in top.to_pylist()]
    return Facet(values, len(counts) - len(top))


def _facets(
    selected: SelectedJobs, selection: Selection, history: HistoryCompleteness
) -> dict[str, Facet]:
    facets = {
        name: _facet(counts, name) for name, counts in selected.counts_by_each(FACETS).items()
    }
    now = time.time()
    starts = {age: parse_time(age, now) for age in AGES}
    # Only ranges within the present one, and within what is kept, can be counted from its jobs.
    kept_since = history.deleted_before.timestamp() if history.deleted_before else 0
    earliest = max((selection.since or 0) - 60, kept_since)
    starts = {age: start for age, start in starts.items() if start >= earliest}
    counts = selected.counts_since(list(starts.values())) if selection.until is None else []
    return facets | {"since": Facet(list(map(FacetValue, starts, counts)))}


def search_jobs(
    reader: JobReader,
    viewer: Viewer,
    search: JobSearch,
    limit: int,
    offset: int,
    with_facets: bool,
    keeps_environment: bool = False,
) -> SearchResult:
    """One page of the jobs that a search finds, with their number and their facets."""
    selection, queued = _prepare(reader, viewer, search, keeps_environment)
    history = history_completeness(reader.snapshot, viewer, selection.since, selection.until)
    is_cut = history.is_cut and history.lacks_jobs
    with reader.select(selection, queued.jobs) as selected:
        facets = _facets(selected, selection, history) if with_facets else {}
        if facets and not facets["status"].more_values:
            found = sum(value.jobs for value in facets["status"].values)
        else:
            found = int(known_sum(selected.counts([]), "jobs"))
        jobs = from_table(Job, selected.page(search.order, limit, offset))
    return SearchResult(
        total=None if queued.missing or selected.unread_jobs or is_cut else found,
        found=found,
        jobs=[policy.shown_job(viewer, job) for job in jobs],
        facets=facets,
        includes_queues=reader.includes_queues,
        queues_as_of=queued.as_of,
        missing=queued.missing,
        history=history,
        only_own=_limited_to(viewer, search) is not None,
        unread_jobs=selected.unread_jobs,
    )


def export_jobs(
    reader: JobReader,
    viewer: Viewer,
    search: JobSearch,
    limit: int | None,
    most_jobs: int,
    keeps_environment: bool,
) -> Iterator[pa.Table]:
    """Streams all jobs that a search finds. Any refusal comes before the first, empty table.

    `keeps_environment` is the setting that stores jobs' environments, which may then be searched.
    """
    selection, queued = _prepare(reader, viewer, search, keeps_environment)
    with reader.select(selection, queued.jobs, streams=True) as selected:
        found = int(known_sum(selected.counts([]), "jobs"))
        if not policy.may_export_without_limit(viewer) and min(found, limit or found) > most_jobs:
            raise LimitExceeded(
                f"{found:,} jobs are more than an export may hold ({most_jobs:,}). "
                "Narrow the search, or run `condorscope jobs` on the server."
            )
        tables = selected.stream(search.order, limit)
        yield JOB_SCHEMA.empty_table()
        yield from (policy.shown_jobs(viewer, table) for table in tables)
