"""The waits and runs of a pool's queued and lately finished jobs, ready for the forecaster."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.forecasts.forecaster import Forecaster
from condorscope.analysis.forecasts.spans import Codes, Likeness, Spans
from condorscope.analysis.forecasts.survival import Flags, Floats, SurvivalCurve
from condorscope.analysis.jobs.found import ON_A_MACHINE
from condorscope.collect.job_reader import JobReader
from condorscope.model.rows import with_column
from condorscope.model.tables import decoded, distinct_rows, where
from condorscope.store.query import Selection

_WORK = ("command", "workflow")
_REQUEST = ("pool", "requested_cores", "memory_requested_bytes", "requested_gpus")
FIELDS = (
    *(*_WORK, *_REQUEST, "owner", "global_job_id", "schedd", "cluster_id", "proc_id"),
    *("workflow_id", "dag_node", "machine", "status", "outcome", "holds", "starts"),
    *("submitted_at", "started_at", "last_started_at", "last_wall_seconds", "finished_at"),
)
_LOOK_BACK = 14 * 86400
_MOST_FINISHED, _MOST_SAMPLED = 100_000, 100_000
# The jobs of a cluster have one QDate. So much for each ProcId keeps them in their order.
_SECONDS_PER_PROC = 1e-6

JobFields = Mapping[str, Any]


class RequestClass(NamedTuple):
    """Requests that count as the same. Memory is rounded up to a power of two."""

    pool: str | None
    cores: float
    memory_bytes: float
    gpus: float

    @classmethod
    def of(cls, job: JobFields) -> "RequestClass":
        pool, cores, memory, gpus = (job[name] for name in _REQUEST)
        rounded = 2.0 ** math.ceil(math.log2(min(memory, 2.0**60))) if (memory or 0) >= 1 else 0
        return cls(pool, cores or 1, rounded, gpus or 0)


def _owner_code(job: JobFields) -> int:
    return hash((job["pool"], job["owner"]))


def _work_code(job: JobFields) -> int:
    # Runs of the same work are often numbered, as DAGMan's always are.
    return hash((job["command"], re.sub("[0-9]+", "", job["workflow"] or "")))


def likeness_of(job: JobFields) -> Likeness:
    return Likeness(_owner_code(job), _work_code(job), hash(RequestClass.of(job)))


def numbers(jobs: pa.Table, name: str) -> Floats:
    """A column as floats, with NaN for unknown."""
    return np.asarray(jobs[name].cast(pa.float64()).to_numpy(), float)


def _is_among(jobs: pa.Table, name: str, values: Collection[str]) -> Flags:
    return np.asarray(pc.is_in(jobs[name], pa.array(list(values), pa.string())).to_numpy(), bool)


def wait_ends(jobs: pa.Table) -> tuple[Floats, Flags]:
    """When each job's first wait ended, and whether by a start. NaN if a hold was part of it."""
    started = numbers(jobs, "started_at")
    waits = _is_among(jobs, "status", ["idle"]) & ~(numbers(jobs, "starts") > 0)
    removed = np.where(
        _is_among(jobs, "outcome", ["removed"]), numbers(jobs, "finished_at"), np.nan
    )
    end = np.where(np.isnan(started), np.where(waits, np.inf, removed), started)
    was_held = (numbers(jobs, "holds") > 0) | _is_among(jobs, "status", ["held"])
    return np.where(was_held, np.nan, end), ~np.isnan(started) | waits


def run_ends(jobs: pa.Table) -> tuple[Floats, Flags]:
    """When each job's last attempt ended, and whether by itself. NaN if it has had none."""
    runs, finished = _is_among(jobs, "status", ON_A_MACHINE), numbers(jobs, "finished_at")
    is_whole = ~np.isnan(finished) & ~_is_among(jobs, "outcome", ["removed"])
    stopped = numbers(jobs, "last_started_at") + numbers(jobs, "last_wall_seconds")
    return np.where(runs, np.inf, np.where(is_whole, finished, stopped)), is_whole | runs


