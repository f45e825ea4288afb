"""Failure rates by owner, machine or another dimension, in total and over time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from condorscope.analysis.failures.ending_files import EndingFiles
from condorscope.analysis.pool.trends import Chart, Series
from condorscope.model.tables import Row, distinct_rows
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import UNKNOWN_NAME

# The columns of an ending that name it in each dimension. The first that has a value does.
DIMENSIONS = {
    "owner": ("owner",),
    "workflow": ("workflow", "workflow_id"),
    "machine": ("machine",),
    "site": ("site",),
    "system": ("system",),
    "exit_code": ("signature",),
    "hold_reason": ("hold_reason",),
}
MOST_RATES = 500

# A success has no value in these dimensions, so their rate is a share of all jobs.
_FAILURE_ONLY_DIMENSIONS = ("exit_code", "hold_reason")

_STEPS = (60, 300, 900, 3600, 21600, 86400, 7 * 86400)


@dataclass(frozen=True)
class FailureRate:
    """How many jobs failed under one name. For a code or a reason, `jobs` counts all jobs."""

    name: str
    failed: int
    jobs: int


@dataclass(frozen=True)
class LastEndings:
    """The last ending of each job of the owners that pass `is_wanted`."""

    files: EndingFiles
    is_wanted: Callable[[str], bool]

    def parts(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """Yields these columns and `kind`, a part at a time."""
        for part in self.files.parts((*names, "kind", "owner", "is_last")):
            owners = part["owner"].combine_chunks()
            known = [*owners.dictionary.to_pylist(), None]
            is_wanted = np.array([self.is_wanted(owner or UNKNOWN_NAME) for owner in known])
            keep = is_wanted[np.asarray(owners.indices.fill_null(-1))] & part["is_last"].to_numpy()
            yield part if keep.all() else part.filter(keep)

    def totals(self) -> tuple[int, int]:
        """Counts the jobs, and those of them that failed."""
        sizes = [(len(part), part["kind"].null_count) for part in self.parts(())]
        jobs, succeeded = map(sum, zip(*sizes, strict=True))
        return jobs, jobs - succeeded


def _names(part: pa.Table, dimension: str) -> tuple[np.ndarray, list[str | None]]:
    """Each ending's place in a list of names. None is for those that the dimension is not about."""
    columns, is_of_all = DIMENSIONS[dimension], dimension not in _FAILURE_ONLY_DIMENSIONS

    def name_of(ending: Row) -> str | None:
        if dimension == "exit_code" and ending["kind"] not in ("exit", "signal", "post"):
            return None
        return next(filter(None, map(ending.get, columns)), UNKNOWN_NAME if is_of_all else None)

    places, cases = distinct_rows(part, columns if is_of_all else (*columns, "kind"))
    return places, list(map(name_of, cases))


def _name_counts(part: pa.Table, dimension: str) -> Iterator[tuple[str, int]]:
    places, names = _names(part, dimension)
    counts = zip(names, np.bincount(places).tolist(), strict=True)
    return ((name, count) for name, count in counts if name)


def failure_rates(last: LastEndings, dimension: str) -> tuple[list[FailureRate], int]:
    """Returns the rates of the names with the most failures, and how many more have any."""
    failed, total = Counter[str](), 0
    for part in last.parts(DIMENSIONS[dimension]):
        total += len(part)
        for name, count in _name_counts(part.filter(part["kind"].is_valid()), dimension):
            failed[name] += count
    most, is_of_all = (
        dict(failed.most_common(MOST_RATES)),
        dimension not in _FAILURE_ONLY_DIMENSIONS,
    )
    jobs = dict.fromkeys(most, 0 if is_of_all else total)
    for part in last.parts(DIMENSIONS[dimension]) if is_of_all and most else ():
        for name, count in _name_counts(part, dimension):
            if name in jobs:
                jobs[name] += count
    return [FailureRate(name, most[name], jobs[name]) for name in most], len(failed) - len(most)


def failure_rate_chart(
    last: LastEndings, by: str, names: Sequence[str], start: float, end: float
) -> Chart:
    """Charts the failure rate of all jobs, and of each of `names` in the dimension `by`."""
    step = next(
        (step for step in _STEPS if (end - start) / step <= 100), int((end - start) / 100) + 1
    )
    first, steps = int(start // step), max(0, int(end // step) - int(start // step) + 1)
    # A row for all jobs, and then one for each name.
    jobs, failed = np.zeros((2, 1 + len(names), steps), np.int64)
    for part in last.parts((*DIMENSIONS[by], "time")):
        at = (part["time"].to_numpy() // step).astype(np.int64) - first
        has_failed, (places, known) = part["kind"].is_valid().to_numpy(), _names(part, by)
        of_names = (np.array([each == name for each in known], np.bool_)[places] for name in names)
        for row, is_own in enumerate((True, *of_names)):
            jobs[row] += np.bincount(at[is_own & (at >= 0)], minlength=steps)
            failed[row] += np.bincount(at[is_own & (at >= 0) & has_failed], minlength=steps)

    def line(row: int, name: str) -> Series:
        whole = jobs[0 if by in _FAILURE_ONLY_DIMENSIONS else row].tolist()
        pairs = zip(failed[row].tolist(), whole, strict=True)
        return Series(name, [some / total if total else None for some, total in pairs], None)

    lines = [line(row, name) for row, name in enumerate(("all jobs", *names))]
    return Chart(moment(first * step), step, lines)
