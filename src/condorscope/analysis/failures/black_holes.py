"""Machines that take jobs and fail them fast, while the same work does well elsewhere."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from condorscope.analysis.failures.other_machines import OtherMachines, SoundRuns, usual_seconds
from condorscope.analysis.failures.timeline import (
    RUNS_AT_ONCE,
    EndingTimeline,
    Positions,
    Run,
    RunColumns,
    WorkKey,
    grouped,
)
from condorscope.model.ads.texts import Mask
from condorscope.model.tables import rows_of, where
from condorscope.model.units import formatting
from condorscope.model.units.times import moment
from condorscope.sources.classad.literals import written

FEWEST_FAILURES = 5
_FAST_SECONDS = 60
# The share of runs that a black hole fails, and the least log odds at which one is reported.
_HOLE_RATE, _LOG_ODDS = 0.95, 6.0
_MOST_TRUSTED = 200
# So many successes in a row end a black hole.
_RECOVERED_AFTER = 3
# After so long without a failure, it is not known to be a black hole any more.
_ONGOING_SECONDS = 3600


@dataclass(frozen=True)
class BlackHole:
    """A machine that fails jobs fast, while the same work does well on other machines."""

    machine: str
    evidence: str
    since: datetime | None
    last_failure: datetime | None
    # It failed a job within the last hour, and has not recovered.
    ongoing: bool
    jobs_lost: int
    # A line for a submit file that keeps jobs off this machine.
    avoid: str
    # A later job succeeded there, or ran for far longer than those that failed.
    recovered: bool = False
    pools: list[str] = field(default_factory=list)
    # Nothing succeeded there earlier in the range, so it may have begun before `since`.
    may_be_older: bool = False


@dataclass(frozen=True)
class MachinesNow:
    """What is known of the machines apart from how their jobs ended."""

    # None if the endings stop short of the present.
    time: float | None = None
    # Rows of `Job` that are running.
    running: pa.Table | None = None
    # By machine, the pools in which it was seen.
    pools: Mapping[str, set[str]] = field(default_factory=dict)


class _Streaks:
    """Finds the stretches in which one machine's runs were mostly fast failures."""

    def __init__(self, timeline: EndingTimeline) -> None:
        self._timeline = timeline
        self._fast_seconds = (usual_seconds(timeline) / 4).clip(_FAST_SECONDS)
        self._can_count = np.array([mode.can_be_a_machines_fault for mode in timeline.modes], bool)

    def is_fast_failure(self, runs: RunColumns) -> Mask:
        """Whether each run failed within a minute, or a quarter of its work's usual time."""
        fast: Mask = (runs.signature > 0) & (runs.seconds <= self._fast_seconds[runs.work])
        return fast

    def _counts(self, runs: RunColumns) -> Mask:
        """Whether each run says something about its machine."""
        counts: Mask = (runs.machine > 0) & ~runs.in_incident & self._can_count[runs.mode]
        return counts

    def batches(self) -> Iterator[list[Positions]]:
        """Yields the streaks of as many machines at a time as memory allows."""
        total, failed, fast = counts = np.zeros((3, len(self._timeline.machines)), np.int64)
        for _, runs in self._timeline.stretches():
            counting = self._counts(runs)
            masks = counting, counting & (runs.signature > 0), counting & self.is_fast_failure(runs)
            counts += [np.bincount(runs.machine[mask], minlength=len(total)) for mask in masks]
        machines = np.flatnonzero((failed >= FEWEST_FAILURES) & (fast > 1))
        for batch in grouped(np.cumsum(total[machines]) // RUNS_AT_ONCE).values():
            if streaks := list(self._on(machines[batch])):
                yield streaks

    def _on(self, machines: Positions) -> Iterator[Positions]:
        found = []
        for first, runs in self._timeline.stretches():
            own = np.flatnonzero(self._counts(runs) & np.isin(runs.machine, machines))
            points = np.where(runs.signature > 0, self.is_fast_failure(runs), -3)
            found.append((first + own, runs.machine[own], points[own]))
        positions, on_machine, points = map(np.concatenate, zip(*found, strict=True))
        for own in grouped(on_machine).values():
            yield from (positions[own[high]] for high in _high_scores(points[own].tolist()))


def _high_scores(points: Sequence[int]) -> Iterator[slice]:
    """Yields each stretch of runs that scores high: 1 for a fast failure, -3 for a success."""
    best = score = start = end = successes = 0
    for number, point in enumerate(points, 1):
        score += point
        successes = successes + 1 if point < 0 else 0
        if score > best:
            best, end = score, number
        if score <= 0 or successes >= _RECOVERED_AFTER or number == len(points):
            if best and end - start >= FEWEST_FAILURES:
                yield slice(start, end)
            best, score, start = 0, 0, number


def _log_odds(
    streak: Sequence[Run], is_fast: Mask, elsewhere: OtherMachines
) -> tuple[float, float, int]:
    """Weighs a black hole against work that fails by itself.

    Returns the log odds, the work's failure rate elsewhere, and the runs behind that rate. Each
    failure raises the rate expected of its work, so that many failures of work which is hardly seen
    elsewhere prove no more than a few.
    """
    sizes = Counter(run.submission for run in streak)
    known: dict[WorkKey, tuple[float, int]] = {}
    learnt: dict[WorkKey, list[float]] = {}
    odds = 0.0
    for run, has_failed_fast in zip(streak, is_fast, strict=True):
        # A whole submission that ran only here may just be broken, whatever its owner's others do.
        for key in run.keys[:1] if sizes[run.submission] >= FEWEST_FAILURES else run.keys:
            if key not in known:
                known[key] = elsewhere.rate(key, run.machine, streak[0].time, streak[-1].time)
            if known[key][1]:
                break
        rate, runs = known[key][0], min(known[key][1], _MOST_TRUSTED)
        failed, total = counts = learnt.setdefault(key, [rate * runs + 0.5, runs + 1.0])
        if not run.signature:
            odds += math.log((1 - _HOLE_RATE) / max(1 - failed / total, 1 - _HOLE_RATE))
        elif runs and has_failed_fast:
            odds += max(0.0, math.log(_HOLE_RATE * total / failed))
        counts[:] = failed + bool(run.signature), total + 1
    used = [known[key] for key in learnt]
    runs = sum(count for _, count in used)
    return odds, sum(rate * count for rate, count in used) / (runs or 1), runs


def _fails_anyway(failure: Run, sound: SoundRuns) -> bool:
    """Whether the same work fails in the same way on machines that are no black holes."""
    submission, work = (sound.nearest(key, failure.time) for key in failure.keys[:2])
    runs = submission if submission.total() >= 2 else work
    return bool(runs) and runs[failure.signature] >= 0.8 * runs.total()


def _caused_by_machine(failures: Sequence[Run], sound: SoundRuns) -> list[Run]:
    """Those fast failures of a streak that its machine is to blame for.

    The surest are of submissions that succeed on sound machines. Any other must look like those,
    or else fall between them and be of work that has succeeded.
    """
    suspect = [ending for ending in failures if not _fails_anyway(ending, sound)]
    of_sound_work = [e for e in suspect if sound.nearest(("work", e.work), e.time)[0]]
    sure = [e for e in suspect if sound.nearest(("submission", e.submission), e.time)[0]]
    # Where each job is submitted by itself, no submission has run anywhere else.
    sure = sure if len(sure) >= FEWEST_FAILURES else of_sound_work or suspect
    # A stray failure may stand next to the streak, and lie hours before or after the rest.
    times = Counter(ending.signature for ending in sure)
    sure = [ending for ending in sure if times[ending.signature] > 1] or sure
    signatures = {ending.signature for ending in sure}
    between = {e.position for e in of_sound_work if sure[0].time <= e.time <= sure[-1].time}
    return [e for e in suspect if e.signature in signatures or e.position in between]


def _successes(timeline: EndingTimeline, machine: int) -> RunColumns:
    return timeline.take(timeline.where(lambda r: (r.machine == machine) & (r.signature == 0)))


def _has_recovered(
    machine: str, failures: Sequence[Run], successes: RunColumns, now: MachinesNow
) -> bool:
    first, last = failures[0], failures[-1]
    # A job that was under way before the machine broke may well succeed, and proves nothing.
    started = successes.time - successes.seconds
    if np.any((successes.time > last.time) & (started >= first.started)):
        return True
    long_enough = max(_FAST_SECONDS, 2 * max(run.seconds for run in failures))
    running = rows_of(where(now.running, machine=machine)) if now.running else []
    return any(
        (job["last_started_at"] or 0) >= last.started
        and (job["last_wall_seconds"] or 0) > long_enough
        for job in running
    )


class _Suspect(NamedTuple):
    """A streak that is unlikely for a sound machine, and how its work fared elsewhere."""

    machine: str
    streak: Positions
    rate_elsewhere: float
    runs_elsewhere: int


def _describe(
    timeline: EndingTimeline,
    suspect: _Suspect,
    failures: Sequence[Run],
    recovered: bool,
    now: MachinesNow,
) -> BlackHole:
    machine, first, last = suspect.machine, failures[0].time, failures[-1].time
    times = timeline.take(suspect.streak).time
    runs = np.count_nonzero((first <= times) & (times <= last))
    users = formatting.plural(len({run.owner for run in failures}), "user")
    signatures = Counter(timeline.shown_signature(run.mode, run.owner) for run in failures)
    commonest = signatures.most_common(1)[0][0]
    typical = formatting.duration(statistics.median(run.seconds for run in failures))
    # A job's pool is its schedd's, which is not the machine's if the job has flocked.
    parts = timeline.details(np.array([run.position for run in failures]), ["pool"])
    of_jobs = {pool for _, part in parts for pool in part["pool"].drop_null().to_pylist()}
    seen_in = now.pools.get(machine, set())
    return BlackHole(
        machine=machine,
        evidence=f"{len(failures):,} of {runs:,} runs, of {users}, failed there, typically after "
        f"{typical} ({commonest}). Elsewhere the same work failed at a rate of "
        f"{formatting.percent(suspect.rate_elsewhere)}, in {suspect.runs_elsewhere:,} runs.",
        since=moment(first),
        last_failure=moment(last),
        ongoing=not recovered and now.time is not None and now.time - last < _ONGOING_SECONDS,
        jobs_lost=len({run.job for run in failures}),
        avoid=f"requirements = Machine != {written(machine)}",
        recovered=recovered,
        pools=sorted(seen_in & of_jobs or seen_in or of_jobs),
    )


def _suspects(timeline: EndingTimeline, streaks: _Streaks) -> Iterator[_Suspect]:
    placed = sum(np.count_nonzero(runs.machine) for _, runs in timeline.stretches())
    for batch in streaks.batches():
        elsewhere = OtherMachines(timeline, np.concatenate(batch))
        for streak in batch:
            runs, is_fast = timeline.at(streak), streaks.is_fast_failure(timeline.take(streak))
            odds, rate, compared = _log_odds(runs, is_fast, elsewhere)
            if odds >= _LOG_ODDS + math.log(placed) / 2:
                yield _Suspect(timeline.machines[runs[0].machine] or "", streak, rate, compared)


def find_black_holes(timeline: EndingTimeline, now: MachinesNow) -> list[BlackHole]:
    """Finds black holes, ongoing ones first, and sets `on_black_hole` on the failures they caused.

    Failures in an incident count against none. A machine is listed for each time that it broke.
    """
    streaks = _Streaks(timeline)
    if not (suspects := list(_suspects(timeline, streaks))):
        return []
    sound = SoundRuns(timeline, np.concatenate([suspect.streak for suspect in suspects]))
    holes, broke_again = [], set[str]()
    for suspect in reversed(suspects):
        fast = timeline.at(suspect.streak[streaks.is_fast_failure(timeline.take(suspect.streak))])
        if len(failures := _caused_by_machine(fast, sound)) < FEWEST_FAILURES:
            continue
        timeline.mark_black_hole(np.array([run.position for run in failures]))
        machine, successes = suspect.machine, _successes(timeline, failures[0].machine)
        recovered = machine in broke_again or _has_recovered(machine, failures, successes, now)
        hole = _describe(timeline, suspect, failures, recovered, now)
        holes.append(replace(hole, may_be_older=not np.any(successes.time < failures[0].time)))
        broke_again.add(machine)
    return sorted(holes, key=lambda hole: (not hole.ongoing, -hole.jobs_lost, hole.machine))
