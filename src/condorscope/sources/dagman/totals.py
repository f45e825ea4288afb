"""Compares our count of a run's nodes with DAGMan's own. Where they differ, DAGMan is right."""

from collections import Counter

from condorscope.model.workflow import QUEUED, WorkflowRun, node_counts
from condorscope.sources.dagman.attempts import NodeAttempts
from condorscope.sources.dagman.run_section import NodeTotals, RunSection


def _as_counts(totals: NodeTotals, ours: Counter[str], is_over: bool) -> Counter[str]:
    """Converts DAGMan's table to counts by status. Our own counts divide up its "queued"."""
    counts = Counter(totals._asdict())
    queued = counts.pop("queued")
    if is_over:
        # As in DAGMan's node status file, what was under way at the end has failed.
        counts["failed"] += queued + counts.pop("pre") + counts.pop("post")
        return +counts
    for status in QUEUED:
        counts[status] = queued if status == QUEUED[-1] else min(queued, ours[status])
        queued -= counts[status]
    return +counts


def check_totals(run: WorkflowRun, section: RunSection, logged: NodeAttempts) -> None:
    """Gives the run DAGMan's counts, and a note, unless ours follow from its last table."""
    if not section.totals:
        return
    ours = node_counts(run)
    theirs = _as_counts(section.totals, ours, section.has_ended)
    # A DAGMan that dies of an error prints no last table.
    if section.has_ended and section.events_in_totals == section.events_read:
        has_no_futile_column = not section.counts_futile
        agrees = theirs == (
            ours - Counter(futile=ours["futile"]) + Counter(waiting=ours["futile"])
            if has_no_futile_column
            else ours
        )
    else:
        # The logs run ahead of the table, and each event since may have settled one more node.
        ahead = max(0, logged.settling_events - section.events_in_totals)
        ahead += section.unlogged_failures_since_totals
        gains = [ours["done"] - theirs["done"]]
        gains += [] if section.has_ended else [ours["failed"] - theirs["failed"]]
        agrees = ours.total() == theirs.total() and min(gains) >= 0 and sum(gains) <= ahead
    if not agrees:
        run.counts = dict(theirs)
        run.notes.append(
            f"These totals are DAGMan's own. The files give {ours['done']:,} done and "
            f"{ours['failed']:,} failed of {ours.total():,} nodes, so single nodes may be shown "
            "wrongly. The DAG file may have changed since the run began."
        )
