"""Sums the usage of one range, under the names that `model/directory.py` gives those in job ads."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property
from itertools import pairwise
from operator import itemgetter
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.accounting.figures import UsageBasis, UsagePeriod, UsageRow, usage_figures
from condorscope.analysis.accounting.running import queued_usage_intervals
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.pool.completeness import history_completeness
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.directory import Directory, EntryKind
from condorscope.model.jobs.usage_intervals import MEASURES, RunPlace
from condorscope.model.rows import with_column
from condorscope.model.tables import group_sums, rows_of
from condorscope.model.units.periods import FORMATS, Unit, fitting_unit, period_edges, time_zone
from condorscope.model.units.times import DAY, moment, parse_range
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.store.machines import MachineStore
from condorscope.store.sql.usage import sum_intervals
from condorscope.store.trends import EXPECTED, KNOWN, TrendStore
from condorscope.store.usage import UsageQuery, UsageStore

By = Literal["project", "owner", "site", "institution", "field", "contributor", "entry_point"]
Filters = Mapping[By, str]
_STORED_AS: dict[By, str] = {
    **dict.fromkeys(("project", "institution", "field"), "project"),
    **dict.fromkeys(("site", "contributor", "entry_point"), "place"),
    "owner": "owner",
}
_LARGEST = 7


@dataclass(frozen=True)
class UsageInputs:
    """What usage is worked out from."""

    # For the time that queued jobs have run so far.
    jobs: JobReader
    usage: UsageStore
    # For the capacity that sites offered.
    trends: TrendStore
    # For the site of a machine whose jobs name none.
    machines: MachineStore
    directory: Directory
    time_zone: str
    # The pools in the settings, which stand in when no server runs.
    configured_pools: Sequence[str] = ()


class UsageTotals:
    """The sums of one range of time, by any kind of name and under any filters."""

    def __init__(
        self,
        inputs: UsageInputs,
        viewer: Viewer,
        since: str | None,
        until: str | None,
        zone: str | None = None,
    ) -> None:
        self.inputs, self._viewer, self.directory = inputs, viewer, inputs.directory
        self.zone, now = time_zone(zone or inputs.time_zone), time.time()
        start, end = parse_range(since, until, now, self.zone)
        first, last = inputs.usage.span() or (now, now)
        if len(running := queued_usage_intervals(inputs.jobs)):
            first = min(first, pc.min(running["since"]).as_py())
        self.since, self.until = (
            first if start is None else start,
            end or max(now, (start or 0) + 1),
        )
        self._has_start = start is not None
        self._is_open = end is None or end > now - 60
        # A schedd's clock may be ahead of ours. Beyond that there is nothing to ask for.
        latest = max(last, now + DAY)
        self._end = min(end or latest, latest, now + 20 * 365 * DAY)
        self.since = min(self.since, self.until - 1)
        self._end, self._first = max(self._end, self.since + 1), first
        self._machine_sites: dict[str, str | None] = {}
        self._sites: Callable[[str], str] = cache(self._site_of)

    def _sums(self, query: UsageQuery) -> pa.Table:
        stored = self.inputs.usage.sums(query, self.inputs.jobs.seconds)
        return pa.concat_tables(
            [stored, sum_intervals(queued_usage_intervals(self.inputs.jobs), query)]
        )

    @cached_property
    def _whole_range(self) -> Callable[[str], pa.Table]:
        return cache(lambda dimension: self._sums(UsageQuery(dimension, (self.since, self._end))))

    @cached_property
    def _only_pool(self) -> str:
        """The pool of imported jobs, which name none: the only one, or else an empty name."""
        snapshot = self.inputs.jobs.snapshot
        ledger = snapshot.store.ledger if snapshot.store else None
        names = {coverage.pool for coverage in (ledger.coverage if ledger else ())}
        names.update([pool.name for pool in snapshot.pools] or self.inputs.configured_pools)
        return names.pop() if len(names) == 1 else ""

    def site_in_ads(self, place: RunPlace) -> str:
        """The site that the ads give for a place: its own, its machine's, or else its pool."""
        pool = (place.pool or self._only_pool) if any(place) else ""
        return place.site or self._machine_sites.get(place.machine) or pool or UNKNOWN_NAME

    def _site_of(self, key: str) -> str:
        return self.directory.find(EntryKind.SITE, self.site_in_ads(RunPlace.of(key))).name

    def contributor_of(self, site: str) -> str:
        """The institution that runs a site, or the site itself if none is known."""
        return self.directory.institution_of(self.directory.find(EntryKind.SITE, site)) or site

    def label(self, by: By, stored: str) -> str:
        """Turns a stored name into the name of kind `by` that a report shows."""
        if by == "entry_point":
            return RunPlace.of(stored).entry_point or self.site_in_ads(RunPlace.of(stored))
        if by in ("site", "contributor"):
            return self._sites(stored) if by == "site" else self.contributor_of(self._sites(stored))
        if by == "owner" or not stored:
            return stored or UNKNOWN_NAME
        project = self.directory.find(EntryKind.PROJECT, stored)
        if by == "institution":
            return self.directory.institution_of(project) or UNKNOWN_NAME
        return project.name if by == "project" else project.field or UNKNOWN_NAME

    def _labels(self, by: By, stored: Sequence[str]) -> list[str]:
        if _STORED_AS[by] == "place":
            machines = {RunPlace.of(key).machine for key in stored} - {"", *self._machine_sites}
            known = self.inputs.machines.sites(sorted(machines)) if machines else {}
            self._machine_sites |= dict.fromkeys(machines) | known
        return [self.label(by, name) for name in stored]

    def canonical(self, by: By, name: str) -> str:
        """The directory's own spelling of a name."""
        kinds = {"site": EntryKind.SITE, "project": EntryKind.PROJECT}
        kind = EntryKind.INSTITUTION if by in ("institution", "contributor") else kinds.get(by)
        return self.directory.find(kind, name).name if kind else name

    def _stored_names(self, filters: Filters) -> dict[str, list[str]]:
        """For each stored dimension, the stored names that pass the filters."""
        equal: dict[str, list[str]] = {}
        for by, name in filters.items():
            dimension, wanted = _STORED_AS[by], self.canonical(by, name)
            names = equal.get(dimension, self._whole_range(dimension)["name"].unique().to_pylist())
            labelled = zip(names, self._labels(by, names), strict=True)
            equal[dimension] = [stored for stored, label in labelled if label == wanted]
        return equal

    def sums(self, by: By, filters: Filters, edges: Sequence[float] = ()) -> pa.Table:
        """Sums the filtered usage by shown name, and by the periods between `edges`."""
        dimension, equal = _STORED_AS[by], self._stored_names(filters)
        # With no other dimension to narrow by, the store's totals of whole days can be used.
        wanted_names = equal.pop(dimension) if equal.keys() == {dimension} else None
        if equal or edges:
            edges = [*edges[:-1], self._end] if edges else (self.since, self._end)
            table = self._sums(UsageQuery(dimension, edges, equal))
        else:
            table = self._whole_range(dimension)
        if wanted_names is not None:
            table = table.filter(pc.is_in(table["name"], pa.array(wanted_names, pa.string())))
        coded = table["name"].combine_chunks().dictionary_encode()
        labels = pa.array(self._labels(by, coded.dictionary.to_pylist()), pa.string())
        return with_column(table, "name", labels.take(coded.indices))

    def periods(self, unit: Unit | None) -> tuple[list[float], Unit]:
        """Returns the periods' edges and unit. With no unit, they start where usage does."""
        since = self.since if unit else min(max(self.since, self._first), self.until - 1)
        until = min(self.until, self._end)
        unit = unit or fitting_unit(until - since)
        return period_edges(since, max(until, since + 1), unit, self.zone), unit

    @cached_property
    def _capacity(self) -> list[dict[str, Any]]:
        part = self.inputs.trends.merged_samples(("cores", "gpus"), self.since, self.until, 0)
        rows = [row for row in rows_of(part) if not row["shared"]]
        source_of = itemgetter("topic", "pool", "source")
        sampled = {source_of(row): row["amount"] for row in rows if row["series"] == EXPECTED}
        # A sample stands for a whole step, and the last one can reach beyond the range.
        for row in rows:
            if (seconds := sampled.get(source_of(row), 0)) > self._seconds:
                row["amount"] *= self._seconds / seconds
        return rows

    @cached_property
    def _seconds(self) -> float:
        return max(min(self.until, time.time()) - self.since, 1)

    def slot_hours(self, resource: str, series: str) -> float:
        """The hours of `capacity` or `allocated` over all pools, while the slots were watched."""
        own = (row for row in self._capacity if (row["topic"], row["series"]) == (resource, series))
        return math.fsum(row["amount"] for row in own) / 3600

    @property
    def watched_share(self) -> float:
        """The share of the range in which slots were known, in the least watched pool."""
        known: dict[str, float] = {}
        for row in (row for row in self._capacity if row["topic"] == "cores"):
            known[row["pool"]] = known.get(row["pool"], 0) + row["amount"] * (
                row["series"] == KNOWN
            )
        return min(1.0, min(known.values(), default=0) / self._seconds)

    @property
    def watched_from(self) -> float:
        """The time of the first capacity sample in the range."""
        return min((row["start"] for row in self._capacity), default=self.since)

    def slot_places(self, filters: Filters) -> list[tuple[RunPlace, dict[str, Any]]]:
        """Pairs each filtered site, as its slots name it, with each of its capacity samples."""
        offers = (row for row in self._capacity if row["series"] == "capacity")
        places = ((RunPlace(row["pool"], row["name"]), row) for row in offers)
        wanted = {by: self.canonical(by, name) for by, name in filters.items()}
        return [
            (place, row)
            for place, row in places
            if all(self.label(by, place.key) == name for by, name in wanted.items())
        ]

    def _add_contributions(self, rows: dict[str, UsageRow], by: By, filters: Filters) -> None:
        for place, offer in self.slot_places(filters):
            name = self.label(by, place.key)
            row, hours = rows.setdefault(name, UsageRow(name=name)), offer["amount"] / 3600
            row.contributed_core_hours = row.contributed_core_hours or 0
            row.contributed_gpu_hours = row.contributed_gpu_hours or 0
            if offer["topic"] == "cores":
                row.contributed_core_hours += hours
            else:
                row.contributed_gpu_hours += hours

    def rows(self, by: By, filters: Filters, sums: pa.Table | None = None) -> list[UsageRow]:
        """Returns a row for each name, with the most core hours first."""
        sums = self.sums(by, filters) if sums is None else sums
        rows = {
            row["name"]: UsageRow(name=row["name"], **usage_figures([row]))
            for row in rows_of(group_sums(sums, ["name"], MEASURES))
        }
        if {by, *filters} <= {"site", "contributor"}:
            self._add_contributions(rows, by, filters)
        for row in rows.values() if by in ("site", "project") else ():
            entry = self.directory.find(EntryKind(by), row.name)
            row.institution, row.field = self.directory.institution_of(entry), entry.field
        return sorted(rows.values(), key=lambda row: (-row.core_hours, row.name))

    def over_time(
        self,
        sums: pa.Table,
        rows: Iterable[UsageRow],
        edges: Sequence[float],
        unit: Unit,
        basis: UsageBasis,
    ) -> list[UsagePeriod]:
        """Returns the usage of each period, with the core hours of the largest `rows`."""
        store = self.inputs.jobs.snapshot.store
        known_since = (store.ledger.known_since if store and store.ledger else None) or 0
        largest = [row.name for row in rows if row.core_hours][:_LARGEST]
        totals = {row["period"]: [row] for row in rows_of(group_sums(sums, ["period"], MEASURES))}
        largest_sums = sums.filter(pc.is_in(sums["name"], pa.array(largest, pa.string())))
        hours = {
            (row["period"], row["name"]): round(row["core_seconds"] / 3600, 9)
            for row in rows_of(group_sums(largest_sums, ["period", "name"], ["core_seconds"]))
        }
        return [
            UsagePeriod(
                since=moment(since),
                until=moment(until),
                label=datetime.fromtimestamp(since, self.zone).strftime(FORMATS[unit]),
                core_hours_by_name={name: hours.get((number, name), 0) for name in largest},
                is_partial=since < known_since or basis.lacks_jobs_from(since),
                **usage_figures(totals.get(number, ())),
            )
            for number, (since, until) in enumerate(pairwise(edges))
        ]

    def basis(self, with_contributions: bool) -> UsageBasis:
        """Says what these totals rest on, and what they are known to lack."""
        snapshot, queues = self.inputs.jobs.snapshot, queued_jobs(self.inputs.jobs, self._viewer)
        # A job that ended after the range may have run within it.
        history = history_completeness(snapshot, self._viewer, self.since)
        # With no start, the total is that of whatever is stored.
        if not self._has_start and not history.is_cut:
            history = replace(history, known_since=None)
        return UsageBasis(
            since=moment(self.since),
            until=moment(self.until),
            time_zone=self.zone.key,
            includes_queues=self.inputs.jobs.includes_queues,
            running_as_of=queues.as_of if self._is_open else None,
            missing=queues.missing,
            history=history,
            is_partial=history.lacks_jobs or bool(queues.missing),
            is_of_all_stored=not self._has_start,
            watched_share=self.watched_share if with_contributions else None,
            warnings=policy.detail_or(self._viewer, self.directory.problems, list[str]()),
        )
