"""Adds to a workflow's page what `status` says of its idle jobs."""

from dataclasses import replace

from condorscope.analysis.status.batches import capped
from condorscope.analysis.status.idle_causes import idle_causes
from condorscope.analysis.status.scope import BatchScope
from condorscope.analysis.status.troubles import troubles_of
from condorscope.analysis.workflows.detail import WorkflowDetail
from condorscope.analysis.workflows.keys import split_key
from condorscope.analysis.workflows.reading import WorkflowReader
from condorscope.collect.job_reader import JobReader
from condorscope.collect.on_demand import WatchedPools
from condorscope.model.jobs.groups import JobGroup
from condorscope.model.vocabulary import Role

_FIELDS = ("job_id", "owner", "cluster_id", "proc_id", "submitted_at", "role", "status", "workflow")


def with_idle_troubles(
    detail: WorkflowDetail, opened: WorkflowReader, reader: JobReader
) -> WorkflowDetail:
    """Finds the idle jobs that wait for more than their turn, unless the pool is large."""
    # There, judging them would cost more than all the rest of the page.
    if reader.snapshot.is_large or detail.batch.refusal:
        return detail
    jobs = opened.jobs(_FIELDS)
    idle = {j["job_id"]: j for j in jobs if j["status"] == "idle" and j["role"] != Role.DAGMAN}
    if not idle:
        return detail
    schedd, key = detail.schedd, split_key(detail.id)[0]
    name = next(iter(idle.values()))["workflow"]
    scope = BatchScope((detail.owner,) if detail.owner else None, 0, schedd, key)
    group = JobGroup(schedd, detail.owner, key, name, None, "idle", len(idle))
    source = WatchedPools(reader.snapshot, reader.daemons)
    causes = idle_causes(source, schedd, scope.constraint, [group])
    own = capped((cause for cause in causes if cause.job_id in idle), len(idle))
    return replace(detail, idle_troubles=[t for t in troubles_of([], own) if t.is_wrong])
