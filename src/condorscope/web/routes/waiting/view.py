"""What the page of waiting jobs needs worked out."""

from collections import Counter
from collections.abc import Iterable

from condorscope.analysis.why.answer import WAITS_ITS_TURN, Verdict
from condorscope.analysis.why.pool_wide import FreeCores, WaitingGroup


def suggestions(group: WaitingGroup) -> list[str]:
    """Returns a group's suggestions, unless its jobs only have to wait their turn."""
    only_waits = group.verdict == "busy" and group.cause != "machines_down"
    lines = (_without_repeat(line, group.summary) for line in group.suggestions)
    return [] if only_waits else list(filter(None, lines))


def _without_repeat(suggestion: str, summary: str) -> str:
    """Drops a suggestion's first sentence if the summary above it has just said that."""
    first, _, rest = suggestion.partition(". ")
    return rest if first.rstrip(".").lower() in summary.lower() else suggestion


def example_machines(row: FreeCores, most: int = 3) -> tuple[list[str], int]:
    """Returns a few of the machines that have these cores, and the number of the others."""
    return row.examples[:most], max(row.machines - most, 0)


def jobs_by_outlook(groups: Iterable[WaitingGroup]) -> Counter[str]:
    """Counts the jobs that wait their `turn`, are `held`, are `blocked`, or are `unknown`."""
    counts = Counter[str]()
    for group in groups:
        if group.verdict in (Verdict.HELD, Verdict.UNKNOWN):
            counts[group.verdict] += group.jobs
        else:
            is_in_line = group.verdict in WAITS_ITS_TURN and group.cause != "machines_down"
            counts["turn" if is_in_line else "blocked"] += group.jobs
    return counts
