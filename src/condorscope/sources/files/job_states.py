"""Follows an event log, and keeps only the state that each job is in."""

import os
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from condorscope.model.errors import Forbidden
from condorscope.sources.dagman.tail import Tail, local_time
from condorscope.sources.files.user_files import OwnFiles

# A larger log would take over ten seconds to catch up with.
LARGEST_LOG = 1 << 30
_EVENT = re.compile(
    rb"^(00[014579]|01[1-4]|024) \(([0-9]{1,12})\.([0-9]{1,12})\.[0-9]{1,12}\) "
    rb"([0-9/-]+[ T][0-9:]+)[^\n]*\n(?:\t([^\n]*)\n(?:\tCode ([0-9]{1,12}) )?)?",
    re.MULTILINE,
)
_RESULT = re.compile(rb"\((return value|signal) (-?[0-9]{1,12})\)")


class LoggedState(NamedTuple):
    """What a job's latest event says of it."""

    # idle, running, held, ended, removed or unknown
    state: str
    # The exit code, or the signal as a negative number; or the hold's code.
    code: int = 0
    hold_message: str | None = None


_AFTER = {
    **dict.fromkeys((b"000", b"004", b"007", b"013", b"024"), LoggedState("idle")),
    **dict.fromkeys((b"001", b"011", b"014"), LoggedState("running")),
    b"009": LoggedState("removed"),
}


@dataclass
class LoggedCluster:
    """The jobs of one cluster, by their ProcId."""

    submitted_at: float | None
    jobs: dict[int, LoggedState] = field(default_factory=dict)
    # True if another cluster with this id, as of another schedd, was writing to the log too.
    is_mixed: bool = False

    @property
    def has_queued(self) -> bool:
        return any(job.state in ("idle", "running", "held") for job in self.jobs.values())


def _state_after(kind: bytes, line: bytes, code: bytes) -> LoggedState:
    if kind == b"012":
        return LoggedState("held", int(code or 0), line.decode(errors="replace").strip() or None)
    if result := _RESULT.search(line):
        return LoggedState("ended", int(result[2]) * (-1 if result[1] == b"signal" else 1))
    return LoggedState("unknown")


class JobStateLog:
    """The clusters whose submission is in a plain-text event log, by their id."""

    def __init__(self, path: str) -> None:
        self._path, self._tail = path, Tail()
        self.clusters: dict[int, LoggedCluster] = {}

    def read(self) -> bool:
        """Reads what is new, and returns whether anything changed.

        A log that cannot be read, or that was replaced, loses the clusters that it had.
        """
        try:
            with OwnFiles().open(self._path) as file:
                if os.fstat(file.fileno()).st_size > LARGEST_LOG:
                    return self._forget()
                has_lost = self._tail.is_replaced(file) and self._forget()
                before = self._tail.offset
                for _, piece in self._tail.pieces(file, b"\n..."):
                    self._apply(piece)
                return has_lost or self._tail.offset != before
        except (OSError, Forbidden):
            return self._forget()

    def _forget(self) -> bool:
        had_any, self._tail, self.clusters = bool(self.clusters), Tail(), {}
        return had_any

    def _apply(self, events: bytes) -> None:
        for kind, cluster_id, proc_id, stamp, line, code in _EVENT.findall(events):
            cluster, proc = self.clusters.get(int(cluster_id)), int(proc_id)
            if kind == b"000" and proc == 0:
                is_mixed = bool(cluster and cluster.has_queued)
                cluster = LoggedCluster(local_time(stamp.decode()), is_mixed=is_mixed)
                self.clusters[int(cluster_id)] = cluster
            if cluster:
                cluster.jobs[proc] = _AFTER.get(kind) or _state_after(kind, line, code)
