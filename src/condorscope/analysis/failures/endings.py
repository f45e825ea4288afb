"""The successes and failures of jobs and of their earlier attempts, as rows of one table."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.failures.hold_causes import HoldCause, hold_cause, hold_fix
from condorscope.analysis.why.holds import USER
from condorscope.model.ads.texts import Mask
from condorscope.model.jobs.endings import exit_name, result_name, signal_name
from condorscope.model.rows import with_column
from condorscope.model.tables import Row, distinct_rows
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


# A kind of failure and its signature.
_Verdict = tuple[str | None, str | None]
# One owner, and one executable.
Work = tuple[str, str | None]


class FailureMode(NamedTuple):
    """How an attempt ended. Failures with the same `signature` look alike."""

    # None for a success. For a failure: exit, signal, post, hold or restart.
    kind: str | None = None
    signature: str | None = None
    hold: HoldCause | None = None
    # A hold on the job's side that no machine or file system can have caused.
    is_own_doing: bool = False
    can_be_a_machines_fault: bool = True
    # For a hold, what to do before a release.
    fix: str | None = None

    def shown_signature(self, is_private: bool) -> str | None:
        """The signature for a viewer. That of a hold quotes its reason, which may be private."""
        is_hidden = is_private and self.kind in ("hold", "restart")
        return f"a {self.kind}" if is_hidden else self.signature


def failure_mode(
    kind: str | None, signature: str | None, hold_reason: str | None, hold_message: str | None
) -> FailureMode:
    """Judges an ending by these columns of its row."""
    hold = hold_cause(hold_reason, hold_message) if kind == "hold" else None
    fix = hold_fix(hold_reason, hold_message, None) if hold else None
    if hold is None or hold.side != USER:
        return FailureMode(kind, signature, hold, fix=fix)
    is_own_doing = bool(hold.exceeded) or not PATH.search(hold_message or "")
    # Input that is not on the access point fails wherever the job is sent.
    fails_anywhere = is_own_doing or hold_reason == "transfer_input_error"
    return FailureMode(kind, signature, hold, is_own_doing, not fails_anywhere, fix)


def work_of(owner: str | None, command: str | None) -> Work:
    """Identifies a kind of work: one owner's runs of one executable."""
    is_run = command and command.startswith(".condor_run")
    return owner or UNKNOWN_NAME, "condor_run" if is_run else command


@lru_cache(maxsize=65536)
def mask_specifics(reason: str) -> str:
    """Replaces the URLs, paths, hosts and numbers in a reason, so that like failures match."""
    for pattern, word in _MASKS:
        reason = pattern.sub(word, reason)
    return reason[:300]


def job_failure(job: Mapping[str, Any], post: int | None) -> _Verdict | None:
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


def _attempt_failure(run: Row) -> _Verdict | None:
    """An earlier attempt's kind of failure and signature, or None if it did not fail."""
    if run["ending"] in ("removed", "stopped") or run["hold_reason"] in WANTED_HOLDS:
        return None
    if run["ending"] == "held":
        return "hold", f"held: {mask_specifics(run['reason'] or 'no reason given')}"
    if run["ending"] in ("evicted", "unknown") and run["is_short"]:
        return "restart", "restarted soon after its start"
    if run["ending"] == "killed" or run["exit_code"]:
        return (
            ("exit", exit_name(run["exit_code"]))
            if run["exit_code"]
            else ("signal", signal_name(run["exit_signal"]))
        )
    return None


def _judged(
    table: pa.Table, names: Sequence[str], judge: Callable[[Row], _Verdict | None]
) -> tuple[pa.Table, Mask]:
    """Adds `kind` and `signature`, which follow from these columns. Tells which rows count."""
    places, cases = distinct_rows(table, names)
    verdicts = list(map(judge, cases))
    for number, name in enumerate(("kind", "signature")):
        values = pa.array([verdict and verdict[number] for verdict in verdicts], pa.string())
        table = table.append_column(name, values.take(places))
    return table, np.array(list(map(bool, verdicts)), np.bool_)[places]


