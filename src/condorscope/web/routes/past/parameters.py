"""What a route that can look back asks for."""

import time
from typing import Annotated

from fastapi import Depends, Query, Request

from condorscope.analysis.past.cores import PastInputs
from condorscope.analysis.past.samples import Then
from condorscope.model.errors import UsageError, about_field
from condorscope.web.caveats import note_past
from condorscope.web.context import Services, TheSettings, TheViewer

_AT = "Gives the state at this time, as far as it is stored. It is written as `since` is."


def _then(
    request: Request,
    settings: TheSettings,
    at: Annotated[str | None, Query(description=_AT)] = None,
) -> Then | None:
    if not (at and at.strip()):
        return None
    note_past(request)
    with about_field("at"):
        if request.query_params.get("since") or request.query_params.get("until"):
            raise UsageError("`at` is one moment, and `since` and `until` are a range. Give one.")
        then = Then.of(at, time.time(), settings.trend_step)
    request.state.at = then.at
    return then


async def _inputs(request: Request, viewer: TheViewer) -> PastInputs:
    # Not through `TheJobs`, which would give an answer about the present the history's caveats.
    services: Services = request.app.state.services
    store = services.store
    return PastInputs(
        services.job_reader(), store.trends, store.machines, services.settings, viewer
    )


# None for a request about the present.
At = Annotated[Then | None, Depends(_then)]
ThePast = Annotated[PastInputs, Depends(_inputs)]
