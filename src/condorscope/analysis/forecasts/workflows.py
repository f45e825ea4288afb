"""When a batch or a DAG will be done."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from condorscope.analysis.forecasts.answer import Forecast
from condorscope.analysis.forecasts.evidence import FIELDS, JobFields, PoolEvidence, likeness_of
from condorscope.analysis.forecasts.outlook import Outlook
from condorscope.analysis.forecasts.remaining_work import RemainingWork, StageTimes, remaining_work
from condorscope.analysis.forecasts.simulation import EarlierWork, finish_time
from condorscope.analysis.forecasts.survival import SurvivalCurve
from condorscope.analysis.status.answer import Batch, BatchList
from condorscope.analysis.workflows.detail import WorkflowDetail
from condorscope.analysis.workflows.listing import WorkflowList, WorkflowRow
from condorscope.analysis.workflows.lookup import WorkflowSources
from condorscope.analysis.workflows.reading import WorkflowReader
from condorscope.auth.viewer import Viewer
from condorscope.model.errors import UserError
from condorscope.model.units.formatting import plural

_MOVING = "running", "queued"
# A list forecasts for so long, and only for workflows of up to so many nodes or jobs.
_SECONDS_FOR_STATUS, _SECONDS_FOR_PAGE, _MOST_IN_A_LIST = 1.5, 0.3, 20_000


def kind_of(key: str) -> str:
    return "dag" if key.startswith("dag:") else "batch"


def earlier_work(
    evidence: PoolEvidence, work: RemainingWork, jobs: Sequence[JobFields], is_dag: bool
) -> EarlierWork:
    """What other jobs told of a workflow's by `work.at`. `jobs` are its own, in order."""
    as_of = min(work.at, evidence.as_of)
    known = [job for job in jobs if job["submitted_at"] and job["submitted_at"] <= work.at]
    by_id = {f"{job['cluster_id']}.{job['proc_id']}": job for job in known}

    def run_times(stage: StageTimes) -> SurvivalCurve | None:
        if is_dag:
            owner = known[0]["owner"] if known else None
            return evidence.earlier_nodes(owner, stage.names, work.started)
        job = next((by_id[name] for name in stage.names if name in by_id), None)
        estimate = evidence.of_runs.estimate(likeness_of(job), as_of) if job else None
        return estimate.curve if estimate else None

    idle = (
        job for job in known if min(job["started_at"] or 9e18, job["finished_at"] or 9e18) > work.at
    )
    first = next(idle, None)
    like = evidence.in_line(first, first["submitted_at"]) if first else None
    wait = evidence.of_waits.estimate(like, as_of) if like else None
    return EarlierWork(run_times, wait.curve if wait else None)


def _ground(work: RemainingWork, is_dag: bool, unseen_stages: int) -> str:
    if not is_dag:
        return (
            f"This is from its {plural(len(work.nodes), 'job')} left, and the times of like jobs."
        )
    ground = f"This is from its {plural(len(work.nodes), 'node')} left, their stages' run times"
    ground += " and its throttles." if work.throttles else "."
    unseen = f" For {plural(unseen_stages, 'stage')} with no times yet, the others' stand in."
    return ground + unseen * bool(unseen_stages)


class WorkflowForecasts:
    """Forecasts for the workflows that one viewer may see, for the length of one question."""

    def __init__(
        self,
        outlook: Outlook,
        sources: WorkflowSources,
        viewer: Viewer,
        unmatched: Collection[tuple[str, str]],
    ) -> None:
        self._outlook, self._sources, self._viewer = outlook, sources, viewer
        self._unmatched = unmatched

    def _has_stalled_job(self, schedd: str, key: str) -> bool:
        return (schedd, key) in (
            (own, job.workflow_id) for own, job in self._outlook.stalled_jobs()
        )

    def of(self, schedd: str, key: str, opened: WorkflowReader | None = None) -> Forecast | None:
        """The forecast for a workflow that is under way, or why it has none.

        A caller that has `opened` the workflow already spares reading its run again.
        """
        outlook, kind, now = self._outlook, kind_of(key), time.time()
        if (schedd, key) in self._unmatched:
            return Forecast.withheld(kind, "Its idle jobs match no machine.")
        if self._has_stalled_job(schedd, key):
            return Forecast.withheld(kind, "One of its jobs is stalled.")
        if (refusal := outlook.refusal(kind)) or not outlook.evidence:
            return refusal
        try:
            workflow = opened or WorkflowReader(self._sources, self._viewer, schedd, key)
            if self._sources.jobs.unread_queues(schedd):
                return Forecast.withheld(kind, "Its queue cannot be read.")
            if isinstance(work := workflow.from_run(remaining_work, now), str):
                return Forecast.withheld(kind, work)
            jobs = [job for job in workflow.jobs(FIELDS) if f"dag:{job['cluster_id']}" != key]
        except UserError as error:
            return Forecast.withheld(kind, str(error))
        finish = finish_time(work, earlier_work(outlook.evidence, work, jobs, kind == "dag"))
        if not finish:
            return Forecast.withheld(kind, "Nothing like its jobs has ended yet.")
        ground = _ground(work, kind == "dag", finish.unseen_stages)
        return outlook.forecast(kind, finish.quantiles, now, "It is likely done in", ground)

    def _in_list(self, schedd: str, key: str, total: int | None, until: float) -> Forecast | None:
        kind = kind_of(key)
        if (total or 0) > _MOST_IN_A_LIST or time.monotonic() > until:
            reason = "It would take too long for a list. The workflow's own page has it."
            return self._outlook.refusal(kind) or Forecast.withheld(kind, reason)
        return self.of(schedd, key)

    def added_to_detail(self, detail: WorkflowDetail, opened: WorkflowReader) -> WorkflowDetail:
        workflow = detail.workflow
        if workflow.state not in _MOVING:
            return detail
        if detail.idle_troubles:
            none = Forecast.withheld(kind_of(detail.id), "Some of its idle jobs cannot start now.")
            return replace(detail, workflow=replace(workflow, forecast=none, estimated_finish=None))
        forecast = self.of(detail.schedd, detail.id, opened)
        is_stalled = self._has_stalled_job(detail.schedd, detail.id)
        finish = None if is_stalled else _middle(forecast) or workflow.estimated_finish
        return replace(
            detail, workflow=replace(workflow, forecast=forecast, estimated_finish=finish)
        )

    def added_to_list(self, found: WorkflowList) -> WorkflowList:
        until = time.monotonic() + _SECONDS_FOR_PAGE

        def added(row: WorkflowRow) -> WorkflowRow:
            if row.state not in _MOVING or row.held:
                return row
            forecast = self._in_list(row.schedd, row.id, row.total, until)
            return replace(row, forecast=forecast, estimated_finish=_middle(forecast))

        return replace(found, workflows=list(map(added, found.workflows)))

    def added_to_batches(self, found: BatchList) -> BatchList:
        until = time.monotonic() + _SECONDS_FOR_STATUS

        def added(batch: Batch) -> Batch:
            is_stopped = any(
                t.is_wrong and t.kind in ("idle", "held", "paused") for t in batch.troubles
            )
            if batch.state not in _MOVING or batch.held or is_stopped:
                return batch
            forecast = self._in_list(batch.schedd, batch.workflow_id, batch.total, until)
            return replace(batch, forecast=forecast)

        return replace(found, batches=list(map(added, found.batches)))


def _middle(forecast: Forecast | None) -> datetime | None:
    if not forecast or not forecast.made_at or forecast.median_seconds is None:
        return None
    return forecast.made_at + timedelta(seconds=forecast.median_seconds)
