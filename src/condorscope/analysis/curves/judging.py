"""Joins the queues to the trends of their jobs' curves, and gathers the verdicts on them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.curves import verdicts
from condorscope.analysis.curves.findings import (
    LEAST_RESTARTS,
    FindingKind,
    FlaggedJob,
    JobFinding,
    JobVerdicts,
    OwnerOnSchedd,
    restart_finding,
)
from condorscope.analysis.curves.siblings import FAMILY_FIELDS, families, succeeded_families
from condorscope.collect.freshness import clock
from condorscope.collect.job_reader import JobReader
from condorscope.collect.snapshot import ScheddState
from condorscope.model.curves.points import floats, job_keys
from condorscope.model.curves.trends import NO_USE, WORKING, CurveTiming, JobTrends, Rows
from condorscope.model.errors import SourceError, UserError
from condorscope.model.tables import Row, group_sums, rows_of, where
from condorscope.model.vocabulary import Role

_NAMING = ("global_job_id", "job_id", "cluster_id", "workflow_id", "status", "starts")
_FIELDS = tuple(
    {*_NAMING, *FAMILY_FIELDS, "owner", "role", "last_started_at", "cpu_seconds", "cores", "gpus"}
    | {"cpu_efficiency", "gpu_efficiency", "wall_seconds", "last_wall_seconds", "wasted_seconds"}
)
_TRANSFERS = "TransferringInput =?= true || TransferringOutput =?= true || TransferQueued =?= true"
_MOST_NAMED_CLUSTERS = 100
# A worker's clock, by which a curve begins, may be behind its schedd's.
_CLOCK_SLACK = 120
_TESTS = verdicts.memory_growing, verdicts.overdue, verdicts.gpu_unused, verdicts.one_core


class _CpuCount(NamedTuple):
    """A quiet job's CPU time by its schedd, and since when it has stood there."""

    seconds: float
    since: float
    has_risen: bool = False
    shows_work: bool = False


def _whose(job: Row) -> OwnerOnSchedd:
    return OwnerOnSchedd(job["owner"] or "", job["schedd"] or "")


def _owners(jobs: pa.Table, which: verdicts.Mask) -> set[OwnerOnSchedd]:
    chosen = jobs.select(["owner", "schedd"]).filter(which)
    return set(map(_whose, rows_of(group_sums(chosen, ["owner", "schedd"]))))


def _transferring(reader: JobReader, schedd: ScheddState, jobs: list[Row]) -> set[str]:
    """Asks a schedd, since a slot's ad does not tell a transfer from a job that hangs."""
    clusters = sorted({job["cluster_id"] for job in jobs})
    named = " || ".join(f"ClusterId == {cluster}" for cluster in clusters)
    named = named if len(clusters) <= _MOST_NAMED_CLUSTERS else "true"
    found = reader.daemons.matching_jobs(schedd, f"({named}) && (JobStatus > 5 || {_TRANSFERS})")
    return set(found.value.jobs["global_job_id"].to_pylist())


class JobJudge:
    """Judges all queued jobs, round after round. It remembers the CPU time of the quiet ones."""

    def __init__(self) -> None:
        self._counted: dict[int, _CpuCount] = {}

    def judge(
        self, reader: JobReader, trends: JobTrends, timing: CurveTiming, date: float
    ) -> JobVerdicts:
        """Raises UserError if the store cannot be read."""
        found: list[tuple[Row, JobFinding]] = []
        undecided: defaultdict[FindingKind, set[OwnerOnSchedd]] = defaultdict(set)
        counted, self._counted = self._counted, {}
        parts = []
        for schedd in reader.snapshot.schedds:
            if detail := schedd.fresh_detail(clock()):
                queue = reader.still_queued(schedd.pool, detail).select(_FIELDS)
                restarted = queue.filter(pc.greater_equal(queue["starts"], LEAST_RESTARTS))
                restarts = ((job, restart_finding(job)) for job in rows_of(restarted))
                found += ((job, finding) for job, finding in restarts if finding)
                parts.append(where(queue, status="running", role=Role.WORK))
        if any(map(len, parts)):
            jobs, rows = _with_trends(pa.concat_tables(parts), trends, timing, date, undecided)
            works_unseen = self._works_unseen(jobs, rows, timing, counted)
            found += _confirmed(
                reader, _judged(reader, jobs, rows, timing, works_unseen), undecided
            )
        flagged: dict[FindingKind, dict[OwnerOnSchedd, list[FlaggedJob]]] = {}
        for job, finding in found:
            own = flagged.setdefault(finding.kind, {}).setdefault(_whose(job), [])
            own.append(FlaggedJob._make([*(job[name] for name in _NAMING), finding]))
        return JobVerdicts(flagged, undecided, trends.rows["job"][trends.rows["is_working"]])

    def _works_unseen(
        self,
        jobs: pa.Table,
        rows: Rows,
        timing: CurveTiming,
        before: dict[int, _CpuCount],
    ) -> verdicts.Mask:
        """Marks the quiet jobs whose CPU time has risen lately: they may work between samples.

        The schedd hears of CPU time every 20 minutes at the least, which is two thirds of the
        default wait. So a first rise that comes after a verdict can be of the work before it.
        """
        works, seconds = np.zeros(len(rows), bool), floats(jobs, "cpu_seconds")
        for place in np.flatnonzero(rows["quiet_points"]):
            job, time = int(rows["job"][place]), float(rows["time"][place])
            count = before.get(job, _CpuCount(seconds[place], time))
            if seconds[place] - count.seconds > max(1, NO_USE * (time - count.since)):
                is_in_time = rows["quiet_seconds"][place] <= timing.stalled_after
                count = _CpuCount(seconds[place], time, True, count.has_risen or is_in_time)
            self._counted[job] = count
            works[place] = count.shows_work and time - count.since < timing.stalled_after * 2 / 3
        return works


