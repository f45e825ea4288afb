"""The words that the page and the command share for a batch's figures."""

from condorscope.analysis.batches.requests import RequestChange
from condorscope.model.units import formatting

_GIB = 1 << 30
RESCUE_ADVICE = (
    "If it has not been run again yet, mend the cause and submit the DAG file again. "
    "With its rescue file, DAGMan runs only the nodes that are not done."
)


def measure_title(resource: str) -> str:
    return "Run time" if resource == "run_seconds" else formatting.resource(resource)


def measure(value: float | None, resource: str) -> str:
    """Writes an amount of memory, disk, cores or run time."""
    if resource == "run_seconds":
        return formatting.DASH if value is None else formatting.span(value)
    return formatting.amount(value, resource)


def saving(change: RequestChange) -> str:
    """Says why a change is suggested, and what it would have saved."""
    if change.saved_hours is None:
        return change.reason
    amount = (
        f"{formatting.hours(change.saved_hours)} core-hours"
        if change.resource == "cores"
        else f"{formatting.hours(change.saved_hours / _GIB)} GiB-hours"
    )
    share = formatting.percent(change.saved_share)
    return f"{change.reason} For the successful jobs, that reserves {share} less ({amount})."
