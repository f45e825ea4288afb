"""How the work that fails on a suspected machine fares on the others."""

import math
from bisect import bisect_left
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from condorscope.analysis.failures.timeline import (
    EndingTimeline,
    Positions,
    WorkKey,
    grouped,
    is_among,
)
from condorscope.model.tables import counts_in_parts

_NEAR_SECONDS, _WIDE_SECONDS = 120, 3600
_MOST_WEIGHT, _USUAL_WEIGHT = 2, 4
# So many runs on each side in time are compared.
_NEAREST_RUNS = 5


def usual_seconds(timeline: EndingTimeline) -> NDArray[np.float64]:
    """The median time of each work's successes, or 0 if it has none."""
    counted = counts_in_parts(
        pa.table({"work": runs.work, "seconds": runs.seconds}).filter(
            (runs.signature == 0) & (runs.machine > 0) & (runs.seconds != 0)
        )
        for _, runs in timeline.stretches()
    ).sort_by([("work", "ascending"), ("seconds", "ascending")])
    work, seconds, count = (counted[name].to_numpy() for name in ("work", "seconds", "count"))
    runs = np.bincount(work, count, len(timeline.works))
    before, medians = (np.cumsum(runs) - runs)[runs > 0], np.zeros(len(runs))
    for middle in ((runs[runs > 0] - 1) // 2, runs[runs > 0] // 2):
        medians[runs > 0] += seconds[np.cumsum(count).searchsorted(before + middle, "right")] / 2
    return medians


class _Tally(NamedTuple):
    """Some work's runs on other machines. `failing / weight` is their failure rate."""

    failing: float
    weight: int
    machines: int
    runs: int


class OtherMachines:
    """Tells the failure rate of some runs' work, on machines other than a suspected one."""

    def __init__(self, timeline: EndingTimeline, positions: Positions) -> None:
        self._timeline = timeline
        # Where each job is submitted by itself, this spares a search of the whole range for each.
        submissions = np.unique(timeline.take(positions).submission)
        lowest, highest = (np.full(len(submissions), n, np.int32) for n in (2**31 - 1, 0))
        for _, runs in timeline.stretches():
            wanted = is_among(runs.submission, submissions) & (runs.machine > 0)
            places = submissions.searchsorted(runs.submission[wanted])
            np.minimum.at(lowest, places, runs.machine[wanted])
            np.maximum.at(highest, places, runs.machine[wanted])
        self._on_one_machine = {("submission", s) for s in submissions[lowest == highest].tolist()}

    def _tally(self, key: WorkKey, machine: int, start: float, end: float) -> _Tally:
        runs, failed = np.zeros((2, len(self._timeline.machines)), np.int64)
        for _, around in self._timeline.stretches(start, end):
            same = np.flatnonzero(around.column(key[0]) == key[1])
            machines = around.machine[same]
            runs += np.bincount(machines, minlength=len(runs))
            failed += np.bincount(machines[around.signature[same] > 0], minlength=len(runs))
        runs[[0, machine]] = 0
        runs, failed = runs[runs > 0], failed[runs > 0]
        # Machines weigh about alike, or a second black hole would account for most runs.
        weights = runs.clip(max=_MOST_WEIGHT)
        failing = float((weights * failed / runs).sum())
        return _Tally(failing, int(weights.sum()), len(runs), int(runs.sum()))

    def rate(self, key: WorkKey, machine: int, start: float, end: float) -> tuple[float, int]:
        """The work's failure rate on other machines around that time, and its run count."""
        if key in self._on_one_machine:
            return 0.0, 0
        near, wide = (
            self._tally(key, machine, start - margin, end + margin)
            for margin in (_NEAR_SECONDS, _WIDE_SECONDS)
        )
        wide = wide if wide.runs else self._tally(key, machine, -math.inf, math.inf)
        if not wide.runs:
            return 0.0, 0
        if near.machines >= 2 and near.failing == near.weight:
            return 1.0, wide.runs
        # Work may have broken just then, but a few runs say little against the hours around them.
        usual = wide.failing / wide.weight
        lately = (near.failing + _USUAL_WEIGHT * usual) / (near.weight + _USUAL_WEIGHT)
        return max(usual, lately), wide.runs


class SoundRuns:
    """The runs of the same work around suspect ones, outside those and outside incidents."""

    def __init__(self, timeline: EndingTimeline, suspect: Positions) -> None:
        # By key, each run's time and signature.
        self._nearby: dict[WorkKey, list[tuple[float, int]]] = {}
        own = timeline.take(suspect)
        for name in ("submission", "work"):
            times_of = {value: own.time[at] for value, at in grouped(own.column(name)).items()}
            for first, runs in timeline.stretches():
                is_sound = (runs.machine > 0) & ~runs.in_incident
                is_sound[suspect[(first <= suspect) & (suspect < first + len(runs))] - first] = (
                    False
                )
                sound = np.flatnonzero(is_sound & is_among(runs.column(name), set(times_of)))
                for value, places in grouped(runs.column(name)[sound]).items():
                    same = sound[places]
                    middles = np.unique(runs.time[same].searchsorted(times_of[value]))
                    near = np.add.outer(middles, np.arange(-_NEAREST_RUNS, _NEAREST_RUNS))
                    near = same[np.unique(near.clip(0, len(same) - 1))]
                    found = zip(
                        runs.time[near].tolist(), runs.signature[near].tolist(), strict=True
                    )
                    self._nearby.setdefault((name, value), []).extend(found)

    def nearest(self, key: WorkKey, time: float) -> Counter[int]:
        """Counts by signature the work's runs that ended nearest to a suspect one's time."""
        of_work = self._nearby.get(key, [])
        middle = bisect_left(of_work, (time,))
        nearest = of_work[max(0, middle - _NEAREST_RUNS) : middle + _NEAREST_RUNS]
        return Counter(signature for _, signature in nearest)
