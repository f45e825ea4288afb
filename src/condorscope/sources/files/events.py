"""The events of a job event log, plain, XML or JSON, each with the attributes of the JSON form."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import IntEnum
from itertools import takewhile
from typing import Any

from condorscope.sources.files.decoding import lines_of
from condorscope.sources.files.local_times import LogClock, instants_of
from condorscope.sources.files.nested_formats import Record
from condorscope.sources.files.problems import LARGEST_RECORD, TOO_LARGE, FileProblem

HEADER = re.compile(
    r"([0-9]{3}) \(([0-9]{1,12})\.(-?[0-9]{1,12})\.-?[0-9]+\) "
    r"([0-9/-]+[ T][0-9:]+(?:\.[0-9]+)?(?:Z|[+-][0-9:]+)?) *(.*)"
)
_NO_YEAR = re.compile(r"([0-9]{2})/([0-9]{2}) ([0-9:.]+)")
_RESOURCE = re.compile(r"(\w+)(?: \(\w+\))?\s*:")
_LABELLED = {
    "MemoryUsage of job (MB)": "MemoryUsage",
    "ResidentSetSize of job (KB)": "ResidentSetSize",
    "Run Remote Usage": "RunRemoteUsage",
    "Total Remote Usage": "TotalRemoteUsage",
}
_TERMINATION = re.compile(
    r"\(1\) Normal termination \(return value (-?[0-9]{1,12})\)"
    r"|\(0\) Abnormal termination \(signal ([0-9]{1,12})\)"
)
# From 25.x on a ClassAd, where earlier releases write `DAG Node: NAME`.
_NOTE = re.compile(r'\b(DAGNodeName|JobBatchName) = "((?:[^"\\]|\\.)*)"')
_NODE_NOTE = re.compile(r"DAG Node: *(\S+)")
_CODES = re.compile(r"Code (-?[0-9]{1,12}) Subcode (-?[0-9]{1,12})")
# The `Type` of a file transfer event, by how the plain form words it.
_INPUT_TRANSFERS = {
    "Entered queue to transfer input files": 1,
    "Started transferring input files": 2,
}


class EventKind(IntEnum):
    """HTCondor's numbers for the events that are read."""

    SUBMIT = 0
    EXECUTE = 1
    EVICTED = 4
    TERMINATED = 5
    IMAGE_SIZE = 6
    SHADOW_EXCEPTION = 7
    ABORTED = 9
    SUSPENDED = 10
    UNSUSPENDED = 11
    HELD = 12
    RELEASED = 13
    NODE_EXECUTE = 14
    POST_SCRIPT = 16
    RECONNECT_FAILED = 24
    AD_INFORMATION = 28
    PRE_SKIP = 34
    FILE_TRANSFER = 40


@dataclass
class Event:
    """One event of a job. `values` has its attributes under the names of the JSON form."""

    kind: int
    cluster: int
    proc: int
    line: int
    time: float
    year_is_known: bool = True
    values: dict[str, Any] = field(default_factory=dict)
    # The other instant that its local time can mean, in the hour that comes twice.
    other_time: float | None = None

    @property
    def possible_times(self) -> tuple[float, ...]:
        return (self.time,) if self.other_time is None else (self.time, self.other_time)

    @property
    def begins_input_transfer(self) -> bool:
        is_input = self.values.get("Type") in _INPUT_TRANSFERS.values()
        return self.kind == EventKind.FILE_TRANSFER and is_input

    @property
    def submit_notes(self) -> dict[str, str]:
        """The job's DAGNodeName and JobBatchName, as far as a submit event gives them."""
        structured = self.values.get("StructuredNotes")
        if isinstance(structured, dict):
            names = ("DAGNodeName", "JobBatchName")
            return {n: structured[n] for n in names if isinstance(structured.get(n), str)}
        return notes_in(str(structured or self.values.get("LogNotes") or ""))


def notes_in(text: str) -> dict[str, str]:
    """Finds DAGNodeName and JobBatchName in the text of a submit event, of any release."""
    if node := _NODE_NOTE.search(text):
        return {"DAGNodeName": node[1]}
    return {name: re.sub(r"\\(.)", r"\1", value) for name, value in _NOTE.findall(text)}