def failed_attempts(attempts: pa.Table) -> pa.Table:
    """Keeps the attempts that count as failures if another followed, and says how they failed."""
    seconds = pc.subtract(attempts["ended_at"], attempts["started_at"])
    attempts = attempts.append_column("seconds", seconds)
    attempts = attempts.append_column("is_short", pc.less(seconds, _RESTART_SECONDS))
    names = "ending", "hold_reason", "reason", "is_short", "exit_code", "exit_signal"
    attempts, has_failed = _judged(attempts, names, _attempt_failure)
    return attempts.filter(has_failed)


def last_endings(jobs: pa.Table, posts: Mapping[tuple[str, int], int]) -> pa.Table:
    """Returns how each job ended. `time` is null for one that its owner removed or held.

    An ending has its job's `FIELDS`, and `time`, `seconds`, `kind`, `signature`, `post_result` and
    `is_last`, which is false for an attempt that another followed.
    """
    results = pa.nulls(len(jobs), pa.int64())
    if posts:
        places, clusters = distinct_rows(jobs, ("schedd", "cluster_id"))
        known = [posts.get((row["schedd"], row["cluster_id"])) for row in clusters]
        results = pa.array(known, pa.int64()).take(places)
    columns = {
        "time": pc.coalesce(jobs["finished_at"], jobs["status_since"]),
        "seconds": jobs["last_wall_seconds"],
        "post_result": results,
        "is_last": pa.repeat(True, len(jobs)),
    }
    names = "outcome", "status", "exit_code", "exit_signal", "hold_reason", "hold_message"
    endings, counts = _judged(
        pa.table({name: jobs[name] for name in FIELDS} | columns),
        (*names, "post_result"),
        lambda job: job_failure(job, job["post_result"]),
    )
    return with_column(endings, "time", pc.if_else(counts, endings["time"], None))


def earlier_endings(attempts: pa.Table, jobs: pa.Table) -> pa.Table:
    """Makes endings of those `failed_attempts` that are of these jobs, and were not their last.

    The machine and the hold in each are the attempt's own.
    """
    places = pc.index_in(attempts["global_job_id"], jobs["global_job_id"])
    attempts, jobs = attempts.filter(places.is_valid()), jobs.take(places.drop_null())
    columns = {
        "machine": attempts["machine"],
        "hold_reason": attempts["hold_reason"],
        "hold_message": attempts["reason"],
        "time": attempts["ended_at"],
        "seconds": attempts["seconds"],
        "post_result": pa.nulls(len(jobs), pa.int64()),
        "is_last": pa.repeat(False, len(jobs)),
        "kind": attempts["kind"],
        "signature": attempts["signature"],
    }
    # The last attempt of a job that has ended or is held is that job's own ending.
    is_earlier = pc.or_(
        pc.equal(jobs["status"], "idle"),
        pc.less(attempts["started_at"].fill_null(0), jobs["last_started_at"].fill_null(0)),
    )
    return pa.table({name: jobs[name] for name in FIELDS} | columns).filter(is_earlier)


def in_order_of_time(endings: pa.Table, systems: Mapping[str, str]) -> pa.Table:
    """Sorts the endings that have a time, and adds `system`. Most text is dictionary-encoded."""
    is_hold = pc.equal(endings["kind"], "hold")
    for name in ("hold_reason", "hold_message"):
        endings = with_column(endings, name, pc.if_else(is_hold, endings[name], None))
    order, columns = pc.sort_indices(endings["time"])[: pc.count(endings["time"]).as_py()], {}
    for name in endings.column_names:
        column = endings[name].combine_chunks()
        repeats = column.type == pa.string() and name not in ("global_job_id", "job_id")
        columns[name] = (column.dictionary_encode() if repeats else column).take(order)
    machines = columns["machine"]
    known = pa.array(map(systems.get, machines.dictionary.to_pylist()), pa.string())
    return pa.table(columns | {"system": known.dictionary_encode().take(machines.indices)})
