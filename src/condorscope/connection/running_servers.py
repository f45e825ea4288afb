"""Finds the servers that run on this machine, so that a command can tell when it misses them."""

import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import psutil

from condorscope.store.folder import FORMAT_FILE


@dataclass(frozen=True)
class RunningServer:
    """A `condorscope serve` on this machine."""

    account: str
    # None if it runs under another account, whose open files cannot be seen.
    data_folder: Path | None


def _open_data_folders(pid: int) -> set[Path]:
    """A server keeps its data folder open, since its lock is on the folder."""
    links = Path(f"/proc/{pid}/fd").iterdir()
    return {link.resolve() for link in links if os.path.exists(link / FORMAT_FILE)}


def running_servers() -> list[RunningServer]:
    """Lists them from the table of processes. It connects to none."""
    found: list[RunningServer] = []
    for process in psutil.process_iter(["cmdline", "username"]):
        words, account = process.info["cmdline"] or [], process.info["username"]
        if ("condorscope", "serve") not in pairwise(map(os.path.basename, words)):
            continue
        with suppress(FileNotFoundError, ProcessLookupError):
            try:
                found += (RunningServer(account, each) for each in _open_data_folders(process.pid))
            except PermissionError:
                found.append(RunningServer(account, None))
    return list(dict.fromkeys(found))
