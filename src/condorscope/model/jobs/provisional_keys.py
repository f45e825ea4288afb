"""Jobs that have no GlobalJobId, as in an event log: their keys, and which ad is theirs."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

# A submit event is written a moment after the job's QDate.
_SUBMIT_SECONDS = 60
_FINISH_SECONDS = 5
_PREFIX, _NO_YEAR = "provisional#", "#--"
Row = Mapping[str, Any]


def provisional_key(job_id: str, moment: float | None, year_is_known: bool = True) -> str:
    """Makes the key of a job that has no GlobalJobId, from its id and a time.

    A guessed year stays out of the key, since the next import may guess another.
    """
    if moment is None:
        return f"{_PREFIX}{job_id}#"
    if year_is_known:
        return f"{_PREFIX}{job_id}#{moment:.0f}"
    return f"{_PREFIX}{job_id}{_NO_YEAR}{_local(moment):%m-%dT%H:%M:%S}"


def _local(moment: float) -> datetime:
    return datetime.fromtimestamp(moment)  # noqa: DTZ006 - event logs are in local time


def _later_by(logged: Row, other: Row, field: str) -> float | None:
    if logged[field] is None or other[field] is None:
        return None
    if not any(_NO_YEAR in row["global_job_id"] for row in (logged, other)):
        return float(logged[field] - other[field])
    # A leap year has every date.
    first, second = (_local(row[field]).replace(year=2000) for row in (logged, other))
    return (first - second).total_seconds()


def distance(logged: Row, other: Row) -> float | None:
    """Returns how many seconds apart two rows with one job id are in their times.

    It is None if they are different jobs, as when two schedds gave out the same id.
    """
    for field in ("exit_code", "exit_signal", "owner"):
        if None not in (logged[field], other[field]) and logged[field] != other[field]:
            return None
    submitted = _later_by(logged, other, "submitted_at")
    finished = _later_by(logged, other, "finished_at")
    if logged["provisional"] and other["provisional"] and submitted is not None:
        return 0.0 if submitted == 0 else None
    if submitted is not None and abs(submitted) <= _SUBMIT_SECONDS:
        return abs(submitted) + abs(finished or 0)
    # A log may lack the submit event, and late materialization writes it long after QDate.
    if finished is not None and abs(finished) <= _FINISH_SECONDS and (submitted or 0) >= 0:
        return abs(finished)
    return None


# Holds a logged job's key, or that of the job which an attempt belongs to.
PROVISIONAL_KEY = "ProvisionalJobId"
