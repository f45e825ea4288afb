"""Finds the one workflow that a user wants to be told of."""

import time

from condorscope.analysis.status.scope import scope_of_question
from condorscope.analysis.status.served import served_batches
from condorscope.analysis.workflows.lookup import JobLookup
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import Forbidden, Unavailable, UsageError
from condorscope.problems.users.news import end_of
from condorscope.problems.users.subscriptions import WatchedWorkflow

# A short job may end before its user has typed the command. That is still told.
_LATELY_SECONDS = 1800


def workflow_to_watch(
    reader: JobReader, lookup: JobLookup, viewer: Viewer, job: str, schedd: str | None
) -> tuple[str, WatchedWorkflow]:
    """The owner and the workflow of a job or a cluster, if the viewer may see that workflow."""
    scope = scope_of_question(lookup, None, job, schedd, None, is_alone=False)
    found = served_batches(reader, viewer, scope, explains=False)
    if found.unread_schedds:
        raise Unavailable(
            f"The queue of {found.unread_schedds[0]} cannot be read. Try again later."
        )
    batch = next((each for each in found.batches if each.workflow_id == scope.workflow_id), None)
    if batch is None or batch.owner is None:
        raise Forbidden(f"The workflow of {job} is not yours, or is not shared with your login.")
    if batch.is_over and end_of(batch) < time.time() - _LATELY_SECONDS:
        raise UsageError(
            f"{batch.name} is over already. `condorscope status {job}` says how it went."
        )
    return batch.owner, WatchedWorkflow(batch.schedd, batch.workflow_id, batch.name)
