"""Whether what `wait` waits for has come, can no longer come, or may still."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from condorscope.analysis.status.answer import Batch
from condorscope.model.ads.ad import is_set, number
from condorscope.model.units.formatting import plural
from condorscope.model.units.times import DAY
from condorscope.sources.classad.to_texts import bound_ad

Until = Literal["done", "running", "ended"]
_SPOOLING = 16


@dataclass(frozen=True)
class WaitResult:
    """How a wait ended."""

    # reached, failed or timeout
    outcome: str
    # In a sentence.
    reason: str
    # As last known. None for a DAG that was followed by its files, or if nothing could be read.
    batch: Batch | None = None

    @property
    def exit_status(self) -> int:
        return {"reached": 0, "failed": 1, "timeout": 3}[self.outcome]


def gave_up(name: str, obstacle: str, batch: Batch | None = None) -> WaitResult:
    sentence = obstacle[:1].upper() + obstacle[1:]
    return WaitResult("failed", f"{name} will not succeed by itself. {sentence}.", batch)


def releases_itself(values: Mapping[str, str]) -> bool:
    """Whether a job's hold is over, or will end with nobody's help: by its own periodic_release."""
    job = bound_ad(dict(values))
    if number(job, "JobStatus") != 5 or number(job, "HoldReasonCode") == _SPOOLING:
        return True
    if number(job, "HoldReasonCode") == 1:
        # HTCondor never undoes a condor_hold.
        return False
    # Many such expressions let some time pass first.
    since = int(number(job, "EnteredCurrentStatus") or 0) - DAY
    later = {n: v for n, v in values.items() if n.lower() != "enteredcurrentstatus"}
    ads = job, bound_ad(later | {"EnteredCurrentStatus": str(since)})
    return any(is_set(ad, "PeriodicRelease") for ad in ads)


def _obstacle(
    batches: Sequence[Batch], until: Until, is_passing: Callable[[str], bool]
) -> str | None:
    """Says why the first batch can no longer succeed by itself. The others are its sub-DAGs."""
    batch = batches[0]
    # With `ended`, only what keeps the other jobs from ending is a reason to stop early.
    counts_ends = until != "ended" or batch.is_over
    kinds = ("dagman", "paused", *["failed"] * counts_ends)
    if found := [str(t) for t in batch.troubles if t.kind in kinds and t.is_certain]:
        return ". ".join(found)
    for trouble in (t for each in batches for t in each.troubles if t.kind == "held"):
        if not (trouble.job_id and is_passing(trouble.job_id)):
            return str(trouble)
    if counts_ends and (batch.removed or batch.state == "removed"):
        return f"{batch.removed:,} removed" if batch.removed else "it was removed"
    return None


def result_of(
    batches: Sequence[Batch], until: Until, is_passing: Callable[[str], bool]
) -> WaitResult | None:
    """Judges a batch, followed by its sub-DAGs. It returns None while the wait goes on.

    `is_passing` tells whether the hold of the job with an id will end by itself.
    """
    batch = batches[0]
    unit = "node" if batch.is_dag else "job"
    if batch.state == "done" and not batch.failed:
        return WaitResult("reached", f"{batch.name}: {plural(batch.done, unit)} succeeded.", batch)
    if obstacle := _obstacle(batches, until, is_passing):
        return gave_up(batch.name, obstacle, batch)
    if batch.is_over:
        lost = f"{plural(batch.unknown, unit)} left the queue with no record of how they ended"
        reason = lost if batch.unknown else "how it ended is not on record"
        return WaitResult("failed", f"{batch.name} is over, but {reason}.", batch)
    is_waiting = batch.idle or batch.held or batch.pending
    if until == "running" and batch.state == "running" and (batch.is_dag or not is_waiting):
        return WaitResult("reached", f"{batch.name} is running.", batch)
    return None


def progress_in_words(batch: Batch) -> str:
    """Says how far a batch is, and what is known to hold it up."""
    words = "done", "running", "idle", "held", "pending", "failed"
    counts = ", ".join(f"{getattr(batch, word):,} {word}" for word in words if getattr(batch, word))
    troubles = "".join(f" {trouble}." for trouble in batch.troubles)
    return f"{batch.name} is {batch.state}{f' ({counts})' if counts else ''}.{troubles}"
