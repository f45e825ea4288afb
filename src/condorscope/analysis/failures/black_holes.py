"""Machines that take jobs and fail them fast, while the same work does well elsewhere."""

import math
import statistics
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from condorscope.analysis.failures.endings import Ending
from condorscope.model.units import formatting
from condorscope.model.units.times import moment
from condorscope.sources.classad.literals import written

FEWEST_FAILURES = 5
_FAST_SECONDS, _NEAR_SECONDS, _WIDE_SECONDS = 60, 120, 3600
# The share of runs that a black hole fails, and the least log odds at which one is reported.
_HOLE_RATE, _LOG_ODDS = 0.95, 6.0
_MOST_TRUSTED, _MOST_WEIGHT, _USUAL_WEIGHT = 200, 2, 4
_TIME = attrgetter("time")


@dataclass(frozen=True)
class BlackHole:
    """A machine that fails jobs fast, while the same work does well on other machines."""

    machine: str
    evidence: str
    since: datetime | None
    last_failure: datetime | None
    # True if no job has succeeded there since the last failure.
    ongoing: bool
    jobs_lost: int
    # A line for a submit file that keeps jobs off this machine.
    avoid: str


class _Tally(NamedTuple):
    """Some work's runs on other machines. `failing / weight` is their failure rate."""

    failing: float
    weight: int
    machines: int
    runs: int


class _OtherMachines:
    """Tells how the same work fared on machines other than a suspected one."""

    def __init__(self, endings: Sequence[Ending]) -> None:
        self._by_work: dict[Hashable, list[Ending]] = {}
        for ending in endings:
            for key in self.keys(ending):
                self._by_work.setdefault(key, []).append(ending)
        self._usual: dict[Hashable, float] = {}

    @staticmethod
    def keys(ending: Ending) -> tuple[Hashable, ...]:
        """The keys under which an ending counts as the same work, the narrowest first."""
        return (
            (ending.job["schedd"], ending.job["workflow_id"], ending.work),
            ending.work,
            ending.owner,
        )

    def is_fast(self, ending: Ending) -> bool:
        """Whether a run ended within a minute, or a quarter of its work's usual time."""
        if ending.work not in self._usual:
            times = [e.seconds for e in self._by_work[ending.work] if not e.kind and e.seconds]
            self._usual[ending.work] = statistics.median(times) if times else 0
        return (ending.seconds or 0) <= max(_FAST_SECONDS, self._usual[ending.work] / 4)

    def _tally(self, key: Hashable, machine: str, start: float, end: float) -> _Tally:
        of_work = self._by_work[key]
        low, high = bisect_left(of_work, start, key=_TIME), bisect_right(of_work, end, key=_TIME)
        around = [ending for ending in of_work[low:high] if ending.machine != machine]
        runs = Counter(ending.machine for ending in around)
        failed = Counter(ending.machine for ending in around if ending.kind)
        # Machines weigh about alike, or a second black hole would account for most runs.
        weights = {other: min(count, _MOST_WEIGHT) for other, count in runs.items()}
        failing = sum(weight * failed[other] / runs[other] for other, weight in weights.items())
        return _Tally(failing, sum(weights.values()), len(runs), len(around))

    def rate(self, key: Hashable, machine: str, start: float, end: float) -> tuple[float, int]:
        """The work's failure rate on other machines around that time, and its run count."""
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


def _worst_streak(runs: Sequence[Ending], elsewhere: _OtherMachines) -> Sequence[Ending]:
    """Finds the consecutive runs that score highest: 1 for a fast failure, -3 for a success."""
    best, score, start = (0, 0, 0), 0, 0
    for number, ending in enumerate(runs):
        score += -3 if not ending.kind else elsewhere.is_fast(ending)
        if score <= 0:
            score, start = 0, number + 1
        elif score > best[0]:
            best = score, start, number + 1
    return runs[best[1] : best[2]]


def _log_odds(
    streak: Sequence[Ending], elsewhere: _OtherMachines, machine: str
) -> tuple[float, float, int]:
    """Weighs a black hole against work that fails by itself.

    Returns the log odds, the work's failure rate elsewhere, and the runs behind that rate. Each
    failure raises the rate expected of its work, so that many failures of work which is hardly seen
    elsewhere prove no more than a few.
    """
    sizes = Counter(elsewhere.keys(ending)[0] for ending in streak)
    known: dict[Hashable, tuple[float, int]] = {}
    learnt: dict[Hashable, list[float]] = {}
    odds = 0.0
    for ending in streak:
        keys = elsewhere.keys(ending)
        # A whole submission that ran only here may just be broken, whatever its owner's others do.
        for key in keys[:1] if sizes[keys[0]] >= FEWEST_FAILURES else keys:
            if key not in known:
                known[key] = elsewhere.rate(key, machine, streak[0].time, streak[-1].time)
            if known[key][1]:
                break
        rate, runs = known[key][0], min(known[key][1], _MOST_TRUSTED)
        failed, total = counts = learnt.setdefault(key, [rate * runs + 0.5, runs + 1.0])
        if not ending.kind:
            odds += math.log((1 - _HOLE_RATE) / max(1 - failed / total, 1 - _HOLE_RATE))
        elif runs and elsewhere.is_fast(ending):
            odds += max(0.0, math.log(_HOLE_RATE * total / failed))
        counts[:] = failed + bool(ending.kind), total + 1
    used = [known[key] for key in learnt]
    runs = sum(count for _, count in used)
    return odds, sum(rate * count for rate, count in used) / (runs or 1), runs


def find_black_holes(endings: Sequence[Ending]) -> list[BlackHole]:
    """Finds black holes, ongoing ones first. Failures in an incident count against none."""
    placed = [ending for ending in endings if ending.machine]
    elsewhere, by_machine = _OtherMachines(placed), dict[str, list[Ending]]()
    for ending in placed:
        if ending.incident is None:
            by_machine.setdefault(ending.machine or "", []).append(ending)
    holes = []
    for machine, on_machine in by_machine.items():
        streak = _worst_streak(on_machine, elsewhere)
        failures = [ending for ending in streak if ending.kind]
        if len(failures) < FEWEST_FAILURES:
            continue
        odds, rate, runs = _log_odds(streak, elsewhere, machine)
        if odds < _LOG_ODDS + math.log(len(placed)) / 2:
            continue
        users = formatting.plural(len({ending.owner for ending in failures}), "user")
        commonest = Counter(ending.signature for ending in failures).most_common(1)[0][0]
        typical = formatting.duration(statistics.median(ending.seconds or 0 for ending in failures))
        holes.append(
            BlackHole(
                machine=machine,
                evidence=f"{len(failures):,} of {len(streak):,} runs, of {users}, failed there, "
                f"typically after {typical} ({commonest}). Elsewhere the same work failed at a "
                f"rate of {formatting.percent(rate)}, in {runs:,} runs.",
                since=moment(failures[0].time),
                last_failure=moment(failures[-1].time),
                ongoing=not any(e.time > failures[-1].time and not e.kind for e in on_machine),
                jobs_lost=len({ending.job["global_job_id"] for ending in failures}),
                avoid=f"requirements = Machine != {written(machine)}",
            )
        )
    return sorted(holes, key=lambda hole: (not hole.ongoing, -hole.jobs_lost))
