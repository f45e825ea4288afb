"""When the jobs of a stream run. It works on arrays, since a grid has a million of them queued."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from condorscope.sources.demo import story_times
from condorscope.sources.demo.jobs import (
    HELD,
    HOLD,
    IDLE,
    RUNNING,
    START,
    Cluster,
    Fate,
    SimulatedJob,
    Values,
    chance,
)
from condorscope.sources.demo.world import JITTER, JobLane, SubmissionStream

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]
_SHORTEST_WAIT, _SECONDS_BETWEEN_JOBS, _SWALLOWED_SECONDS = 30, 2, 3
# The job of a round has ended before so many more rounds have.
_ROUNDS_TO_END = 3


def round_at(stream: SubmissionStream, time: float) -> int:
    return int((time - stream.zero) // stream.workload.round_seconds)


def submission_time(stream: SubmissionStream, round_number: int) -> int:
    return stream.zero + (round_number - stream.pace.rounds_ahead) * stream.workload.round_seconds


def queued_rounds(stream: SubmissionStream, now: float) -> range:
    """Returns the rounds that have been submitted, and may still have a job in the queue."""
    current = round_at(stream, now)
    return range(current - _ROUNDS_TO_END, current + stream.pace.rounds_ahead + 1)


class Timetable:
    """Some rounds of a stream. Each array has a row for each round and a column for each lane."""

    def __init__(self, stream: SubmissionStream, rounds: range) -> None:
        self.stream, self.rounds, lanes = stream, rounds, stream.columns
        self._numbers = numbers = np.array(rounds, np.int64)[:, None]
        self.submitted = np.array([submission_time(stream, n) for n in rounds], np.int64)[:, None]
        self.salts = self._salts(numbers)
        # A job runs until its lane's next one is due, so a lane is hardly ever free.
        due = self._due(np.arange(rounds.start - 1, rounds.stop + 2)[:, None])
        self.starts = due[1:-2]
        self.ends = np.where(lanes.rounds == 1, due[2:-1], due[3:]) - _SECONDS_BETWEEN_JOBS
        self.has_job = (self.starts < lanes.closes_at) & ((lanes.rounds == 1) | (numbers % 2 == 0))
        self.fates = np.zeros(self.starts.shape, np.int8)
        if stream.workload.is_on_file_server:
            self._lose_storage(due[:-3])
        if lanes.on_black_hole.any():
            self._feed_black_hole()

    def _salts(self, numbers: Numbers) -> Numbers:
        return self.stream.columns.salt + numbers * 0x9E3779B1

    def _due(self, numbers: Numbers) -> Numbers:
        stream, seconds = self.stream, self.stream.workload.round_seconds
        delays = (chance(self._salts(numbers), START) * JITTER * seconds).astype(np.int64)
        due: Numbers = stream.zero + numbers * seconds + stream.columns.offset + delays
        return due + _SHORTEST_WAIT

    def _lose_storage(self, earlier_starts: Numbers) -> None:
        """Ends each job that runs as the file server fails, and starts its lane's next early."""
        (since, until), lanes = story_times.FILE_SERVER_FAILS, self.stream.columns
        struck_at = self.stream.origin + since + lanes.salt % (until - since)
        is_exposed = (lanes.rounds == 1) & ~lanes.on_black_hole
        is_struck = is_exposed & (self.starts < struck_at) & (struck_at < self.ends)
        follows = is_exposed & (earlier_starts < struck_at)
        follows &= struck_at + _SECONDS_BETWEEN_JOBS < self.starts
        soonest = np.maximum(struck_at + _SECONDS_BETWEEN_JOBS, self.submitted + _SHORTEST_WAIT)
        self.starts = np.where(follows, soonest, self.starts)
        self.ends = np.where(is_struck, struck_at, self.ends)
        self.fates[is_struck] = Fate.LOSES_STORAGE

    def _feed_black_hole(self) -> None:
        """Fails each job there at once. It has none before it joins the pool."""
        is_lost = self.stream.columns.on_black_hole
        self.has_job &= ~is_lost | (self.starts > self.stream.origin + story_times.BLACK_HOLE_JOINS)
        self.ends = np.where(is_lost, self.starts + _SWALLOWED_SECONDS, self.ends)
        self.fates[:, is_lost] = Fate.BLACK_HOLE

    @cached_property
    def proc_ids(self) -> Numbers:
        return np.asarray(np.cumsum(self.has_job, axis=1) - 1)

    def is_running(self, now: float) -> Mask:
        return np.asarray(self.has_job & (self.starts <= now) & (now < self.ends))

    def statuses(self, now: float) -> Numbers:
        """Returns each job's JobStatus, and 0 where there is no job in the queue."""
        waits = self.has_job & (self.submitted <= now) & (now < self.starts)
        is_held = chance(self.salts, HOLD) < _hold_rate(self.stream)
        return np.where(waits, np.where(is_held, HELD, IDLE), RUNNING * self.is_running(now))

    def jobs(self, chosen: Mask) -> Iterator[SimulatedJob]:
        """Yields the jobs that a mask picks, in the order of their ids."""
        lanes, arrays = self.stream.lanes, (self.starts, self.ends, self.fates, self.salts)
        for row in np.flatnonzero((chosen := chosen & self.has_job).any(axis=1)).tolist():
            cluster, own = cluster_of(self.stream, self.rounds[row]), np.flatnonzero(chosen[row])
            columns = (array[row, own].tolist() for array in (self.proc_ids, *arrays))
            for index, proc_id, *life in zip(own.tolist(), *columns, strict=True):
                yield SimulatedJob(cluster, proc_id, lanes[index], *life)


