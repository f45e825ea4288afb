"""The search, one job and one user, as pages and as JSON."""

import time
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Annotated, Literal

from fastapi import Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse, StreamingResponse

from condorscope.analysis.curves.job_curve import CurveInputs, job_activity
from condorscope.analysis.forecasts.jobs import job_forecasts
from condorscope.analysis.forecasts.outlook import Outlook
from condorscope.analysis.jobs.finding import find_job, global_job_ids
from condorscope.analysis.jobs.found import JOB_ID, FoundJob
from condorscope.analysis.jobs.search import (
    JobSearch,
    SearchResult,
    export_jobs,
    search_jobs,
)
from condorscope.analysis.jobs.story import JobStory, job_story
from condorscope.analysis.jobs.user_summary import DEFAULT_RANGE, UserSummary, user_summary
from condorscope.analysis.terms import listed_terms
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import LimitExceeded, Unavailable, about_field
from condorscope.outputs import job_exports
from condorscope.outputs.job_columns import COLUMNS, chosen_columns
from condorscope.web import links
from condorscope.web.context import (
    IsSearchRefused,
    Since,
    TheCurves,
    TheExplainer,
    TheJobs,
    TheOutlook,
    TheSettings,
    TheStore,
    TheViewer,
    Until,
    Values,
)
from condorscope.web.downloads import Download
from condorscope.web.rendering import page
from condorscope.web.routes.jobs.parameters import TheJobFilter
from condorscope.web.routing import as_file, router

routes = router()
JOBS_PER_PAGE, DEEPEST_OFFSET = 50, 100_000
_WRITERS = {
    "csv": job_exports.as_csv,
    "parquet": job_exports.as_parquet,
    "arrow": job_exports.as_arrow,
}
_MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
}


def _search(
    jobs: TheJobFilter,
    columns: Values,
    sort: Annotated[
        str, Query(description="One such; after a minus, descending.")
    ] = "-finished_at",
) -> JobSearch:
    return JobSearch(**vars(jobs), sort=sort, columns=columns)


Search = Annotated[JobSearch, Depends(_search)]


@routes.get("/api/v1/jobs", summary="Search queued and finished jobs")
def jobs(
    reader: TheJobs,
    settings: TheSettings,
    viewer: TheViewer,
    search: Search,
    limit: Annotated[int, Query(ge=0, le=10_000)] = JOBS_PER_PAGE,
    offset: Annotated[int, Query(ge=0, le=DEEPEST_OFFSET)] = 0,
    facets: bool = True,
) -> SearchResult:
    return search_jobs(
        reader, viewer, search, limit, offset, facets, settings.history.keep_environment
    )


@routes.get(
    "/api/v1/jobs.{form}",
    summary="Export all that a search finds",
    **as_file(*_MEDIA_TYPES.values()),
)
def export(
    reader: TheJobs,
    settings: TheSettings,
    viewer: TheViewer,
    search: Search,
    form: Literal["csv", "parquet", "arrow"],
    limit: Annotated[int | None, Query(ge=0, lt=2**53)] = None,
) -> StreamingResponse:
    names = listed_terms(search.columns) or list(COLUMNS)
    found = export_jobs(
        reader,
        viewer,
        search,
        limit,
        settings.search.max_export_jobs,
        settings.history.keep_environment,
    )
    # Whatever is refused is refused before the first byte is sent.
    body = _WRITERS[form](chain([next(found)], found), names)
    return Download(body, found, f"jobs.{form}", _MEDIA_TYPES[form])


@routes.get("/jobs", include_in_schema=False)
def jobs_page(
    request: Request,
    reader: TheJobs,
    settings: TheSettings,
    viewer: TheViewer,
    search: Search,
    is_refused: IsSearchRefused,
    offset: Annotated[int, Query(ge=0, le=DEEPEST_OFFSET)] = 0,
) -> HTMLResponse:
    with about_field("columns"):
        columns = chosen_columns(search.columns, search.sort)
    shown = replace(search, columns=[column.name for column in columns])
    with about_field("constraint"):
        result = (
            None if is_refused else jobs(reader, settings, viewer, shown, JOBS_PER_PAGE, offset)
        )
    return page(
        request,
        "jobs/jobs.html",
        json_twin="/api/v1/jobs",
        search=search,
        result=result,
        columns=columns,
        all_columns=list(COLUMNS.values()),
        offset=offset,
        page_size=JOBS_PER_PAGE,
        deepest=DEEPEST_OFFSET,
    )


def _story(reader: JobReader, curves: CurveInputs, outlook: Outlook, found: FoundJob) -> JobStory:
    attempts = reader.stored.attempts(found.job.global_job_id)
    story = job_story(found, attempts, partial(job_activity, curves, reader.snapshot, found.job))
    # Which jobs are alike follows from private fields.
    forecasts = [] if found.hidden else job_forecasts(outlook, found.job, time.time())
    return replace(story, forecasts=forecasts)


@routes.get("/api/v1/jobs/{key:path}", summary="One job, by its GlobalJobId or as 123.0")
def job(
    reader: TheJobs,
    curves: TheCurves,
    outlook: TheOutlook,
    viewer: TheViewer,
    key: str,
    schedd: str | None = None,
) -> JobStory:
    return _story(reader, curves, outlook, find_job(reader, viewer, key, schedd))


@routes.get("/jobs/{key:path}", include_in_schema=False)
def job_page(
    request: Request,
    reader: TheJobs,
    curves: TheCurves,
    explainer: TheExplainer,
    outlook: TheOutlook,
    viewer: TheViewer,
    key: str,
    schedd: str | None = None,
) -> Response:
    if JOB_ID.fullmatch(key):
        keys = global_job_ids(reader, viewer, key, schedd)
        return RedirectResponse(links.job(keys[0]) if len(keys) == 1 else links.jobs(job_id=key))
    found = find_job(reader, viewer, key)
    answer, refusal = None, None
    try:
        answer = (
            explainer.why(found)
            if found.job.status in ("idle", "held") and not found.hidden
            else None
        )
    except (LimitExceeded, Unavailable) as error:
        refusal = str(error)
    return page(
        request,
        "jobs/job.html",
        json_twin=f"/api/v1{links.job(key)}",
        story=_story(reader, curves, outlook, found),
        why=answer,
        why_refusal=refusal,
    )


@routes.get("/api/v1/users/{owner:path}", summary="One user's queue, outcomes and efficiency")
def user(
    reader: TheJobs,
    store: TheStore,
    viewer: TheViewer,
    owner: str,
    since: Since = None,
    until: Until = None,
) -> UserSummary:
    return user_summary(reader, store.trends, viewer, owner, since, until)


@routes.get("/users/{owner:path}", include_in_schema=False)
def user_page(
    request: Request,
    summary: Annotated[UserSummary, Depends(user)],
    owner: str,
    since: Since = None,
    until: Until = None,
) -> HTMLResponse:
    return page(
        request,
        "jobs/user.html",
        json_twin=f"/api/v1{links.user(owner)}",
        user=summary,
        period={"since": since or (None if until else DEFAULT_RANGE), "until": until},
        columns=[column for column in chosen_columns([]) if column.name != "owner"],
    )
