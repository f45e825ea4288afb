"""The files that DAGMan writes whole: the node status file and rescue files."""

import re
from dataclasses import dataclass, field
from typing import BinaryIO

from condorscope.sources.files.decoding import clean_chunks

_STATUSES = ("waiting", "ready", "pre", "idle", "post", "done", "failed", "futile")
_NODE = re.compile(
    r'Node = "([^"]*)";\s*NodeStatus = (\d);[^\n]*\s*StatusDetails = "([^\n]*)";\s*'
    r"RetryCount = (\d{1,9});(?:\s*JobProcsQueued = \d+;\s*JobProcsHeld = (\d{1,9});)?"
)


@dataclass(frozen=True)
class StatusFile:
    # done or failed, once DAGMan has written it for the last time.
    outcome: str | None
    # Each node's status, details and retries so far.
    nodes: dict[str, tuple[str, str, int]]


def read_status_file(file: BinaryIO) -> StatusFile | None:
    """None unless it is whole."""
    text = b"".join(clean_chunks(file)).decode()
    overall = re.search(r"DagStatus = (\d)", text)
    if not overall or '"StatusEnd"' not in text[-500:]:
        return None
    nodes = {}
    for name, code, details, retries, held in _NODE.findall(text):
        status = _STATUSES[min(int(code), 7)]
        if status == "idle":
            status = "held" if int(held or 0) else "running" if details == "not_idle" else status
        nodes[name] = status, details, int(retries)
    return StatusFile({"5": "done", "6": "failed"}.get(overall[1]), nodes)


@dataclass(frozen=True)
class Rescue:
    done: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)


def read_rescue(file: BinaryIO) -> Rescue:
    text = b"".join(clean_chunks(file)).decode()
    failed = re.search(r"^#\s+(\S*)<ENDLIST>", text, re.MULTILINE)
    return Rescue(
        set(re.findall(r"^DONE\s+(\S+)", text, re.MULTILINE | re.IGNORECASE)),
        set(failed[1].split(",")) - {""} if failed else set(),
    )