def _hold_rate(stream: SubmissionStream) -> float:
    return stream.workload.failure_rate / 2


@lru_cache(maxsize=4096)
def cluster_of(stream: SubmissionStream, round_number: int) -> Cluster:
    workload, attributes = stream.workload, Values()
    size = int(Timetable(stream, range(round_number, round_number + 1)).has_job.sum())
    if workload.owner in ("hep", "neuro"):
        batch = (round_number + 500) // stream.pace.rounds_per_batch
        attributes["JobBatchName"] = f"{workload.program}-{batch}"
    when = stream.origin, submission_time(stream, round_number)
    return Cluster(workload, stream.schedd, *when, size, attributes, _hold_rate(stream))


def queue_of(stream: SubmissionStream, now: float) -> Timetable:
    return Timetable(stream, queued_rounds(stream, now))


def count_by_status(stream: SubmissionStream, now: float) -> Counter[int]:
    counts = np.bincount(queue_of(stream, now).statuses(now).ravel(), minlength=HELD + 1)
    return +Counter({status: int(counts[status]) for status in (RUNNING, IDLE, HELD)})


def ended_between(stream: SubmissionStream, since: int, until: int) -> Iterator[SimulatedJob]:
    """Yields the jobs that end after `since`, and no later than `until`."""
    rounds = range(round_at(stream, since) - _ROUNDS_TO_END, round_at(stream, until) + 1)
    table = Timetable(stream, rounds)
    return table.jobs((since < table.ends) & (table.ends <= until))


class RunningInStream:
    """The job that each of a stream's lanes runs at one moment."""

    def __init__(self, stream: SubmissionStream, now: float) -> None:
        current = round_at(stream, now)
        table = Timetable(stream, range(current - _ROUNDS_TO_END, current + 1))
        is_running = table.is_running(now)
        rows, lanes = is_running.argmax(axis=0), np.arange(len(stream.lanes))
        arrays = is_running, table.proc_ids, table.starts, table.ends, table.fates, table.salts
        self._by_lane = np.stack([rows, *(array[rows, lanes] for array in arrays)], axis=1)
        self._clusters = [cluster_of(stream, number) for number in table.rounds]

    def job_in(self, lane: JobLane) -> SimulatedJob | None:
        row, is_running, proc_id, *life = self._by_lane[lane.index].tolist()
        return SimulatedJob(self._clusters[row], proc_id, lane, *life) if is_running else None
