"""One attempt of a job in an event log, as the epoch record that its shadow would have written."""

import re
from itertools import product
from typing import Any

from condorscope.model.address import parse_address
from condorscope.model.ads.ad import as_number, as_text
from condorscope.model.vocabulary import VACATED_BY_REMOVAL
from condorscope.sources.files.events import Event, EventKind

Values = dict[str, Any]
_USAGE = re.compile(r"Usr (\d{1,9}) (\d\d):(\d\d):(\d\d), Sys (\d{1,9}) (\d\d):(\d\d):(\d\d)")
_RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")
# A hold or a removal is logged a moment after the eviction that it caused.
_SAME_CAUSE_SECONDS = 5
# No code, as before 24.x; and ClaimDeactivated, which says only that the shadow was told to stop.
_NO_CAUSE_OF_ITS_OWN = (None, 0, 1009)


def record_sizes(ad: Values, logged: Values) -> None:
    """Puts an event's sizes into an ad: the peak of what was used, and the latest of the rest."""
    values = {name.lower(): as_number(value) for name, value in logged.items()}
    for name in ("MemoryUsage", "ResidentSetSize", "DiskUsage"):
        if (size := values.get(name.lower())) is not None:
            ad[name] = max(int(size), ad.get(name, 0))
    for name in _RESOURCES:
        for written, kept in ((f"Request{name}",) * 2, (name, f"{name}Provisioned")):
            if (size := values.get(written.lower())) is not None:
                ad[kept] = int(size) if size.is_integer() else size
    if (busy := values.get("gpususage", values.get("gpusaverageusage"))) is not None:
        ad["GPUsAverageUsage"] = busy


def exit_attributes(event: Event) -> Values:
    """Returns the ad's attributes for how a job exited, if the event says that."""
    normally = event.values.get("TerminatedNormally")
    if not isinstance(normally, bool):
        return {}
    if normally:
        return {"ExitBySignal": False, "ExitCode": event.values.get("ReturnValue")}
    return {"ExitBySignal": True, "ExitSignal": event.values.get("TerminatedBySignal")}


def _cpu(written: object) -> Values:
    found = _USAGE.search(written) if isinstance(written, str) else None
    if not found:
        return {}
    parts = list(map(int, found.groups()))
    user, system = (((d * 24 + h) * 60 + m) * 60 + s for d, h, m, s in (parts[:4], parts[4:]))
    return {"RemoteUserCpu": float(user), "RemoteSysCpu": float(system)}


def _host(event: Event) -> str | None:
    written = as_text(event.values.get("ExecuteHost")) or ""
    alias = re.search(r"[?&]alias=([\w.-]+)", written)
    address = parse_address(written)
    named = as_text(event.values.get("SlotName")) or (alias[1] if alias else None)
    return named or (address.ip if address else None)


class LoggedAttempt:
    """One attempt, built from its events.

    It starts when the schedd counts it as started: when its input begins to move, or else when it
    executes.
    """

    def __init__(self, start: Event | None) -> None:
        self._start = start
        self.ad: Values = {"JobCurrentStartDate": start.time if start else None}
        self.ad["RemoteHost"] = None
        self.address: str | None = None
        self.has_executed = self.has_ended = self.is_in_a_slot = False
        # Of a parallel job.
        self.nodes = 0

    @property
    def seconds(self) -> float | None:
        start, end = self.ad["JobCurrentStartDate"], self.ad.get("EpochWriteDate")
        return None if start is None or end is None or end < start else float(end - start)

    def execute(self, event: Event) -> None:
        """Takes an execute event. A parallel job logs one for each node, then one with no host."""
        if not self.nodes:
            self.ad["RemoteHost"] = _host(event)
            self.address = as_text(event.values.get("ExecuteHost"))
        self.is_in_a_slot |= "SlotName" in event.values
        if event.kind == EventKind.NODE_EXECUTE:
            self.nodes += 1
        else:
            self.has_executed = True

    def end(self, event: Event) -> None:
        """Takes the event that ends the attempt: an exit, an eviction, a hold or a removal."""
        values = event.values
        self.has_ended = True
        self.is_in_a_slot |= "CpusProvisioned" in self.ad
        self.ad |= {"EpochWriteDate": event.time, **_cpu(values.get("RunRemoteUsage"))}
        self._resolve_repeated_hour(event)
        if event.kind == EventKind.TERMINATED or values.get("TerminatedAndRequeued"):
            self.ad |= exit_attributes(event)
        elif event.kind in (EventKind.HELD, EventKind.ABORTED):
            self._stop(event)
        else:
            self.ad |= {"LastVacateTime": event.time, "VacateReason": values.get("Reason")}
            self.ad["VacateReasonCode"] = values.get("ReasonCode")
            if not self.has_executed:
                slot = re.search(r"\bslot[\d_]+@[\w.@-]*\w", as_text(values.get("Reason")) or "")
                self.ad["RemoteHost"] = self.ad["RemoteHost"] or (slot[0] if slot else None)

    def _resolve_repeated_hour(self, end: Event) -> None:
        """Where a time can mean two instants, chooses by the slot's own count of seconds."""
        busy = as_number(end.values.get("TimeSlotBusyUsage"))
        if self._start and busy is not None:
            self.ad["JobCurrentStartDate"], self.ad["EpochWriteDate"] = min(
                product(self._start.possible_times, end.possible_times),
                key=lambda pair: abs(pair[1] - pair[0] - busy),
            )

    def explain_eviction(self, event: Event) -> None:
        """Takes a hold or a removal just after an unexplained eviction as that eviction's cause."""
        is_unexplained = self.ad.get("VacateReasonCode") in _NO_CAUSE_OF_ITS_OWN
        evicted_at = self.ad.get("LastVacateTime")
        if is_unexplained and evicted_at and event.time - evicted_at <= _SAME_CAUSE_SECONDS:
            self._stop(event)

    def _stop(self, event: Event) -> None:
        if event.kind == EventKind.HELD:
            self.ad["HoldReason"] = event.values.get("HoldReason")
            self.ad["HoldReasonCode"] = event.values.get("HoldReasonCode", 0)
        elif "HoldReasonCode" not in self.ad:
            self.ad["VacateReason"] = event.values.get("Reason")
            self.ad["VacateReasonCode"] = VACATED_BY_REMOVAL