def _event(
    ids: Iterable[int], line: int, written: datetime, clock: LogClock, year_is_known: bool = True
) -> Event:
    kind, cluster, proc = ids
    earlier, later = map(int, instants_of(written))
    time = clock.choose(earlier, later)
    other = None if earlier == later else earlier + later - time
    return Event(kind, cluster, proc, line, time, year_is_known, other_time=other)


class YearGuesser:
    """Dates the events of an old log, which gives no years.

    It counts the New Years in the log, and gives the last event the latest year that the file's own
    date allows.
    """

    def __init__(self) -> None:
        self._years_passed = 0
        self._last: tuple[int, int, str] | None = None

    def observe(self, written: str) -> None:
        """Takes the next date in the log, and notes whether a new year has begun."""
        if found := _NO_YEAR.fullmatch(written):
            month = int(found[1])
            # Events of several writers are a little out of order, also at New Year.
            if self._last and abs(self._last[0] - month) > 6:
                turned = self._last[0] > month
                self._years_passed += 1 if turned else -(month - self._last[0] == 11)
            self._last = month, int(found[2]), found[3]

    def first_year(self, modified: float) -> int:
        """Returns the year of the first event, once every date has been observed."""
        latest = datetime.fromtimestamp(modified) + timedelta(days=1)  # noqa: DTZ006
        ahead = self._last is not None and self._last[:2] > (latest.month, latest.day)
        return latest.year - ahead - self._years_passed

    def time(self, written: str, first_year: int) -> tuple[datetime, bool]:
        """Parses the next date, in local time unless it has a zone. Also tells if it had a year."""
        self.observe(written)
        if not (found := _NO_YEAR.fullmatch(written)):
            return datetime.fromisoformat(written), True
        year = first_year + self._years_passed
        if (found[1], found[2]) == ("02", "29"):
            year -= year % 4
        return datetime.fromisoformat(f"{year}-{found[1]}-{found[2]} {found[3]}"), False


def first_year_of(chunks: Iterable[bytes], modified: float) -> int:
    """Reads a whole plain log, and returns the year that its first event must be in."""
    years = YearGuesser()
    for line in lines_of(chunks):
        if header := HEADER.match(line):
            years.observe(header[4])
    return years.first_year(modified)


def plain_events(
    chunks: Iterable[bytes], file: str, first_year: int
) -> Iterator[Event | FileProblem]:
    """Yields the events of a log in the plain format, and a problem for each that is broken."""
    years, clock = YearGuesser(), LogClock()
    event: Event | None = None
    body: list[str] = []
    size, skipping = 0, False
    for number, line in enumerate(lines_of(chunks), 1):
        if header := HEADER.match(line.lstrip()):
            if event:
                yield FileProblem(file, event.line, "this event is cut off; it is left out")
            try:
                written, has_year = years.time(header[4], first_year)
                event = _event(map(int, header.groups()[:3]), number, written, clock, has_year)
            except (ValueError, OverflowError):
                event, skipping = None, True
                yield FileProblem(file, number, f"{header[4]} is no date; this event is left out")
                continue
            body, size, skipping = [header[5]], len(line), False
        elif line.strip() == "...":
            if event:
                yield from _read_body(event, body, file)
                yield event
            event, skipping = None, False
        elif event and (size := size + len(line) + 1) > LARGEST_RECORD:
            yield FileProblem(file, event.line, TOO_LARGE)
            event, skipping = None, True
        elif event:
            body.append(line)
        elif line.strip() and not skipping:
            skipping = True
            yield FileProblem(file, number, "this is not the start of an event; it is left out")
    if event:
        yield FileProblem(file, event.line, "this event is cut off; it is left out")


