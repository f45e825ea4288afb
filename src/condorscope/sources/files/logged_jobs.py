"""Puts each job's events together into the ad that its schedd would have written."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from condorscope.model.ad import as_number, as_text
from condorscope.model.address import parse_address
from condorscope.model.provisional import provisional_key
from condorscope.sources.files.decoding import Problem
from condorscope.sources.files.events import Event, Kind

# Holds a logged job's key, or that of the job which an attempt belongs to.
PROVISIONAL_KEY = "ProvisionalJobId"
Values = dict[str, Any]
_USAGE = re.compile(r"Usr (\d{1,9}) (\d\d):(\d\d):(\d\d), Sys (\d{1,9}) (\d\d):(\d\d):(\d\d)")
_ENDS_A_RUN = {
    *(Kind.EVICTED, Kind.SHADOW_EXCEPTION, Kind.RECONNECT_FAILED),
    *(Kind.HELD, Kind.ABORTED, Kind.TERMINATED),
}
_RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")
_FROM_AD_INFORMATION = ("Owner", "ProjectName", "AcctGroup", "JobBatchName", "Cmd")


@dataclass
class LoggedJob:
    line: int
    finished: bool = False
    ad: Values = field(default_factory=dict)
    attempts: list[Values] = field(default_factory=list)


def _cpu(written: object, scope: str) -> Values:
    found = _USAGE.search(written) if isinstance(written, str) else None
    if not found:
        return {}
    parts = list(map(int, found.groups()))
    user, system = (((d * 24 + h) * 60 + m) * 60 + s for d, h, m, s in (parts[:4], parts[4:]))
    return {f"{scope}UserCpu": float(user), f"{scope}SysCpu": float(system)}


def _host(event: Event) -> str | None:
    written = as_text(event.values.get("ExecuteHost")) or ""
    alias = re.search(r"[?&]alias=([\w.-]+)", written)
    address = parse_address(written)
    named = as_text(event.values.get("SlotName")) or (alias[1] if alias else None)
    return named or (address.ip if address else None)


class _Assembly:
    def __init__(self, first: Event) -> None:
        self.job = LoggedJob(first.line, ad={"ClusterId": first.cluster, "ProcId": first.proc})
        self._first = first
        self._run: Values | None = None
        self._suspended_at: float | None = None

    def add(self, event: Event) -> None:
        ad, values = self.job.ad, event.values
        if event.kind == Kind.SUBMIT:
            ad["QDate"] = event.time
            if node := re.match(r"DAG Node: *(.+)", as_text(values.get("LogNotes")) or ""):
                ad["DAGNodeName"] = node[1]
        elif event.kind == Kind.EXECUTE:
            self._start(event)
        elif event.kind == Kind.AD_INFORMATION:
            ad |= {name: values[name] for name in _FROM_AD_INFORMATION if name in values}
        elif event.kind == Kind.SUSPENDED:
            self._suspended_at = event.time
        elif event.kind == Kind.HELD:
            ad |= {f"Last{name}": values[name] for name in values if name.startswith("HoldReason")}
        if self._suspended_at and (event.kind == Kind.UNSUSPENDED or event.kind in _ENDS_A_RUN):
            asleep, self._suspended_at = event.time - self._suspended_at, None
            ad["CumulativeSuspensionTime"] = ad.get("CumulativeSuspensionTime", 0) + asleep
        if event.kind in (Kind.IMAGE_SIZE, Kind.EVICTED, Kind.TERMINATED):
            self._measure(values)
        if event.kind in _ENDS_A_RUN:
            self._end_run(event)
        if event.kind in (Kind.TERMINATED, Kind.ABORTED):
            self._finish(event)

    def _start(self, event: Event) -> None:
        self._run = {"JobCurrentStartDate": event.time, "RemoteHost": _host(event)}
        self.job.attempts.append(self._run)
        if isinstance(slot := event.values.get("ExecuteProps"), dict):
            self._measure(slot)

    def _measure(self, given: Values) -> None:
        values = {name.lower(): as_number(value) for name, value in given.items()}
        for ad in filter(lambda ad: ad is not None, (self.job.ad, self._run)):
            assert ad is not None
            for name in ("MemoryUsage", "ResidentSetSize", "DiskUsage"):
                if (size := values.get(name.lower())) is not None:
                    ad[name] = max(int(size), ad.get(name, 0))
            for name in _RESOURCES:
                for logged, kept in ((f"Request{name}",) * 2, (name, f"{name}Provisioned")):
                    if (size := values.get(logged.lower())) is not None:
                        ad[kept] = int(size) if size.is_integer() else size

    def _end_run(self, event: Event) -> None:
        run, self._run = self._run, None
        if run is None and event.kind == Kind.TERMINATED:
            # Its execute event is missing, so it has no start and no run time.
            self.job.attempts.append(run := {})
        if run is None:
            return
        run |= {"EpochWriteDate": event.time, **_cpu(event.values.get("RunRemoteUsage"), "Remote")}
        if event.kind == Kind.TERMINATED:
            run |= _exit(event)
        elif event.kind == Kind.HELD:
            run |= {"HoldReasonCode": 0} | event.values
        else:
            run |= {"LastVacateTime": event.time, "VacateReason": event.values.get("Reason")}

    def _finish(self, event: Event) -> None:
        ad, runs = self.job.ad, self.job.attempts
        completed = event.kind == Kind.TERMINATED
        ad |= {"MyType": "Job", "JobStatus": 4 if completed else 3}
        ad["EnteredCurrentStatus"] = event.time
        if completed:
            ad |= {"CompletionDate": event.time, **_exit(event)}
        else:
            ad["RemoveReason"] = event.values.get("Reason")
        walls = list(map(_wall, runs))
        # A log that lacks the submit event may lack earlier runs too.
        if runs or "QDate" in ad:
            ad["NumJobStarts"] = len(runs)
            if None not in walls and ("QDate" in ad or len(runs) > 0):
                ad["RemoteWallClockTime"] = float(sum(filter(None, walls)))
        if runs:
            ad |= {name: runs[-1].get(name) for name in ("RemoteUserCpu", "RemoteSysCpu")}
            ad["JobStartDate"] = runs[0].get("JobCurrentStartDate")
            ad["JobCurrentStartDate"] = runs[-1].get("JobCurrentStartDate")
            ad["LastRemoteHost"], ad["LastRemoteWallClockTime"] = (
                runs[-1].get("RemoteHost"),
                walls[-1],
            )
            # The log's own "Total Remote Usage" leaves out evicted runs.
            if all("RemoteUserCpu" in run for run in runs):
                for name in ("RemoteUserCpu", "RemoteSysCpu"):
                    ad[f"Cumulative{name}"] = sum(run[name] for run in runs)
        job_id = f"{event.cluster}.{event.proc}"
        key = provisional_key(job_id, ad.get("QDate", event.time), self._first.year_is_known)
        for number, run in enumerate(runs, 1):
            run |= {"NumShadowStarts": number, PROVISIONAL_KEY: key}
        ad[PROVISIONAL_KEY] = key
        self.job.finished = True


def _exit(event: Event) -> Values:
    normally = event.values.get("TerminatedNormally")
    if not isinstance(normally, bool):
        return {}
    if normally:
        return {"ExitBySignal": False, "ExitCode": event.values.get("ReturnValue")}
    return {"ExitBySignal": True, "ExitSignal": event.values.get("TerminatedBySignal")}


def _wall(run: Values) -> float | None:
    start, end = run.get("JobCurrentStartDate"), run.get("EpochWriteDate")
    return float(end - start) if start is not None and end is not None and end >= start else None


def logged_jobs(events: Iterable[Event | Problem]) -> Iterator[LoggedJob | Problem]:
    """Each job as it ends, and then those that did not."""
    under_way: dict[tuple[int, int], _Assembly] = {}
    ended: set[tuple[int, int]] = set()
    for event in events:
        if isinstance(event, Problem):
            yield event
            continue
        job_id = event.cluster, event.proc
        # DAGMan logs scripts, and a factory its cluster, under ids that are no job's.
        if event.proc < 0 or event.kind == Kind.POST_SCRIPT:
            continue
        if event.kind == Kind.SUBMIT:
            ended.discard(job_id)
            if earlier := under_way.pop(job_id, None):
                yield earlier.job
        elif job_id in ended:
            continue
        assembly = under_way.get(job_id) or under_way.setdefault(job_id, _Assembly(event))
        assembly.add(event)
        if assembly.job.finished:
            ended.add(job_id)
            yield under_way.pop(job_id).job
    yield from (assembly.job for assembly in under_way.values())
