"""Statistics of jobs and machines, as the Explore page, as JSON and as CSV."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from condorscope.analysis.jobs.selecting import JobFilter
from condorscope.analysis.machines.listing import MachineFilter
from condorscope.analysis.stats.of_jobs import job_stats
from condorscope.analysis.stats.of_machines import machine_stats
from condorscope.analysis.stats.question import StatsQuestion
from condorscope.analysis.stats.result import Stats
from condorscope.analysis.stats.suggestions import Suggestions, job_suggestions, machine_suggestions
from condorscope.model.errors import UsageError, about_field
from condorscope.outputs.stats_columns import stats_csv
from condorscope.web.context import IsSearchRefused, TheJobs, TheSettings, TheViewer, Values
from condorscope.web.page_address import RANGE
from condorscope.web.rendering import page
from condorscope.web.routes.jobs.parameters import TheJobFilter
from condorscope.web.routing import as_file, router
from condorscope.web.zones import ZONE_PARAMETERS

routes = router()
Of = Literal["jobs", "machines"]
_KEYS_ON_PAGE, _LINES_ON_PAGE = 50, 8


def _question(
    by: Values,
    measure: Values,
    per: Annotated[str | None, Query(description="hour, day, week, month or year.")] = None,
    dated_by: Annotated[
        str, Query(description="The time that ranges and periods are of.")
    ] = "finished_at",
    zone: Annotated[str, Query(description="The time zone of dates and periods.")] = "UTC",
    histogram: Annotated[str | None, Query(description="A number to group by bins of.")] = None,
    sort: Annotated[
        str | None, Query(description="A measure or key; after a minus, descending.")
    ] = None,
    limit: Annotated[int | None, Query(ge=0, le=10**9, description="Of distinct keys.")] = None,
) -> StatsQuestion:
    binned = (histogram or "").strip() or None
    return StatsQuestion(
        by, measure, per or None, dated_by, zone or "UTC", binned, sort or None, limit
    )


TheQuestion = Annotated[StatsQuestion, Depends(_question)]


def _machine_filter(asked: JobFilter, presence: list[str]) -> MachineFilter:
    pools, filters = asked.filters["pool"], (name for name, given in asked.filters.items() if given)
    if asked.since or asked.until or asked.where or set(filters) - {"pool"} or len(pools) > 1:
        raise UsageError(
            "Machines are counted as they are now, and can be narrowed by a constraint, a state "
            "and one pool. Leave out the range and the filters on jobs."
        )
    return MachineFilter(pools[0] if pools else None, asked.constraint, None, presence)


@routes.get("/api/v1/stats", summary="Group jobs or machines by any attribute, and measure them")
def stats(
    reader: TheJobs,
    settings: TheSettings,
    viewer: TheViewer,
    asked: TheJobFilter,
    question: TheQuestion,
    presence: Values,
    of: Of = "jobs",
) -> Stats:
    if of == "jobs":
        return job_stats(reader, viewer, asked, question, settings.history.keep_environment)
    machines = _machine_filter(asked, presence)
    return machine_stats(
        reader.snapshot, reader.daemons, settings.mosaic, viewer, machines, question
    )


@routes.get("/api/v1/stats.csv", summary="The same groups as a file", **as_file("text/csv"))
def stats_file(found: Annotated[Stats, Depends(stats)]) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="stats.csv"'}
    return Response("".join(stats_csv(found)), media_type="text/csv", headers=headers)


@routes.get("/api/v1/attributes", summary="Names and common values of attributes, from a sample")
def attributes(reader: TheJobs, viewer: TheViewer, of: Of = "jobs") -> Suggestions:
    return job_suggestions(reader, viewer) if of == "jobs" else machine_suggestions(reader)


@routes.get("/explore", include_in_schema=False)
def explore_page(
    request: Request,
    reader: TheJobs,
    settings: TheSettings,
    viewer: TheViewer,
    asked: TheJobFilter,
    question: TheQuestion,
    presence: Values,
    is_refused: IsSearchRefused,
    of: Of = "jobs",
) -> HTMLResponse:
    if question.limit is None:
        has_series = question.per or question.histogram
        question = replace(question, limit=_LINES_ON_PAGE if has_series else _KEYS_ON_PAGE)
    # The menu's link has only the range and the zone of the page that it was followed from.
    has_question = is_refused or bool(set(request.query_params) - {*RANGE, *ZONE_PARAMETERS})
    result = None
    if has_question and not is_refused:
        with about_field("constraint"):
            result = stats(reader, settings, viewer, asked, question, presence, of)
    return page(
        request,
        "explore/explore.html",
        json_twin="/api/v1/stats",
        of=of,
        asked=asked,
        question=question,
        has_question=has_question,
        result=result,
    )
