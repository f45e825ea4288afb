"""Reads dagman.out, which holds one run after another. Each read takes only what is new."""

import re
from collections.abc import Iterator
from copy import copy
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.sources.dagman.attempts import (
    QUEUED_AS,
    SETTLING_EVENTS,
    NodeAttempts,
    cluster_key,
)
from condorscope.sources.dagman.run_section import (
    RELEVANT_LINES,
    DagmanProcess,
    RunSection,
    apply_line,
    result_in,
)
from condorscope.sources.dagman.tail import Tail, local_time

_STAMP = re.compile(
    r"(\d\d/\d\d(?:/\d\d)? [\d:]+|\d{4}-\d\d-\d\d[ T][\d:]+|\d{10})"
    r"(?:\.\d+)? (?:\([^)]*\) )*\s*(.*)"
)
_SETTLING = rf"Event: ULOG_({'|'.join(SETTLING_EVENTS.values())}) "
_JOB_LINES = (
    r"Event: ULOG_|job proc \(|POST Script of [nN]ode|Running in RECOVERY"
    r"|Submitting HTCondor Node|assigned HTCondor ID"
)
_JOB_ID = r"\((-?\d{1,12})\.(-?\d{1,12})\.(-?\d{1,12})\)"
_EVENT = re.compile(rf"Event: ULOG_(\w+) for \w+ (?:Node|Job) (\S+) {_JOB_ID}(?: \{{(.*?)\}})?")
_JOB_END = re.compile(rf"Node \S+ job proc {_JOB_ID} (?:completed successfully\.|failed)")
_EVENT_NUMBERS = {
    "EXECUTE": "001",
    "JOB_EVICTED": "004",
    "SHADOW_EXCEPTION": "007",
    "JOB_HELD": "012",
    "JOB_RELEASED": "013",
    "JOB_RECONNECT_FAILED": "024",
}


def _split(piece: bytes) -> pa.Array:
    return pc.split_pattern(pa.array([piece], pa.binary()), "\n").values


def _matching_lines(
    lines: pa.Array, pattern: str, tail: Tail
) -> Iterator[tuple[int, float | None, str]]:
    """Yields the position, time and text of each line that matches the pattern."""
    positions = np.flatnonzero(np.asarray(pc.match_substring_regex(lines, pattern)))
    for position, line in zip(positions.tolist(), lines.take(positions).to_pylist(), strict=True):
        if found := _STAMP.match(line.decode(errors="replace").rstrip()):
            yield position, local_time(found[1], tail.clock), found[2]


