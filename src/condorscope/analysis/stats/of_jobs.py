"""Statistics of queued and finished jobs together."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import tzinfo
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.jobs.field_tests import field_test
from condorscope.analysis.jobs.hints import hints_on
from condorscope.analysis.jobs.selecting import JobFilter, choose_jobs
from condorscope.analysis.pool.completeness import history_completeness
from condorscope.analysis.stats import members
from condorscope.analysis.stats.bins import period_end, periods
from condorscope.analysis.stats.measures import Measure, Numbers, Quantity, Read
from condorscope.analysis.stats.question import Grouping, StatsQuestion, Subject
from condorscope.analysis.stats.result import Stats, StatsRow
from condorscope.analysis.stats.table import Group, group_table, names_of
from condorscope.analysis.terms import Term, expressions_of
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.ads.texts import Mask, as_mask
from condorscope.model.ads.values import STRING, Values
from condorscope.model.errors import LimitExceeded
from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.units.periods import time_zone
from condorscope.model.units.times import iso_time, moment, parse_range
from condorscope.store.jobs import ScannedJobs, SelectedJobs


def _is_among(values: Values, *texts: str) -> Mask:
    is_wanted = as_mask(pc.is_in(values.texts, pa.array(texts)))
    found: Mask = (values.kinds == STRING) & is_wanted.take(values.codes)
    return found


def _failures(read: Read) -> Numbers:
    failed = _is_among(read("outcome"), "failed", "killed")
    return Numbers(failed.astype(np.float64), failed | _is_among(read("outcome"), "succeeded"))


def _efficiency(resource: str) -> Quantity:
    """The mean over the hours that were held, so that a long job counts for more."""
    names = f"{resource}_efficiency", "core_hours" if resource == "cpu" else "gpu_hours"

    def numbers(read: Read) -> Numbers:
        share, hours = map(read, names)
        return Numbers(share.numbers, share.is_number & hours.is_number, hours.numbers)

    return Quantity(f"weighted {names[0]}", tuple(map(Term, names)), numbers)


def _waits() -> Quantity:
    """From submission to the first start, or for an idle job that has never started, until now."""
    names, now = (
        ("queue_wait_seconds", "submitted_at", "started_at", "starts", "status"),
        time.time(),
    )

    def numbers(read: Read) -> Numbers:
        wait, submitted, started, starts, status = map(read, names)
        waiting = (
            _is_among(status, "idle") & ~started.is_number & ~starts.is_true & submitted.is_number
        )
        seconds = np.where(waiting, np.maximum(now - submitted.numbers, 0), wait.numbers)
        return Numbers(seconds, waiting | wait.is_number, growing=waiting)

    return Quantity("waited_seconds", tuple(map(Term, names)), numbers)


_CORE_HOURS = Measure(
    "core_hours", "Core hours", "sum", Quantity.of(Term("core_hours")), is_total=True
)
_MEASURES = (
    Measure("jobs", "Jobs", "count"),
    _CORE_HOURS,
    Measure("gpu_hours", "GPU hours", "sum", Quantity.of(Term("gpu_hours")), is_total=True),
    Measure(
        "failure_rate",
        "Failure rate",
        "mean",
        Quantity("failure_rate", (Term("outcome"),), _failures),
    ),
    Measure("cpu_efficiency", "CPU efficiency", "mean", _efficiency("cpu")),
    Measure("gpu_efficiency", "GPU efficiency", "mean", _efficiency("gpu")),
)
JOBS = Subject(
    "jobs",
    {field.name: field.type != pa.string() for field in JOB_SCHEMA},
    {measure.name: measure for measure in _MEASURES},
    ("jobs", "core_hours"),
    {"waited_seconds": _waits},
)


def scan_terms(
    selected: SelectedJobs, seconds: float, terms: Sequence[Term]
) -> Iterator[tuple[int, Read]]:
    """Yields the jobs in parts: how many each has, and a way to read these terms of them."""
    fields = list(dict.fromkeys(term.written for term in terms if not term.expression))
    expressions, deadline = expressions_of(terms), time.monotonic() + seconds
    places = {expression.written: place for place, expression in enumerate(expressions)}

    def read(part: ScannedJobs, name: str) -> Values:
        if name in places:
            return part.values[places[name]]
        return Values.of_field(part.fields[name].combine_chunks())

    for part in selected.scan(fields, expressions):
        if time.monotonic() > deadline:
            raise LimitExceeded(
                f"This takes more than {seconds:.0f} s. Narrow its time range, or raise "
                "`search.seconds`."
            )
        yield len(part.fields), cache(partial(read, part))


def _periods(question: StatsQuestion, zone: tzinfo, now: float, read: Read) -> Values:
    times, unit = read(question.dated_by), question.per or ""
    if question.dated_by != "finished_at":
        return periods(times.numbers, times.is_number, unit, zone)
    # As in a search, a job in the queue belongs to the present moment.
    is_queued = read("outcome").kinds != STRING
    return periods(np.where(is_queued, now, times.numbers), is_queued | times.is_number, unit, zone)


def _dated(asked: JobFilter, question: StatsQuestion, zone: tzinfo, now: float) -> JobFilter:
    """Fixes the range, and applies it to the time that the question is dated by."""
    since, until = parse_range(asked.since, asked.until, now, zone)
    first, last = (None if at is None else iso_time(at) for at in (since, until))
    pinned = replace(asked, since=first, until=last)
    if question.dated_by == "finished_at":
        return pinned
    bounds = ((">=", since), ("<", until))
    tests = [field_test(question.dated_by, sign, int(at)) for sign, at in bounds if at is not None]
    # A job ends after its other times, so `since` still holds and spares reading older ones.
    return replace(pinned, until=None, where=[*asked.where, *tests])


def _search_for(
    group: Group, asked: JobFilter, question: StatsQuestion, grouping: Grouping
) -> dict[str, list[str]]:
    """The parameters of the search that finds a group's jobs."""
    where, clauses, since, until = list(asked.where), [], asked.since, asked.until
    for term, value in zip(grouping.keys, group.key, strict=True):
        if term.expression:
            clauses.append(members.having_value(term.expression, value))
        else:
            where.append(field_test(term.written, "==", value))
    if (binned := grouping.histogram) and binned.expression:
        clauses.append(members.within_bin(binned.expression, group.bin))
    elif binned:
        where += _bounds_test(binned.written, group.bin)
    if question.per and (start := group.period) is not None:
        end = period_end(start, question.per, time_zone(question.zone))
        if question.dated_by == "finished_at":
            since, until = max(since or "", iso_time(start)), min(until or "9", iso_time(end))
        else:
            where += _bounds_test(question.dated_by, (int(start), int(end)))
    elif question.per:
        where += _bounds_test(question.dated_by, None)
    found = {name: list(values) for name, values in asked.filters.items()}
    found |= {"constraint": members.all_of(asked.constraint, clauses), "where": where}
    found |= {"since": [since] if since else [], "until": [until] if until else []}
    return {name: values for name, values in found.items() if values}


