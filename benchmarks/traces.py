"""Logs of jobs to replay: read from the Standard Workload Format, or from a simulated pool."""

import gzip
import heapq
import math
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

HOUR, DAY = 3600, 86400
_SWF_FIELDS = 18


class Trace(NamedTuple):
    """Jobs in the order of their submission. A wait or a run time that is unknown is negative."""

    submitted: NDArray[np.float64]
    wait: NDArray[np.float64]
    run: NDArray[np.float64]
    owner: NDArray[np.float64]
    cores: NDArray[np.float64]
    memory: NDArray[np.float64]
    queue: NDArray[np.float64]
    program: NDArray[np.float64]
    time_limit: NDArray[np.float64]
    # 1 if it was cancelled before it started, so that its wait was cut short.
    never_started: NDArray[np.float64]


def _trace_of(rows: list[tuple[float, ...]]) -> Trace:
    table = np.array(rows, float).reshape(-1, len(Trace._fields))
    return Trace(*table[np.argsort(table[:, 0], kind="stable")].T.copy())


def parse_swf(lines: Iterable[str]) -> Trace:
    """Reads a log's lines. Raises ValueError, with the line's number, for one that is no job."""
    rows: list[tuple[float, ...]] = []
    for number, line in enumerate(lines, 1):
        if not (words := line.partition(";")[0].split()):
            continue
        try:
            values = [float(word) for word in words[:_SWF_FIELDS]]
        except ValueError:
            values = []
        if len(values) < _SWF_FIELDS or not all(abs(value) < 1e15 for value in values):
            raise ValueError(f"line {number} does not have the {_SWF_FIELDS} numbers of a job")
        _, submitted, wait, run, given, _, _, asked, limit, memory, status, owner = values[:12]
        program, queue = values[13:15]
        # Statuses 2 to 4 mark the parts of a job that also has a line for the whole.
        if submitted >= 0 and status not in (2, 3, 4):
            cores, never_started = asked if asked > 0 else given, status == 5 and run <= 0
            rows.append(
                (submitted, wait, run, owner, cores, memory, queue, program, limit, never_started)
            )
    return _trace_of(rows)


def read_swf(path: Path) -> Trace:
    """Reads a log in the Standard Workload Format, which may be compressed."""
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    with (gzip.open if is_gzip else open)(path, "rt", encoding="latin-1") as lines:
        return parse_swf(lines)


class PoolModel(NamedTuple):
    """A pool to simulate. `load` is the work that is submitted, as a share of what it can do."""

    cores: int
    users: int
    load: float
    largest_burst: int
    jobs: int


POOLS = {
    "campus": PoolModel(cores=400, users=30, load=0.8, largest_burst=200, jobs=20_000),
    "crowded": PoolModel(cores=200, users=12, load=0.95, largest_burst=100, jobs=20_000),
    "large bursts": PoolModel(cores=1000, users=20, load=0.7, largest_burst=1000, jobs=40_000),
}


def _submissions(pool: PoolModel, random: np.random.Generator) -> NDArray[np.float64]:
    """Makes rows of time, run time, owner, cores and program. Users come and go in campaigns."""
    medians = np.exp(random.uniform(math.log(120), math.log(4 * HOUR), (pool.users, 3)))
    spreads = random.uniform(0.1, 1.0, (pool.users, 3))
    cores = random.choice([1, 1, 1, 2, 4, 8], (pool.users, 3))
    activity = random.dirichlet(np.ones(pool.users))
    bursts, count = [], 0
    while count < pool.jobs:
        user, program, start = (
            random.choice(pool.users, p=activity),
            random.integers(3),
            random.random(),
        )
        for delay in random.exponential(3 * HOUR, random.geometric(0.3)).cumsum():
            size = int(pool.largest_burst ** random.random())
            # The jobs of a burst share their input, and so are alike, and now and then all fail.
            median = medians[user, program] * random.lognormal(0, 0.4)
            runs = median * random.lognormal(0, spreads[user, program], size)
            fails = random.random(size) < (0.9 if random.random() < 0.05 else 0.02)
            runs = np.ceil(np.where(fails, random.uniform(1, 60, size), runs))
            bursts += [(start, delay, run, user, cores[user, program], program) for run in runs]
            count += size
    rows = np.array(bursts, float)
    period = (rows[:, 2] * rows[:, 4]).sum() / (pool.cores * pool.load)
    rows[:, 1] = np.floor(rows[:, 0] * period + rows[:, 1])
    return rows[np.argsort(rows[:, 1], kind="stable"), 1:]


def simulate_pool(pool: PoolModel, seed: int) -> Trace:
    """Runs bursts of jobs through a negotiator with fair share, a cycle a minute.

    A user's priority is their use of cores, with a half-life of a day. Each free core goes to
    the waiting user who has least for their priority, and a user's jobs start in order.
    """
    rows = _submissions(pool, np.random.default_rng(seed)).tolist()
    queues: dict[int, deque[int]] = {}
    in_use, priority = np.zeros(pool.users), np.full(pool.users, 0.5)
    running: list[tuple[float, int, float]] = []
    waits, submitted, now, free = [0.0] * len(rows), 0, 0.0, float(pool.cores)
    while submitted < len(rows) or queues:
        now += 60
        priority += (np.maximum(in_use, 0.5) - priority) * (1 - 0.5 ** (60 / DAY))
        while running and running[0][0] <= now:
            _, user, cores = heapq.heappop(running)
            in_use[user] -= cores
            free += cores
        while submitted < len(rows) and rows[submitted][0] <= now:
            queues.setdefault(int(rows[submitted][2]), deque()).append(submitted)
            submitted += 1
        while fitting := [user for user, jobs in queues.items() if rows[jobs[0]][3] <= free]:
            user = min(fitting, key=lambda each: (in_use[each] + 1) * priority[each])
            at, run, _, cores, _ = rows[job := queues[user].popleft()]
            waits[job] = now - at
            in_use[user] += cores
            free -= cores
            heapq.heappush(running, (now + run, user, cores))
            if not queues[user]:
                del queues[user]
    return _trace_of(
        [
            (at, wait, run, user, cores, -1, -1, program, -1, False)
            for (at, run, user, cores, program), wait in zip(rows, waits, strict=True)
        ]
    )
