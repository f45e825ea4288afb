"""The small files that a starter or a glidein leaves on a worker. Their owner can change them."""

import os
import re
import stat
from pathlib import Path

from condorscope.model.ads.ad import PlainAd

_MOST_BYTES = 1 << 20
_LITERAL = re.compile(
    r'^(\w+) *= *(?:"(.*)"|(-?[0-9]{1,18}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?))[ \r]*$', re.M
)


def read_small(path: Path) -> str:
    """Returns a file's first MiB, or nothing if it is unreadable, a link or not a regular file."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return ""
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            return ""
        return os.read(descriptor, _MOST_BYTES).decode(errors="replace")
    except OSError:
        return ""
    finally:
        os.close(descriptor)


def literals(content: str) -> dict[str, object]:
    """Returns an ad's strings and numbers, by lower-case name. Expressions are left out."""
    return {
        name.lower(): float(number) if number else string.replace('\\"', '"')
        for name, string, number in _LITERAL.findall(content)
    }


def sandbox_ads(folder: Path) -> tuple[PlainAd, PlainAd]:
    """Returns the job's ad and its slot's, with the updates that the starter has written since."""

    def read(name: str) -> dict[str, object]:
        # Later versions put the sandbox one level down.
        places = (folder, folder / "scratch", folder / "htcondor")
        return literals(next(filter(None, (read_small(place / name) for place in places)), ""))

    return PlainAd(read(".job.ad")), PlainAd(read(".machine.ad") | read(".update.ad"))


def glidein_settings(folder: Path) -> PlainAd:
    """Reads a glidein's `glidein_config`, which has a name, a space and a value on each line."""
    pairs = re.findall(r"^(\w+) +(.*?) *$", read_small(folder / "glidein_config"), re.M)
    return PlainAd(dict(pairs))


def version_in(content: str) -> str | None:
    """Finds HTCondor's version in a version string, or in the name of its library."""
    found = re.search(r"\$CondorVersion: ([0-9.]+)|libcondor_utils_([0-9]+_[0-9]+_[0-9]+)", content)
    return (found[1] or found[2].replace("_", ".")) if found else None
