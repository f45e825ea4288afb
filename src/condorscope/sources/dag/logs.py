"""The two logs of a run. Each reader takes only what has been added since it last looked."""

import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.workflow import Try

_CHUNK_BYTES, _HEAD_BYTES = 8 << 20, 256
_EVENT = re.compile(
    r"(\d\d\d) \((\d{1,12}\b)\.(-?\d{1,12}\b)\.(-?\d{1,12}\b)\) ([\d/-]+[ T][\d:]+)"
)
_NODE = re.compile(r"DAG Node: (\S+)")
_RESULT = re.compile(r"\((?:return value (-?\d{1,12}\b)|signal (\d{1,12}\b))\)")
_HOST = re.compile(r"SlotName: (?:\S*@)?(\S+)|alias=([\w.-]+)")
_BUSY = re.compile(r"TimeExecute \(s\) *: *(\d{1,12}\b)\s+TimeSlotBusy \(s\) *: *(\d{1,12}\b)")
_QUEUED_AS = {
    "001": "running",
    "004": "idle",
    "007": "idle",
    "012": "held",
    "013": "idle",
    "024": "idle",
}
_EVENT_NUMBERS = {
    "SUBMIT": "000",
    "EXECUTE": "001",
    "JOB_EVICTED": "004",
    "JOB_ABORTED": "009",
    "JOB_HELD": "012",
    "JOB_RELEASED": "013",
}
_STAMP = re.compile(
    r"(\d\d/\d\d(?:/\d\d)? [\d:]+|\d{4}-\d\d-\d\d[ T][\d:]+|\d{10})(?:\.\d+)? (?:\([^)]*\) )*(.*)"
)
_OF_THE_RUN = (
    r"STARTING UP| argv\[|EXITING WITH STATUS|Found rescue DAG|Running PRE script|PRE Script of"
    r"|PRE_SKIP return|Shortcutting node|DAG is halted because|from halted to|Received SIGUSR1"
    r"|ERROR: |DAGMAN_MAX_JOBS_(SUBMITTED|IDLE) setting|Max jobs \("
)
_OF_THE_JOBS = r"Event: ULOG_|job proc \(|POST Script of [nN]ode|Running PRE script|PRE Script of"


@lru_cache(maxsize=4096)
def _minute(written: str) -> float | None:
    for form in ("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", "%m/%d/%y %H:%M"):
        try:
            return datetime.strptime(written, form).astimezone().timestamp()
        except (ValueError, OverflowError):
            continue
    # No year: the latest in which that day has passed.
    for year in (time.localtime().tm_year - back for back in range(5)):
        found = _minute(f"{year}-{written.replace('/', '-')}") if len(written) == 11 else None
        if found and found < time.time() + 86400:
            return found
    return None


def local_time(written: str) -> float | None:
    if written.isdecimal() and len(written) < 12:
        return float(written)
    minute = _minute(written[:-3])
    return minute + int(written[-2:]) if minute and written[-2:].isdecimal() else None


class Tail:
    """Where a reader stands in a file that grows, or is replaced."""

    def __init__(self) -> None:
        self.offset, self._head = 0, b""

    def is_replaced(self, file: BinaryIO) -> bool:
        shrunk = os.fstat(file.fileno()).st_size < self.offset
        return shrunk or os.pread(file.fileno(), len(self._head), 0) != self._head

    def pieces(
        self, file: BinaryIO, ending: bytes, until: int | None = None
    ) -> Iterator[tuple[int, bytes]]:
        """Each with its offset. What follows the last `ending` is left for later."""
        self._head = os.pread(file.fileno(), _HEAD_BYTES, 0)
        while piece := os.pread(
            file.fileno(), min(_CHUNK_BYTES, (until or 2**62) - self.offset), self.offset
        ):
            end = piece.rfind(ending)
            if end < 0 and len(piece) < _CHUNK_BYTES:
                return
            start, size = self.offset, end + len(ending) if end >= 0 else len(piece)
            self.offset += size
            yield start, piece[:size]


