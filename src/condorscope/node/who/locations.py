"""Where on this machine there may be a startd or a glidein."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from condorscope.node.ancestry import STARTD, environment_of, is_named

_GLIDEIN = re.compile(r"(/(?:.*/)?glide_[^/]+)(?:/|$)")
# Batch systems put each job's scratch folder a level or two down.
_DEEPEST = 3


@dataclass(frozen=True)
class StartdLocation:
    """A startd's process, a glidein's folder, or both."""

    startd: psutil.Process | None
    # A glidein's folder as it knows it, and the way to it from here.
    folder: str | None = None
    path: Path | None = None


def _glidein_folder(process: psutil.Process, named: str = "") -> str | None:
    paths = [named]
    with suppress(OSError):
        root = os.readlink(f"/proc/{process.pid}/root").rstrip("/")
        for link in ("exe", "cwd"):
            paths.append(os.readlink(f"/proc/{process.pid}/{link}").removeprefix(root))
    return next((found[1] for path in paths if (found := _GLIDEIN.match(path))), None)


def _path_from_here(process: psutil.Process, folder: str) -> Path:
    """Returns a path to a process's folder that also works from outside its container."""
    through = Path(f"/proc/{process.pid}/root")
    return Path(f"{through}{folder}") if os.access(through, os.X_OK) else Path(folder)


def locate_startd(startd: psutil.Process) -> StartdLocation:
    """Finds the glidein folder of a running startd, if it has one."""
    folder = _glidein_folder(startd, environment_of(startd).get("CONDOR_CONFIG", ""))
    with suppress(psutil.Error, IndexError):
        # Anyone can read a command line.
        found = None if folder else _GLIDEIN.match((startd.parent() or startd).cmdline()[0])
        folder = found[1] if found else folder
    return StartdLocation(startd, folder, _path_from_here(startd, folder) if folder else None)


def unstarted_glideins() -> list[StartdLocation]:
    """Finds glideins by their other processes, since a startd comes only after some minutes."""
    found: dict[str, StartdLocation] = {}
    for process in psutil.process_iter():
        if not is_named(process, STARTD) and (folder := _glidein_folder(process)):
            found.setdefault(folder, StartdLocation(None, folder, _path_from_here(process, folder)))
    return list(found.values())


def glideins_under(path: Path, shown_as: Path, depth: int = _DEEPEST) -> Iterator[StartdLocation]:
    """Yields the glidein folders down to `depth` below `path`, named as under `shown_as`."""
    if path.name.startswith("glide_"):
        yield StartdLocation(None, str(shown_as), path)
        return
    with suppress(OSError), os.scandir(path) as entries:
        names = sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
        for name in names if depth else ():
            yield from glideins_under(path / name, shown_as / name, depth - 1)
