"""A user's batches and DAGs as JSON, for `condorscope status` and `condorscope wait`."""

import time
from typing import Annotated

from fastapi import Query

from condorscope.analysis.status.answer import BatchList
from condorscope.analysis.status.findings import with_findings
from condorscope.analysis.status.scope import scope_of_question
from condorscope.analysis.status.served import served_batches
from condorscope.auth import policy
from condorscope.web.context import (
    Since,
    TheCurves,
    TheJobs,
    TheViewer,
    TheWorkflowForecasts,
    TheWorkflows,
)
from condorscope.web.routing import router

routes = router()
JobId = Annotated[str | None, Query(pattern=r"^[0-9]{1,12}(\.[0-9]{1,12})?$")]


@routes.get("/api/v1/batches", summary="Batches and DAGs with their counts, and what is wrong")
def batches(
    jobs: TheJobs,
    curves: TheCurves,
    sources: TheWorkflows,
    forecasts: TheWorkflowForecasts,
    viewer: TheViewer,
    owner: str | None = None,
    me: Annotated[str | None, Query(description="The owner, for a caller with no sign-in.")] = None,
    job: JobId = None,
    alone: Annotated[bool, Query(description="Just that job or cluster, not its batch.")] = False,
    schedd: str | None = None,
    since: Since = None,
    causes: Annotated[bool, Query(description="Also say why jobs wait, and when.")] = True,
) -> BatchList:
    owners = [owner] if owner else policy.own_names(viewer, me) if me else None
    scope = scope_of_question(sources.jobs, owners, job, schedd, since, alone)
    found = served_batches(jobs, viewer, scope, causes)
    if not causes or alone:
        return found
    found = with_findings(found, curves.verdicts, time.time()) if curves.verdicts else found
    return forecasts.added_to_batches(found)
