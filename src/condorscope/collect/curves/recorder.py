"""Stores each new point of the running jobs, and packs the curves of those that have ended."""

import math
from collections.abc import Mapping
from contextlib import suppress
from statistics import fmean

import numpy as np
import pyarrow as pa

from condorscope.collect.pool.silence import longest_silence
from condorscope.collect.snapshot import Snapshot
from condorscope.model.curves.packing import packed_curves
from condorscope.model.curves.points import (
    ExportedGpuUse,
    job_keys,
    points_of_slots,
    with_exported_use,
)
from condorscope.model.curves.trends import USUAL_LONGEST_GAP, CurveTiming, JobTrends
from condorscope.model.errors import StoreError
from condorscope.model.units.times import DAY
from condorscope.settings.schema import Settings
from condorscope.store.curves import CurveStore

_PACKING_SECONDS, _DELETING_SECONDS = 300, 3600
_JOBS_AT_A_TIME = 2000


def curve_timing(snapshot: Snapshot, settings: Settings) -> CurveTiming:
    silences = (longest_silence(pool.update_interval).as_py() for pool in snapshot.all_pools)
    return CurveTiming(settings.jobs.stalled_after, max([USUAL_LONGEST_GAP, *silences]))


class CurveRecorder:
    """One thread records and tidies. Any may read `trends`, which is None until it has begun."""

    def __init__(self, store: CurveStore, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self.trends: JobTrends | None = None
        # By pool, the reading that was recorded last.
        self._recorded: dict[str, int] = {}
        # By job, what its worker's exporter has said since the job's last point.
        self._exported: dict[int, list[ExportedGpuUse]] = {}
        self._packed_at = self._deleted_at = -math.inf

    def note_gpu_use(self, by_global_job_id: Mapping[str, ExportedGpuUse]) -> None:
        """Notes one reading of the exporters. A job's next point has the mean of its readings."""
        uses = zip(job_keys(by_global_job_id).tolist(), by_global_job_id.values(), strict=True)
        self._exported = {job: [*self._exported.get(job, ())[-100:], use] for job, use in uses}

    def record(self, snapshot: Snapshot, now: float) -> None:
        """Stores the points that are new in a snapshot. `now` is by `clock`."""
        timing = curve_timing(snapshot, self._settings)
        trends = self.trends = self.trends or self._restored(timing)
        for pool in snapshot.pools:
            reading = pool.fresh_slots(now)
            if not reading or self._recorded.get(pool.name) == reading.serial:
                continue
            self._recorded[pool.name] = reading.serial
            if len(points := trends.unseen(points_of_slots(reading.value.slots))):
                points = self._with_gpu_use(points)
                trends = self.trends = trends.after(points, timing)
                # The curve then has a gap, and the verdicts go on.
                with suppress(StoreError):
                    self._store.add_points(points)

    def _restored(self, timing: CurveTiming) -> JobTrends:
        trends = JobTrends()
        for points in self._store.all_points():
            trends = trends.after(points, timing)
        return trends

    def _with_gpu_use(self, points: pa.Table) -> pa.Table:
        due = np.intersect1d(np.fromiter(self._exported, np.int64), points["job"]).tolist()
        means = {
            job: uses[-1]._replace(busy_gpus=fmean(use.busy_gpus for use in uses))
            for job, uses in zip(due, map(self._exported.pop, due), strict=True)
        }
        return with_exported_use(points, means)

    def tidy(self, snapshot: Snapshot, now: float, date: float) -> None:
        """Packs the curves of jobs that no slot reports any more, and deletes old ones, if due."""
        if self.trends is None or not snapshot.ready or now < self._packed_at + _PACKING_SECONDS:
            return
        self._packed_at = now
        # While a pool cannot be read, its jobs most likely run on.
        is_whole = all(pool.fresh_slots(now) for pool in snapshot.pools)
        patience = curve_timing(snapshot, self._settings).longest_gap if is_whole else DAY
        ended = self.trends.rows["job"][self.trends.rows["time"] < date - patience]
        for start in range(0, len(ended), _JOBS_AT_A_TIME):
            some = ended[start : start + _JOBS_AT_A_TIME].tolist()
            if len(packed := packed_curves(self._store.points(some))):
                self._store.replace_points(packed)
        self.trends = self.trends.without(ended)
        if now >= self._deleted_at + _DELETING_SECONDS:
            retention = self._settings.retention
            days = min(retention.curve_days, retention.job_days or math.inf)
            self._store.delete_before(date - days * DAY)
            self._deleted_at = now
