"""What would shorten the waits most: cores, memory or GPUs."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.why.answer import Verdict
from condorscope.analysis.why.shortage import WAITS_FOR_ROOM, RoomNeeds
from condorscope.analysis.why.waiting_jobs import WaitingJobs
from condorscope.model.units.formatting import amount, plural

_NOUNS = {"cores": "cores", "memory_bytes": "memory", "gpus": "GPUs", "disk_bytes": "disk space"}


@dataclass(frozen=True)
class Shortages:
    """What the jobs lack that wait only for room, and how many jobs wait for something else."""

    summary: str
    as_of: datetime | None
    room: RoomNeeds
    # The other idle and held jobs by verdict. With `room.jobs`, they add up to all.
    other_jobs: dict[str, int]
    missing: list[SourceStatus]


def _summary(room: RoomNeeds, others: Counter[str], is_whole: bool) -> str:
    if room.shortages:
        best = room.shortages[0]
        noun, more = _NOUNS[best.resource], amount(best.needed, best.resource)
        tied = [s for s in room.shortages if s.jobs_with_room == best.jobs_with_room]
        said = (
            f"More {' or '.join(_NOUNS[each.resource] for each in tied)}. Of "
            f"{plural(room.jobs, 'job')} waiting only for room, {best.jobs_with_room:,} would fit "
            f"at once with {more} more {noun} in today's machines."
        )
        if room.lack_several > max(each.jobs for each in room.shortages):
            said = (
                f"More machines. Of {plural(room.jobs, 'job')} waiting only for room, "
                f"{room.lack_several:,} lack several resources on each machine. More {noun} alone "
                f"would make room for {best.jobs_with_room:,}."
            )
    elif room.lack_several:
        said = (
            "More machines. No single resource would make room for any of "
            f"{plural(room.jobs, 'job')} waiting only for room."
        )
    elif room.jobs:
        said = (
            f"That cannot be told from the requests of {plural(room.jobs, 'job')} waiting for room."
        )
    elif is_whole and not others[Verdict.UNKNOWN]:
        said = "None of them. No job waits only for room."
    else:
        said = "No job is known to wait only for room."
    if unknown := others[Verdict.UNKNOWN]:
        said += f" The cause is unknown for {plural(unknown, 'other job')}."
    return said if is_whole else f"{said} Some jobs or machines are missing from this."


def shortages(waiting: WaitingJobs) -> Shortages:
    """It takes only counts, owners and requests from the jobs, which anyone may see."""
    others = Counter[str]()
    for group in waiting.groups:
        # The jobs that contest free room and get some in the packing are as good as started.
        others[Verdict.WILL_START if group.cause in WAITS_FOR_ROOM else group.verdict] += group.jobs
    others -= Counter({Verdict.WILL_START: waiting.room.jobs})
    summary = _summary(waiting.room, others, not waiting.missing)
    by_size = dict(others.most_common())
    return Shortages(summary, waiting.as_of, waiting.room, by_size, waiting.missing)
