"""The successes and failures of jobs and of their earlier attempts, as one list."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import pyarrow as pa

from condorscope.analysis.failures.hold_causes import HoldCause, hold_cause
from condorscope.analysis.why.holds import USER
from condorscope.model.jobs.endings import exit_name, result_name, signal_name
from condorscope.model.tables import row_views, rows_of
from condorscope.model.vocabulary import UNKNOWN_NAME, WANTED_HOLDS

FIELDS = (
    *("global_job_id", "job_id", "cluster_id", "schedd", "owner", "workflow", "workflow_id"),
    *("command", "machine", "site", "status", "outcome", "exit_code", "exit_signal"),
    *("hold_reason", "finished_at", "status_since", "last_wall_seconds", "last_started_at"),
    *("dag_node", "working_folder", "hold_message", "pool", "proc_id"),
    *("memory_requested_bytes", "memory_used_bytes", "memory_bytes"),
    *("disk_requested_bytes", "disk_used_bytes"),
)
_RESTART_SECONDS = 120
PATH = re.compile(r"(?:[A-Za-z]:\\|\\\\|(?<![\w/:])/)[^\s'\"(),:;]+")
_MASKS = (
    (re.compile(r"\w+://\S+"), "URL"),
    (PATH, "PATH"),
    (re.compile(r"\S+@[\w.@-]+|<[^>]*>|\b[a-z][\w-]*(\.[a-z][\w-]*){2,}"), "HOST"),
    (re.compile(r"(?<!errno )(?<!errno=)\b[0-9a-f-]*[0-9][\w.-]*"), "N"),
)


@dataclass(slots=True)
class Ending:
    """How one attempt of a job ended. Failures with the same `signature` look alike."""

    job: Mapping[str, Any]
    time: float
    machine: str | None
    seconds: float | None
    # None for a success. For a failure: exit, signal, post, hold or restart.
    kind: str | None
    signature: str | None
    # False for an attempt that another followed.
    is_last: bool = True
    system: str | None = None
    post_result: int | None = None
    # Of the hold that ended this attempt, which need not be the job's last hold.
    hold_reason: str | None = None
    hold_message: str | None = None
    incident: int | None = None
    # It failed because its machine was a black hole at that time.
    on_black_hole: bool = False
    # The viewer may not see the job's reasons.
    is_private: bool = False
    owner: str = field(init=False)
    work: tuple[str, str | None] = field(init=False)

    def __post_init__(self) -> None:
        self.work = _work(self.job["owner"], self.job["command"])
        self.owner = self.work[0]
        if self.kind == "hold" and self.is_last:
            self.hold_reason, self.hold_message = self.job["hold_reason"], self.job["hold_message"]

    @property
    def shown_signature(self) -> str | None:
        """The signature for the viewer. That of a hold quotes its reason, which may be private."""
        is_hidden = self.is_private and self.kind in ("hold", "restart")
        return f"a {self.kind}" if is_hidden else self.signature

    @property
    def started(self) -> float:
        return self.time - (self.seconds or 0)

    @property
    def submission(self) -> tuple[object, ...]:
        """Identifies the same work within one DAG, batch or cluster."""
        return self.job["schedd"], self.job["workflow_id"], self.work

    @property
    def hold(self) -> HoldCause | None:
        return hold_cause(self.hold_reason, self.hold_message) if self.kind == "hold" else None

    @property
    def is_own_doing(self) -> bool:
        """Whether it is a hold on the job's side that no machine or file system can have caused."""
        hold = self.hold
        if hold is None or hold.side != USER:
            return False
        return bool(hold.exceeded) or not PATH.search(self.hold_message or "")


@lru_cache(maxsize=4096)
def _work(owner: str | None, command: str | None) -> tuple[str, str | None]:
    """Identifies a kind of work: one owner's runs of one executable."""
    is_run = command and command.startswith(".condor_run")
    return owner or UNKNOWN_NAME, "condor_run" if is_run else command


@lru_cache(maxsize=65536)
def mask_specifics(reason: str) -> str:
    """Replaces the URLs, paths, hosts and numbers in a reason, so that like failures match."""
    for pattern, word in _MASKS:
        reason = pattern.sub(word, reason)
    return reason[:300]


def job_failure(job: Mapping[str, Any], post: int | None) -> tuple[str | None, str | None] | None:
    """A job's kind of failure and signature: both None for a success. None if it is neither."""
    if post is not None:
        return ("post", f"POST script: {result_name(post)}") if post else (None, None)
    if job["outcome"] == "succeeded":
        return None, None
    if job["outcome"] == "failed":
        return "exit", exit_name(job["exit_code"])
    if job["outcome"] == "killed":
        return "signal", signal_name(job["exit_signal"])
    if job["status"] in ("held", "removed") and job["hold_reason"] not in (None, *WANTED_HOLDS):
        return "hold", f"held: {mask_specifics(job['hold_message'] or job['hold_reason'])}"
    return None


def _attempt_failure(run: Mapping[str, Any], seconds: float | None) -> tuple[str, str] | None:
    """An earlier attempt's kind of failure and signature, or None if it did not fail."""
    if run["ending"] in ("removed", "stopped") or run["hold_reason"] in WANTED_HOLDS:
        return None
    if run["ending"] == "held":
        return "hold", f"held: {mask_specifics(run['reason'] or 'no reason given')}"
    if (
        run["ending"] in ("evicted", "unknown")
        and seconds is not None
        and seconds < _RESTART_SECONDS
    ):
        return "restart", "restarted soon after its start"
    if run["ending"] == "killed" or run["exit_code"]:
        return (
            ("exit", exit_name(run["exit_code"]))
            if run["exit_code"]
            else ("signal", signal_name(run["exit_signal"]))
        )
    return None


def list_endings(
    jobs: pa.Table,
    attempts: pa.Table,
    posts: Mapping[tuple[str, int], int],
    systems: Mapping[str, str],
) -> list[Ending]:
    """Lists endings in order of time, without jobs that their owners removed or held."""
    found, by_key = [], {}
    job: Mapping[str, Any] | None
    for job in row_views(jobs):
        by_key[job["global_job_id"]] = job
        post, when = (
            posts.get((job["schedd"], job["cluster_id"])),
            job["finished_at"] or job["status_since"],
        )
        if when and (verdict := job_failure(job, post)):
            found.append(
                Ending(
                    job, when, job["machine"], job["last_wall_seconds"], *verdict, post_result=post
                )
            )
    for run in rows_of(attempts):
        job = by_key.get(run["global_job_id"])
        # The last attempt of a job that has ended or is held is that job's own ending.
        is_last_attempt = (
            job
            and job["status"] != "idle"
            and (run["started_at"] or 0) >= (job["last_started_at"] or 0)
        )
        seconds = run["ended_at"] - run["started_at"] if run["started_at"] else None
        if job and not is_last_attempt and (failure := _attempt_failure(run, seconds)):
            ending = Ending(job, run["ended_at"], run["machine"], seconds, *failure, is_last=False)
            if ending.kind == "hold":
                ending.hold_reason, ending.hold_message = run["hold_reason"], run["reason"]
            found.append(ending)
    for ending in found:
        ending.system = systems.get(ending.machine or "")
    return sorted(found, key=lambda ending: ending.time)
