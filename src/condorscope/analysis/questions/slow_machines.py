"""Whether the same work takes longer on some machines.

In each submission, a machine's median time is set against the median of the other machines'
medians. On a machine like the others, that is longer in half of the submissions, whatever the
spread of the jobs' times. So a sign test over submissions tells a slow machine from bad luck.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from condorscope.analysis.jobs.selecting import JobFilter, choose_jobs
from condorscope.analysis.pool.completeness import HistoryCompleteness, history_completeness
from condorscope.analysis.stats.groups import Key
from condorscope.analysis.stats.measures import Floats, Read
from condorscope.analysis.stats.of_jobs import scan_terms
from condorscope.analysis.stats.quantiles import GroupedNumbers, scratch_file
from condorscope.analysis.terms import Term
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.ads.values import STRING, Values, distinct_rows
from condorscope.model.units.formatting import percent, plural, short_list
from condorscope.model.units.times import iso_time

# The chance that an answer accuses any machine that is like the others.
FALSE_ALARM_CHANCE = 0.01
LEAST_RATIO = 1.1
# Shorter jobs mostly measure how long it takes to start one.
_LEAST_SECONDS = 60
_LEAST_MACHINES = 3
# With fewer, even a lone machine that is slower each time could be so by chance.
_LEAST_SUBMISSIONS = math.ceil(-math.log2(FALSE_ALARM_CHANCE))
# A submission is compared in memory, so only its first jobs are taken.
_LIKE_WORK = ("starts == 1", "proc_id < 100000")
# With the cluster, these make jobs alike. A cluster's number can come again after a queue is lost.
_ORIGIN = ("schedd", "owner", "requested_cores", "requested_gpus")
_FIELDS = (*_ORIGIN, "cluster_id", "machine", "wall_seconds")
_JOB = np.dtype([("cluster", "i8"), ("origin", "i4"), ("machine", "i4"), ("log_seconds", "f8")])
# A prime, so that clusters whose numbers rise in steps still spread evenly.
_FILES = 61

Places = NDArray[np.intp]


@dataclass(frozen=True)
class MachineSpeed:
    """How long like work takes on one machine, against the other machines."""

    machine: str
    # The median, over its submissions, of its time ÷ that of the others.
    ratio: float
    submissions: int
    slower_submissions: int
    jobs: int
    # That a machine like the others would be slower in as many, times the machines tested.
    chance: float
    is_slow: bool


@dataclass(frozen=True)
class SlowMachines:
    """The machines that could be compared: the slow ones first, and then by their ratio."""

    summary: str
    machines: list[MachineSpeed]
    # A machine cannot be found slow in fewer submissions than this.
    needed_submissions: int
    # Those that ran such work, but share too few submissions with others to be found slow.
    undecided_machines: int
    # The parameters with which `/api/v1/jobs` gives the jobs that were looked at.
    search: dict[str, list[str]]
    history: HistoryCompleteness


def _numbered(known: dict[Key, int], columns: Sequence[Values]) -> Places:
    """Gives each combination of values a number, which it keeps from part to part."""
    positions, rows = distinct_rows((each.distinct()[0] for each in columns), len(columns[0]))
    keys = zip(*(each.take(rows).to_json() for each in columns), strict=True)
    return np.array([known.setdefault(key, len(known)) for key in keys], np.intp)[positions]


def _whole_submissions(
    parts: Iterable[tuple[int, Read]], machines: dict[Key, int], stack: ExitStack
) -> Iterator[np.ndarray]:
    """Sorts the jobs into temporary files by cluster, and yields those of one file at a time."""
    files = [stack.enter_context(scratch_file()) for _ in range(_FILES)]
    origins: dict[Key, int] = {}
    for _, read in parts:
        cluster, machine, wall = map(read, ("cluster_id", "machine", "wall_seconds"))
        rows = np.flatnonzero(cluster.is_number & wall.is_number & (machine.kinds == STRING))
        if not len(rows):
            continue
        jobs = np.empty(len(rows), _JOB)
        jobs["cluster"] = cluster.numbers[rows]
        jobs["origin"] = _numbered(origins, [read(name).take(rows) for name in _ORIGIN])
        jobs["machine"] = _numbered(machines, [machine.take(rows)])
        jobs["log_seconds"] = np.log(wall.numbers[rows].clip(1))
        places = (jobs["cluster"] % _FILES).astype(np.uint8)
        for place, file in enumerate(files):
            file.write(jobs[places == place].tobytes())
    for file in files:
        file.seek(0)
        if data := file.read():
            yield np.frombuffer(data, _JOB)


def _runs(*columns: np.ndarray) -> tuple[Places, Places]:
    """Returns where each run of equal rows starts in sorted columns, and its length."""
    differs = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    starts = np.flatnonzero(np.append(True, differs))
    return starts, np.diff(starts, append=len(columns[0]))


def _comparisons(jobs: np.ndarray) -> tuple[Places, Floats, Places]:
    """For each machine in each submission: its number, the log of its ratio, and its jobs."""
    jobs = jobs[np.lexsort([jobs[name] for name in reversed(_JOB.names or ())])]
    starts, counts = _runs(jobs["cluster"], jobs["origin"], jobs["machine"])
    times = jobs["log_seconds"]
    own, medians = (
        jobs[starts],
        (times[starts + (counts - 1) // 2] + times[starts + counts // 2]) / 2,
    )
    order = np.lexsort([medians, own["origin"], own["cluster"]])
    own, medians, counts = own[order], medians[order], counts[order]
    starts, sizes = _runs(own["cluster"], own["origin"])
    rows = np.flatnonzero(np.repeat(sizes >= _LEAST_MACHINES, sizes))
    first, size = np.repeat(starts, sizes)[rows], np.repeat(sizes, sizes)[rows]
    # The two middle ones of the others lie a place further on, from a machine's own place on.
    low, high = first + (size - 2) // 2, first + (size - 1) // 2
    others = (medians[low + (low >= rows)] + medians[high + (high >= rows)]) / 2
    rows, others = (each[others >= math.log(_LEAST_SECONDS)] for each in (rows, others))
    return own["machine"][rows].astype(np.intp), medians[rows] - others, counts[rows]


def chance_of_heads(heads: int, tosses: int) -> float:
    """The chance of at least so many heads in tosses of a fair coin."""
    if not heads:
        return 1
    if 2 * heads <= tosses:
        return 1 - chance_of_heads(tosses - heads + 1, tosses)
    ways = math.lgamma(tosses + 1) - math.lgamma(heads + 1) - math.lgamma(tosses - heads + 1)
    more = np.arange(heads, tosses)
    further = float(np.cumprod((tosses - more) / (more + 1)).sum())
    return math.exp(ways - tosses * math.log(2)) * (1 + further)


def machine_speeds(parts: Iterable[tuple[int, Read]]) -> tuple[list[MachineSpeed], int]:
    """Tests each machine that has enough submissions. Also returns how many machines there were."""
    machines: dict[Key, int] = {}
    with ExitStack() as stack:
        ratios, sums = GroupedNumbers(stack), np.zeros((3, 1), np.int64)
        for jobs in _whole_submissions(parts, machines, stack):
            numbers, logs, counts = _comparisons(jobs)
            ratios.add(numbers, logs)
            sums = sums + np.array(
                [np.bincount(numbers, each, len(machines)) for each in (None, logs > 0, counts)],
                np.int64,
            )
        if not machines:
            return [], 0
        submissions, slower, compared = sums
        medians = np.exp(ratios.quantiles(submissions, [0.5])[0][:, 0])
    names, tested = [key[0] for key in machines], np.flatnonzero(submissions >= _LEAST_SUBMISSIONS)

    def speed(n: int) -> MachineSpeed:
        own, times, ratio = int(submissions[n]), int(slower[n]), float(medians[n])
        chance = min(1, len(tested) * chance_of_heads(times, own))
        is_slow = chance <= FALSE_ALARM_CHANCE and ratio >= LEAST_RATIO
        return MachineSpeed(str(names[n]), ratio, own, times, int(compared[n]), chance, is_slow)

    found = sorted(map(speed, tested.tolist()), key=lambda m: (not m.is_slow, -m.ratio, m.machine))
    return found, len(machines)


def _summary(speeds: list[MachineSpeed], decided: int, needed: int) -> str:
    if not decided:
        return (
            f"That cannot be told yet. No machine has shared {needed} submissions with others in "
            "this range."
        )
    if not (slow := [each for each in speeds if each.is_slow]):
        return f"No machine is clearly slower, among the {decided:,} with enough work to tell."
    worst, names = slow[0], [each.machine for each in slow[1:]]
    return (
        f"Yes. The same work takes {percent(worst.ratio - 1)} longer on {worst.machine}, which was "
        f"slower than the others in {worst.slower_submissions:,} of "
        f"{plural(worst.submissions, 'submission')}."
    ) + (f" It also takes longer on {short_list(names, 3)}." if names else "")


def slow_machines(reader: JobReader, viewer: Viewer, asked: JobFilter) -> SlowMachines:
    """Compares the jobs that succeeded in their only attempt. It reads only public fields."""
    filters = {**asked.filters, "outcome": ["succeeded"], "role": ["work"]}
    asked, terms = replace(asked, filters=filters, where=_LIKE_WORK), list(map(Term, _FIELDS))
    selection = choose_jobs(reader, viewer, asked, terms, environment=False).selection
    with reader.select(selection) as selected:
        speeds, machines = machine_speeds(scan_terms(selected, reader.seconds, terms))
    needed = math.ceil(math.log2(max(len(speeds), 1) / FALSE_ALARM_CHANCE))
    decided = sum(each.submissions >= needed for each in speeds)
    search = {name: list(values) for name, values in filters.items() if values}
    times = {"since": selection.since, "until": selection.until}
    search |= {name: [iso_time(at)] for name, at in times.items() if at is not None}
    return SlowMachines(
        summary=_summary(speeds, decided, needed),
        machines=speeds,
        needed_submissions=needed,
        undecided_machines=machines - decided,
        search=search | {"where": list(_LIKE_WORK)},
        history=history_completeness(reader.snapshot, viewer, selection.since, selection.until),
    )
