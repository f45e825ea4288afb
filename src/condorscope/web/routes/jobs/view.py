"""What the pages of the search, of one job and of one user need worked out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from condorscope.analysis.jobs.search import JobSearch
from condorscope.analysis.jobs.selecting import JobFilter
from condorscope.analysis.jobs.story import JobStory
from condorscope.model.ads.ad import LAST_INSTANT
from condorscope.model.jobs.attempts import Attempt
from condorscope.model.jobs.job import Job
from condorscope.model.units.formatting import count, date, label
from condorscope.model.units.times import moment
from condorscope.outputs.job_columns import JobColumn, with_outcome
from condorscope.outputs.stats_columns import key_text
from condorscope.web import links

_ENDINGS = {
    "running": "still running",
    "evicted": "eviction",
    "held": "a hold",
    "removed": "its removal",
}
# In percent of the timeline, so that the shortest attempt can still be seen.
_NARROWEST = 0.4


def active_filters(search: JobFilter) -> Iterator[tuple[str, str, list[str]]]:
    """Yields each filter's name and value, and the values that are left once that is removed."""
    for name, values in search.filters.items():
        for value in values:
            yield name, value, [other for other in values if other != value]
    for test in search.where:
        yield "where", test, [other for other in search.where if other != test]


def exported_columns(search: JobSearch, shown: list[JobColumn]) -> list[str]:
    """An export has the columns that were chosen, or else every field."""
    return with_outcome(shown) if any(search.columns) else []


def chosen_first(chosen: list[JobColumn], columns: list[JobColumn]) -> list[JobColumn]:
    names = {column.name for column in chosen}
    return [*chosen, *(column for column in columns if column.name not in names)]


def shown_statuses(by_status: dict[str, int]) -> dict[str, int]:
    """Leaves out the rare statuses where no job has them."""
    usual = ("running", "idle", "held")
    return {status: jobs for status, jobs in by_status.items() if jobs or status in usual}


def workflow_link(job: Job) -> tuple[str, str] | None:
    """Returns the address and name of a job's workflow. DAGMan's is the DAG that it runs."""
    if not (job.workflow_id and job.schedd):
        return None
    key = f"dag:{job.cluster_id}" if job.role == "dagman" else job.workflow_id
    unnamed = "condor_run" if job.workflow_id.startswith("run:") else f"Cluster {job.cluster_id}"
    return links.workflow(key, job.schedd), job.workflow or unnamed


def better_request(story: JobStory) -> str:
    """Returns the lines of a submit file that would have fitted the job better."""
    return "\n".join(fit.line for fit in story.resources if fit.line)


def ending(attempt: Attempt) -> str:
    """Says what ended an attempt."""
    if attempt.ending == "exited":
        return f"exit code {attempt.exit_code}"
    if attempt.ending == "killed":
        return f"signal {count(attempt.exit_signal)}"
    return _ENDINGS.get(attempt.ending, "unknown")


@dataclass(frozen=True)
class Timeline:
    """A job's life from its submission, with a bar for each attempt whose times are known."""

    begin: datetime
    end: datetime
    # Each attempt's number and CSS class, and its left edge and width in percent.
    bars: list[tuple[int, str, float, float]]


def timeline(story: JobStory) -> Timeline | None:
    """Lays out the attempts of a job that has some. Returns None if its dates are unknown."""
    begin = story.job.submitted_at or story.attempts[0].started_at
    end = story.job.finished_at or story.as_of
    if not (begin and end and end > begin):
        return None
    bars = []
    for run in story.attempts:
        if run.started_at and (run.ended_at or run.ending == "running"):
            kind = "running" if run.ending in ("running", "exited") else "held"
            left = round(100 * ((run.started_at - begin) / (end - begin)), 2)
            width = round(100 * (((run.ended_at or end) - run.started_at) / (end - begin)), 2)
            bars.append((run.number, kind, min(left, 100 - _NARROWEST), max(width, _NARROWEST)))
    return Timeline(begin, end, bars)


def filter_text(name: str, value: str) -> str:
    """Writes a filter for its chip. A test of a field has its number in that field's unit."""
    test = re.fullmatch(r"(\w+) (\S+) ([0-9]{1,15}(?:\.0)?)", value) if name == "where" else None
    if test is None:
        return f"{label(name)}: {value}"
    field, number = test[1], float(test[3])
    shown = (
        date(moment(number))
        if field.endswith("_at") and number < LAST_INSTANT
        else key_text(field, number)
    )
    return f"{field} {test[2]} {shown}"
