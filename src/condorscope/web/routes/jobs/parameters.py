"""The parameters that say which jobs a search or a statistic is about."""

from typing import Annotated

from fastapi import Depends, Query

from condorscope.analysis.jobs.search import FILTERS
from condorscope.analysis.jobs.selecting import JobFilter
from condorscope.web.context import Since, Until, Values


def _job_filter(
    status: Values,
    outcome: Values,
    owner: Values,
    project: Values,
    machine: Values,
    pool: Values,
    schedd: Values,
    site: Values,
    workflow: Values,
    role: Values,
    job_id: Values,
    workflow_id: Values,
    where: Values,
    constraint: Annotated[str | None, Query(description="A ClassAd constraint.")] = None,
    since: Since = None,
    until: Until = None,
) -> JobFilter:
    given = (
        *(status, outcome, owner, project, machine, pool, schedd, site),
        *(workflow, role, job_id, workflow_id),
    )
    filters = {name: [v for v in values if v] for name, values in zip(FILTERS, given, strict=True)}
    return JobFilter(constraint, filters, since, until, list(filter(None, where)))


TheJobFilter = Annotated[JobFilter, Depends(_job_filter)]
