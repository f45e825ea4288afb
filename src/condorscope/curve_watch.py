"""The loops that record the curves of running jobs, and judge the jobs by them."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from condorscope.analysis.curves.findings import JobVerdicts
from condorscope.analysis.curves.gpu_use import exported_gpu_use
from condorscope.analysis.curves.job_curve import CurveInputs
from condorscope.analysis.curves.judging import JobJudge
from condorscope.analysis.gpus.listing import all_gpus
from condorscope.collect.curves.recorder import CurveRecorder, curve_timing
from condorscope.collect.freshness import clock
from condorscope.collect.job_reader import JobReader
from condorscope.collect.snapshot import Snapshot
from condorscope.model.errors import UserError
from condorscope.runtime.loop import Loop
from condorscope.settings.schema import Settings
from condorscope.store.curves import CurveStore

_SHARE_FOR_JUDGING, _LONGEST_PAUSE = 0.01, 240
_LONGEST_RECORDING_STEP, _GPU_SECONDS = 2, 30


class CurveWatch:
    """Has the latest verdicts for any thread. `first` runs once, before anything is recorded."""

    def __init__(
        self,
        store: CurveStore,
        reader: Callable[[], JobReader],
        settings: Settings,
        first: Callable[[], None] | None = None,
    ) -> None:
        self._store, self._reader, self._settings, self._first = store, reader, settings, first
        self._recorder, self._judge = CurveRecorder(store, settings), JobJudge()
        self._verdicts: JobVerdicts | None = None
        self._good_until = self._gpus_due = -math.inf
        self.loops = (
            # More often than slots are read, so that no reading is missed.
            Loop("curves", self._record, min(settings.interval / 2, _LONGEST_RECORDING_STEP)),
            Loop("job verdicts", self._judge_all, settings.interval),
        )

    def verdicts(self) -> JobVerdicts | None:
        """Those that were found lately, or None if that is not known."""
        return self._verdicts if clock() < self._good_until else None

    def inputs(self) -> CurveInputs:
        timing = curve_timing(self._reader().snapshot, self._settings)
        return CurveInputs(self._store, self.verdicts(), timing)

    def _record(self) -> None:
        if self._first and self._reader().snapshot.ready:
            first, self._first = self._first, None
            first()
        if self._first is None:
            snapshot = self._reader().snapshot
            self._note_gpus(snapshot)
            # The rule for the store tells of that.
            with suppress(UserError):
                self._recorder.record(snapshot, clock())
                self._recorder.tidy(snapshot, clock(), time.time())

    def _note_gpus(self, snapshot: Snapshot) -> None:
        if snapshot.hosts and clock() >= self._gpus_due:
            self._gpus_due = clock() + min(_GPU_SECONDS, 2 * self._settings.interval)
            self._recorder.note_gpu_use(exported_gpu_use(all_gpus(snapshot, self._settings.hosts)))

    def _judge_all(self) -> float:
        reader, trends, step = self._reader(), self._recorder.trends, self._settings.interval
        if trends is None or not reader.snapshot.ready:
            return min(1, step)
        timing, started, found = curve_timing(reader.snapshot, self._settings), clock(), None
        with suppress(UserError):
            found = self._judge.judge(reader, trends, timing, time.time())
        # On a small pool, a slow round has only waited for a worker or a core.
        rest = (clock() - started) / _SHARE_FOR_JUDGING if reader.snapshot.is_large else 0
        pause = max(step, min(rest, _LONGEST_PAUSE))
        if found is not None:
            self._verdicts, self._good_until = found, clock() + 2.5 * pause + 10
        return pause
