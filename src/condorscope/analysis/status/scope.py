"""Which jobs a question about batches is about."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from condorscope.analysis.status.answer import Batch
from condorscope.analysis.workflows.keys import workflow_key
from condorscope.analysis.workflows.lookup import JobLookup
from condorscope.model.jobs.job import Job
from condorscope.model.units.times import parse_time
from condorscope.model.vocabulary import Role
from condorscope.sources.classad.expressions import equals

DEFAULT_RANGE = "24h"


@dataclass(frozen=True)
class BatchScope:
    """Some owners' workflows, one workflow, one cluster or one job."""

    # None for everyone.
    owners: tuple[str, ...] | None
    # Clusters that had ended by then are left out.
    since: float
    schedd: str | None = None
    workflow_id: str | None = None
    # With these, the jobs count as a cluster of their own, whatever workflow they are part of.
    cluster_id: int | None = None
    proc_id: int | None = None

    @classmethod
    def of_workflow(cls, job: Job, since: float) -> "BatchScope":
        """The DAG that a DAGMan job runs, or the batch, DAG or cluster that another job is in."""
        submitted = job.submitted_at.timestamp() if job.submitted_at else since
        key = workflow_key(job)
        # Only a batch can have earlier clusters.
        since = min(since, submitted) if key.startswith(("batch:", "run:")) else submitted
        return cls((job.owner,) if job.owner else None, since, job.schedd, key)

    @classmethod
    def of_id(cls, job: Job, is_one_job: bool) -> "BatchScope":
        """Just that job, or its cluster. For a DAGMan job, it is its DAG."""
        scope = cls.of_workflow(job, time.time())
        if job.role == Role.DAGMAN:
            return scope
        proc_id = job.proc_id if is_one_job else None
        return replace(scope, workflow_id=None, cluster_id=job.cluster_id, proc_id=proc_id)

    @property
    def constraint(self) -> str:
        """Matches at least these jobs, in a schedd's queue or history."""
        if self.cluster_id is not None:
            proc = "" if self.proc_id is None else f" && ProcId == {self.proc_id}"
            return f"ClusterId == {self.cluster_id}{proc}"
        owners = " || ".join(equals("Owner", owner) for owner in self.owners or ()) or "true"
        kind, _, rest = (self.workflow_id or "").partition(":")
        if kind == "dag":
            # A sub-DAG's DAGMan has a later cluster.
            return f"({owners}) && (ClusterId == {int(rest)} || DAGManJobId >= {int(rest)})"
        # A cluster can be in several batches, and its size tells what is missing only for them all.
        return f"ClusterId == {int(rest)}" if kind == "cluster" else owners

    def workflow_of(self, workflow_id: str) -> str:
        """The workflow that jobs count under, given their own."""
        return workflow_id if self.cluster_id is None else f"cluster:{self.cluster_id}"

    def chosen(self, batches: Iterable[Batch]) -> list[Batch]:
        """Keeps the workflow that was asked about and its sub-DAGs, or all if none was."""
        keys, kept = {self.workflow_id}, []
        for batch in sorted(batches, key=lambda batch: (batch.schedd, batch.cluster_id or 0)):
            if not self.workflow_id or keys & {batch.workflow_id, f"dag:{batch.parent}"}:
                keys.add(batch.workflow_id)
                kept.append(batch)
        return kept


def scope_of_question(
    lookup: JobLookup,
    owners: Sequence[str] | None,
    key: str | None,
    schedd: str | None,
    since: str | None,
    is_alone: bool,
) -> BatchScope:
    """The scope of some owners, or of the job or cluster `key`: its workflow, unless `is_alone`."""
    start = parse_time(since or DEFAULT_RANGE, time.time())
    if key is None:
        return BatchScope(None if owners is None else tuple(owners), start, schedd)
    found = lookup.job(key, schedd)
    found.require_whole()
    job = found.job
    return BatchScope.of_id(job, "." in key) if is_alone else BatchScope.of_workflow(job, start)
