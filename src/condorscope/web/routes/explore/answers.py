"""The ready questions that have an analysis of their own, as pages and as JSON."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.jobs.selecting import JobFilter
from condorscope.analysis.pool.overview import narrow_to_pool
from condorscope.analysis.questions.shortages import Shortages, shortages
from condorscope.analysis.questions.slow_machines import SlowMachines, slow_machines
from condorscope.analysis.questions.transfers import Transfers, transfers
from condorscope.analysis.questions.versions import Versions, versions
from condorscope.analysis.why.waiting_jobs import WaitingJobs
from condorscope.problems.rules import version_differs
from condorscope.web.context import (
    Since,
    TheDaemons,
    TheJobs,
    TheRules,
    TheSettings,
    TheSnapshot,
    TheViewer,
    Until,
)
from condorscope.web.rendering import page
from condorscope.web.routes.waiting.endpoints import waiting
from condorscope.web.routing import router

routes = router()
_USUAL_AGE = "7d"


def _range(
    jobs: TheJobs, since: Since = None, until: Until = None, pool: str | None = None
) -> JobFilter:
    pools = [each.name for each in narrow_to_pool(jobs.snapshot, pool).pools] if pool else []
    return JobFilter(None, {"pool": pools}, since or (None if until else _USUAL_AGE), until)


TheRange = Annotated[JobFilter, Depends(_range)]


def _answer_page(request: Request, name: str, answer: object) -> HTMLResponse:
    return page(
        request,
        f"explore/{name.replace('-', '_')}.html",
        json_twin=f"/api/v1/questions/{name}",
        answer=answer,
        pools=[pool.name for pool in request.state.snapshot.pools],
        usual_age=_USUAL_AGE,
    )


@routes.get("/api/v1/questions/transfers", summary="File transfers by user, site and protocol")
def transfers_answer(reader: TheJobs, viewer: TheViewer, asked: TheRange) -> Transfers:
    return transfers(reader, viewer, asked)


@routes.get("/explore/transfers", include_in_schema=False)
def transfers_page(
    request: Request, answer: Annotated[Transfers, Depends(transfers_answer)]
) -> HTMLResponse:
    return _answer_page(request, "transfers", answer)


@routes.get("/api/v1/questions/versions", summary="Versions, and machines that differ from peers")
def versions_answer(
    snapshot: TheSnapshot,
    daemons: TheDaemons,
    settings: TheSettings,
    viewer: TheViewer,
    checker: TheRules,
    pool: str | None = None,
) -> Versions:
    rule = checker.rules.get(version_differs.RULE.name, version_differs.RULE)
    return versions(snapshot, daemons, settings.mosaic, viewer, pool, rule.limits["share"].value)


@routes.get("/explore/versions", include_in_schema=False)
def versions_page(
    request: Request, answer: Annotated[Versions, Depends(versions_answer)]
) -> HTMLResponse:
    return _answer_page(request, "versions", answer)


@routes.get("/api/v1/questions/slow-machines", summary="Machines on which like work takes longer")
def slow_machines_answer(reader: TheJobs, viewer: TheViewer, asked: TheRange) -> SlowMachines:
    return slow_machines(reader, viewer, asked)


@routes.get("/explore/slow-machines", include_in_schema=False)
def slow_machines_page(
    request: Request, answer: Annotated[SlowMachines, Depends(slow_machines_answer)]
) -> HTMLResponse:
    return _answer_page(request, "slow-machines", answer)


@routes.get("/api/v1/questions/shortages", summary="What the jobs lack that wait only for room")
def shortages_answer(stuck: Annotated[WaitingJobs, Depends(waiting)]) -> Shortages:
    return shortages(stuck)


@routes.get("/explore/shortages", include_in_schema=False)
def shortages_page(
    request: Request, answer: Annotated[Shortages, Depends(shortages_answer)]
) -> HTMLResponse:
    return _answer_page(request, "shortages", answer)
