"""Checks the files and folders that a job names. It only reads them."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from condorscope.analysis.check.planned_job import PlannedJob
from condorscope.model.errors import Forbidden
from condorscope.sources.files.user_files import OwnFiles
from condorscope.sources.submit.lines import Place

_ON_ACCESS_POINT = ("7", "12")
_GRID, _JAVA, _VM = "9", "10", "13"
# A URL, or a name that is filled in only once the job has a machine.
_ELSEWHERE = re.compile(r"^[A-Za-z][\w+.-]*://|\$\$\(|#pArAlLeLnOdE#")
_HEAD_BYTES = 1 << 16


class PathFault(NamedTuple):
    """What is wrong with a file or folder. A kind that starts with `missing` may yet be mended."""

    place: Place
    kind: str
    path: str
    message: str


def shown(path: str) -> str:
    """Shortens a path that is under the current folder."""
    return path.removeprefix(os.getcwd().rstrip("/") + "/")


def head_of(path: str) -> bytes:
    """Returns the start of a regular file, or nothing if it cannot be read."""
    try:
        with OwnFiles().open(path) as file:
            return file.read(_HEAD_BYTES)
    except (OSError, Forbidden):
        return b""


def unreadable(place: Place, role: str, path: str) -> PathFault | None:
    """Finds out whether a file is absent or cannot be read. `role` is such as `input`."""
    name, kind = shown(path), role.replace(" ", "_").lower()
    if not os.path.exists(path):
        hint = " HTCondor expands no wildcard there." if "*" in os.path.basename(path) else ""
        message = f"The {role} {name} does not exist.{hint}"
        return PathFault(place, f"missing_{kind}", path, message)
    if not os.access(path, os.R_OK):
        return PathFault(place, f"unreadable_{kind}", path, f"You may not read the {role} {name}.")
    return None


def program_fault(place: Place, role: str, path: str, runs_in_place: bool) -> PathFault | None:
    """Checks that Linux can start a program. One that is transferred needs no permission to run."""

    def fault(kind: str, what: str) -> PathFault:
        return PathFault(place, kind, path, f"The {role} {shown(path)} {what}")

    if absent := unreadable(place, role, path):
        return absent
    if not os.path.isfile(path):
        return fault("bad_executable", "is not a file.")
    if not (head := head_of(path)):
        return fault("bad_executable", "is empty.")
    first = head.partition(b"\n")[0]
    if first.removeprefix(b"\xef\xbb\xbf").startswith(b"#!") and first.endswith(b"\r"):
        advice = f"Run `dos2unix {shown(path)}`."
        return fault("crlf", f"ends its first line with CRLF, so it cannot start. {advice}")
    is_for_windows = path.lower().endswith((".bat", ".cmd", ".ps1"))
    if not first.startswith(b"#!") and b"\0" not in head and not is_for_windows:
        advice = "Begin it with a line such as `#!/bin/bash`, with nothing before that."
        return fault("no_interpreter", f"does not start with `#!`, so it cannot start. {advice}")
    if runs_in_place and not os.access(path, os.X_OK):
        return fault("not_executable", f"may not be run. Run `chmod +x {shown(path)}`.")
    return None


def _executable(job: PlannedJob) -> PathFault | None:
    path, universe, place = job.text("cmd"), job.ad.get("jobuniverse"), job.place("executable")
    if not path or _ELSEWHERE.search(path) or not job.is_known(path, "executable"):
        return None
    if "executable" not in job.statement.places or universe == _VM:
        return None
    is_transferred = job.ad.get("transferexecutable") != "false"
    path = os.path.join(job.text("iwd"), path)
    if universe in _ON_ACCESS_POINT:
        return program_fault(place, "executable", path, runs_in_place=True)
    in_container = "wantcontainer" in job.ad or "wantdocker" in job.ad
    if not is_transferred:
        if in_container or universe == _GRID:
            return None
        if not os.path.exists(path):
            message = (
                f"The executable {shown(path)} is not transferred, and does not exist here. "
                "The job runs only on a machine that has it."
            )
            # A machine may have programs of its own, but not in the folder of the submit.
            kind = "missing_executable" if shown(path) != path else "on_machine"
            return PathFault(place, kind, path, message)
    if universe in (_JAVA, _GRID):
        return unreadable(place, "executable", path)
    # With IF_NEEDED, a machine that shares the file system runs it where it is.
    in_place = not is_transferred or job.text("shouldtransferfiles") != "YES"
    return program_fault(place, "executable", path, in_place)


def _inputs(job: PlannedJob) -> Iterator[PathFault | None]:
    named: dict[str, tuple[str, ...]]
    named = dict.fromkeys(job.text("transferinput").split(","), ("transfer_input_files",))
    for command in ("container_image", "jar_files"):
        named |= {name: (command,) for name in named if name in job.expanded(command).split(",")}
    if job.ad.get("transferin") != "false":
        named[job.text("in")] = ("input", "stdin")
    for name, commands in named.items():
        if name and not _ELSEWHERE.search(name) and job.is_known(name, *commands):
            path = os.path.join(job.text("iwd"), name.strip())
            yield unreadable(job.place(*commands), "input", path)


def _unwritable(place: Place, what: str, path: str) -> PathFault | None:
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        message = (
            f"The folder {shown(folder)}, for the {what}, does not exist. "
            f"Run `mkdir -p {shown(folder)}`."
        )
        return PathFault(place, "missing_folder", folder, message)
    if os.path.isdir(path):
        return PathFault(place, "unwritable", path, f"The {what} {shown(path)} is a folder.")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        return PathFault(place, "unwritable", path, f"You may not write the {what} {shown(path)}.")
    return None


def remaps_of(job: PlannedJob) -> list[str]:
    """Returns where the outputs that transfer_output_remaps names are put."""
    pairs = job.expanded("transfer_output_remaps").strip('"').split(";")
    return [pair.partition("=")[2].strip() for pair in pairs if "=" in pair]


def _outputs(job: PlannedJob) -> Iterator[PathFault | None]:
    wanted = [("log", "log", job.expanded("log"))]
    if "outputdestination" not in job.ad:
        for command, other, switch in (("output", "stdout", "out"), ("error", "stderr", "err")):
            if job.ad.get(f"transfer{switch}") != "false":
                used = command if job.expanded(command) else other
                wanted.append((used, f"{command} file", job.expanded(used)))
    for command, what, name in wanted:
        if name and not _ELSEWHERE.search(name) and job.is_known(name, command):
            yield _unwritable(job.place(command), what, os.path.join(job.text("iwd"), name))


def path_faults(job: PlannedJob) -> list[PathFault]:
    """Checks a job's executable, its inputs, and the places of its output and its log."""
    # What a program was to include can be an initialdir.
    is_placed = job.is_known(job.text("iwd"), "initialdir") and not job.statement.unread
    found = [_executable(job), *((*_inputs(job), *_outputs(job)) if is_placed else ())]
    return [fault for fault in found if fault]
