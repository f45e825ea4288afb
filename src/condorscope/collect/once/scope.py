"""How much of the pools each kind of question needs, so that no more than that is read."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from typing import TYPE_CHECKING, Literal

from condorscope.model.units.periods import time_zone
from condorscope.model.units.times import DAY, parse_range

if TYPE_CHECKING:
    from condorscope.collect.local_evaluation import LocalEvaluation
    from condorscope.sources.classad.constraints import Expression

# Most of a large queue has never started, and so has used nothing and failed in nothing.
_STARTED_OR_HELD = (
    "JobStatus != 1 || JobUniverse == 7 || NumShadowStarts > 0 || NumJobStarts > 0 "
    "|| RemoteWallClockTime > 0"
)


@dataclass(frozen=True)
class ReadScope:
    """The jobs that one question is about. Constraints are in the syntax that a schedd reads."""

    # Jobs that ended earlier are not needed. None is as far back as the histories reach.
    since: float | None = None
    queued: str = "true"
    # None if no history is needed.
    finished: str | None = "true"
    # Which records of the epoch history are needed, if any are.
    attempts: Literal["in range", "of restarted jobs"] | None = None
    # If set, only so many of the jobs that ended last are needed, so no count of them is a total.
    newest: int | None = None
    # What is evaluated in the queued jobs' ads once they are here.
    local: "LocalEvaluation | None" = None

    def of_newest(self, jobs: int | None) -> "ReadScope":
        """Narrows it to the jobs that ended last, if the schedd alone can tell which those are."""
        return self if self.local and self.local.constraint else replace(self, newest=jobs)


def search_scope(
    constraint: str | None,
    since: str | None,
    until: str | None,
    values: Sequence["Expression"] = (),
    zone: tzinfo = UTC,
) -> ReadScope:
    """The scope of a search of jobs. Raises UsageError for a bad constraint or range."""
    from condorscope.collect.local_evaluation import LocalEvaluation
    from condorscope.sources.classad.constraints import parse_constraint

    now, parsed = time.time(), None
    start, end = parse_range(since, until, now, zone)
    if constraint and constraint.strip():
        parsed = parse_constraint(constraint, with_environment=True)
    wanted, local = parsed.for_daemons if parsed else "true", LocalEvaluation.of(parsed, values)
    return ReadScope(start, "false" if (end or now) < now else wanted, wanted, local=local)


def failures_scope(since: str | None, until: str | None) -> ReadScope:
    """The scope of a report on failures, which by default has the day before the range's end."""
    now = time.time()
    start, end = parse_range(since, until, now)
    start = min(end or now, now) - DAY if start is None else start
    return ReadScope(start, _STARTED_OR_HELD, attempts="in range")


def usage_scope(since: str | None, until: str | None, zone: str) -> ReadScope:
    """The scope of a report on usage, whose dates are in that time zone."""
    start, _ = parse_range(since, until, time.time(), time_zone(zone))
    return ReadScope(start, _STARTED_OR_HELD, attempts="of restarted jobs")


def waste_scope(since: str | None, until: str | None) -> ReadScope:
    """The scope of a report on waste, which by default has the last day."""
    start, end = parse_range(since or (None if until else "24h"), until, time.time())
    return ReadScope(start, "false" if end else "JobStatus == 2")


def workflows_scope(since: str | None, until: str | None) -> ReadScope:
    """The scope of a list of workflows. Those of the range may have begun at any time."""
    parse_range(since, until, time.time())
    return ReadScope()