class Tries:
    """Puts events together into each node's tries."""

    def __init__(self) -> None:
        self.by_node: dict[str, list[Try]] = {}
        self._by_cluster: dict[str, tuple[Try, dict[str, str]]] = {}

    def submit(self, node: str, cluster: str, proc: str, when: float | None) -> None:
        if cluster not in self._by_cluster:
            # A NOOP node's job is not real.
            job_id = f"{int(cluster)}.0" if cluster.isdigit() and int(cluster) else None
            self._by_cluster[cluster] = Try(job_id, submitted=when), {}
            self.by_node.setdefault(node, []).append(self._by_cluster[cluster][0])
        self.change(cluster, proc, "idle", when)

    def change(
        self,
        cluster: str,
        proc: str,
        state: str | None,
        when: float | None,
        result: int | None = None,
    ) -> Try | None:
        """With no state, that job has ended; with no result either, it was removed."""
        if cluster not in self._by_cluster:
            return None
        current, procs = self._by_cluster[cluster]
        if state:
            procs[proc] = state
            if state == "running" and (len(procs) == 1 or not current.started):
                current.started = when
        elif procs.pop(proc, None):
            current.removed |= result is None and not current.job_result
            current.job_result = current.job_result or result
        # Scanning a large cluster at each of its events would cost the square of its size.
        states = set(procs.values()) if len(procs) < 200 else {state or current.queued_as}
        current.queued_as = next((s for s in ("held", "running", "idle") if s in states), None)
        current.ended = None if procs else current.ended or when
        return current

    def post(self, node: str, when: float | None, result: int) -> None:
        tries = self.by_node.setdefault(node, [])
        if not tries or tries[-1].post_result is not None:
            tries.append(Try())
        tries[-1].post_ended, tries[-1].post_result = when, result


def _result(text: str) -> int | None:
    found = _RESULT.search(text)
    return None if not found else int(found[1]) if found[1] else -int(found[2])


class NodesLog:
    def __init__(self) -> None:
        self.tail, self.tries = Tail(), Tries()

    def read(self, file: BinaryIO) -> None:
        for _, piece in self.tail.pieces(file, b"\n..."):
            for text in piece.decode(errors="replace").split("\n..."):
                if header := _EVENT.match(text := text.lstrip()):
                    self._event(header, text)

    def _event(self, header: re.Match[str], text: str) -> None:
        number, cluster, proc, subproc, written = header.groups()
        cluster, when = cluster if int(cluster) else f"noop{subproc}", local_time(written)
        if number == "000" and (node := _NODE.search(text)):
            self.tries.submit(node[1], cluster, proc, when)
        elif number in _QUEUED_AS:
            current = self.tries.change(cluster, proc, _QUEUED_AS[number], when)
            if current and number == "001" and (hosts := _HOST.findall(text)):
                current.machine = "".join(hosts[-1]).lower()
        elif number in ("005", "009"):
            current = self.tries.change(
                cluster, proc, None, when, _result(text) if number == "005" else None
            )
            if current and (busy := _BUSY.search(text)):
                current.transfer_seconds = max(0, int(busy[2]) - int(busy[1]))
        elif number == "016" and (node := _NODE.search(text)):
            self.tries.post(node[1], when, _result(text) or 0)


@dataclass
class Section:
    """What dagman.out says of one run. A restart in recovery mode goes on with the same."""

    offset: int
    cluster_id: int | None = None
    started: float | None = None
    ended: float | None = None
    exit_code: int | None = None
    rescue: bool = False
    removed: bool = False
    halted: bool = False
    error: str | None = None
    throttles: dict[str, int] = field(default_factory=dict)
    last_argument: str = ""
    pre: dict[str, list[Try]] = field(default_factory=dict)
    skipped: set[str] = field(default_factory=set)
    unsubmittable: set[str] = field(default_factory=set)


def _lines(piece: bytes, pattern: str) -> Iterator[tuple[float | None, str]]:
    lines = pc.split_pattern(pa.array([piece], pa.binary()), "\n").values
    for line in lines.filter(pc.match_substring_regex(lines, pattern)).to_pylist():
        if found := _STAMP.match(line.decode(errors="replace").rstrip()):
            yield local_time(found[1]), found[2]


