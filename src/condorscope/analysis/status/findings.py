"""Adds to each batch what the curves of its jobs show."""

from collections import defaultdict
from dataclasses import replace

from condorscope.analysis.curves.findings import (
    IN_BRIEF,
    FindingKind,
    FlaggedJob,
    JobVerdicts,
    roughly,
)
from condorscope.analysis.status.answer import Batch, BatchList, Trouble


def _trouble(kind: FindingKind, jobs: list[FlaggedJob], most: int, date: float) -> Trouble:
    times = {job: job.finding.time.timestamp() for job in jobs if job.finding.time}
    first, text = min(times, key=times.__getitem__, default=jobs[0]), IN_BRIEF[kind]
    if kind is FindingKind.MEMORY_GROWING:
        which = "the first reaches" if len(jobs) > 1 else "it reaches"
        text += f", which {which} in about {roughly(times[first] - date)}"
    return Trouble(first.status, min(len(jobs), most), text, first.job_id, finding=kind)


def with_findings(found: BatchList, verdicts: JobVerdicts, date: float) -> BatchList:
    by_batch: defaultdict[object, dict[tuple[FindingKind, str], list[FlaggedJob]]]
    by_batch = defaultdict(dict)
    for owner, schedd in {(batch.owner, batch.schedd) for batch in found.batches}:
        for job in verdicts.of_owner(owner, schedd):
            own = by_batch[owner, schedd, job.workflow_id]
            own.setdefault((job.finding.kind, job.status), []).append(job)

    def completed(batch: Batch) -> Batch:
        # The verdicts may be older than the counts.
        troubles = [
            _trouble(kind, jobs, getattr(batch, status), date)
            for (kind, status), jobs in by_batch[
                batch.owner, batch.schedd, batch.workflow_id
            ].items()
            if getattr(batch, status)
        ]
        return replace(batch, troubles=[*batch.troubles, *troubles])

    return replace(found, batches=list(map(completed, found.batches)))
