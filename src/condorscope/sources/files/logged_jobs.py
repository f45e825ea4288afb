"""Puts each job's events together into the ad that its schedd would have written."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from condorscope.model.address import parse_address
from condorscope.model.ads.ad import as_text
from condorscope.model.jobs.provisional_keys import PROVISIONAL_KEY, provisional_key
from condorscope.model.vocabulary import LOCAL_UNIVERSE, PARALLEL_UNIVERSE, SCHEDULER_UNIVERSE
from condorscope.sources.files.events import Event, EventKind
from condorscope.sources.files.logged_attempts import (
    LoggedAttempt,
    Values,
    exit_attributes,
    record_sizes,
)
from condorscope.sources.files.problems import FileProblem

_IDLE, _RUNNING, _REMOVED, _COMPLETED, _HELD = range(1, 6)
_ENDS_AN_ATTEMPT = {
    *(EventKind.EVICTED, EventKind.SHADOW_EXCEPTION, EventKind.RECONNECT_FAILED),
    *(EventKind.HELD, EventKind.ABORTED, EventKind.TERMINATED),
}
_STATUS_AFTER = {
    **dict.fromkeys((EventKind.SUBMIT, EventKind.RELEASED, EventKind.SHADOW_EXCEPTION), _IDLE),
    EventKind.EXECUTE: _RUNNING,
    EventKind.HELD: _HELD,
    EventKind.EVICTED: _IDLE,
}
_FROM_AD_INFORMATION = ("Owner", "ProjectName", "AcctGroup", "JobBatchName", "Cmd")
_DAGMANS_OWN_LOG = re.compile(r"\.dagman\.log(\.gz)?$")


@dataclass
class LoggedJob:
    """A job's ad and its attempts' epoch records, made from its events."""

    line: int
    finished: bool = False
    ad: Values = field(default_factory=dict)
    attempts: list[Values] = field(default_factory=list)


class _JobBuilder:
    """Takes one job's events in their order, and builds its `job`."""

    def __init__(self, first: Event, is_dagmans_log: bool) -> None:
        self.job = LoggedJob(first.line, ad={"ClusterId": first.cluster, "ProcId": first.proc})
        self._first, self._is_dagmans_log = first, is_dagmans_log
        self._attempts: list[LoggedAttempt] = []
        self._submit_host: str | None = None
        self._suspended_at: float | None = None

    @property
    def _current_attempt(self) -> LoggedAttempt | None:
        return self._attempts[-1] if self._attempts and not self._attempts[-1].has_ended else None

    def add(self, event: Event) -> None:
        ad, values = self.job.ad, event.values
        if event.kind == EventKind.SUBMIT:
            self._submit(event)
        elif (
            event.kind in (EventKind.EXECUTE, EventKind.NODE_EXECUTE) or event.begins_input_transfer
        ):
            self._start(event)
        elif event.kind == EventKind.AD_INFORMATION:
            ad |= {name: values[name] for name in _FROM_AD_INFORMATION if name in values}
        elif event.kind == EventKind.SUSPENDED:
            self._suspended_at = event.time
        elif event.kind == EventKind.HELD:
            ad |= {f"Last{name}": values[name] for name in values if name.startswith("HoldReason")}
            ad["NumHolds"] = ad.get("NumHolds", 0) + 1
        if self._suspended_at and (
            event.kind == EventKind.UNSUSPENDED or event.kind in _ENDS_AN_ATTEMPT
        ):
            asleep, self._suspended_at = event.time - self._suspended_at, None
            ad["CumulativeSuspensionTime"] = ad.get("CumulativeSuspensionTime", 0) + asleep
        if event.kind in (EventKind.IMAGE_SIZE, EventKind.EVICTED, EventKind.TERMINATED):
            self._measure(values)
        if event.kind in _ENDS_AN_ATTEMPT:
            self._end_attempt(event)
        if event.kind in _STATUS_AFTER:
            ad["LastJobStatus"] = _STATUS_AFTER[EventKind(event.kind)]
        elif event.kind in (EventKind.TERMINATED, EventKind.ABORTED):
            self._finish(event)

    def _submit(self, event: Event) -> None:
        self.job.ad["QDate"] = event.time
        self._submit_host = as_text(event.values.get("SubmitHost"))
        self.job.ad |= event.submit_notes

    def _start(self, event: Event) -> None:
        run = self._current_attempt
        if run is None or run.has_executed:
            self._attempts.append(run := LoggedAttempt(event))
        if event.kind != EventKind.FILE_TRANSFER:
            run.execute(event)
        if isinstance(slot := event.values.get("ExecuteProps"), dict):
            self._measure(slot)

    def _measure(self, values: Values) -> None:
        record_sizes(self.job.ad, values)
        if run := self._current_attempt:
            record_sizes(run.ad, values)

    def _end_attempt(self, event: Event) -> None:
        if self._current_attempt is None and event.kind == EventKind.TERMINATED:
            # Its execute event is missing, so it has no start and no run time.
            self._attempts.append(LoggedAttempt(None))
        if run := self._current_attempt:
            run.end(event)
        elif self._attempts and event.kind in (EventKind.HELD, EventKind.ABORTED):
            self._attempts[-1].explain_eviction(event)

    def _universe(self, event: Event) -> Values:
        """Infers the job's universe, which no log names, from where it ran."""
        last = self._attempts[-1] if self._attempts else LoggedAttempt(None)
        if self._is_dagmans_log:
            return {"JobUniverse": SCHEDULER_UNIVERSE, "Cmd": "condor_dagman"}
        if last.nodes:
            return {"JobUniverse": PARALLEL_UNIVERSE, "MaxHosts": last.nodes}
        here, there = (parse_address(host or "") for host in (self._submit_host, last.address))
        if not (here and there) or last.is_in_a_slot:
            return {}
        if last.address == self._submit_host:
            return {"JobUniverse": SCHEDULER_UNIVERSE}
        # Releases old enough to leave out the year may also leave out a slot's resources.
        is_local = (
            here.ip == there.ip and event.year_is_known and event.kind == EventKind.TERMINATED
        )
        return {"JobUniverse": LOCAL_UNIVERSE} if is_local else {}

    def _finish(self, event: Event) -> None:
        ad, completed = self.job.ad, event.kind == EventKind.TERMINATED
        universe = self._universe(event)
        # The last run's end may have been moved into the repeated hour's second pass.
        ended = self._attempts[-1].ad["EpochWriteDate"] if completed else event.time
        ad |= {"MyType": "Job", "JobStatus": _COMPLETED if completed else _REMOVED, **universe}
        ad["EnteredCurrentStatus"] = ended
        if completed:
            ad |= {"CompletionDate": ended, **exit_attributes(event)}
        else:
            ad["RemoveReason"] = event.values.get("Reason")
        key = provisional_key(
            f"{event.cluster}.{event.proc}", ad.get("QDate", event.time), self._first.year_is_known
        )
        for number, run in enumerate(self._attempts, 1):
            run.ad |= {"NumShadowStarts": number, PROVISIONAL_KEY: key, **universe}
            if universe.get("JobUniverse") in (SCHEDULER_UNIVERSE, LOCAL_UNIVERSE):
                run.ad["RemoteHost"] = None
            self.job.attempts.append(run.ad)
        self._add_up_attempts()
        ad[PROVISIONAL_KEY] = key
        self.job.finished = True

    def _add_up_attempts(self) -> None:
        ad, runs, walls = self.job.ad, self.job.attempts, [run.seconds for run in self._attempts]
        # A log that lacks the submit event may lack earlier runs too.
        if runs or "QDate" in ad:
            ad["NumJobStarts"] = len(runs)
            if None not in walls:
                ad["RemoteWallClockTime"] = float(sum(filter(None, walls)))
        if not runs:
            return
        ad |= {name: runs[-1].get(name) for name in ("RemoteUserCpu", "RemoteSysCpu")}
        ad["JobStartDate"] = runs[0].get("JobCurrentStartDate")
        ad["JobCurrentStartDate"] = runs[-1].get("JobCurrentStartDate")
        ad["LastRemoteHost"] = runs[-1].get("RemoteHost")
        ad["LastRemoteWallClockTime"] = walls[-1]
        # The log's own "Total Remote Usage" leaves out evicted runs.
        if all("RemoteUserCpu" in run for run in runs):
            for name in ("RemoteUserCpu", "RemoteSysCpu"):
                ad[f"Cumulative{name}"] = sum(run[name] for run in runs)


def logged_jobs(
    events: Iterable[Event | FileProblem], file: str
) -> Iterator[LoggedJob | FileProblem]:
    """Yields each job as it ends, and then those that did not end."""
    under_way: dict[tuple[int, int], _JobBuilder] = {}
    ended: set[tuple[int, int]] = set()
    is_dagmans_log = bool(_DAGMANS_OWN_LOG.search(file))
    for event in events:
        if isinstance(event, FileProblem):
            yield event
            continue
        job_id = event.cluster, event.proc
        # DAGMan logs scripts and NOOP nodes, and a factory its cluster, as no job's events.
        if (
            event.cluster <= 0
            or event.proc < 0
            or event.kind in (EventKind.POST_SCRIPT, EventKind.PRE_SKIP)
        ):
            continue
        if event.kind == EventKind.SUBMIT:
            ended.discard(job_id)
            if earlier := under_way.pop(job_id, None):
                yield earlier.job
        elif job_id in ended:
            continue
        if job_id not in under_way:
            under_way[job_id] = _JobBuilder(event, is_dagmans_log)
        under_way[job_id].add(event)
        if under_way[job_id].job.finished:
            ended.add(job_id)
            yield under_way.pop(job_id).job
    yield from (builder.job for builder in under_way.values())
