"""Machines that take jobs and fail them fast, while the same work does well elsewhere."""

import math
import statistics
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

import pyarrow as pa

from condorscope.analysis.failures.endings import Ending
from condorscope.analysis.why.holds import USER
from condorscope.model.tables import rows_of, where
from condorscope.model.units import formatting
from condorscope.model.units.times import moment
from condorscope.sources.classad.literals import written

FEWEST_FAILURES = 5
_FAST_SECONDS, _NEAR_SECONDS, _WIDE_SECONDS = 60, 120, 3600
# The share of runs that a black hole fails, and the least log odds at which one is reported.
_HOLE_RATE, _LOG_ODDS = 0.95, 6.0
_MOST_TRUSTED, _MOST_WEIGHT, _USUAL_WEIGHT = 200, 2, 4
# So many successes in a row end a black hole. So many runs on each side in time are compared.
_RECOVERED_AFTER, _NEAREST_RUNS = 3, 5
# After so long without a failure, it is not known to be a black hole any more.
_ONGOING_SECONDS = 3600
_TIME = attrgetter("time")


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
        return ending.submission, ending.work, ending.owner

    def is_fast(self, ending: Ending) -> bool:
        """Whether a run ended within a minute, or a quarter of its work's usual time."""
        if ending.work not in self._usual:
            times = [e.seconds for e in self._by_work[ending.work] if not e.kind and e.seconds]
            self._usual[ending.work] = statistics.median(times) if times else 0
        return (ending.seconds or 0) <= max(_FAST_SECONDS, self._usual[ending.work] / 4)

    def nearest_runs(self, key: Hashable, time: float) -> Counter[str | None]:
        """Counts by signature the work's runs that ended nearest to a time. None is a success."""
        of_work = self._by_work.get(key, [])
        middle = bisect_left(of_work, time, key=_TIME)
        nearest = of_work[max(0, middle - _NEAREST_RUNS) : middle + _NEAREST_RUNS]
        return Counter(ending.signature for ending in nearest)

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


def _streaks(runs: Sequence[Ending], elsewhere: _OtherMachines) -> Iterator[Sequence[Ending]]:
    """Yields each stretch of runs that scores high: 1 for a fast failure, -3 for a success."""
    best = score = start = end = successes = 0
    for number, ending in enumerate(runs, 1):
        score += -3 if not ending.kind else elsewhere.is_fast(ending)
        successes = 0 if ending.kind else successes + 1
        if score > best:
            best, end = score, number
        if score <= 0 or successes >= _RECOVERED_AFTER or number == len(runs):
            if best and end - start >= FEWEST_FAILURES:
                yield runs[start:end]
            best, score, start = 0, 0, number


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


def _fails_anyway(failure: Ending, sound: _OtherMachines) -> bool:
    """Whether the same work fails in the same way on machines that are no black holes."""
    submission, work = (sound.nearest_runs(key, failure.time) for key in sound.keys(failure)[:2])
    runs = submission if submission.total() >= 2 else work
    return bool(runs) and runs[failure.signature] >= 0.8 * runs.total()


def _caused_by_machine(failures: Sequence[Ending], sound: _OtherMachines) -> list[Ending]:
    """Those fast failures of a streak that its machine is to blame for.

    The surest are of submissions that succeed on sound machines. Any other must look like those,
    or else fall between them and be of work that has succeeded.
    """
    suspect = [ending for ending in failures if not _fails_anyway(ending, sound)]
    of_sound_work = [e for e in suspect if sound.nearest_runs(e.work, e.time)[None]]
    sure = [e for e in suspect if sound.nearest_runs(e.submission, e.time)[None]]
    # Where each job is submitted by itself, no submission has run anywhere else.
    sure = sure if len(sure) >= FEWEST_FAILURES else of_sound_work or suspect
    # A stray failure may stand next to the streak, and lie hours before or after the rest.
    times = Counter(ending.signature for ending in sure)
    sure = [ending for ending in sure if times[ending.signature] > 1] or sure
    signatures = {ending.signature for ending in sure}
    between = {id(e) for e in of_sound_work if sure[0].time <= e.time <= sure[-1].time}
    return [e for e in suspect if e.signature in signatures or id(e) in between]


