"""From a process to the HTCondor starter that runs it, and that starter's job."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from condorscope.model.ads.ad import PlainAd, number, text
from condorscope.sources.files.sandbox import read_small, sandbox_ads

STARTD, STARTER = "condor_startd", "condor_starter"
_SLOT = r"[A-Za-z]+[0-9]+(?:_[0-9]+)*"


@dataclass(frozen=True)
class Claim:
    """A slot and the ads of its job. The ads are empty if the job's folder cannot be read."""

    slot: str | None
    job: PlainAd
    machine: PlainAd

    @property
    def job_id(self) -> str | None:
        cluster, proc = number(self.job, "ClusterId"), number(self.job, "ProcId")
        if cluster is None or proc is None:
            return text(self.machine, "JobId")
        return f"{cluster:.0f}.{proc:.0f}"

    @property
    def owner(self) -> str | None:
        user = text(self.machine, "RemoteUser") or text(self.job, "Owner")
        return user.partition("@")[0] if user else None


def is_named(process: psutil.Process | None, name: str) -> bool:
    """Tells whether a process still exists and has this name."""
    with suppress(psutil.Error):
        return process is not None and process.name() == name
    return False


def all_named(name: str) -> list[psutil.Process]:
    return [process for process in psutil.process_iter() if is_named(process, name)]


def environment_of(process: psutil.Process) -> dict[str, str]:
    """Returns a process's environment, which is empty if it may not be read."""
    with suppress(psutil.Error, OSError):
        return process.environ()
    return {}


def slot_of(starter: psutil.Process) -> str | None:
    """Returns the slot that a starter's command line names."""
    with suppress(psutil.Error):
        if found := re.search(rf" -a ({_SLOT})\b", " ".join(starter.cmdline())):
            return found[1]
    return None


def claim_in(folder: Path, slot: str | None = None) -> Claim:
    """Reads the claim of the job whose execute folder this is."""
    job, machine = sandbox_ads(folder)
    named = re.match(rf"({_SLOT})@", text(machine, "Name") or "")
    return Claim(slot or (named[1] if named else None), job, machine)


def claim_of(starter: psutil.Process) -> Claim:
    """Reads the claim of the job that a starter runs."""
    # By this path, the folder is reached also from outside a container or a chroot.
    return claim_in(Path(f"/proc/{starter.pid}/cwd"), slot_of(starter))


def _is_starter(process: psutil.Process) -> bool:
    return is_named(process, STARTER) and is_named(process.parent(), STARTD)


def slot_in_cgroup(content: str) -> str | None:
    """Finds the slot in /proc/PID/cgroup. HTCondor names a job's cgroup after its slot."""
    found = re.search(rf"/condor_[^/\n]*_({_SLOT})(?:@|\.scope|\.slice|$)", content, re.M)
    return found[1] if found else None


def _detached_starters(process: psutil.Process) -> Iterator[psutil.Process]:
    """Finds a starter by cgroup or environment, for orphans and Docker's processes."""
    if slot := slot_in_cgroup(read_small(Path(f"/proc/{process.pid}/cgroup"))):
        yield from (starter for starter in all_named(STARTER) if slot_of(starter) == slot)
    scratch = environment_of(process).get("_CONDOR_SCRATCH_DIR", "")
    for pid in re.findall(r"/dir_([0-9]{1,9})(?=/|$)", scratch)[::-1]:
        with suppress(psutil.NoSuchProcess):
            # An older process only outlived an earlier starter with the same number.
            if (starter := psutil.Process(int(pid))).create_time() <= process.create_time():
                yield starter


def starters_above(process: psutil.Process) -> list[psutil.Process]:
    """Returns the starters that a process runs under, the nearest first.

    A glidein's job has two where the site's batch system is HTCondor too.
    """
    line = [process, *process.parents()]
    if starters := list(filter(_is_starter, line)):
        return starters
    for starter in filter(_is_starter, _detached_starters(process)):
        return starters_above(starter)
    return []