def _bounds_test(name: str, bounds: tuple[float, float] | None) -> list[str]:
    if bounds is None:
        return [field_test(name, "==", None)]
    return [
        field_test(name, sign, at)
        for sign, at in zip((">=", "<"), bounds, strict=True)
        if abs(at) < 2**63
    ]


def job_stats(
    reader: JobReader,
    viewer: Viewer,
    asked: JobFilter,
    question: StatsQuestion,
    keeps_environment: bool = False,
) -> Stats:
    """Groups and measures the jobs that a search would find."""
    environment = keeps_environment and policy.may_search_environment(viewer)
    grouping, zone, now = question.parsed(JOBS, environment), time_zone(question.zone), time.time()
    asked = _dated(asked, question, zone, now)
    chosen = choose_jobs(reader, viewer, asked, grouping.terms, environment)
    if chosen.owners is not None:
        asked = replace(asked, filters={**asked.filters, "owner": chosen.owners})
    by_time = [Term(question.dated_by), Term("outcome")], partial(_periods, question, zone, now)
    with_hours = replace(grouping, measures=[*grouping.measures, _CORE_HOURS])
    with reader.select(chosen.selection, chosen.queued.jobs) as selected:
        scan = partial(scan_terms, selected, reader.seconds)
        table = group_table(scan, question, with_hours, by_time if question.per else None)

    def row(group: Group, search: dict[str, list[str]]) -> StatsRow:
        return StatsRow(
            key=list(group.key),
            period=moment(group.period),
            bin=list(group.bin) if group.bin else None,
            count=group.members,
            jobs=group.members,
            core_hours=group.figures["core_hours"].value,
            figures={measure.name: group.figures[measure.name] for measure in grouping.measures},
            search=search,
        )

    history = history_completeness(
        reader.snapshot, viewer, chosen.selection.since, chosen.selection.until
    )
    is_cut = (history.is_cut and history.lacks_jobs) or history.known_since
    return Stats(
        of=JOBS.name,
        by=[term.written for term in grouping.keys],
        per=question.per,
        zone=question.zone,
        histogram=grouping.histogram.written if grouping.histogram else None,
        measures=names_of(grouping.measures),
        rows=[row(group, _search_for(group, asked, question, grouping)) for group in table.groups],
        total=row(
            table.total, _search_for(table.total, asked, StatsQuestion(), Grouping([], None, []))
        ),
        more_keys=table.more_keys,
        more_count=table.more_count,
        is_whole=not (chosen.queued.missing or selected.unread_jobs or is_cut),
        missing=chosen.queued.missing,
        history=history,
        includes_queues=reader.includes_queues,
        queues_as_of=chosen.queued.as_of,
        only_own=chosen.owners is not None,
        unread_jobs=selected.unread_jobs,
        hints=hints_on(chosen.expressions, not table.total.members),
    )