class PoolEvidence:
    """The forecasters of waits and run times, from every `stride`-th job.

    `jobs` has those that were queued at `as_of`, and those that finished from `since` on.
    The idle jobs of `unmatched` workflows are left out, since no machine would end their wait.
    """

    def __init__(
        self,
        jobs: pa.Table,
        since: float,
        as_of: float,
        stride: int = 1,
        unmatched: Collection[tuple[str, str]] = (),
    ) -> None:
        self.jobs, self.since, self.as_of, self._stride = jobs, since, as_of, stride
        places, rows = distinct_rows(jobs, _REQUEST)
        requests = list(map(RequestClass.of, rows))
        self.requests = set(requests)
        request = np.array(list(map(hash, requests)), np.int64)[places]
        codes = self._codes(("pool", "owner"), _owner_code), self._codes(_WORK, _work_code), request

        end, is_whole = wait_ends(jobs)
        places, rows = distinct_rows(jobs, ("schedd", "workflow_id"))
        is_stuck = np.array([(r["schedd"], r["workflow_id"]) in unmatched for r in rows], bool)
        end[(end < since) | (is_stuck[places] & np.isinf(end))] = np.nan
        offset = np.nan_to_num(numbers(jobs, "proc_id")) * _SECONDS_PER_PROC
        begin = numbers(jobs, "submitted_at") + offset
        self.waits = Spans.of(begin, end + offset, is_whole, codes, stride)
        end, is_whole = run_ends(jobs)
        end[end < since] = np.nan
        self.runs = Spans.of(numbers(jobs, "last_started_at"), end, is_whole, codes)
        self.of_waits = Forecaster(self.waits, True, since)
        self.of_runs = Forecaster(self.runs, False, since)

    def _codes(self, names: tuple[str, ...], code: Callable[[JobFields], int]) -> Codes:
        places, rows = distinct_rows(self.jobs, names)
        return np.array(list(map(code, rows)), np.int64)[places]

    def in_line(self, job: JobFields, since: float) -> Likeness:
        """The likeness of a job that has waited `since` then, with its owner's jobs ahead of it."""
        like, waits, proc = likeness_of(job), self.waits, job["proc_id"] or 0
        joined = since + proc * _SECONDS_PER_PROC
        ahead = (waits.owner == like.owner) & (waits.begin < joined) & (waits.end >= joined)
        # A cluster that is newer than the evidence has at least its own earlier jobs in line.
        return like._replace(ahead=int(ahead.sum()) * self._stride + proc * (since > self.as_of))

    def earlier_nodes(
        self, owner: str | None, names: list[str], before: float
    ) -> SurvivalCurve | None:
        """The run times of an owner's DAG nodes with these names that succeeded before a time."""
        own = where(self.jobs, owner=owner or "", outcome="succeeded")
        ended = numbers(own, "finished_at")
        seconds = ended - numbers(own, "last_started_at")
        seconds = seconds[_is_among(own, "dag_node", names) & (ended < before) & (seconds >= 0)]
        ones = np.ones(len(seconds))
        return SurvivalCurve.estimate(seconds, ones > 0, ones) if len(seconds) else None


def read_evidence(
    reader: JobReader, queued: pa.Table, as_of: float, unmatched: Collection[tuple[str, str]]
) -> PoolEvidence:
    """Reads the latest finished jobs, and samples them and the queued ones alike."""
    work, starts = {"role": ["work"]}, [as_of - _LOOK_BACK / 2**n for n in range(14)]
    with reader.select(Selection(work, starts[0])) as selected:
        counts = zip(starts, selected.counts_since(starts), strict=True)
    since = next((start for start, jobs in counts if jobs <= _MOST_FINISHED), starts[-1])
    with reader.select(Selection(work, since)) as selected:
        finished = decoded(selected.fields(FIELDS, 2 * _MOST_FINISHED))
    stride = (len(finished) + len(queued)) // _MOST_SAMPLED + 1

    def sampled(jobs: pa.Table) -> pa.Table:
        # By id, so that a job is in the sample whether or not it has ended.
        return jobs.filter((numbers(jobs, "cluster_id") + numbers(jobs, "proc_id")) % stride == 0)

    waiting = where(sampled(queued.select([*FIELDS, "role"])), role="work").select(FIELDS)
    finished = sampled(finished)
    if len(pools := reader.snapshot.pools) == 1:
        # An imported job may not say which pool it is of.
        finished = with_column(finished, "pool", finished["pool"].fill_null(pools[0].name))
    # A job may have reached the store since the queues were joined.
    waiting = waiting.filter(
        pc.invert(pc.is_in(waiting["global_job_id"], finished["global_job_id"]))
    )
    jobs = pa.concat_tables([finished, waiting.cast(finished.schema)]).combine_chunks()
    # History may begin later than was asked for, as on a server's first day.
    since = max(since, pc.min(finished["finished_at"]).as_py() or since)
    return PoolEvidence(jobs, since, as_of, stride, unmatched)
