"""What the overview needs worked out."""

from collections.abc import Iterable
from datetime import datetime

from condorscope.analysis.pool.capacity import Capacity
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.pool.overview import Overview
from condorscope.analysis.pool.queues import JobTally
from condorscope.analysis.pool.trends import Chart
from condorscope.model.units.formatting import label

MAIN_STATUSES = ("running", "idle", "held")
_USUAL_SLOT_STATES = ("claimed", "unclaimed")
_MOST_FRESH_SOURCES = 20


def title(overview: Overview) -> str:
    return overview.pool or (overview.pools[0] if len(overview.pools) == 1 else "All pools")


def shows_several_pools(overview: Overview) -> bool:
    return not overview.pool and len(overview.pools) > 1


def is_starting(overview: Overview) -> bool:
    """Tells whether some source has yet to give its first answer."""
    return any(source.cause == "starting" for source in overview.sources)


def other_statuses(jobs: JobTally) -> dict[str, int]:
    """Counts the jobs of each status that is not a main one, if it has any."""
    return {s: number for s, number in jobs.by_status.items() if number and s not in MAIN_STATUSES}


def status_parts(jobs: JobTally) -> list[tuple[str, int]]:
    """Divides jobs into the parts of a bar: the main statuses, and the rest."""
    parts = [(status, jobs.by_status[status]) for status in MAIN_STATUSES]
    return [*parts, ("rest", jobs.jobs - sum(number for _, number in parts))]


def is_behind(as_of: datetime | None, now: datetime | None, interval: float) -> bool:
    """Tells whether a reading is so much older than the page that its age should be said."""
    return bool(as_of and now and (now - as_of).total_seconds() > 3 * interval)


def slots_as_of(overview: Overview) -> datetime | None:
    return next((source.as_of for source in overview.sources if source.kind == "slots"), None)


def has_unknown_allocation(slots: Capacity) -> bool:
    return None in (slots.cores.allocated, slots.memory_bytes.allocated, slots.gpus.allocated)


def slots_by_state(slots: Capacity, states: Iterable[str]) -> dict[str, int]:
    """Adds up the slots of all platforms, for each state. It leaves out the rare, empty ones."""
    totals = {state: sum(row.by_state[state] for row in slots.platforms) for state in states}
    return {s: total for s, total in totals.items() if total or s.lower() in _USUAL_SLOT_STATES}


def unread_collectors(overview: Overview) -> list[SourceStatus]:
    """Returns the pools whose daemons are unknown. A dump without slot ads is no such case."""
    return [source for source in overview.slots.missing if source.cause != "not_recorded"]


def listed_and_folded(sources: list[SourceStatus]) -> tuple[list[SourceStatus], list[SourceStatus]]:
    """Folds the fresh sources away where they are so many that they would hide the others."""
    fresh = [source for source in sources if source.state == "fresh"]
    if len(fresh) <= _MOST_FRESH_SOURCES:
        return sources, []
    return [source for source in sources if source.state != "fresh"], fresh


def what_it_gives(source: SourceStatus) -> str:
    return {"collector": "Collector status", "extra": "Readings"}.get(source.kind) or label(
        source.kind
    )


def source_state(source: SourceStatus, is_replay: bool) -> tuple[str, str]:
    """Returns the CSS class and the word for a source's state."""
    state = "waiting" if source.cause == "starting" else source.state
    return state, "saved" if is_replay and state == "fresh" else state


def ever_had_capacity(chart: Chart) -> bool:
    return any(value for series in chart.series[:1] for value in series.values)
