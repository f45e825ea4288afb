"""The digest and the preview of advice, as pages and as JSON."""

from dataclasses import replace
from typing import Annotated

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.failures.evidence import FailureInputs
from condorscope.auth import policy
from condorscope.model.errors import UsageError
from condorscope.problems.digest.content import DigestInputs, asked_period, make_digest
from condorscope.problems.digest.figures import Digest, DigestDelivery
from condorscope.problems.digest.sending import addresses_of, digest_message
from condorscope.problems.digest.wording import digest_letter
from condorscope.problems.users.advising import AdvicePreview, preview_advice
from condorscope.web.context import (
    Since,
    TheDispatcher,
    TheFiles,
    TheJobs,
    TheProblems,
    TheSettings,
    TheStore,
    TheUsage,
    TheViewer,
    TheWorkers,
    Until,
)
from condorscope.web.rendering import page
from condorscope.web.routing import router

routes = router()


@routes.get("/api/v1/digest", summary="A period in brief. By default, the last day")
def digest(
    request: Request,
    usage: TheUsage,
    store: TheStore,
    workers: TheWorkers,
    problems: TheProblems,
    settings: TheSettings,
    viewer: TheViewer,
    since: Since = None,
    until: Until = None,
) -> Digest:
    failures = FailureInputs(usage.jobs, store.machines, store.workflows, workers)
    inputs = DigestInputs(
        usage, failures, problems, settings, request.app.state.services.is_simulated
    )
    return make_digest(inputs, viewer, *asked_period(settings, since, until))


Made = Annotated[Digest, Depends(digest)]


@routes.get("/digest", include_in_schema=False)
def digest_page(request: Request, result: Made) -> HTMLResponse:
    letter = digest_letter(replace(result, time_zone=request.state.address.zones.shown))
    return page(request, "digest/digest.html", json_twin="/api/v1/digest", letter=letter)


def _as_admin(viewer: TheViewer) -> None:
    policy.require_may_send_digest(viewer)


@routes.post(
    "/api/v1/digest/send",
    summary="Send that digest now, and say how it went",
    dependencies=[Depends(_as_admin)],
)
def send_digest(
    result: Made, settings: TheSettings, dispatcher: TheDispatcher
) -> list[DigestDelivery]:
    if not (addresses := addresses_of(settings, settings.digest)):
        raise UsageError("The digest has no address. Set `digest.urls` or `notify.urls`.")
    message = digest_message(settings, result)
    return [DigestDelivery(to.shown, dispatcher.send_now(to, message).failure) for to in addresses]


@routes.get(
    "/api/v1/advice",
    summary="The advice on waste that would be mailed now: yours, or for an admin all",
)
def advice(
    jobs: TheJobs, store: TheStore, files: TheFiles, settings: TheSettings, viewer: TheViewer
) -> AdvicePreview:
    return preview_advice(jobs, files, store.problems, settings, viewer)


@routes.get("/advice", include_in_schema=False)
def advice_page(
    request: Request, result: Annotated[AdvicePreview, Depends(advice)]
) -> HTMLResponse:
    return page(request, "digest/advice.html", json_twin="/api/v1/advice", result=result)
