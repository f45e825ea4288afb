"""Brings a reading of a schedd up to date from the files that its jobs write."""

import math
import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from condorscope.collect.batches.reads import ClusterLog, ScheddJobs
from condorscope.model.jobs.cpu_use import CpuUse
from condorscope.model.jobs.endings import result_name
from condorscope.model.jobs.groups import GroupedJobs, JobGroup
from condorscope.model.tables import Row
from condorscope.model.vocabulary import HOLD_REASONS, UNKNOWN
from condorscope.sources.dagman.last_totals import last_totals
from condorscope.sources.files.job_states import JobStateLog, LoggedCluster

# Between a cluster's QDate and its submit event. A large submit takes minutes.
_SUBMIT_SECONDS = 900
_DAGMAN_LOG = ".dagman.log"


def _logged_groups(like: JobGroup, logged: LoggedCluster, success_code: int) -> list[JobGroup]:
    """Makes the groups of a cluster from its log. `like` is any group of that cluster."""
    firsts = {state: proc for proc, state in reversed(logged.jobs.items())}
    blank = like._replace(
        last_proc=max(logged.jobs), finished_at=None, detail=None, hold_reason=None, cpu=CpuUse()
    )
    groups = []
    for state, jobs in Counter(logged.jobs.values()).items():
        group = blank._replace(progress=state.state, jobs=jobs, first_proc=firsts[state])
        if state.state == "held":
            reason = HOLD_REASONS.get(state.code, UNKNOWN)
            group = group._replace(detail=state.hold_message, hold_reason=reason)
        elif state.state == "ended" and state.code == success_code:
            group = group._replace(progress="done")
        elif state.state == "ended":
            group = group._replace(progress="failed", detail=result_name(state.code))
        groups.append(group)
    return groups


