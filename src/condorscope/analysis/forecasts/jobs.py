"""When a job will start and end, and what a smaller request would change."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from condorscope.analysis.forecasts.answer import Forecast
from condorscope.analysis.forecasts.evidence import JobFields, RequestClass, likeness_of
from condorscope.analysis.forecasts.forecaster import Estimate
from condorscope.analysis.forecasts.outlook import Outlook
from condorscope.analysis.forecasts.spans import Likeness
from condorscope.analysis.pool.capacity import distinct_slots
from condorscope.analysis.why.answer import WAITS_ITS_TURN, Verdict
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.jobs.job import Job
from condorscope.model.tables import group_sums
from condorscope.model.units import formatting
from condorscope.model.units.formatting import plural

_TOO_FEW = "Too few jobs have come before it."
# A smaller request is compared only if this many waits had it.
_FEWEST_WAITS = 5
# It is offered only if its usual wait is at most this share of the job's own.
_WORTH_OFFERING = 0.8


def _ground(estimate: Estimate, of_what: str, age: float) -> str:
    so_far = f", given its {formatting.span(age // 60 * 60)} so far" if age >= 60 else ""
    of_work = f" and {estimate.of_work:,} of the same work" if estimate.of_work else ""
    return (
        f"This is from {plural(estimate.spans, f'recent {of_what}')}, {estimate.of_owner:,} of "
        f"them the same owner's{of_work}{so_far}."
    )


def start_forecasts(outlook: Outlook, job: JobFields, since: float, now: float) -> list[Forecast]:
    """When a job that has waited `since` then will start, and would with a smaller request."""
    if (refusal := outlook.refusal("start")) or not (evidence := outlook.evidence):
        return [refusal] if refusal else []
    like, age = evidence.in_line(job, since), max(0, now - since)
    if not (estimate := evidence.of_waits.estimate(like, evidence.as_of)):
        return [Forecast.withheld("start", _TOO_FEW)]
    left, ground = partial(estimate.curve.remaining, age=age), _ground(estimate, "wait", age)
    own = outlook.forecast("start", left, now, "It likely starts in", ground)
    return [own, *_smaller_requests(outlook, RequestClass.of(job), like, estimate, now)]


def _smaller_requests(
    outlook: Outlook, request: RequestClass, like: Likeness, own: Estimate, now: float
) -> Iterator[Forecast]:
    """Forecasts the wait with the largest smaller request that would shorten it."""
    evidence = outlook.evidence
    assert evidence
    smaller = (
        each
        for each in evidence.requests
        if each != request and (each.pool, each.gpus) == (request.pool, request.gpus)
        if each.cores <= request.cores and 0 < each.memory_bytes <= request.memory_bytes
    )
    estimates = (
        (each, evidence.of_waits.estimate(like._replace(request=hash(each)), evidence.as_of))
        for each in sorted(smaller, key=lambda r: (-r.cores, -r.memory_bytes))[:20]
    )
    known = [pair for pair in estimates if pair[1] and pair[1].of_request >= _FEWEST_WAITS]
    as_it_is = outlook.forecast("start", own.curve.remaining, now, "", "")
    for each, estimate in known:
        assert estimate
        asked = f"{plural(each.cores, 'core')} and up to {formatting.size(each.memory_bytes)}"
        ground = (
            f"From the same start, its own request would likely wait {as_it_is.range}. "
            f"{estimate.of_request:,} of the recent waits had the smaller one."
        )
        phrase = f"Submitted anew with {asked}, it would likely wait"
        found = outlook.forecast("start", estimate.curve.remaining, now, phrase, ground)
        if (found.median_seconds or 0) < _WORTH_OFFERING * (as_it_is.median_seconds or 0):
            yield replace(found, kind="smaller_request")
            return
    if known:
        ground = "Jobs with smaller requests have lately waited about as long."
        yield Forecast("smaller_request", "A smaller request would change little.", ground)


def _end_forecast(outlook: Outlook, job: Job, started: float | None, now: float) -> Forecast:
    if refusal := outlook.refusal("end"):
        return refusal
    evidence, age = outlook.evidence, max(0, now - (started or now))
    if not (
        estimate := evidence and evidence.of_runs.estimate(likeness_of(vars(job)), evidence.as_of)
    ):
        return Forecast.withheld("end", _TOO_FEW)
    phrase = "It likely ends in" if started else "Once started, it likely runs for"
    left = partial(estimate.curve.remaining, age=age)
    return outlook.forecast("end", left, now, phrase, _ground(estimate, "run", age))


def job_forecasts(
    outlook: Outlook, job: Job, now: float, verdict: Verdict | None = None
) -> list[Forecast]:
    """The forecasts for a running job, or for an idle one whose `verdict` lets it start in turn."""
    if job.role != "work" or job.time_implausible:
        return []
    if job.status == "running" and job.last_started_at:
        attempts = ((each.global_job_id, each.starts) for _, each in outlook.stalled_jobs())
        if (job.global_job_id, job.starts) in attempts:
            return [Forecast.withheld("end", "It is stalled.")]
        return [_end_forecast(outlook, job, job.last_started_at.timestamp(), now)]
    if job.status != "idle" or verdict not in WAITS_ITS_TURN:
        return []
    # After an eviction or a hold, it joins the line anew.
    if not (since := job.status_since if job.starts or job.holds else job.submitted_at):
        return []
    start, *smaller = start_forecasts(outlook, vars(job), since.timestamp(), now)
    end = _end_forecast(outlook, job, None, now)
    return [start, *[end] * bool(end.range), *smaller]


def fits_no_machine(snapshot: Snapshot, asked: Mapping[str, float | None]) -> bool:
    """Tells whether every machine has less than is asked of some resource, by its name."""
    readings = [reading for pool in snapshot.pools if (reading := pool.fresh_slots(clock()))]
    sizes = [f"capacity_{name}" for name in asked]
    machines = (
        group_sums(distinct_slots(readings), ["machine"], sizes, skip_unknown=True)
        if readings
        else None
    )
    if not machines:
        return False
    has_enough = (
        np.asarray(machines[size]) >= (wanted or 0)
        for size, wanted in zip(sizes, asked.values(), strict=True)
    )
    return not np.logical_and.reduce(list(has_enough)).any()
