"""The files that are written whole: DAGMan's submit file, the status file and rescue files."""

import re
import shlex
from dataclasses import dataclass, field
from typing import BinaryIO

from condorscope.sources.files.decoding import clean_chunks

_STATUSES = ("waiting", "ready", "pre", "idle", "post", "done", "failed", "futile")
_NODE = re.compile(
    r'Node = "((?:[^"\\]|\\.)*)";\s*NodeStatus = (\d);[^\n]*\s*StatusDetails = "([^\n]*)";\s*'
    r"RetryCount = (\d{1,9});(?:\s*JobProcsQueued = \d+;\s*JobProcsHeld = (\d{1,9});)?"
)


def _text(file: BinaryIO) -> str:
    return b"".join(clean_chunks(file)).decode()


def split_arguments(written: str) -> list[str]:
    """HTCondor quotes with apostrophes alone, and a backslash is a letter like any other."""
    lexer = shlex.shlex(written, posix=True)
    lexer.whitespace_split, lexer.quotes, lexer.escape, lexer.commenters = True, "'", "", ""
    try:
        return list(lexer)
    except ValueError:
        return written.split()


def read_arguments(submit_file: BinaryIO) -> list[str]:
    found = re.search(r'^arguments\s*=\s*"(.*)"\s*$', _text(submit_file), re.MULTILINE)
    return split_arguments(found[1]) if found else []


def values_of(flag: str, arguments: list[str]) -> list[str]:
    """What follows each use of the flag, which is given in lower case."""
    return [arguments[n + 1] for n, word in enumerate(arguments[:-1]) if word.lower() == flag]


@dataclass(frozen=True)
class StatusFile:
    # done or failed, once DAGMan has written it for the last time.
    outcome: str | None
    written_at: float | None
    # Each node's status, details and retries so far.
    nodes: dict[str, tuple[str, str, int]]


def read_status_file(file: BinaryIO) -> StatusFile | None:
    """None unless it is whole."""
    text = _text(file)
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


@dataclass(frozen=True)
class Rescue:
    """A rescue file or a save file."""

    # A run that starts from it skips these, even one that failed and has only weak children.
    done: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    # How many each node has left, where DAGMan is set not to reset them.
    retries: dict[str, int] = field(default_factory=dict)


def read_rescue(file: BinaryIO) -> Rescue:
    text = _text(file)
    failed = re.search(r"^#\s+(\S*)<ENDLIST>", text, re.MULTILINE)
    retries = re.findall(r"^RETRY\s+(\S+)\s+(\d{1,9})", text, re.MULTILINE | re.IGNORECASE)
    return Rescue(
        set(re.findall(r"^DONE\s+(\S+)", text, re.MULTILINE | re.IGNORECASE)),
        set(failed[1].split(",")) - {""} if failed else set(),
        {name: int(count) for name, count in retries},
    )
