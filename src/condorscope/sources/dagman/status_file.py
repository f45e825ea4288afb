"""Reads the node status file, which DAGMan rewrites as a whole while it runs."""

import re
from dataclasses import dataclass
from typing import BinaryIO

from condorscope.sources.files.decoding import clean_text

_STATUSES = ("waiting", "ready", "pre", "idle", "post", "done", "failed", "futile")
_NODE = re.compile(
    r'Node = "((?:[^"\\]|\\.)*)";\s*NodeStatus = (\d);[^\n]*\s*StatusDetails = "([^\n]*)";\s*'
    r"RetryCount = (\d{1,9});(?:\s*JobProcsQueued = \d+;\s*JobProcsHeld = (\d{1,9});)?"
)


@dataclass(frozen=True)
class StatusFile:
    """The status of a DAG and of each node, as DAGMan last wrote them."""

    # done or failed, once DAGMan has written it for the last time.
    outcome: str | None
    written_at: float | None
    # Each node's status, details and retries so far.
    nodes: dict[str, tuple[str, str, int]]


def read_status_file(file: BinaryIO) -> StatusFile | None:
    """Parses a node status file. Returns None if it is cut off or half written."""
    text = clean_text(file)
    overall, stamp = re.search(r"DagStatus = (\d)", text), re.search(r"Timestamp = (\d{10})", text)
    if not overall or '"StatusEnd"' not in text[-500:]:
        return None
    nodes = {}
    for name, code, details, retries, held in _NODE.findall(text):
        status = _STATUSES[min(int(code), 7)]
        if status == "idle":
            status = "held" if int(held or 0) else "running" if details == "not_idle" else status
        nodes[re.sub(r"\\(.)", r"\1", name) if "\\" in name else name] = (
            status,
            details,
            int(retries),
        )
    outcome = {"5": "done", "6": "failed"}.get(overall[1])
    return StatusFile(outcome, float(stamp[1]) if stamp else None, nodes)
