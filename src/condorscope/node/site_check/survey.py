"""Runs the checks that can be run from here, and gathers the facts for the grid's operators."""

import platform
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from condorscope.node.site_check import keys, login, probe, remote
from condorscope.node.site_check.checks import Check, CheckStatus, failed, skipped
from condorscope.runtime.deadline import in_background

_HOME_SECONDS = 30
_ON_LOGIN_NODE = (login.HOME, login.SPACE, login.INODES, keys.KEY, keys.MODES)
FACTS = {
    "login_host": "Login host",
    "ssh_port": "SSH port",
    "jump_host": "Jump host",
    "user": "User",
    "public_key": "Public key",
    "home": "Home folder",
    "login_system": "Login node's system",
    "batch_system": "Batch system",
    "partition": "Partition",
    "job_shape": "Job shape that ran",
    "worker_system": "Worker's system",
    "worker_scratch": "Worker's scratch",
}


@dataclass(frozen=True)
class Site:
    """The account that is checked, and the least that its home folder must offer."""

    target: remote.SshTarget
    home: Path
    key: keys.PublicKey | None
    authorized_keys: Path | None
    least_bytes: float
    least_inodes: int


@dataclass(frozen=True)
class Readiness:
    """The result of `site-check`: each check, and the facts to send to the grid's operators."""

    # No check failed. Some may have been skipped.
    ok: bool
    checks: list[Check]
    facts: dict[str, str | None]


def _check_home(name: str, check: Callable[[], Check | list[Check]]) -> list[Check]:
    """Runs a check of the home folder. A hang or an error of its file system fails the check."""
    fix = "Check that the home folder is there, and that its server answers."
    try:
        found = in_background(check).result(_HOME_SECONDS)
    except TimeoutError:
        return [failed(name, f"The home folder gave no answer in {_HOME_SECONDS} s.", fix)]
    except OSError as error:
        return [failed(name, f"Cannot read {error.filename}: {error.strerror}.", fix)]
    return found if isinstance(found, list) else [found]


def _address(target: remote.SshTarget) -> Check:
    """Checks for a public address: the jump host's if there is one, and else the login host's."""
    jump = (target.jump or "").rpartition("@")[2]
    host = jump.rpartition(":")[0] if jump.count(":") == 1 or "]:" in jump else jump
    return login.public_address(host.strip("[]") or target.host)


def _readiness(site: Site, checks: list[Check], facts: dict[str, str]) -> Readiness:
    target = site.target
    given = {"login_host": target.host, "ssh_port": str(target.port), "user": target.user}
    known = {**given, "jump_host": target.jump, "public_key": None, **facts}
    if site.key:
        known["public_key"] = site.key.fingerprint
    ok = all(check.status is not CheckStatus.FAIL for check in checks)
    return Readiness(ok, checks, {name: known.get(name) for name in FACTS})


def from_outside(site: Site, identity: Path, seconds: float) -> Readiness:
    """Runs the checks that can be made from another machine, and skips the others."""

    def not_run(*names: str) -> list[Check]:
        fix = "Run this on the login node too, without --remote."
        return [skipped(name, "It is checked on the login node.", fix) for name in names]

    outside = [_address(site.target), remote.ssh_login(site.target, identity, seconds)]
    return _readiness(site, [*not_run(*_ON_LOGIN_NODE), *outside, *not_run(*probe.NAMES)], {})


def on_login_node(site: Site, job: probe.Probe | None) -> Readiness:
    """Runs the checks of the login node itself, and the probe job if one is given."""
    checks = [
        *_check_home(login.HOME, partial(login.home_access, site.home)),
        *_check_home(login.SPACE, partial(login.home_space, site.home, site.least_bytes)),
        *_check_home(login.INODES, partial(login.home_inodes, site.home, site.least_inodes)),
    ]
    if site.key:
        checks += _check_home(
            keys.KEY, partial(keys.key_checks, site.key, site.home, site.authorized_keys)
        )
    else:
        checks.append(skipped(keys.KEY, "No key was given.", "Give the grid's with --key FILE."))
    if checks[-1].name != keys.MODES:
        checks.append(skipped(keys.MODES, "No installed key was found.", f"See {keys.KEY}."))
    checks.append(_address(site.target))
    checks.append(skipped(remote.SSH, "It cannot be checked from inside.", remote.ELSEWHERE))
    facts = {"home": str(site.home)}
    with suppress(OSError):
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
        facts["login_system"] = f"{system} on {platform.machine()}"
    if job is None:
        fix = "Add --probe slurm or --probe htcondor, which submits one short job."
        checks += (skipped(name, "No probe job was asked for.", fix) for name in probe.NAMES)
        return _readiness(site, checks, facts)
    probed = probe.run_probe(job, site.home)
    if probed.checks[0].status is CheckStatus.PASS:
        facts["job_shape"] = str(job.shape)
    if job.shape.partition:
        facts["partition"] = job.shape.partition
    return _readiness(site, checks + probed.checks, facts | probed.facts)