def _with_trends(
    jobs: pa.Table,
    trends: JobTrends,
    timing: CurveTiming,
    date: float,
    undecided: defaultdict[FindingKind, set[OwnerOnSchedd]],
) -> tuple[pa.Table, Rows]:
    """Keeps the jobs with a current point of their present attempt, and notes what is undecided."""
    places, is_current = trends.find(job_keys(jobs["global_job_id"].to_pylist()))
    started = floats(jobs, "last_started_at")
    rows = trends.rows[places[is_current]]
    is_recent = date - rows["time"] <= timing.good_for(rows["step"])
    is_recent &= ~(rows["started_at"] < started[is_current] - _CLOCK_SLACK)
    is_current[is_current] = is_recent
    # A job that began lately can have no finding yet, so nothing is in doubt about it.
    is_old = date - started > timing.stalled_after
    unread = _owners(jobs, is_old & ~is_current)
    jobs, rows = jobs.filter(is_current), rows[is_recent]
    for kind in set(FindingKind) - {FindingKind.RESTARTING}:
        undecided[kind] |= unread
    # After a gap in its curve, a job that was stalled has to be watched anew.
    after_gap = rows["was_quiet_before_gap"] & (rows["quiet_seconds"] < timing.stalled_after)
    undecided[FindingKind.STALLED] |= _owners(jobs, after_gap)
    return jobs, rows


def _judged(
    reader: JobReader, jobs: pa.Table, rows: Rows, timing: CurveTiming, works_unseen: verdicts.Mask
) -> Iterator[tuple[Row, JobFinding]]:
    is_old = rows["time"] - rows["started_at"] >= timing.stalled_after * 0.9
    if not (workflows := jobs["workflow_id"].filter(is_old).unique().drop_null().to_pylist()):
        return
    family, ended = families(jobs), succeeded_families(reader, workflows)
    ended = ended.take(pc.index_in(family, ended["family"].combine_chunks()))
    running = verdicts.RunningJobs(
        trends=rows,
        family=np.asarray(family.dictionary_encode().indices),
        mean_cores=floats(jobs, "cpu_efficiency") * floats(jobs, "cores"),
        mean_gpus=floats(jobs, "gpu_efficiency") * floats(jobs, "gpus"),
        succeeded=floats(ended, "jobs"),
        longest_sibling=floats(ended, "longest"),
    )
    stalled = verdicts.stalled(running, timing, floats(ended, "busiest") >= WORKING)
    found = [(place, finding) for place, finding in stalled if not works_unseen[place]]
    found += (each for test in _TESTS for each in test(running, timing))
    places = pa.array((place for place, _ in found), pa.int64())
    named = rows_of(jobs.select([*_NAMING, "owner", "schedd"]).take(places))
    yield from zip(named, (finding for _, finding in found), strict=True)


def _confirmed(
    reader: JobReader,
    found: Iterator[tuple[Row, JobFinding]],
    undecided: defaultdict[FindingKind, set[OwnerOnSchedd]],
) -> Iterator[tuple[Row, JobFinding]]:
    """Lets a job count as stalled only once its schedd has said that it does not transfer."""
    stalled: defaultdict[str, list[tuple[Row, JobFinding]]] = defaultdict(list)
    for job, finding in found:
        if finding.kind is FindingKind.STALLED:
            stalled[job["schedd"]].append((job, finding))
        else:
            yield job, finding
    for schedd in reader.snapshot.schedds:
        with suppress(SourceError, UserError):
            if own := stalled.get(schedd.name):
                excused = _transferring(reader, schedd, [job for job, _ in own])
                yield from (each for each in own if each[0]["global_job_id"] not in excused)
                del stalled[schedd.name]
    undecided[FindingKind.STALLED] |= {_whose(job) for own in stalled.values() for job, _ in own}
