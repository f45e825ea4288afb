"""The one word for how a workflow stands, which says more than its `status`."""

from collections import Counter
from collections.abc import Iterable, Mapping


def state_of(status: str, counts: Mapping[str, int], blocked: int = 0) -> str:
    """Tells `stuck` and `queued` from `running`. Any other status is its own state.

    `counts` has the nodes or jobs in each status. `blocked` of the idle ones match no machine.
    """
    if status not in ("running", "halted", "held"):
        return status
    is_at_work = any(counts.get(word) for word in ("running", "pre", "post"))
    idle, held = counts.get("idle", 0), counts.get("held", 0)
    can_start = idle > blocked or (status == "running" and not idle and not held)
    if status == "held" or not (is_at_work or can_start):
        return "stuck"
    has_started = is_at_work or any(counts.get(word) for word in ("done", "failed"))
    return status if has_started or status == "halted" else "queued"


def with_subdags(counts: Mapping[str, int], states: Iterable[str]) -> Counter[str]:
    """Recounts the running nodes that are sub-DAGs in these states, since those may only wait."""
    inner, recounted = Counter(states), Counter(counts)
    recounted["running"] -= inner["stuck"] + inner["queued"]
    recounted.update(held=inner["stuck"], idle=inner["queued"])
    return +recounted