class DagmanOut:
    """The runs in one dagman.out, as far as it has been read."""

    def __init__(self) -> None:
        self.tail = Tail()
        self.sections: list[RunSection] = []
        # The time of its last line.
        self.latest: float | None = None
        self._jobs: dict[int, tuple[Tail, NodeAttempts]] = {}
        self._ignores_next_exit = False

    def read(self, file: BinaryIO) -> None:
        """Reads what the file has gained since the last call."""
        for offset, piece in self.tail.pieces(file, b"\n"):
            lines, counted = _split(piece), 0
            settling = np.cumsum(np.asarray(pc.match_substring_regex(lines, _SETTLING))).tolist()
            starts = np.cumsum(np.asarray(pc.binary_length(lines)) + 1)
            for position, when, text in _matching_lines(lines, RELEVANT_LINES, self.tail):
                self._count_events(settling[position] - counted)
                counted = settling[position]
                self._apply_line(offset + int(starts[position]), when, text)
            self._count_events(settling[-1] - counted)
            last = [when for _, when, _ in _matching_lines(lines[-20:], r"^\d", self.tail) if when]
            self.latest = last[-1] if last else self.latest

    def _count_events(self, events: int) -> None:
        if self.sections:
            self.sections[-1].events_read += events

    def _apply_line(self, offset: int, when: float | None, text: str) -> None:
        if "STARTING UP" in text:
            named = re.search(r"_exec\.(\d{1,12}\b)\.", text)
            self._start(DagmanProcess(offset, when, int(named[1]) if named else None))
            return
        self.sections = self.sections or [RunSection([DagmanProcess(0)])]
        run = self.sections[-1]
        if text.startswith("Running in RECOVERY"):
            if len(run.launches) == 1 and len(self.sections) > 1:
                self.sections[-2].resume(self.sections.pop().launch)
            # It reads all of its nodes' events again.
            self.sections[-1].events_read = 0
        elif text.startswith("MultiLogFiles: truncating") and len(run.launches) > 1:
            self.sections.append(RunSection([run.launches.pop()]))
        elif text.startswith("Aborting because it looks like another instance"):
            # The first DAGMan goes on, and writes to the same file.
            self._ignores_next_exit = len(run.launches) > 1 or len(self.sections) > 1
            if self._ignores_next_exit:
                (run.launches if len(run.launches) > 1 else self.sections).pop()
        elif "EXITING WITH STATUS" in text and self._ignores_next_exit:
            self._ignores_next_exit = False
        else:
            apply_line(run, when, text)

    def _start(self, launch: DagmanProcess) -> None:
        """Notes that a DAGMan process started, taking it for a restart if it may be one.

        A later line shows whether that was wrong.
        """
        last = self.sections[-1] if self.sections else None
        if last and not last.has_ended and launch.cluster_id in (None, last.launch.cluster_id):
            last.resume(launch)
        else:
            self.sections.append(RunSection([launch]))

    def jobs_of(self, file: BinaryIO, number: int) -> NodeAttempts:
        """Returns the nodes' attempts in section `number`, for a run whose nodes log is gone.

        The lines about jobs are most of the file, so `read` skips them.
        """
        begin, *ends = (
            section.launches[0].offset for section in self.sections[number : number + 2]
        )
        tail, tries = self._jobs.get(begin) or (Tail(), NodeAttempts())
        tail.offset = tail.offset or begin
        for _, piece in tail.pieces(file, b"\n", ends[0] if ends else self.tail.offset):
            for _, when, text in _matching_lines(_split(piece), _JOB_LINES, tail):
                tries = NodeAttempts() if text.startswith("Running in RECOVERY") else tries
                _apply_job_line(tries, tail, when, text)
        self._jobs[begin] = tail, tries
        return tries


def _apply_job_line(tries: NodeAttempts, tail: Tail, when: float | None, text: str) -> None:
    if event := _EVENT.match(text):
        kind, node, key, proc = event[1], event[2], cluster_key(event[3], event[5]), int(event[4])
        # In recovery it is long before the line's own time, and must not set the clock back.
        at = local_time(event[6], copy(tail.clock)) if event[6] else when
        if kind == "SUBMIT" and proc >= 0:
            tries.submit(node, key, proc, at)
        elif kind in _EVENT_NUMBERS:
            tries.change(key, proc, QUEUED_AS[_EVENT_NUMBERS[kind]], at)
        elif kind == "JOB_ABORTED":
            tries.end(key, proc, at, None)
        elif kind == "PRESKIP":
            tries.skip(node)
        elif kind == "CLUSTER_SUBMIT":
            tries.open_factory(node, key, at)
        elif kind == "CLUSTER_REMOVE":
            tries.close_factory(key, at)
    elif ended := _JOB_END.match(text):
        tries.end(cluster_key(ended[1], ended[3]), int(ended[2]), when, result_in(text))
    elif submitting := re.match(r"Submitting HTCondor Node (\S+) job", text):
        tries.submitting = submitting[1]
    elif tries.submitting and (assigned := re.match(rf"assigned HTCondor ID {_JOB_ID}", text)):
        tries.expect(tries.submitting, cluster_key(assigned[1], assigned[3]), when)
    elif post := re.match(r"POST Script of [nN]ode (\S+) (?:completed|failed|died)", text):
        tries.post(post[1], when, result_in(text))