def _in_queue(groups: Iterable[JobGroup]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for group in groups:
        counts[group.progress] += group.jobs if group.is_queued else 0
    return +counts


def _with_totals(dagman: Row, log: str) -> Row | None:
    """Puts the counts from dagman.out into a running DAGMan's row, or returns None."""
    path = log.removesuffix(".log") + ".out"
    totals = last_totals(path, dagman["last_started_at"] or math.inf)
    # Another host may have another DAG at that path.
    if not totals or dagman["dag_nodes"] not in (None, sum(totals.values())):
        return None
    counts = {f"dag_nodes_{state}": nodes for state, nodes in totals.items()}
    return dagman | counts | {"dag_nodes": sum(totals.values()), "dag_counted_at": time.time()}


class FollowedLogs:
    """The event logs of the jobs that were queued at the last reading of one schedd.

    A log counts only for a cluster whose submission it has, and on which it agrees with the schedd.
    """

    def __init__(self, follows: bool, proc_id: int | None = None) -> None:
        # Without this, only the logs of clusters that the history lacks are opened.
        self.follows = follows
        # Set if only this job of its cluster was read.
        self._proc_id = proc_id
        self._logs: dict[str, JobStateLog] = {}
        self._clusters: dict[int, list[JobGroup]] = {}
        self._distrusted: set[int] = set()
        # The workflows with queued jobs that the last `updated` had no file for.
        self.unfollowed: set[str] = set()

    def read(self) -> set[str]:
        """Reads what is new in each log, and returns the paths of those that changed."""
        return {path for path, log in self._logs.items() if log.read()}

    def start_from(self, reading: ScheddJobs) -> None:
        """Takes a new reading of the schedd, and checks the logs against it."""
        self._clusters, self._distrusted = {}, set()
        for group in reading.jobs.groups:
            if group.cluster_id in reading.logs and not group.workflow_id.startswith("dag:"):
                self._clusters.setdefault(group.cluster_id, []).append(group)
        if not self.follows:
            self._clusters = {
                cluster: groups
                for cluster, groups in self._clusters.items()
                if sum(group.jobs for group in groups) < (groups[0].cluster_size or 0)
            }
        paths = {reading.logs[cluster].path for cluster in self._clusters}
        for dagman in reading.jobs.dagmen if self.follows else ():
            if (log := reading.logs.get(dagman["cluster_id"])) and log.path.endswith(_DAGMAN_LOG):
                paths |= {log.path, log.path.removesuffix(_DAGMAN_LOG) + ".nodes.log"}
        self._logs = {path: self._logs.get(path) or JobStateLog(path) for path in paths}
        self.read()
        for cluster, groups in self._clusters.items():
            logged = self._of_cluster(reading.logs[cluster], groups)
            # A log that was written to meanwhile may rightly differ.
            is_settled = _modified(reading.logs[cluster].path) < reading.as_of - 2
            if logged is None or (is_settled and _in_queue(logged) != _in_queue(groups)):
                self._distrusted.add(cluster)

    def _logged(self, path: str, cluster_id: int, submitted: float | None) -> LoggedCluster | None:
        logged = self._logs[path].clusters.get(cluster_id) if path in self._logs else None
        if logged is None or logged.is_mixed:
            return None
        return (
            logged if abs((logged.submitted_at or 0) - (submitted or 0)) < _SUBMIT_SECONDS else None
        )

    def _of_cluster(self, log: ClusterLog, groups: Sequence[JobGroup]) -> list[JobGroup] | None:
        """A cluster's groups by its log, with the CPU use and the pending jobs of its reading."""
        like = groups[0]
        logged = self._logged(log.path, like.cluster_id or 0, like.submitted_at)
        if logged is None or len({group.workflow_id for group in groups}) > 1:
            return None
        if self._proc_id is not None:
            own = {proc: job for proc, job in logged.jobs.items() if proc == self._proc_id}
            return (
                _logged_groups(like, replace(logged, jobs=own), log.success_code) if own else None
            )
        pending = [group for group in groups if group.progress == "pending"]
        made = pending[0].first_proc if pending else like.cluster_size or math.inf
        if len(logged.jobs) < made:
            return None
        return [
            *_logged_groups(like, logged, log.success_code),
            *(g._replace(jobs=max(0, g.jobs + g.first_proc - len(logged.jobs))) for g in pending),
            *(group._replace(jobs=0) for group in groups if group.cpu.measured),
        ]

    def _of_nodes(self, dagman: Row, log: str) -> list[JobGroup] | None:
        """The groups of a running DAG's queued nodes, by its nodes log."""
        nodes = self._logs.get(log.removesuffix(_DAGMAN_LOG) + ".nodes.log")
        if nodes is None or not nodes.clusters:
            return None
        key = f"dag:{dagman['cluster_id']}"
        node = JobGroup(dagman["schedd"], dagman["owner"], key, dagman["workflow"], None, "idle", 0)
        return [
            group
            for cluster, logged in nodes.clusters.items()
            if logged.has_queued
            for group in _logged_groups(node._replace(cluster_id=cluster), logged, 0)
            if group.is_queued
        ]

    def _has_changed_status(self, dagman: Row, log: str) -> bool:
        own = self._logged(log, dagman["cluster_id"], dagman["submitted_at"])
        return own is None or own.jobs[0].state != dagman["status"]

    def updated(self, reading: ScheddJobs) -> GroupedJobs:
        """The jobs of the last reading, as their files have them now where those can be trusted."""
        logged = {
            cluster: groups
            for cluster, read in self._clusters.items()
            if cluster not in self._distrusted
            if (groups := self._of_cluster(reading.logs[cluster], read)) is not None
        }
        groups = [group for group in reading.jobs.groups if group.cluster_id not in logged]
        dagmen, counted, followed = [], set(), {}
        for dagman in reading.jobs.dagmen:
            log, key = reading.logs.get(dagman["cluster_id"]), f"dag:{dagman['cluster_id']}"
            is_running = log and dagman["status"] == "running" and not dagman["outcome"]
            newer = _with_totals(dagman, log.path) if log and is_running else None
            dagmen.append(newer or dagman)
            if log and newer:
                counted.add(key)
                nodes = self._of_nodes(dagman, log.path)
                if nodes is not None and not self._has_changed_status(dagman, log.path):
                    followed[key] = nodes
        running = {f"dag:{job['cluster_id']}" for job in dagmen if not job["outcome"]}
        queued = {
            g.workflow_id for g in groups if g.jobs and (g.is_queued or g.progress == "pending")
        }
        self.unfollowed = (running | queued) - followed.keys()
        groups = [
            g._replace(jobs=0) if g.is_queued and g.workflow_id in followed else g for g in groups
        ]
        groups += chain(*logged.values(), *followed.values())
        ended = [job for job in reading.jobs.ended_nodes if job["workflow_id"] not in counted]
        return GroupedJobs(groups, dagmen, ended, has_pending=True)


def _modified(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except (OSError, ValueError):
        return 0
