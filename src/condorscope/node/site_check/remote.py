"""Logs in from outside as the entry point would: by one key, and with nobody to ask."""

import re
import secrets
import socket
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from condorscope.model.errors import UsageError
from condorscope.node.site_check.checks import Check, failed, passed, skipped
from condorscope.node.site_check.login import addresses_of
from condorscope.runtime.deadline import ProgramResult, run_program

SSH = "ssh_login"
ELSEWHERE = "From a machine outside the campus, run this with --remote USER@HOST --identity KEY."
_USER, _HOST = r"\w[\w.@\\-]*", r"[\w:][\w.:-]*"
# In a file, since the connection to a jump host takes no options from the command line.
_OPTIONS = """
BatchMode yes
ConnectTimeout 15
GlobalKnownHostsFile /dev/null
IdentitiesOnly yes
IdentityAgent none
IdentityFile "{folder}/key"
PreferredAuthentications publickey
StrictHostKeyChecking accept-new
UserKnownHostsFile "{folder}/hosts"
"""
# What ssh says, what that means, and the fix. The first that is found counts.
_FAULTS = (
    (
        r"partial success",
        "The key is accepted, and then a password or second factor is demanded.",
        "Exempt this account from it, as with `AuthenticationMethods publickey` in a Match block.",
    ),
    (
        r"UNPROTECTED PRIVATE KEY",
        "Others may read the private key, so ssh does not use it.",
        "Run `chmod 600` on it.",
    ),
    (
        r"Permission denied \(",
        "The key is refused.",
        "Check the user's name, and run this on the login node with --key.",
    ),
    (
        r"Could not resolve hostname",
        "A name does not resolve from here.",
        "Check its spelling, and that it is in the public DNS.",
    ),
    (
        r"administratively prohibited",
        "The jump host forwards no connection.",
        "Set AllowTcpForwarding there, for this account.",
    ),
    (
        r"Connection (refused|timed out|closed|reset)|No route|unreachable|connect failed",
        "No connection can be made.",
        "Check the host and port, that sshd runs, and that the firewall admits this address.",
    ),
)


@dataclass(frozen=True)
class SshTarget:
    """The account and host to log in to. It refuses names that ssh could take for options."""

    user: str
    host: str
    port: int
    jump: str | None

    def __post_init__(self) -> None:
        for written, form in (
            (self.user, _USER),
            (self.host, _HOST),
            (self.jump or "none", rf"({_USER}@)?({_HOST}|\[{_HOST}\](:[0-9]+)?)"),
        ):
            if not re.fullmatch(form, written):
                raise UsageError(f"{written!r} is not the name of a user or a host.")


def _is_this_machine(target: SshTarget) -> bool:
    if target.host.partition(".")[0].lower() == socket.gethostname().partition(".")[0].lower():
        return True
    for address in addresses_of(target.host):
        if address.is_loopback:
            # Any other port may be a tunnel, and behind a jump host it is that host.
            return target.port == 22 and not target.jump
        family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
        with suppress(OSError), socket.socket(family) as probe:
            probe.bind((str(address), 0))
            return True
    return False


def _fault(ended: ProgramResult) -> Check:
    """Turns ssh's output after a failed login into a check that gives the cause and the fix."""
    said = [
        line for line in ended.err.splitlines() if line.strip() and not line.startswith("debug")
    ]
    last = next((line for line in said if re.search(r"denied|^ssh:|^channel", line)), "")
    for pattern, detail, fix in _FAULTS if ended.status == 255 else ():
        if re.search(pattern, ended.err):
            return failed(SSH, f"{detail} {last.strip()[:200]}".strip(), fix)
    if ended.status == 255:
        return failed(SSH, f"ssh failed: {(said or [''])[-1][:200]}", "Read sshd's log.")
    return failed(
        SSH,
        "The login works, and does not run the command that it is given.",
        "Look for a ForceCommand, a second factor at login, or a shell such as nologin.",
    )


def ssh_login(target: SshTarget, identity: Path, seconds: float) -> Check:
    """Checks that the key alone logs in and runs a command. A login to this host is skipped."""
    if _is_this_machine(target):
        detail = f"{target.host} is this machine, so a login would prove nothing."
        return skipped(SSH, detail, ELSEWHERE)
    token = secrets.token_hex(8)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "key").symlink_to(identity.absolute())
        Path(folder, "config").write_text(_OPTIONS.format(folder=folder))
        command = ["ssh", "-v", "-T", "-F", f"{folder}/config", "-l", target.user]
        command += ["-p", str(target.port), *(["-J", target.jump] if target.jump else [])]
        try:
            opened = run_program(["ssh-keygen", "-y", "-P", "", "-f", f"{folder}/key"], seconds)
            if opened.status and "UNPROTECTED" not in opened.err:
                detail = f"{identity} is not a private key that opens with no passphrase."
                return skipped(SSH, detail, "Give such a key, and install its public half.")
            ended = run_program([*command, "--", target.host, f"echo {token}"], seconds)
        except TimeoutError:
            fix = "Check the firewall, and that nothing at login waits for an answer."
            return failed(SSH, f"The login did not end in {seconds:g} s.", fix)
        except FileNotFoundError:
            return skipped(SSH, "This machine has no ssh.", "Install OpenSSH's client.")
    if token not in ended.out.split():
        return _fault(ended)
    way = f", through {target.jump}" if target.jump else ""
    return passed(SSH, f"{target.user} logs in to {target.host} by the key alone{way}.")
