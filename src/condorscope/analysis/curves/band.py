"""The curves of a batch's jobs as one band, and the jobs that do not keep to it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from condorscope.analysis.curves.job_curve import CurveInputs
from condorscope.analysis.curves.siblings import stages
from condorscope.model.curves.packing import attempts_of
from condorscope.model.curves.points import CurvePoint, job_keys
from condorscope.model.tables import Row
from condorscope.model.units.formatting import count, size
from condorscope.model.vocabulary import Role

_MOST_JOBS, _MOST_ODD_JOBS, _MOST_PARTS, _LEAST_JOBS = 200, 5, 30, 3
_LEAST_FOR_COMPARING = 5
_MEASURES = ("cpu_cores", "memory_bytes")


@dataclass(frozen=True)
class BandPart:
    """The 10th, 50th and 90th percentile of the jobs that have a point at about one age."""

    age_seconds: float
    jobs: int
    low: float
    median: float
    high: float


@dataclass(frozen=True)
class OddJob:
    """A job that differs from its siblings, with its curve as pairs of an age and a value."""

    global_job_id: str
    job_id: str
    reason: str
    cpu_cores: list[tuple[float, float]]
    memory_bytes: list[tuple[float, float]]


@dataclass(frozen=True)
class BatchBand:
    """What the like jobs of a workflow use, by the time since the latest attempt of each began."""

    # Which jobs those are, where the workflow has several kinds.
    stage: str | None
    jobs: int
    # What most of their slots had.
    slot_cores: float | None
    slot_memory_bytes: float | None
    cpu_cores: list[BandPart]
    memory_bytes: list[BandPart]
    odd_jobs: list[OddJob]
    other_odd_jobs: int


def _by_age(points: Sequence[CurvePoint], measure: str) -> list[tuple[float, float]]:
    known = ((point, getattr(point, measure)) for point in points)
    return [(max(0, p.time - p.started_at), value) for p, value in known if value is not None]


def _parts(curves: Sequence[Sequence[CurvePoint]], measure: str) -> list[BandPart]:
    """Each job counts once in a part, with the mean of its points there, or else its last before.

    A job that dropped out between two of its points would move the band as if others had changed.
    """
    series = [np.array(pairs) for points in curves if (pairs := _by_age(points, measure))]
    if len(series) < _LEAST_JOBS:
        return []
    longest = sorted(each[-1, 0] for each in series)[-_LEAST_JOBS] + 1
    parts = min(_MOST_PARTS, max(map(len, series)))
    means = np.full((len(series), parts), np.nan)
    for own, (ages, values) in zip(means, (each.T for each in series), strict=True):
        places = (ages * parts // longest).astype(int)
        sums, counts = (np.bincount(places, each, parts)[:parts] for each in (values, None))
        np.divide(sums, counts, out=own, where=counts > 0)
        between = np.flatnonzero(
            (counts == 0) & (np.arange(parts) > places[0]) & (np.arange(parts) < places[-1])
        )
        own[between] = values[np.searchsorted(places, between) - 1]
    return [
        BandPart(
            float((place + 0.5) * longest / parts),
            len(known),
            *np.percentile(known, [10, 50, 90]).tolist(),
        )
        for place, column in enumerate(means.T)
        if len(known := column[~np.isnan(column)]) >= _LEAST_JOBS
    ]


def _against_band(
    pairs: list[tuple[float, float]], band: Sequence[BandPart]
) -> tuple[float, float]:
    """A job's mean and the median's at the same ages, or zeros if too few can be compared."""
    band = [part for part in band if part.jobs >= _LEAST_FOR_COMPARING]
    if len(own := [each for each in pairs if band and each[0] <= band[-1].age_seconds]) < 3:
        return 0.0, 0.0
    ages, values = np.array(own).T
    usual = np.interp(ages, [part.age_seconds for part in band], [part.median for part in band])
    return float(values.mean()), float(usual.mean())


def _differences(
    points: Sequence[CurvePoint], cpu: Sequence[BandPart], memory: Sequence[BandPart]
) -> Iterator[str]:
    own, usual = _against_band(_by_age(points, "cpu_cores"), cpu)
    if abs(own - usual) > 0.25 and not usual / 2 <= own <= usual * 2:
        yield f"It used {count(own)} cores on average, where its siblings used {count(usual)}."
    own, usual = _against_band(_by_age(points, "memory_bytes"), memory)
    if own > max(2 * usual, usual + 2**27):
        yield f"It used {size(own)} on average, where its siblings used {size(usual)}."


def _largest_kind(jobs: Sequence[Row]) -> tuple[str | None, list[Row]]:
    """The started jobs of the stage or command that has the most running, or else the most."""
    jobs = [job for job in jobs if job["last_started_at"] and job["role"] == Role.WORK]
    nodes = pa.table({"dag_node": pa.array((job["dag_node"] for job in jobs), pa.string())})
    kinds = list(zip(stages(nodes).array.to_pylist(), (j["command"] for j in jobs), strict=True))
    sizes = Counter(kinds)
    running = Counter(k for k, job in zip(kinds, jobs, strict=True) if job["status"] == "running")
    chosen = max(sizes, key=lambda k: (sizes[k] >= _LEAST_JOBS, running[k], sizes[k]), default=None)
    name = chosen[0] or chosen[1] if chosen and len(sizes) > 1 else None
    return name, [job for kind, job in zip(kinds, jobs, strict=True) if kind == chosen]


def batch_band(inputs: CurveInputs, schedd: str, jobs: Sequence[Row]) -> BatchBand | None:
    """Makes the band of a workflow's jobs, or None if too few have a curve."""
    stage, jobs = _largest_kind(jobs)
    if len(jobs) < _LEAST_JOBS:
        return None
    flagged = inputs.verdicts.of_owner(jobs[0]["owner"], schedd) if inputs.verdicts else []
    running = {job["global_job_id"] for job in jobs if job["status"] == "running"}
    findings = {
        each.global_job_id: each.finding.text
        for each in reversed(flagged)
        if each.global_job_id in running
    }
    # What holds for most of them makes none the odd one out.
    findings = findings if 2 * len(findings) <= len(jobs) else {}
    jobs.sort(key=lambda job: -job["last_started_at"])
    # Those that began last are young, so the jobs are taken evenly from the latest thousand.
    sample = jobs[:1000][:: -(-len(jobs[:1000]) // _MOST_JOBS)]
    chosen = sample + [job for job in jobs if job["global_job_id"] in findings][:_MOST_ODD_JOBS]
    by_key = dict(zip(job_keys(j["global_job_id"] for j in chosen).tolist(), chosen, strict=True))
    stored = inputs.stored.points(list(by_key)), inputs.stored.packed(list(by_key))
    latest = {points[0].job: points for points in attempts_of(*stored)}
    cpu, memory = (_parts(list(latest.values()), measure) for measure in _MEASURES)
    if not cpu and not memory:
        return None
    odd = []
    for key, points in latest.items():
        name, job_id = by_key[key]["global_job_id"], by_key[key]["job_id"]
        if reason := findings.get(name) or " ".join(_differences(points, cpu, memory)):
            odd.append(OddJob(name, job_id, reason, *(_by_age(points, m) for m in _MEASURES)))
    odd.sort(key=lambda job: job.global_job_id not in findings)
    sizes = Counter((each[-1].slot_cores, each[-1].slot_memory_bytes) for each in latest.values())
    shown = odd[:_MOST_ODD_JOBS]
    others = len(findings.keys() | {job.global_job_id for job in odd}) - len(shown)
    return BatchBand(stage, len(latest), *sizes.most_common(1)[0][0], cpu, memory, shown, others)
