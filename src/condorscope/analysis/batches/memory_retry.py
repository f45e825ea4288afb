"""A low memory request with a retry: which sizes to ask for, and how a release wants that said."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from condorscope.analysis.jobs.sizing import request_line, size_in_submit_file
from condorscope.model.ads.ad import MIB

# A retry is for a few jobs, and must be worth their lost attempts.
_MOST_RETRIED, _MOST_COST = 0.2, 0.75
# A policy that holds idle jobs too would otherwise hold and release one for ever.
_MOST_HOLDS = 20
# `retry_request_memory` came with 25.2, but misread the units in a list until 25.6.
_FIRST_WITH_RETRY = (25, 6)


class MemoryNeed(NamedTuple):
    """The request that would have fitted one job, and how long the job ran."""

    size: float
    seconds: float


def reserved(sizes: Sequence[float], needs: Sequence[MemoryNeed]) -> float:
    """The byte-seconds that jobs would reserve by asking for each size in turn until one fits.

    An attempt that is too small counts as if it were stopped only at its very end.
    """
    total = 0.0
    for need in needs:
        for size in sizes:
            total += size * need.seconds
            if size >= need.size:
                break
    return total


def memory_sizes(needs: Sequence[MemoryNeed]) -> list[float]:
    """The one request that fits all jobs, after a lower one where only a few need far more."""
    jobs = Counter(need.size for need in needs)
    seconds = dict.fromkeys(jobs, 0.0)
    for need in needs:
        seconds[need.size] += need.seconds
    by_size = [MemoryNeed(*each) for each in seconds.items()]
    top = max(jobs)
    with_retry = [
        [low, top]
        for low in sorted(jobs)
        if low <= top / 2 and sum(jobs[s] for s in jobs if s > low) <= _MOST_RETRIED * len(needs)
    ]
    best = min(with_retry, key=lambda sizes: reserved(sizes, by_size), default=[top])
    return best if reserved(best, by_size) <= _MOST_COST * reserved([top], by_size) else [top]


def has_retry_command(version: str | None) -> bool:
    """Whether the release that a CondorVersion names has a sound `retry_request_memory`."""
    found = re.search(r"([0-9]{1,4})\.([0-9]{1,4})\.[0-9]", version or "")
    return found is not None and (int(found[1]), int(found[2])) >= _FIRST_WITH_RETRY


def memory_lines(sizes: Sequence[float], by_retry_command: bool) -> list[str]:
    """The submit lines that ask for the first size, and for the next after each stop."""
    first = request_line("memory_bytes", sizes[0])
    if len(sizes) == 1:
        return [first]
    if by_retry_command:
        return [first, f"retry_request_memory = {', '.join(map(size_in_submit_file, sizes[1:]))}"]
    steps = ", ".join(f"{size / MIB:.0f}" for size in sizes)
    return [
        f"request_memory = {{{steps}}}[min({{NumHolds ?: 0, {len(sizes) - 1}}})]",
        'periodic_release = regexp("memory", HoldReason, "i") && \\',
        # One hold by a schedd's policy can count as several, and must still get its retry.
        f"  (NumHolds < {len(sizes)} || NumJobStarts < {len(sizes)} && NumHolds < {_MOST_HOLDS})",
    ]
