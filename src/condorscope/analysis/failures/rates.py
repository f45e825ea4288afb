"""Failure rates by owner, machine or another dimension, in total and over time."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from condorscope.analysis.failures.endings import Ending
from condorscope.analysis.pool.trends import Chart, Series
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import UNKNOWN_NAME

DIMENSIONS: dict[str, Callable[[Ending], str | None]] = {
    "owner": lambda e: e.job["owner"],
    "workflow": lambda e: e.job["workflow"] or e.job["workflow_id"],
    "machine": lambda e: e.machine,
    "site": lambda e: e.job["site"],
    "system": lambda e: e.system,
    "exit_code": lambda e: e.signature if e.kind in ("exit", "signal", "post") else None,
    "hold_reason": lambda e: e.job["hold_reason"] if e.kind == "hold" else None,
}

# A success has no value in these dimensions, so their rate is a share of all jobs.
_FAILURE_ONLY_DIMENSIONS = ("exit_code", "hold_reason")

_STEPS = (60, 300, 900, 3600, 21600, 86400, 7 * 86400)


@dataclass(frozen=True)
class FailureRate:
    """How many jobs failed under one name. For a code or a reason, `jobs` counts all jobs."""

    name: str
    failed: int
    jobs: int


def failure_rates(last: Sequence[Ending], dimension: str) -> list[FailureRate]:
    """The rate of each name with failures, the most first, given each job's last ending."""
    name_of = DIMENSIONS[dimension]
    failed = Counter(name_of(e) for e in last if e.kind)
    jobs = Counter(map(name_of, () if dimension in _FAILURE_ONLY_DIMENSIONS else last))
    return [
        FailureRate(
            name or UNKNOWN_NAME,
            count,
            len(last) if dimension in _FAILURE_ONLY_DIMENSIONS else jobs[name],
        )
        for name, count in failed.most_common()
        if name or dimension not in _FAILURE_ONLY_DIMENSIONS
    ]


def failure_rate_chart(
    last: Sequence[Ending], by: str, names: Sequence[str], start: float, end: float
) -> Chart:
    """Charts the failure rate of all jobs, and of each of `names` in the dimension `by`."""
    step = next(
        (step for step in _STEPS if (end - start) / step <= 100), int((end - start) / 100) + 1
    )
    steps, name_of = range(int(start // step), int(end // step) + 1), DIMENSIONS[by]
    jobs: Counter[tuple[str | None, int]] = Counter()
    failed: Counter[tuple[str | None, int]] = Counter()
    alike = Counter((name_of(e), int(e.time // step), bool(e.kind)) for e in last)
    for (name, number, has_failed), count in alike.items():
        for key in ((None, number), (name or UNKNOWN_NAME, number)):
            jobs[key] += count
            failed[key] += count * has_failed

    def line(name: str | None) -> Series:
        whole = None if by in _FAILURE_ONLY_DIMENSIONS else name
        rates = [failed[name, s] / jobs[whole, s] if jobs[whole, s] else None for s in steps]
        return Series(name or "all jobs", rates, None)

    return Chart(moment(steps.start * step), step, [line(name) for name in (None, *names)])
