"""Finds the attempts that were stopped at a limit, and so needed more than they show."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from condorscope.model.tables import Row
from condorscope.model.vocabulary import WANTED_HOLDS

# The code, subcode and text of a job's present hold, its last hold, and its last eviction.
_REASONS = ("HoldReason", "LastHoldReason", "VacateReason")
STOP_ATTRIBUTES = (
    *(name + part for name in _REASONS for part in ("", "Code", "SubCode")),
    "RetryRequestMemoryIndex",
)
_USER_REQUEST, _OUT_OF_MEMORY, _SIGKILL = 1, 102, 9
# The holds by a startd and by a starter.
_ON_THE_MACHINE = (21, 34)
_OVER = re.compile(r"exceed|\bover\b|more than|too (much|high|large)|limit|out of", re.IGNORECASE)


def exceeded_resource(message: str | None) -> str | None:
    """`memory` or `disk`, if the text of a hold says that a job used too much of that.

    Pools enforce limits by policies of their own, with any hold code, so the text decides.
    """
    said = (message or "").lower()
    if not _OVER.search(said) or "errno" in said or "quota" in said:
        return None
    return next((name for name in ("memory", "disk") if name in said), None)


def limit_of(job: Row, resource: str) -> float:
    """The bytes of memory or disk that a job's last attempt asked for, or 0 if that is unknown."""
    if resource == "disk":
        return job["disk_requested_bytes"] or 0.0
    asked: float = job["memory_requested_bytes"] or 0.0
    slot: float = job["memory_bytes"] or 0.0
    # A request above the slot's size has grown since, as an expression for the next attempt does.
    return asked if 0 < asked <= slot else slot or asked


def ended_at_limit(job: Row) -> str | None:
    """`memory` or `disk`, if a job's last attempt was ended for using too much of that."""
    if job["hold_reason"] not in (None, *WANTED_HOLDS):
        return exceeded_resource(job["hold_message"])
    if job["outcome"] == "removed":
        return exceeded_resource(job["reason"])
    # The kernel's killer leaves no word, but only SIGKILL near the limit.
    was_killed = job["exit_signal"] == _SIGKILL or job["exit_code"] == 128 + _SIGKILL
    is_near = (job["memory_used_bytes"] or 0) >= 0.9 * limit_of(job, "memory") > 0
    return "memory" if was_killed and is_near else None


@dataclass(frozen=True)
class MemoryStop:
    """How a job was stopped for its memory in some attempt."""

    # Whether `retry_request_memory` answers such a stop. It does not answer a schedd's policy.
    by_the_machine: bool


def memory_stop(ad: Mapping[str, Any]) -> MemoryStop | None:
    """Reads from a job's `STOP_ATTRIBUTES` whether it was ever stopped for its memory."""
    for name in _REASONS:
        code, subcode = ad[name + "Code"], ad[name + "SubCode"]
        if code in _ON_THE_MACHINE and subcode == _OUT_OF_MEMORY:
            return MemoryStop(by_the_machine=True)
        if code != _USER_REQUEST and exceeded_resource(str(ad[name])) == "memory":
            return MemoryStop(by_the_machine=False)
    return MemoryStop(by_the_machine=True) if ad["RetryRequestMemoryIndex"] else None
