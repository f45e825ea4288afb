"""Each startd and glidein with its jobs. No program of theirs is run, and none is asked."""

import os
import re
import socket
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import psutil

from condorscope.model.ads.ad import Ad, instant, is_set, text
from condorscope.model.errors import NotFound, UsageError
from condorscope.model.units.times import moment
from condorscope.node.ancestry import (
    STARTD,
    STARTER,
    all_named,
    claim_in,
    claim_of,
    is_named,
    starters_above,
)
from condorscope.node.who.jobs import SAMPLE_SECONDS, RunningJob, busy_cores, running_job
from condorscope.node.who.locations import (
    StartdLocation,
    glideins_under,
    locate_startd,
    unstarted_glideins,
)
from condorscope.runtime.deadline import in_background
from condorscope.sources.files.sandbox import glidein_settings, read_small, version_in

LEASE_SECONDS = 300


@dataclass(frozen=True)
class Startd:
    """A startd or a glidein on this machine, with its jobs."""

    # running: its startd runs here. no_startd: a live glidein that is starting, or runs on another
    # machine. stale: its lease is old. unreadable: its files give no answer, or may not be read.
    state: str
    pid: int | None
    glidein_folder: str | None
    lease_age_seconds: float | None = None
    account: str | None = None
    batch_system: str | None = None
    batch_job: str | None = None
    birthdate: datetime | None = None
    temp_dir: str | None = None
    name: str | None = None
    version: str | None = None
    jobs: list[RunningJob] = field(default_factory=list)


@dataclass(frozen=True)
class Survey:
    """All that `condorscope who` found."""

    startds: list[Startd]
    # Folders that could not be searched in time.
    unsearched: list[str]


def _lease(place: StartdLocation) -> tuple[str, float | None]:
    """Returns a startd's state, and the age of its glidein's lease."""
    if place.path is None:
        return "running", None
    try:
        age = max(0, round(time.time() - (place.path / "_GLIDE_LEASE_FILE").lstat().st_mtime))
    except FileNotFoundError:
        return "running" if place.startd else "stale", None
    except OSError:
        return "running" if place.startd else "unreadable", None
    return "stale" if age >= LEASE_SECONDS else "running" if place.startd else "no_startd", age


def _startd_files_text(place: StartdLocation) -> str:
    """Returns text that may give the version and the host name of a startd that has no job."""
    folders = [Path(f"/proc/{place.startd.pid}/cwd")] if place.startd else []
    folders += [place.path / "log"] if place.path else []
    names = (".startd_address", "StartLog", "StartdLog")
    said = [read_small(folder / name)[:4096] for folder in folders for name in names]
    with suppress(OSError):
        said += os.listdir(place.path / "main/condor/lib") if place.path else ()
    return "\n".join(said)


def _first(ads: Sequence[Ad], name: str) -> str | None:
    return next((value for ad in ads if (value := text(ad, name))), None)


def _name(place: StartdLocation, ads: Sequence[Ad], files_text: str) -> str | None:
    slot, alias = _first(ads, "Name") or "", re.search(r"[?&]alias=([\w.-]+)", files_text)
    named = _first(ads, "GLIDEIN_MASTER_NAME") or slot.partition("@")[2] or slot
    if named or not place.startd:
        return named or None
    host = alias[1] if alias else socket.gethostname()
    own = place.path and re.search(
        r"^STARTD_NAME *= *([\w.-]+)", read_small(place.path / "condor_config"), re.M
    )
    return f"{own[1]}@{host}" if own else host


def examine(place: StartdLocation, only: psutil.Process | None = None) -> Startd:
    """Reads a startd and its jobs, or with `only`, just the job of that starter."""
    (state, age), account, born = _lease(place), None, None
    if startd := place.startd:
        starters = [only] if only else [p for p in startd.children() if is_named(p, STARTER)]
        claims, account, born = (
            list(map(claim_of, starters)),
            startd.username(),
            startd.create_time(),
        )
        jobs = [
            running_job(claim, starter, cores)
            for claim, starter, cores in zip(claims, starters, busy_cores(starters), strict=True)
            if not is_set(claim.machine, "IsDataSlot")
        ]
    else:
        folders = sorted(place.path.glob("execute/dir_*")) if place.path else []
        claims = [claim for claim in map(claim_in, folders) if claim.job_id]
        # A stale glidein's jobs have ended, and only their files are left.
        jobs = [running_job(claim, None, None) for claim in claims if state != "stale"]
    ads = [
        *(claim.machine for claim in claims),
        *([glidein_settings(place.path)] if place.path else []),
    ]
    files_text = _startd_files_text(place)
    return Startd(
        state=state,
        pid=startd.pid if startd else None,
        glidein_folder=place.folder,
        lease_age_seconds=age,
        account=account,
        batch_system=_first(ads, "GLIDEIN_SiteWMS"),
        batch_job=_first(ads, "GLIDEIN_SiteWMS_JobId"),
        birthdate=moment(born or (instant(ads[0], "DaemonStartTime") if ads else None)),
        temp_dir=_first(ads, "GLIDEIN_Tmp_Dir") or place.folder,
        name=_name(place, ads, files_text),
        version=version_in(f"{_first(ads, 'CondorVersion')} {files_text}"),
        jobs=sorted(jobs, key=lambda job: job.starter_pid or 0),
    )


