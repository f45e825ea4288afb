"""What a route can ask for as a parameter: the viewer, and each input of an analysis."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams

from condorscope.analysis.accounting.usage_totals import UsageInputs
from condorscope.analysis.curves.job_curve import CurveInputs
from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.analysis.forecasts.jobs import job_forecasts
from condorscope.analysis.forecasts.outlook import Outlook
from condorscope.analysis.forecasts.workflows import WorkflowForecasts
from condorscope.analysis.status.unmatched import WorkflowKey
from condorscope.analysis.why.explanation import JobExplainer
from condorscope.analysis.why.waiting_answers import WaitingAnswers
from condorscope.analysis.workflows.lookup import WorkflowSources
from condorscope.analysis.workflows.server_lookup import ServerLookup
from condorscope.analysis.workflows.subdags import with_subdags_of_shares
from condorscope.auth import policy
from condorscope.auth.accounts import Accounts
from condorscope.auth.viewer import Viewer
from condorscope.collect.files.access_points import AccessPointFiles
from condorscope.collect.job_reader import JobReader
from condorscope.collect.on_demand import OnDemand, WatchedPools
from condorscope.collect.snapshot import Snapshot
from condorscope.model.tour import TourStop
from condorscope.outputs.metrics.exposition import Exposition
from condorscope.problems.checking import RuleChecker
from condorscope.problems.log import ProblemLog
from condorscope.problems.notices.dispatch import Dispatcher
from condorscope.problems.notices.outbox import Outbox
from condorscope.problems.users.subscriptions import Subscriptions
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings
from condorscope.sources.names.reader import DirectoryReader
from condorscope.store.store import Store
from condorscope.web.caveats import note_snapshot
from condorscope.web.forms import refusal_of


@dataclass(frozen=True)
class Services:
    """The running parts, as `server.py` joins them. A route takes only those that it needs."""

    settings: Settings
    store: Store
    workers: WorkerPool
    snapshot: Callable[[], Snapshot]
    job_reader: Callable[[], JobReader]
    daemons: OnDemand
    files: AccessPointFiles
    accounts: Accounts
    names: DirectoryReader
    exposition: Exposition
    black_holes: Callable[[], list[BlackHole] | None]
    unmatched: Callable[[], set[WorkflowKey] | None]
    outlook: Callable[[], Outlook]
    curves: Callable[[], CurveInputs]
    rules: RuleChecker
    problems: ProblemLog
    outbox: Outbox
    dispatcher: Dispatcher
    subscriptions: Subscriptions
    # Both are those of the `WatchPlan`.
    banner: str | None
    is_simulated: bool
    tour: tuple[TourStop, ...] = ()
    waiting_jobs: WaitingAnswers = field(default_factory=WaitingAnswers)


def _given(pick: Callable[[Services], object]) -> Any:
    # Being async, it never waits for a thread.
    async def dependency(request: Request) -> object:
        return pick(request.app.state.services)

    return Depends(dependency)


async def _viewer(request: Request) -> Viewer:
    viewer: Viewer = request.state.viewer
    if not policy.shared_dags(viewer):
        return viewer
    reader = request.app.state.services.job_reader()
    return await run_in_threadpool(with_subdags_of_shares, reader, viewer)


async def _snapshot(request: Request) -> Snapshot:
    snapshot: Snapshot = request.app.state.services.snapshot()
    note_snapshot(request, snapshot)
    return snapshot


async def _jobs(request: Request) -> JobReader:
    reader: JobReader = request.app.state.services.job_reader()
    note_snapshot(request, reader.snapshot, with_history=True)
    return reader


async def _form(request: Request) -> dict[str, str]:
    fields = parse_qsl((await request.body()).decode(errors="replace"), errors="replace")
    # If the route refuses it, `forms.py` fills the form in again from this.
    request.state.form = QueryParams(fields)
    return dict(fields)


async def _is_search_refused(request: Request) -> bool:
    refusal = refusal_of(request)
    return bool(refusal and set(refusal.errors) - {"columns", "sort", "offset"})


TheViewer = Annotated[Viewer, Depends(_viewer)]
TheSettings = Annotated[Settings, _given(lambda s: s.settings)]
TheSnapshot = Annotated[Snapshot, Depends(_snapshot)]
TheStore = Annotated[Store, _given(lambda s: s.store)]
TheJobs = Annotated[JobReader, Depends(_jobs)]
TheWorkers = Annotated[WorkerPool, _given(lambda s: s.workers)]
TheDaemons = Annotated[OnDemand, _given(lambda s: s.daemons)]
TheFiles = Annotated[AccessPointFiles, _given(lambda s: s.files)]
TheAccounts = Annotated[Accounts, _given(lambda s: s.accounts)]
TheNames = Annotated[DirectoryReader, _given(lambda s: s.names)]
TheExposition = Annotated[Exposition, _given(lambda s: s.exposition)]
TheBlackHoles = Annotated[list[BlackHole] | None, _given(lambda s: s.black_holes())]
TheUnmatched = Annotated[set[WorkflowKey], _given(lambda s: s.unmatched() or set())]
TheOutlook = Annotated[Outlook, _given(lambda s: s.outlook())]
TheCurves = Annotated[CurveInputs, _given(lambda s: s.curves())]
TheRules = Annotated[RuleChecker, _given(lambda s: s.rules)]
TheProblems = Annotated[ProblemLog, _given(lambda s: s.problems)]
TheOutbox = Annotated[Outbox, _given(lambda s: s.outbox)]
TheDispatcher = Annotated[Dispatcher, _given(lambda s: s.dispatcher)]
TheSubscriptions = Annotated[Subscriptions, _given(lambda s: s.subscriptions)]
TheWaitingJobs = Annotated[WaitingAnswers, _given(lambda s: s.waiting_jobs)]


async def _explainer(jobs: TheJobs, settings: TheSettings, outlook: TheOutlook) -> JobExplainer:
    return JobExplainer(
        WatchedPools(jobs.snapshot, jobs.daemons),
        settings.hosts,
        jobs.seconds,
        lambda job, verdict: job_forecasts(outlook, job, time.time(), verdict),
    )


async def _workflow_sources(
    jobs: TheJobs, viewer: TheViewer, files: TheFiles, store: TheStore
) -> WorkflowSources:
    return WorkflowSources(ServerLookup(jobs, viewer), files, store.workflows)


TheExplainer = Annotated[JobExplainer, Depends(_explainer)]
TheWorkflows = Annotated[WorkflowSources, Depends(_workflow_sources)]


async def _workflow_forecasts(
    outlook: TheOutlook, sources: TheWorkflows, viewer: TheViewer, unmatched: TheUnmatched
) -> WorkflowForecasts:
    return WorkflowForecasts(outlook, sources, viewer, unmatched)


TheWorkflowForecasts = Annotated[WorkflowForecasts, Depends(_workflow_forecasts)]

Since = Annotated[
    str | None, Query(description="An ISO 8601 date or time, an age such as 7d, or words in UTC.")
]
Until = Annotated[str | None, Query(description="As `since`. It is itself left out.")]
Values = Annotated[list[str], Query(default_factory=list, max_length=100)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Form = Annotated[dict[str, str], Depends(_form)]
# Whether a page is being shown again for bad input. What is left of its search is another search.
IsSearchRefused = Annotated[bool, Depends(_is_search_refused)]


def usage_inputs(
    jobs: TheJobs, store: TheStore, names: TheNames, settings: TheSettings
) -> UsageInputs:
    zone, pools = settings.accounting.time_zone, [pool.name for pool in settings.pools]
    return UsageInputs(
        jobs, store.usage, store.trends, store.machines, names.current(), zone, pools
    )


TheUsage = Annotated[UsageInputs, Depends(usage_inputs)]
