"""The event logs of a DAG: its nodes', and DAGMan's own. Each read takes only what is new."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from condorscope.sources.dagman.attempts import QUEUED_AS, NodeAttempts, cluster_key
from condorscope.sources.dagman.tail import Tail, local_time
from condorscope.sources.files.events import notes_in

_EVENT = re.compile(r"(\d\d\d) \((-?\d{1,12})\.(-?\d{1,12})\.(-?\d{1,12})\) ([\d/-]+[ T][\d:]+)")
_RESULT = re.compile(r"\((?:return value (-?\d{1,12}\b)|signal (\d{1,12}\b))\)")
_SLOT, _ALIAS = re.compile(r"SlotName: (?:\S*@)?(\S+)"), re.compile(r"alias=([\w.-]+)")
_BUSY = re.compile(r"TimeExecute \(s\) *: *(\d{1,12}\b)\s+TimeSlotBusy \(s\) *: *(\d{1,12}\b)")
# DAGMan's job has its execute event within this of the first line that it logs.
_START_SECONDS = 30


def _events(tail: Tail, file: BinaryIO) -> Iterator[tuple[re.Match[str], float | None, str]]:
    """Yields the header, time and text of each event that the file has gained."""
    stamp, when = "", None
    for _, piece in tail.pieces(file, b"\n..."):
        for written in piece.decode(errors="replace").split("\n..."):
            if header := _EVENT.match(text := written.lstrip()):
                if header[5] != stamp:
                    stamp, when = header[5], local_time(header[5], tail.clock)
                yield header, when, text


def _result(text: str) -> int | None:
    """Returns an event's exit code, or its signal as a negative number."""
    found = _RESULT.search(text)
    return None if not found else int(found[1]) if found[1] else -int(found[2])


class NodesLog:
    """Each node's attempts, from as much of the nodes log as has been read."""

    def __init__(self) -> None:
        self.tail, self.tries = Tail(), NodeAttempts()
        self.latest: float | None = None

    def read(self, file: BinaryIO) -> None:
        for header, when, text in _events(self.tail, file):
            self.latest = when or self.latest
            self._apply_event(
                header[1], cluster_key(header[2], header[4]), int(header[3]), when, text
            )

    def _apply_event(self, number: str, key: str, proc: int, when: float | None, text: str) -> None:
        if number in QUEUED_AS:
            current = self.tries.change(key, proc, QUEUED_AS[number], when)
            if current and number == "001" and (host := _SLOT.search(text) or _ALIAS.search(text)):
                current.machine = host[1].lower()
        elif number in ("005", "009"):
            current = self.tries.end(key, proc, when, _result(text) if number == "005" else None)
            if current and (busy := _BUSY.search(text)):
                current.transfer_seconds = max(0, int(busy[2]) - int(busy[1]))
        elif number == "036":
            self.tries.close_factory(key, when)
        elif number in ("000", "016", "034", "035") and (node := notes_in(text).get("DAGNodeName")):
            if number == "000" and proc >= 0:
                self.tries.submit(node, key, proc, when)
            elif number == "016":
                self.tries.post(node, when, _result(text) or 0)
            elif number == "034":
                self.tries.skip(node)
            elif number == "035":
                self.tries.open_factory(node, key, when)


class DagmanJobLog:
    """The events of DAGMan's own jobs.

    From 25.x on, only this file names the job of every run, including a sub-DAG's.
    """

    def __init__(self) -> None:
        self.tail = Tail()
        self._starts: list[tuple[float, int]] = []
        # By cluster, the number and the time of its latest event.
        self.latest: dict[int, tuple[str, float | None]] = {}

    def read(self, file: BinaryIO) -> None:
        for header, when, _ in _events(self.tail, file):
            if header[1] == "001" and when:
                self._starts.append((when, int(header[2])))
            if header[1] in ("001", "005", "009", "012", "013"):
                self.latest[int(header[2])] = header[1], when

    def cluster_started_at(self, when: float | None) -> int | None:
        """Returns the cluster of the DAGMan job that began to execute at about that time."""
        gaps = ((abs(start - when), cluster) for start, cluster in self._starts) if when else ()
        gap, cluster = min(gaps, default=(0, None))
        return cluster if gap <= _START_SECONDS else None