def _identified(place: StartdLocation) -> tuple[object, Startd]:
    """Examines a location, and adds its identity, since several paths can lead to one folder."""
    identity: object = place.folder
    with suppress(OSError):
        identity = place.path.stat()[1:3] if place.path else place.startd
    return identity, examine(place)


class _Deadline:
    def __init__(self, seconds: float) -> None:
        self._until = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0, self._until - time.monotonic())


def _search(path: Path, shown_as: Path, depth: int | None = None) -> Future[list[StartdLocation]]:
    deeper = () if depth is None else (depth,)
    return in_background(list, glideins_under(path, shown_as, *deeper))


def _find_locations(
    scratch: Sequence[Path], seconds: float
) -> tuple[list[StartdLocation], list[str]]:
    """Returns the startds and glideins found in time, and the folders that were too slow."""
    deadline, places, unsearched = _Deadline(seconds), [], []
    running = {startd: in_background(locate_startd, startd) for startd in all_named(STARTD)}
    searches = {str(folder): _search(folder, folder.absolute()) for folder in scratch}
    for startd, found in running.items():
        try:
            places.append(found.result(deadline.left))
        except TimeoutError:
            places.append(StartdLocation(startd))
    places += unstarted_glideins()
    # What ended glideins left behind lies beside the live ones.
    for place in places:
        if (
            place.path
            and place.folder
            and (beside := str(Path(place.folder).parent)) not in searches
        ):
            searches[beside] = _search(place.path.parent, Path(beside), 1)
    for folder, search in searches.items():
        try:
            places += search.result(deadline.left or 0.2)
        except TimeoutError:
            unsearched.append(folder)
    return places, unsearched


def survey(scratch: Sequence[Path], seconds: float) -> Survey:
    """Finds every startd, and the glideins under `scratch`. No step waits much over `seconds`."""
    for folder in scratch:
        with suppress(TimeoutError):
            if not in_background(os.access, folder, os.R_OK | os.X_OK).result(seconds):
                raise UsageError(f"Cannot search {folder}. Check the path, or run this as root.")
    places, unsearched = _find_locations(scratch, seconds)
    examined = [(place, in_background(_identified, place)) for place in places]
    deadline, found = _Deadline(seconds + SAMPLE_SECONDS), dict[object, Startd]()
    for place, answer in examined:
        pid = place.startd.pid if place.startd else None
        try:
            identity, startd = answer.result(deadline.left)
        except psutil.NoSuchProcess:
            continue
        except (TimeoutError, OSError, psutil.Error):
            identity, startd = place.folder or pid, Startd("unreadable", pid, place.folder)
        if pid or not (
            identity in found or any(s.glidein_folder == place.folder for s in found.values())
        ):
            found[identity if identity not in found else pid] = startd
    return Survey(list(found.values()), unsearched)


def survey_of(pid: int, seconds: float) -> Survey:
    """Finds the job that a process is part of, or the startd that it is or belongs to."""
    try:
        process = psutil.Process(pid)
        starter = next(iter(starters_above(process)), None)
        line = [starter or process, *(starter or process).parents(), *process.children()]
        if not (startd := next((p for p in line if is_named(p, STARTD)), None)):
            raise NotFound(f"Process {pid} ({process.name()}) is not part of an HTCondor job.")
        answer = in_background(lambda: examine(locate_startd(startd), starter))
        try:
            return Survey([answer.result(seconds + SAMPLE_SECONDS)], [])
        except TimeoutError:
            return Survey([Startd("unreadable", startd.pid, None)], [])
    except (psutil.Error, OverflowError):
        raise NotFound(f"There is no process {pid} that this user can see.") from None
