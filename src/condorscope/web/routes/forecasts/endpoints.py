"""The record of the forecasts as a page and as JSON, and the wait of a job not yet submitted."""

import time
from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.responses import HTMLResponse

from condorscope.analysis.forecasts.answer import Forecast
from condorscope.analysis.forecasts.jobs import fits_no_machine, start_forecasts
from condorscope.analysis.forecasts.report import ForecastReport, forecast_report
from condorscope.analysis.forecasts.scoring import load_scorecards
from condorscope.model.errors import NotFound
from condorscope.web.context import TheJobs, TheOutlook, TheSnapshot, TheStore
from condorscope.web.rendering import page
from condorscope.web.routing import router

routes = router()

Amount = Annotated[float | None, Query(ge=0, le=2**60)]


@routes.get("/api/v1/forecasts", summary="How each kind of forecast has fared")
def record(store: TheStore, jobs: TheJobs) -> ForecastReport:
    # Taking `jobs` marks the answer with the sources from which no truth arrives now.
    return forecast_report(load_scorecards(store.forecasts))


@routes.get("/forecasts", include_in_schema=False)
def record_page(
    request: Request, report: Annotated[ForecastReport, Depends(record)]
) -> HTMLResponse:
    return page(request, "forecasts/forecasts.html", json_twin="/api/v1/forecasts", report=report)


@routes.get("/api/v1/forecasts/start", summary="When a job would start if it were submitted now")
def start(
    outlook: TheOutlook,
    snapshot: TheSnapshot,
    owner: str | None = None,
    schedd: Annotated[str | None, Query(description="By default, one of the first pool.")] = None,
    cores: Amount = None,
    memory_bytes: Amount = None,
    gpus: Amount = None,
) -> list[Forecast]:
    pool = next((each.pool for each in snapshot.schedds if schedd in (None, each.name)), None)
    if schedd and snapshot.schedds and not pool:
        raise NotFound(f"This server watches no schedd {schedd}.")
    if fits_no_machine(snapshot, {"cores": cores, "memory_bytes": memory_bytes, "gpus": gpus}):
        return [Forecast.withheld("start", "No machine has that much.")]
    # It has only fields that are public, so it may be asked for any owner.
    job = {
        "owner": owner,
        "pool": pool,
        "command": None,
        "workflow": None,
        "proc_id": 0,
        "requested_cores": cores,
        "memory_requested_bytes": memory_bytes,
        "requested_gpus": gpus,
    }
    return start_forecasts(outlook, job, now := time.time(), now)