def _read_body(event: Event, body: list[str], file: str) -> Iterator[FileProblem]:
    """Fills `event.values` from the event's lines, and yields what could not be read."""
    values, columns = event.values, None
    executes = event.kind in (EventKind.EXECUTE, EventKind.NODE_EXECUTE)
    if event.kind == EventKind.SUBMIT or executes:
        host = "SubmitHost" if event.kind == EventKind.SUBMIT else "ExecuteHost"
        values[host] = body[0].partition("host:")[2].strip()
    elif event.kind in (EventKind.HELD, EventKind.ABORTED, EventKind.SHADOW_EXCEPTION) and body[1:]:
        values["HoldReason" if event.kind == EventKind.HELD else "Reason"] = body[1].strip()
    elif event.kind == EventKind.FILE_TRANSFER:
        values["Type"] = _INPUT_TRANSFERS.get(body[0].strip())
    elif event.kind == EventKind.EVICTED:
        values |= _eviction(body)
    for offset, whole_line in enumerate(body[1:], 1):
        line = whole_line.strip()
        value, dash, label = line.partition("  -  ")
        if dash and label in _LABELLED:
            values[_LABELLED[label]] = _number(value) if value.isdigit() else value
        elif ended := _TERMINATION.match(line):
            values["TerminatedNormally"] = ended[1] is not None
            values["ReturnValue" if ended[1] else "TerminatedBySignal"] = int(ended[1] or ended[2])
        elif line.startswith("Partitionable Resources"):
            columns = {w[0]: w.end() for w in re.finditer(r"\w+", line.partition(":")[2])}
        elif columns and (resource := _RESOURCE.match(line)):
            if not _read_resource(values, resource[1], line[resource.end() :], columns):
                fault = f"the figures for {resource[1]} cannot be read; they are left unknown"
                yield FileProblem(file, event.line + offset, fault)
        elif line.startswith(("DAG Node:", "[")):
            values["LogNotes"] = line
        elif line.startswith("SlotName:"):
            values["SlotName"] = line.partition(":")[2].strip()
        elif held := _CODES.fullmatch(line):
            values |= {"HoldReasonCode": int(held[1]), "HoldReasonSubCode": int(held[2])}
        elif assigned := re.fullmatch(r'(\w+) = (?:"(.*)"|(-?[0-9.]+))', line):
            inner = values.setdefault("ExecuteProps", {}) if executes else values
            inner[assigned[1]] = _number(assigned[3]) if assigned[3] else assigned[2]
    if event.kind == EventKind.TERMINATED and "TerminatedNormally" not in values:
        fault = "this does not say how the job ended; its outcome is left unknown"
        yield FileProblem(file, event.line + 1, fault)


def _eviction(body: list[str]) -> dict[str, Any]:
    lines = takewhile(lambda line: not line.startswith("Partitionable"), map(str.strip, body[1:]))
    # Before 24.x the reason has no label, and is the one line that is no flag and no figure.
    reason = next((line for line in lines if line and line[0] != "(" and "  -  " not in line), None)
    codes = _CODES.search(body[0])
    return {
        "TerminatedAndRequeued": any("terminated and was requeued" in line for line in body),
        "Reason": reason and reason.removeprefix("Reason: "),
        "ReasonCode": int(codes[1]) if codes else None,
    }


def _number(written: str) -> float | None:
    with suppress(ValueError):
        return int(written) if written.isdigit() else float(written)
    return None


def _read_resource(values: dict[str, Any], name: str, row: str, columns: dict[str, int]) -> bool:
    """Reads one row of the table of resources into `values`. Returns False if it cannot.

    A missing figure is a blank, so with fewer than three, their columns tell which they are.
    """
    # The ids under Assigned come last, and are no figures.
    figures = re.sub(r'\s["A-Za-z].*', "", row) if "Assigned" in columns else row
    cells = list(re.finditer(r"\S+", figures))[:3]
    titles = ["Usage", "Request", "Allocated"]
    if len(cells) < 3:
        # Where a column has fractions, a whole number stands three places further left.
        places = {columns.get(title, 0) - shift: title for title in titles for shift in (0, 3)}
        titles = [places.get(cell.end(), "") for cell in cells]
    if len(cells) == 2 and not all(titles):
        return False
    numbers = [_number(cell[0]) for cell in cells]
    if None in numbers:
        return False
    attribute = {"Usage": f"{name}Usage", "Request": f"Request{name}", "Allocated": name}
    values |= {attribute[t]: n for t, n in zip(titles, numbers, strict=True) if t}
    return True


def nested_events(
    records: Iterable[Record | FileProblem], file: str
) -> Iterator[Event | FileProblem]:
    """Yields the events of a log in the JSON or XML format."""
    clock = LogClock()
    for record in records:
        if isinstance(record, FileProblem):
            yield record
            continue
        line, values = record
        try:
            ids = (int(values[name]) for name in ("EventTypeNumber", "Cluster", "Proc"))
            event = _event(ids, line, datetime.fromisoformat(values["EventTime"]), clock)
        except (KeyError, TypeError, ValueError, OverflowError):
            yield FileProblem(file, line, "this event has no usable job id or time; it is left out")
        else:
            event.values = values
            yield event
