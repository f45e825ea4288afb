"""Sorts a range's failures into groups of like ones, and counts each, a part at a time."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from condorscope.analysis.failures.endings import FailureMode
from condorscope.analysis.failures.timeline import EndingTimeline, Positions, RunColumns, grouped
from condorscope.model.ads.texts import Mask
from condorscope.model.tables import Row, distinct_rows

_TALLIED = ("global_job_id", "finished_at", "is_last", "status", "outcome")


class FailuresOfPart(NamedTuple):
    """The failures in one part of a range, with some columns of their endings."""

    runs: RunColumns
    endings: pa.Table
    # By a group's id, the places of its failures among these.
    groups: dict[str, Positions]
    # Whether each is of an owner whose jobs are asked about.
    is_shown: Mask


def _group_id(timeline: EndingTimeline, failure: Row) -> str:
    """The id of a failure's group.

    An exit code means something only within its own program, so each kind of work has its own
    groups, except for holds and for failures on a black hole or in an incident.
    """
    mode = timeline.modes[failure["mode"]]
    shared_cause = timeline.machines[failure["black_hole"]] or failure["in_incident"]
    work = timeline.works[failure["work"]] if mode.kind != "hold" and not shared_cause else None
    return _digest(mode.signature, work or mode.hold, shared_cause)


@lru_cache(maxsize=4096)
def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def failures_in_parts(
    timeline: EndingTimeline, names: Sequence[str], is_shown: Callable[[str], bool]
) -> Iterator[FailuresOfPart]:
    """Yields the failures of each part that has any. The detectors must have run."""
    shown_owners, first = np.array(list(map(is_shown, timeline.owners)), np.bool_), 0
    for size in timeline.files.sizes:
        failed = first + np.flatnonzero(timeline.runs.signature[first : first + size])
        first += size
        for positions, endings in timeline.details(failed, names):
            runs = timeline.runs[positions]
            causes = {"mode": runs.mode, "work": runs.work, "in_incident": runs.in_incident}
            causes["black_hole"] = runs.machine * runs.on_black_hole
            places, cases = distinct_rows(pa.table(causes), list(causes))
            of_case, ids = distinct_rows(
                pa.table({"id": [_group_id(timeline, case) for case in cases]}), ["id"]
            )
            groups = {ids[n]["id"]: own for n, own in grouped(of_case[places]).items()}
            yield FailuresOfPart(runs, endings, groups, shown_owners[runs.owner])


@dataclass
class GroupTally:
    """What is counted of one group. Names are numbers of the `EndingTimeline`."""

    mode: FailureMode
    in_incident: bool
    black_hole: str | None
    # All work that failed this way. The other fields leave out the owners that are not shown.
    all_works: set[int] = field(default_factory=set)
    works: set[int] = field(default_factory=set)
    machines: set[int] = field(default_factory=set)
    failures: int = 0
    # Each owner's jobs. One job can fail in the same way more than once.
    owners: Counter[int] = field(default_factory=Counter)
    # The jobs that have since succeeded, or wait or run again.
    retried: int = 0
    first_at: float = math.inf
    last_at: float = -math.inf
    example: str = ""


def _is_retried(failures: pa.Table) -> Mask:
    """Tells which failures are earlier attempts of jobs that are not failed or held now."""
    places, cases = distinct_rows(failures, ("is_last", "status", "outcome"))
    verdicts = [
        not job["is_last"] and job["outcome"] in (None, "succeeded") and job["status"] != "held"
        for job in cases
    ]
    return np.array(verdicts, np.bool_)[places]


def tally_groups(
    timeline: EndingTimeline, is_shown: Callable[[str], bool]
) -> dict[str, GroupTally]:
    """Counts, by id, the groups in which an owner who passes `is_shown` has a failure."""
    tallies: dict[str, GroupTally] = {}
    # By group and job, when each counted job finished. Until then it can fail again.
    counted: dict[tuple[str, int], float] = {}
    for part in failures_in_parts(timeline, _TALLIED, is_shown):
        is_retried = _is_retried(part.endings)
        runs, finished = part.runs, part.endings["finished_at"].fill_null(math.inf).to_numpy()
        for key, places in part.groups.items():
            if key not in tallies:
                first = runs[places[:1]]
                hole = timeline.machines[first.machine[0]] if first.on_black_hole[0] else None
                mode = timeline.modes[first.mode[0]]
                tallies[key] = GroupTally(mode, bool(first.in_incident[0]), hole)
            tally, own = tallies[key], places[part.is_shown[places]]
            tally.all_works.update(runs.work[places].tolist())
            if not len(own):
                continue
            tally.works.update(runs.work[own].tolist())
            tally.machines |= set(runs.machine[own].tolist()) - {0}
            tally.failures += len(own)
            tally.first_at = min(tally.first_at, runs.time[own[0]].item())
            tally.last_at = runs.time[own[-1]].item()
            tally.example = part.endings["global_job_id"][own[-1]].as_py()
            columns = (each[own].tolist() for each in (runs.job, runs.owner, finished, is_retried))
            for job, owner, finished_at, retried in zip(*columns, strict=True):
                if (key, job) not in counted:
                    tally.owners[owner] += 1
                    tally.retried += retried
                counted[key, job] = finished_at
        until = runs.time[-1].item()
        counted = {job: at for job, at in counted.items() if at > until}
    return {key: tally for key, tally in tallies.items() if tally.failures}
