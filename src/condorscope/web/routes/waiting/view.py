"""What the page of waiting jobs needs worked out."""

from condorscope.analysis.why.pool_wide import FreeCores, WaitingGroup


def suggestion(group: WaitingGroup) -> str | None:
    """Returns a group's first suggestion, unless its jobs only have to wait their turn."""
    only_waits = group.verdict in ("busy", "will_start")
    return None if only_waits else next(iter(group.suggestions), None)


def example_machines(row: FreeCores, most: int = 3) -> tuple[list[str], int]:
    """Returns a few of the machines that have these cores, and the number of the others."""
    return row.examples[:most], max(row.machines - most, 0)