class DagmanOut:
    def __init__(self) -> None:
        self.tail = Tail()
        self.sections: list[Section] = []
        self._jobs: dict[int, tuple[Tail, Tries]] = {}

    def read(self, file: BinaryIO) -> None:
        for offset, piece in self.tail.pieces(file, b"\n"):
            place = 0
            for when, text in _lines(piece, _OF_THE_RUN):
                if "STARTING UP" in text:
                    place = piece.find(b"STARTING UP", place) + 1
                    self._start(offset + place, when, text)
                else:
                    self.sections = self.sections or [Section(0)]
                    _note(self.sections[-1], when, text)

    def _start(self, offset: int, when: float | None, text: str) -> None:
        found = re.search(r"_exec\.(\d{1,12}\b)\.", text)
        cluster = int(found[1]) if found else None
        last = self.sections[-1] if self.sections else None
        if (
            last
            and cluster is not None
            and last.cluster_id == cluster
            and last.exit_code in (None, 3)
        ):
            last.exit_code = last.ended = None
        else:
            self.sections.append(Section(offset, cluster, when))

    def jobs_of(self, file: BinaryIO, number: int) -> Tries:
        """For a run whose nodes log is gone. These lines are many, so only on demand."""
        tail, tries = self._jobs.setdefault(number, (Tail(), Tries()))
        tail.offset = tail.offset or self.sections[number].offset
        until = self.sections[number + 1].offset if number + 1 < len(self.sections) else None
        for _, piece in tail.pieces(file, b"\n", until):
            for when, text in _lines(piece, _OF_THE_JOBS):
                _job_line(tries, when, text)
        return tries


def _ending(text: str) -> int:
    found = re.search(
        r"(status|signal) (-?\d{1,12}\b)", text.rpartition(")")[2] if "job proc" in text else text
    )
    return 0 if not found else int(found[2]) * (-1 if found[1] == "signal" else 1)


def _job_line(tries: Tries, when: float | None, text: str) -> None:
    event = re.match(
        r"Event: ULOG_(\w+) for \w+ (?:Node|Job) (\S+) "
        r"\((\d{1,12}\b)\.(-?\d{1,12}\b)\.(\d{1,12}\b)\)(?: \{(.*?)\})?",
        text,
    )
    if event and (number := _EVENT_NUMBERS.get(event[1])):
        cluster, at = (
            event[3] if int(event[3]) else f"noop{event[5]}",
            local_time(event[6]) if event[6] else when,
        )
        if number == "000":
            tries.submit(event[2], cluster, event[4], at)
        else:
            tries.change(cluster, event[4], _QUEUED_AS.get(number), at)
    elif ended := re.match(
        r"Node \S+ job proc \((\d{1,12}\b)\.(-?\d{1,12}\b)\.(\d{1,12}\b)\) (?:completed|failed)",
        text,
    ):
        tries.change(
            ended[1] if int(ended[1]) else f"noop{ended[3]}", ended[2], None, when, _ending(text)
        )
    elif post := re.match(r"POST Script of [nN]ode (\S+) (?:completed|failed|died)", text):
        tries.post(post[1], when, _ending(text))


def _note(run: Section, when: float | None, text: str) -> None:
    if found := re.match(r"Running PRE script of Node (\S+?)\.\.\.", text):
        run.pre.setdefault(found[1], []).append(Try(pre_started=when))
    elif (found := re.match(r"PRE Script of \w+ (\S+) ", text)) and found[1] in run.pre:
        run.pre[found[1]][-1].pre_ended, run.pre[found[1]][-1].pre_result = when, _ending(text)
    elif found := re.match(r"PRE_SKIP return.* node (\S+)", text):
        run.skipped.add(found[1])
    elif found := re.match(r"Shortcutting node (\S+) ", text):
        run.unsubmittable.add(found[1])
    elif found := re.search(r"EXITING WITH STATUS (-?\d{1,12}\b)", text):
        run.exit_code, run.ended = int(found[1]), when
    elif found := re.match(r"DAGMAN_MAX_JOBS_(SUBMITTED|IDLE) setting: (\d{1,12}\b)", text):
        run.throttles["maxidle" if found[1] == "IDLE" else "maxjobs"] = int(found[2])
    elif found := re.match(r'argv\[\d+\] == "(.*)"', text):
        # The arguments are logged after the settings that they override.
        if run.last_argument in ("-maxjobs", "-maxidle") and re.fullmatch("[0-9]{1,12}", found[1]):
            run.throttles[run.last_argument[1:]] = int(found[1])
        run.last_argument = found[1].lower()
    elif found := re.match(r"Max jobs \((\d{1,12}\b)", text):
        run.throttles["maxjobs"] = int(found[1])
    elif text.startswith("ERROR: ") and "the following" not in text:
        run.error = text.removeprefix("ERROR: ")[:300]
    elif "halted" in text:
        run.halted = "because" in text
    run.rescue |= text.startswith("Found rescue")
    run.removed |= "SIGUSR1" in text