def _has_recovered(failures: Sequence[Ending], runs: Sequence[Ending], now: MachinesNow) -> bool:
    first, last = failures[0], failures[-1]
    # A job that was under way before the machine broke may well succeed, and proves nothing.
    if any(not e.kind and e.time > last.time and e.started >= first.started for e in runs):
        return True
    long_enough = max(_FAST_SECONDS, 2 * max(ending.seconds or 0 for ending in failures))
    running = rows_of(where(now.running, machine=last.machine)) if now.running else []
    return any(
        (job["last_started_at"] or 0) >= last.started
        and (job["last_wall_seconds"] or 0) > long_enough
        for job in running
    )


class _Suspect(NamedTuple):
    """A streak that is unlikely for a sound machine, and how its work fared elsewhere."""

    machine: str
    streak: Sequence[Ending]
    rate_elsewhere: float
    runs_elsewhere: int


def _describe(
    suspect: _Suspect, failures: Sequence[Ending], recovered: bool, now: MachinesNow
) -> BlackHole:
    machine, first, last = suspect.machine, failures[0].time, failures[-1].time
    runs = sum(first <= ending.time <= last for ending in suspect.streak)
    users = formatting.plural(len({ending.owner for ending in failures}), "user")
    commonest = Counter(ending.shown_signature for ending in failures).most_common(1)[0][0]
    typical = formatting.duration(statistics.median(ending.seconds or 0 for ending in failures))
    # A job's pool is its schedd's, which is not the machine's if the job has flocked.
    of_jobs, seen_in = {e.job["pool"] for e in failures} - {None}, now.pools.get(machine, set())
    return BlackHole(
        machine=machine,
        evidence=f"{len(failures):,} of {runs:,} runs, of {users}, failed there, typically after "
        f"{typical} ({commonest}). Elsewhere the same work failed at a rate of "
        f"{formatting.percent(suspect.rate_elsewhere)}, in {suspect.runs_elsewhere:,} runs.",
        since=moment(first),
        last_failure=moment(last),
        ongoing=not recovered and now.time is not None and now.time - last < _ONGOING_SECONDS,
        jobs_lost=len({ending.job["global_job_id"] for ending in failures}),
        avoid=f"requirements = Machine != {written(machine)}",
        recovered=recovered,
        pools=sorted(seen_in & of_jobs or seen_in or of_jobs),
    )


def _can_be_a_machines_fault(ending: Ending) -> bool:
    # Input that is not on the access point fails wherever the job is sent.
    hold = ending.hold if ending.hold_reason == "transfer_input_error" else None
    return not (ending.is_own_doing or (hold and hold.side == USER))


def find_black_holes(endings: Sequence[Ending], now: MachinesNow) -> list[BlackHole]:
    """Finds black holes, ongoing ones first, and sets `on_black_hole` on the failures they caused.

    Failures in an incident count against none. A machine is listed for each time that it broke.
    """
    placed = [ending for ending in endings if ending.machine]
    elsewhere, by_machine = _OtherMachines(placed), dict[str, list[Ending]]()
    for ending in placed:
        if ending.incident is None and (ending.kind != "hold" or _can_be_a_machines_fault(ending)):
            by_machine.setdefault(ending.machine or "", []).append(ending)
    suspects = []
    for machine, on_machine in by_machine.items():
        for streak in _streaks(on_machine, elsewhere):
            odds, rate, runs = _log_odds(streak, elsewhere, machine)
            if odds >= _LOG_ODDS + math.log(len(placed)) / 2:
                suspects.append(_Suspect(machine, streak, rate, runs))
    if not suspects:
        return []
    in_streaks = {id(ending) for suspect in suspects for ending in suspect.streak}
    owners = {ending.owner for suspect in suspects for ending in suspect.streak}
    sound = _OtherMachines(
        [e for e in placed if e.owner in owners and e.incident is None and id(e) not in in_streaks]
    )
    holes, broke_again = [], set[str]()
    for suspect in reversed(suspects):
        fast = [ending for ending in suspect.streak if ending.kind and elsewhere.is_fast(ending)]
        if len(failures := _caused_by_machine(fast, sound)) < FEWEST_FAILURES:
            continue
        for ending in failures:
            ending.on_black_hole = True
        machine = suspect.machine
        recovered = machine in broke_again or _has_recovered(failures, by_machine[machine], now)
        was_sound = any(not e.kind and e.time < failures[0].time for e in by_machine[machine])
        hole = _describe(suspect, failures, recovered, now)
        holes.append(replace(hole, may_be_older=not was_sound))
        broke_again.add(machine)
    return sorted(holes, key=lambda hole: (not hole.ongoing, -hole.jobs_lost, hole.machine))
