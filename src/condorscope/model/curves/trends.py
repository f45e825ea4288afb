"""What is remembered of each running job's curve: a few numbers, from which its verdicts follow.

Each new point updates them. After a restart the stored points are taken in again in the same way.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from condorscope.model.curves.points import JobKeys, floats

# From this share of a core or a GPU on, a job works. Below the next, it uses none: the starter
# itself, which is measured with it, takes a little.
WORKING, NO_USE = 0.05, 0.02
# A little over two of a startd's usual updates.
USUAL_LONGEST_GAP = 660.0
MEMORY_MARKS = 4

Rows = NDArray[np.void]
# Ages are seconds since the attempt began. NaN is unknown.
_LATEST = ("memory_bytes", "disk_bytes", "mean_busy_gpus", "slot_cores", "slot_memory_bytes")
_ROW = np.dtype(
    [
        *((name, "i8") for name in ("job", "started_at", "time")),
        ("write_mark", "f8"),
        *((name, "f4") for name in (*_LATEST, "slot_gpus")),
        # The time since the point before, and the time that its points cover.
        *((name, "f4") for name in ("step", "watched", "gpus_watched")),
        *((name, "f4") for name in ("peak_cores", "core_seconds", "peak_gpus", "grew_at_age")),
        # The points in a row that showed no sign of life, and the time from their first to last.
        ("quiet_points", "i4"),
        ("quiet_seconds", "f4"),
        # It showed none before the last gap in its curve either.
        ("was_quiet_before_gap", "?"),
        ("is_working", "?"),
        # Its memory at a few ages, the latest last.
        ("mark_ages", "f4", MEMORY_MARKS),
        ("mark_bytes", "f4", MEMORY_MARKS),
    ]
)
_BLANK = np.zeros((), _ROW)
for _name in (*_LATEST, "write_mark", "peak_cores", "peak_gpus", "mark_ages", "mark_bytes"):
    _BLANK[_name] = np.nan


@dataclass(frozen=True)
class CurveTiming:
    """The spans of time by which curves are judged, in seconds."""

    stalled_after: float
    # Of a longer time between two points, nothing is known.
    longest_gap: float = USUAL_LONGEST_GAP

    @property
    def mark_seconds(self) -> float:
        """The least time between two marks of memory. Updates come a little early or late."""
        return 0.9 * self.stalled_after / (MEMORY_MARKS - 1)

    def good_for(self, step: Any) -> Any:
        """How long a point says what its job does, if the one before it came `step` earlier."""
        return np.fmin(self.longest_gap, np.maximum(3 * step, self.stalled_after))


def _advance(rows: Rows, points: pa.Table, timing: CurveTiming) -> Rows:
    """Takes one new point into each row."""
    new = {name: floats(points, name) for name in points.column_names}
    is_fresh_start = rows["started_at"] != new["started_at"]
    rows[is_fresh_start] = _BLANK
    step = np.where(is_fresh_start, np.nan, new["time"] - rows["time"])
    covered = np.where(step <= timing.longest_gap, step, 0)
    age, cores = new["time"] - new["started_at"], new["cpu_cores"]

    # HTCondor gives only a GPU's mean since the start, of which the latest part is the difference.
    by_mean = (new["mean_busy_gpus"] * age - rows["mean_busy_gpus"] * (age - step)) / step
    gpus = np.where(np.isnan(new["busy_gpus"]), by_mean, new["busy_gpus"])
    grew, filled = (new[name].astype("f4") > rows[name] for name in ("memory_bytes", "disk_bytes"))
    wrote = filled | (np.abs(new["write_mark"] - rows["write_mark"]) > 0)
    may_use_gpus = (new["slot_gpus"] > 0) & ~(gpus < NO_USE)
    is_paused = new["is_paused"] > 0
    is_quiet = (cores < NO_USE) & ~(wrote | grew | may_use_gpus | is_paused)
    still_quiet = is_quiet & (rows["quiet_points"] > 0)
    goes_on = still_quiet & (covered > 0)
    rows["was_quiet_before_gap"] = still_quiet & (rows["was_quiet_before_gap"] | ~goes_on)
    rows["quiet_seconds"] = np.where(goes_on, rows["quiet_seconds"] + covered, 0)
    rows["quiet_points"] = np.where(goes_on, rows["quiet_points"] + 1, is_quiet)
    rows["is_working"] = (cores >= WORKING) | (gpus >= WORKING) | (wrote & (covered > 0))

    running, seen_gpus = covered * ~is_paused, np.fmax(new["busy_gpus"], new["mean_busy_gpus"])
    rows["watched"] += running * ~np.isnan(cores)
    rows["core_seconds"] += running * np.nan_to_num(cores)
    rows["gpus_watched"] += running * ~np.isnan(seen_gpus)
    # Before the job begins, what is measured is the transfer of its input.
    rows["peak_cores"] = np.fmax(rows["peak_cores"], np.where(is_paused, np.nan, cores))
    rows["peak_gpus"] = np.fmax(rows["peak_gpus"], seen_gpus)
    rows["grew_at_age"] = np.where(grew, age, rows["grew_at_age"])

    # The marks of an old job lie further apart, so that slow growth shows too.
    is_early = age - rows["mark_ages"][:, -1] < np.maximum(timing.mark_seconds, age / 12)
    marked = ~is_early & ~np.isnan(new["memory_bytes"])
    for name, value in (("mark_ages", age), ("mark_bytes", new["memory_bytes"])):
        rows[name][marked] = np.column_stack([rows[name][marked, 1:], value[marked]])
    for name in ("started_at", "time", "write_mark", "slot_gpus", *_LATEST):
        rows[name] = new[name]
    rows["job"], rows["step"] = np.asarray(points["job"]), step
    return rows


class JobTrends:
    """A row for each job whose whole curve is stored, sorted by its key. It never changes."""

    def __init__(self, rows: Rows | None = None) -> None:
        self.rows = np.empty(0, _ROW) if rows is None else rows

    def find(self, jobs: JobKeys) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Returns where each job's row is or would be, and whether it is there."""
        keys = np.ascontiguousarray(self.rows["job"])
        places = np.searchsorted(keys, jobs)
        return places, (np.append(keys, 0)[places] == jobs) & (places < len(keys))

    def unseen(self, points: pa.Table) -> pa.Table:
        """Keeps the points that are later than the latest of their job."""
        places, is_known = self.find(np.asarray(points["job"]))
        latest = np.where(is_known, np.append(self.rows["time"], 0)[places], 0)
        return points.filter(np.asarray(points["time"]) > latest)

    def after(self, points: pa.Table, timing: CurveTiming) -> "JobTrends":
        """Takes in points that are all unseen. A job can have any number of them."""
        points = points.sort_by([("job", "ascending"), ("time", "ascending")])
        jobs, firsts, counts = np.unique(
            np.asarray(points["job"]), return_index=True, return_counts=True
        )
        places, is_known = self.find(jobs)
        rows = np.insert(self.rows, places[~is_known], _BLANK)
        places += np.cumsum(~is_known) - ~is_known
        for turn in range(counts.max(initial=0)):
            due = counts > turn
            rows[places[due]] = _advance(rows[places[due]], points.take(firsts[due] + turn), timing)
        return JobTrends(rows)

    def without(self, jobs: JobKeys) -> "JobTrends":
        return JobTrends(self.rows[~np.isin(self.rows["job"], jobs)])
