"""The routes that other programs poll."""

from fastapi import Response
from fastapi.responses import PlainTextResponse

from condorscope.collect.freshness import clock
from condorscope.outputs.metrics.exposition import CONTENT_TYPE
from condorscope.outputs.metrics.problems import problem_samples
from condorscope.web.context import (
    TheBlackHoles,
    TheDispatcher,
    TheExposition,
    TheProblems,
    TheRules,
    TheSnapshot,
)
from condorscope.web.routing import router

# These are async so that they never queue behind pages for a thread.
routes = router(default_response_class=PlainTextResponse)


@routes.get("/metrics", summary="Prometheus metrics")
async def metrics(
    exposition: TheExposition,
    snapshot: TheSnapshot,
    holes: TheBlackHoles,
    dispatcher: TheDispatcher,
    log: TheProblems,
    rules: TheRules,
) -> Response:
    problems = problem_samples(log, rules.rules.values())
    body = exposition.render(snapshot, clock(), holes, dispatcher.states(), problems)
    return Response(body, media_type=CONTENT_TYPE)


@routes.get("/healthz", summary="200 while the server runs, whatever the pool does")
async def healthz() -> Response:
    return PlainTextResponse("ok\n")


@routes.get("/readyz", summary="200 once every source has answered or failed, else 503")
async def readyz(snapshot: TheSnapshot) -> Response:
    if snapshot.ready:
        return PlainTextResponse("ready\n")
    return PlainTextResponse("waiting for the first answers\n", status_code=503)
