"""Judges a wait for a DAG from its files alone, which need no schedd."""

import time
from collections.abc import Callable

from condorscope.analysis.status.troubles import hold_in_brief
from condorscope.analysis.status.waiting import Until, WaitResult, gave_up
from condorscope.analysis.workflows.summary import UNDER_WAY, Workflow, summarize
from condorscope.model.errors import NotFound
from condorscope.model.units.formatting import plural
from condorscope.model.vocabulary import HOLD_REASONS, UNKNOWN
from condorscope.sources.dagman.reader import DagReader
from condorscope.sources.files.job_states import JobStateLog
from condorscope.sources.files.user_files import OwnFiles


class DagFileWait:
    """Follows the latest submission of a DAG file.

    Until a new DAGMan has started, the files still tell of the run before. Only the event log of
    DAGMan's own job shows that, so it is read first.
    """

    def __init__(self, path: str, until: Until, is_passing: Callable[[str], bool]) -> None:
        self._path, self._until, self._is_passing = path, until, is_passing
        self._reader = DagReader(OwnFiles(), path)
        self._dagmen, self._nodes = (JobStateLog(f"{path}.{n}.log") for n in ("dagman", "nodes"))
        # How the DAG stood at the last call of `result`, in a sentence.
        self.progress = ""

    def _dagman_state(self) -> str | None:
        self._dagmen.read()
        latest = max(
            self._dagmen.clusters.items(),
            key=lambda item: (item[1].submitted_at or 0, item[0]),
            default=None,
        )
        return latest[1].jobs[0].state if latest else None

    def _lasting_hold(self, workflow: Workflow) -> str | None:
        if not workflow.by_status["held"]:
            return "a node of a sub-DAG is held" if workflow.status == "held" else None
        self._nodes.read()
        held = {
            state: f"{cluster}.{proc}"
            for cluster, logged in self._nodes.clusters.items()
            for proc, state in logged.jobs.items()
            if state.state == "held"
        }
        for state, job_id in list(held.items())[:3]:
            if not self._is_passing(job_id):
                cause = hold_in_brief(HOLD_REASONS.get(state.code, UNKNOWN), state.hold_message)
                return f"job {job_id} is held: {cause}"
        return None

    def _obstacle(self, workflow: Workflow, dagman: str | None) -> str | None:
        if dagman == "held":
            return "DAGMan's own job is held"
        if workflow.failed and (self._until != "ended" or workflow.status not in UNDER_WAY):
            first = workflow.failed[0]
            return f"node {first.name} failed. {first.detail or ''}".rstrip(". ")
        ends = {
            "failed": " ".join(["it failed.", *workflow.obstacles[:1]]).rstrip(". "),
            "removed": "it was removed",
            "halted": "it is halted",
            "unknown": "its logs stop with no word of an end, so DAGMan has most likely died",
        }
        return ends.get(workflow.status) or self._lasting_hold(workflow)

    def result(self) -> WaitResult | None:
        """Reads the files, and returns None while the wait goes on."""
        dagman, workflow = self._dagman_state(), summarize(self._reader.read(), time.time())
        name, counts = workflow.name, workflow.by_status
        if dagman is None and workflow.status == "not_started":
            raise NotFound(f"{self._path} has not been submitted. Run condor_submit_dag first.")
        if dagman == "idle" or (dagman == "running" and workflow.status not in UNDER_WAY):
            self.progress = f"{name} waits for its DAGMan job."
            return None
        nodes = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        self.progress = " ".join(
            [f"{name} is {workflow.state} ({nodes}).", *workflow.obstacles[:3]]
        )
        if dagman == "removed":
            return gave_up(name, "it was removed")
        if obstacle := self._obstacle(workflow, dagman):
            return gave_up(name, obstacle)
        if workflow.status == "done":
            return WaitResult("reached", f"{name}: {plural(counts['done'], 'node')} succeeded.")
        if workflow.status == "not_started":
            return gave_up(name, "DAGMan ended before it began")
        if self._until == "running" and workflow.state == "running":
            return WaitResult("reached", f"{name} is running.")
        return None
