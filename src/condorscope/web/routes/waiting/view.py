"""What the page of waiting jobs needs worked out."""

from condorscope.analysis.why.pool_wide import FreeCores, WaitingGroup


def suggestions(group: WaitingGroup) -> list[str]:
    """Returns a group's suggestions, unless its jobs only have to wait their turn."""
    only_waits = group.verdict == "busy" and group.cause != "machines_down"
    return [] if only_waits else group.suggestions


def example_machines(row: FreeCores, most: int = 3) -> tuple[list[str], int]:
    """Returns a few of the machines that have these cores, and the number of the others."""
    return row.examples[:most], max(row.machines - most, 0)
