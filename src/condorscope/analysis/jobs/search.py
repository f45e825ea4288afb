"""Searches the queued and the stored jobs together."""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, islice

import pyarrow as pa

from condorscope.analysis.jobs.hints import hints_on
from condorscope.analysis.jobs.selecting import JobFilter, choose_jobs
from condorscope.analysis.pool.completeness import HistoryCompleteness, history_completeness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.terms import Term, expressions_of, listed_terms, parse_term
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.ads.values import JsonValue, values_in
from condorscope.model.errors import LimitExceeded, about_field
from condorscope.model.jobs.job import JOB_SCHEMA, Job
from condorscope.model.rows import from_table
from condorscope.model.tables import known_sum
from condorscope.model.units.times import parse_time
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.sources.classad.constraints import Expression
from condorscope.store.jobs import SelectedJobs
from condorscope.store.query import Order, Selection

FACETS = ("status", "outcome", "owner", "project", "machine")
FILTERS = (*FACETS, "pool", "schedd", "site", "workflow", "role", "job_id", "workflow_id")
# The ranges of time that are offered as one more facet.
AGES = ("1h", "24h", "7d", "30d")
_VALUES_PER_FACET = 10


@dataclass(frozen=True)
class JobSearch(JobFilter):
    """A search of jobs: which, in what order, and with which values from their ads."""

    # A field or an expression, after a minus for descending order.
    sort: str = "-finished_at"
    # Fields and expressions. A job has all its fields anyway.
    columns: Sequence[str] = ()

    def parsed(self, environment: bool) -> tuple[Order, list[Expression], list[Term]]:
        """Returns its order, the expressions among its columns, and the terms of both."""
        sort = self.sort.strip() or "-finished_at"
        with about_field("sort"):
            by = parse_term(sort.removeprefix("-"), JOB_SCHEMA.names, environment)
        with about_field("columns"):
            names = listed_terms(self.columns)
            columns = [parse_term(name, JOB_SCHEMA.names, environment) for name in names]
        order = Order(descending=sort.startswith("-"), expression=by.expression)
        order = order if by.expression else replace(order, field=by.written)
        return order, expressions_of(columns), [by, *(term for term in columns if term.expression)]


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
    # For each expression among the columns, its value in each of `jobs`. Undefined is null.
    values: dict[str, list[JsonValue]] = field(default_factory=dict)
    # Slips in the expressions that may make this the answer to another question.
    hints: list[str] = field(default_factory=list)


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
    environment = keeps_environment and policy.may_search_environment(viewer)
    order, columns, terms = search.parsed(environment)
    chosen = choose_jobs(reader, viewer, search, terms, environment)
    selection, queued = chosen.selection, chosen.queued
    history = history_completeness(reader.snapshot, viewer, selection.since, selection.until)
    is_cut = history.is_cut and history.lacks_jobs
    with reader.select(selection, queued.jobs) as selected:
        # First, since an order by an expression leaves out the jobs whose ads cannot be read.
        page = selected.page(order, limit, offset, columns)
        facets = _facets(selected, selection, history) if with_facets else {}
        if facets and not facets["status"].more_values:
            found = sum(value.jobs for value in facets["status"].values)
        else:
            found = int(known_sum(selected.counts([]), "jobs"))
    return SearchResult(
        total=None if queued.missing or selected.unread_jobs or is_cut else found,
        found=found,
        jobs=[policy.shown_job(viewer, job) for job in from_table(Job, page)],
        facets=facets,
        includes_queues=reader.includes_queues,
        queues_as_of=queued.as_of,
        missing=queued.missing,
        history=history,
        only_own=chosen.owners is not None,
        unread_jobs=selected.unread_jobs,
        hints=hints_on(chosen.expressions, not found),
        values={
            c.written: v.to_json() for c, v in zip(columns, values_in(page, columns), strict=True)
        },
    )


def export_jobs(
    reader: JobReader,
    viewer: Viewer,
    search: JobSearch,
    limit: int | None,
    most_jobs: int,
    keeps_environment: bool,
) -> Generator[pa.Table, None, None]:
    """Streams all jobs that a search finds. Any refusal comes before the first, empty table.

    `keeps_environment` is the setting that stores jobs' environments, which may then be searched.
    """
    environment = keeps_environment and policy.may_search_environment(viewer)
    order, columns, terms = search.parsed(environment)
    chosen = choose_jobs(reader, viewer, search, terms, environment)
    with reader.select(chosen.selection, chosen.queued.jobs, streams=True) as selected:
        found = int(known_sum(selected.counts([]), "jobs"))
        if not policy.may_export_without_limit(viewer) and min(found, limit or found) > most_jobs:
            raise LimitExceeded(
                f"{found:,} jobs are more than an export may hold ({most_jobs:,}). "
                "Narrow the search, or run `condorscope jobs` on the server."
            )
        tables = (
            policy.shown_jobs(viewer, table) for table in selected.stream(order, limit, columns)
        )
        first = list(islice(tables, 1))
        yield selected.page(order, 0, 0, columns)
        yield from chain(first, tables)
