"""Sites, contributors, projects, the map and reports, as pages and as JSON."""

from typing import Annotated, Literal

from fastapi import Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from condorscope.analysis.accounting import profiles
from condorscope.analysis.accounting.report import UsageReport, usage_report
from condorscope.analysis.accounting.usage_totals import By, Filters, UsageTotals
from condorscope.auth import policy
from condorscope.model.units.periods import Unit
from condorscope.outputs.report_columns import report_csv
from condorscope.web import links
from condorscope.web.context import Since, TheUsage, TheViewer, Until
from condorscope.web.rendering import page
from condorscope.web.routing import as_file, router

routes = router()
_USUAL_RANGE = "1y"
Zone = Annotated[str | None, Query(description="Of dates and periods, such as Europe/Berlin.")]
Search = Annotated[str | None, Query(description="Part of a name, an institution or a field.")]


def _all_time(
    inputs: TheUsage,
    viewer: TheViewer,
    since: Since = None,
    until: Until = None,
    time_zone: Zone = None,
) -> UsageTotals:
    return UsageTotals(inputs, viewer, since, until, time_zone)


def _past_year(
    inputs: TheUsage,
    viewer: TheViewer,
    since: Since = None,
    until: Until = None,
    time_zone: Zone = None,
) -> UsageTotals:
    return UsageTotals(inputs, viewer, since or (None if until else _USUAL_RANGE), until, time_zone)


PastYear = Annotated[UsageTotals, Depends(_past_year)]


@routes.get("/api/v1/usage", summary="A report of usage. By default, of all that is stored")
def usage(
    totals: Annotated[UsageTotals, Depends(_all_time)],
    viewer: TheViewer,
    by: By = "project",
    every: Unit | None = None,
    project: str | None = None,
    owner: str | None = None,
    site: str | None = None,
    contributor: str | None = None,
    institution: str | None = None,
    field: str | None = None,
) -> UsageReport:
    if by == "owner" or owner:
        policy.require_details(viewer)
    given: dict[By, str | None] = {"project": project, "owner": owner, "site": site, "field": field}
    given |= {"contributor": contributor, "institution": institution}
    filters: Filters = {kind: name for kind, name in given.items() if name}
    return usage_report(totals, by, filters, every)


Reported = Annotated[UsageReport, Depends(usage)]


@routes.get(
    "/api/v1/usage.{form}",
    summary="That report as CSV, or as one HTML file",
    **as_file("text/csv", "text/html"),
)
def usage_file(request: Request, result: Reported, form: Literal["csv", "html"]) -> Response:
    if form == "csv":
        response = Response("".join(report_csv(result.rows, result.basis)), media_type="text/csv")
    else:
        response = page(request, "accounting/report_file.html", report=result)
    response.headers["Content-Disposition"] = f'attachment; filename="usage.{form}"'
    return response


@routes.get("/report", include_in_schema=False)
def report_page(request: Request, result: Reported) -> HTMLResponse:
    return page(request, "accounting/report.html", json_twin="/api/v1/usage", report=result)


def _add_list(by: By) -> None:
    def listed(
        totals: PastYear, name: Search = None, sort: str = "-core_hours"
    ) -> profiles.UsageList:
        return profiles.list_usage(totals, by, name, sort)

    def list_page(
        request: Request,
        result: Annotated[profiles.UsageList, Depends(listed)],
        sort: str = "-core_hours",
    ) -> HTMLResponse:
        return page(
            request,
            "accounting/usage_list.html",
            json_twin=f"/api/v1/{by}s",
            result=result,
            sort=sort,
        )

    routes.get(f"/api/v1/{by}s", summary=f"All {by}s. By default, of the past year")(listed)
    routes.get(f"/{by}s", include_in_schema=False)(list_page)


_add_list("contributor")
_add_list("site")
_add_list("project")


@routes.get("/api/v1/sites/{name:path}", summary="What one site gave, and what ran there")
def site(
    totals: PastYear, name: str, entry_point: str | None = None
) -> profiles.ContributorProfile:
    return profiles.contributor_profile(totals, "site", name, entry_point)


@routes.get("/sites/{name:path}", include_in_schema=False)
def site_page(
    request: Request, name: str, result: Annotated[profiles.ContributorProfile, Depends(site)]
) -> HTMLResponse:
    return page(
        request,
        "accounting/contributor.html",
        json_twin=f"/api/v1{links.site(name)}",
        giver=result,
        by="site",
    )


@routes.get("/api/v1/contributors/{name:path}", summary="The same for an institution's sites")
def contributor(totals: PastYear, name: str) -> profiles.ContributorProfile:
    return profiles.contributor_profile(totals, "contributor", name)


@routes.get("/contributors/{name:path}", include_in_schema=False)
def contributor_page(request: Request, totals: PastYear, name: str) -> HTMLResponse:
    twin = f"/api/v1{links.contributor(name)}"
    return page(
        request,
        "accounting/contributor.html",
        json_twin=twin,
        giver=contributor(totals, name),
        by="contributor",
    )


@routes.get("/api/v1/projects/{name:path}", summary="One project, and the sites that served it")
def project(totals: PastYear, name: str) -> profiles.ProjectProfile:
    return profiles.project_profile(totals, name)


@routes.get("/projects/{name:path}", include_in_schema=False)
def project_page(request: Request, totals: PastYear, name: str) -> HTMLResponse:
    twin = f"/api/v1{links.project(name)}"
    return page(request, "accounting/project.html", json_twin=twin, project=project(totals, name))


@routes.get("/api/v1/map", summary="Where the contributors are")
def site_map(totals: PastYear) -> profiles.SiteMap:
    return profiles.site_map(totals)


@routes.get("/map", include_in_schema=False)
def map_page(request: Request, totals: PastYear) -> HTMLResponse:
    return page(request, "accounting/map.html", json_twin="/api/v1/map", atlas=site_map(totals))
