"""When a draining machine will be empty: when the last of its jobs has ended."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from condorscope.analysis.forecasts.answer import Forecast
from condorscope.analysis.forecasts.evidence import FIELDS, likeness_of
from condorscope.analysis.forecasts.forecaster import Forecaster
from condorscope.analysis.forecasts.outlook import Outlook
from condorscope.analysis.forecasts.record import Quantiles
from condorscope.analysis.forecasts.spans import Likeness
from condorscope.analysis.forecasts.survival import Floats
from condorscope.analysis.jobs.found import ON_A_MACHINE
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.machines.detail import MachineDetail
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.job_reader import JobReader
from condorscope.model.tables import rows_of, values_where, where
from condorscope.model.units import formatting

_LEVELS = (np.arange(200) + 0.5) / 200


def last_end(
    forecaster: Forecaster, jobs: Sequence[tuple[Likeness, float]], as_of: float
) -> Quantiles | None:
    """Forecasts the last end among running jobs, each given with how long it has run.

    Like jobs tend to end together, so n of them count as the root of n.
    """
    ages: dict[Likeness, list[float]] = {}
    for like, age in jobs:
        ages.setdefault(like, []).append(age)
    lefts, powers = [], list[float]()
    for like, of_like in ages.items():
        if not (estimate := forecaster.estimate(like, as_of)):
            return None
        lefts += [estimate.curve.remaining(_LEVELS, age) for age in of_like]
        powers += [len(of_like) ** -0.5] * len(of_like)
    seconds = np.unique(lefts)
    all_ended = np.ones(len(seconds))
    for left, power in zip(lefts, powers, strict=True):
        all_ended *= (left.searchsorted(seconds, "right") / len(_LEVELS)) ** power

    def quantiles(levels: Sequence[float]) -> Floats:
        return np.asarray(seconds.take(np.searchsorted(all_ended, levels), mode="clip"))

    return quantiles


def _eviction_time(ads: Mapping[str, Mapping[str, str]]) -> float | None:
    """When the startd expects a graceful drain to be over, with each job's retirement used up."""
    written = (ad.get("ExpectedMachineGracefulDrainingCompletion", "") for ad in ads.values())
    return max((float(text) for text in written if text.isdecimal()), default=None)


def with_drain_forecast(
    detail: MachineDetail, outlook: Outlook, reader: JobReader, viewer: Viewer
) -> MachineDetail:
    """Adds the forecast to a machine that is draining."""
    pool = detail.machine.pool if detail.machine else None
    readings = (each.fresh_slots(clock()) for each in reader.snapshot.pools if each.name == pool)
    slots = next((reading.value.slots for reading in readings if reading), None)
    if slots is None or not len(values_where(slots, "machine", machine=detail.name, draining=True)):
        return detail
    queues = queued_jobs(reader, viewer)
    if queues.missing:
        return replace(detail, forecast=Forecast.withheld("drain", "A queue cannot be read."))
    jobs = where(queues.jobs, machine=detail.name)
    return replace(detail, forecast=drain_forecast(outlook, jobs, detail.ads or {}, time.time()))


def drain_forecast(
    outlook: Outlook, jobs: pa.Table, ads: Mapping[str, Mapping[str, str]], now: float
) -> Forecast | None:
    """Forecasts from a machine's queued `jobs` and its slots' `ads`. None if no job runs on it."""
    running = [job for job in rows_of(jobs.select(FIELDS)) if job["status"] in ON_A_MACHINE]
    if not running:
        return None
    if (refusal := outlook.refusal("drain")) or not (evidence := outlook.evidence):
        return refusal
    aged = [(likeness_of(job), max(0, now - (job["last_started_at"] or now))) for job in running]
    if not (ends := last_end(evidence.of_runs, aged, evidence.as_of)):
        return Forecast.withheld("drain", "Too few jobs have come before its own.")
    ground = (
        f"This is from the run times of jobs like its {formatting.plural(len(running), 'job')}."
    )
    if (evicts_at := _eviction_time(ads)) is None or evicts_at <= now:
        return outlook.forecast(
            "drain", ends, now, "If no job is evicted, it is likely empty in", ground
        )
    most = evicts_at - now
    ground += f" Its startd expects to have evicted the rest in {formatting.duration(most)}."
    return outlook.forecast(
        "drain", lambda levels: np.minimum(ends(levels), most), now, "It is likely empty in", ground
    )
