"""One job's curves and findings, as a server knows them."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa

from condorscope.analysis.curves.findings import FindingKind, JobFinding, JobVerdicts
from condorscope.analysis.jobs.activity import (
    AttemptCurve,
    JobActivity,
    UsageSample,
    activity_by_latest,
    samples_of,
)
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.curves.packing import attempts_of
from condorscope.model.curves.points import CurvePoint, job_keys, points_of_slots
from condorscope.model.curves.trends import CurveTiming
from condorscope.model.jobs.attempts import Attempt
from condorscope.model.jobs.job import Job
from condorscope.model.tables import rows_of, where
from condorscope.model.vocabulary import UNKNOWN
from condorscope.store.curves import CurveStore

# The worker's clock dates a curve, and the schedd's an attempt.
_CLOCK_SLACK = 120


@dataclass(frozen=True)
class CurveInputs:
    """The stored curves, and the latest verdicts, which are None while they are not known."""

    stored: CurveStore
    verdicts: JobVerdicts | None
    timing: CurveTiming

    def findings(self, job: Job) -> list[JobFinding]:
        """Those on its present attempt. What follows from its ad alone is not among them."""
        flagged = self.verdicts.of_owner(job.owner, job.schedd) if self.verdicts else []
        return [
            each.finding
            for each in flagged
            if (each.global_job_id, each.starts) == (job.global_job_id, job.starts)
            and each.finding.kind is not FindingKind.RESTARTING
        ]


def _at(epoch_seconds: float) -> datetime:
    return datetime.fromtimestamp(epoch_seconds, UTC)


def _slots_of(snapshot: Snapshot, job: Job) -> pa.Table | None:
    readings = (pool.fresh_slots(clock()) for pool in snapshot.pools if job.status == "running")
    tables = (reading.value.slots for reading in readings if reading)
    found = (where(t, global_job_id=job.global_job_id) for t in tables if t is not None)
    return next((slots for slots in found if len(slots)), None)


def _attempt_begun_at(started_at: int, attempts: Sequence[Attempt]) -> Attempt | None:
    def distance(attempt: Attempt) -> float:
        return abs(attempt.started_at.timestamp() - started_at) if attempt.started_at else math.inf

    nearest = min(attempts, key=distance, default=None)
    return nearest if nearest and distance(nearest) <= _CLOCK_SLACK else None


def _samples(
    points: Sequence[CurvePoint], attempt: Attempt | None, curve: int
) -> list[UsageSample]:
    samples = [
        UsageSample(
            *(_at(point.time), point.cpu_cores, point.memory_bytes, point.disk_bytes),
            *(point.busy_gpus, point.mean_busy_gpus, point.gpu_memory_bytes, curve),
        )
        for point in points
    ]
    # What a job took after its slot's last report is only in the record of its end.
    seen = max(point.memory_bytes or 0 for point in points)
    if attempt and attempt.ended_at and (attempt.memory_used_bytes or 0) > 1.01 * seen:
        end = max(attempt.ended_at, _at(points[-1].time + 1))
        samples.append(UsageSample(end, None, attempt.memory_used_bytes, curve=curve))
    return samples


def job_activity(
    inputs: CurveInputs, snapshot: Snapshot, job: Job, attempts: Sequence[Attempt]
) -> JobActivity:
    """Reads a job's curves, and says what it does by those and by the latest verdicts."""
    keys, slots = job_keys([job.global_job_id]).tolist(), _slots_of(snapshot, job)
    # The points first, since they may be packed between the two reads.
    whole, packed = inputs.stored.points(keys), inputs.stored.packed(keys)
    if slots is not None:
        whole = pa.concat_tables([whole, points_of_slots(slots)])
    if not (runs := list(attempts_of(whole, packed))):
        return activity_by_latest(job, samples_of(rows_of(slots)) if slots is not None else [])
    samples, curves, are_whole = [], [], set(whole["started_at"].to_pylist())
    for place, points in enumerate(runs):
        last, attempt = points[-1], _attempt_begun_at(points[0].started_at, attempts)
        samples += _samples(points, attempt, place)
        curves.append(
            AttemptCurve(
                *(attempt.number if attempt else None, _at(last.started_at)),
                *(last.slot_cores, last.slot_memory_bytes, last.slot_gpus),
                is_thinned=last.started_at not in are_whole,
            )
        )
    if job.status != "running":
        return JobActivity(None, samples, curves)
    *before, latest = runs[-1]
    step = latest.time - before[-1].time if before else math.nan
    if slots is None or time.time() - latest.time > inputs.timing.good_for(step):
        return JobActivity(UNKNOWN, samples, curves)
    findings, verdicts = inputs.findings(job), inputs.verdicts
    is_busy = samples[-1].shows_work
    if is_busy or latest.is_paused:
        findings = [each for each in findings if each.kind is not FindingKind.STALLED]
    if any(each.kind is FindingKind.STALLED for each in findings):
        return JobActivity("stalled", samples, curves, findings)
    is_working = is_busy or (verdicts is not None and keys[0] in verdicts.working)
    return JobActivity("working" if is_working else UNKNOWN, samples, curves, findings)
