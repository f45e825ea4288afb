"""The checks of the login node itself: its home folder and its name."""

import ipaddress
import os
import socket
import subprocess
import tempfile
from pathlib import Path
from shlex import quote

from condorscope.model.units.formatting import size
from condorscope.node.site_check.checks import Check, failed, passed, skipped
from condorscope.runtime.deadline import in_background

HOME, SPACE, INODES, ADDRESS = "home_access", "home_space", "home_inodes", "public_address"
_LOOKUP_SECONDS = 10


def home_access(home: Path) -> Check:
    """Checks that the home folder can be read and written, and that a program runs from it."""
    doing, fix = "read", f"Create it, and run `chmod u+rwx {quote(str(home))}`."
    try:
        os.listdir(home)
        doing, fix = (
            "write in",
            "Check its owner, its mode and its quota, and that it is mounted rw.",
        )
        with tempfile.TemporaryDirectory(prefix=".site-check-", dir=home) as folder:
            program = Path(folder, "program")
            program.write_text("#!/bin/sh\n")
            program.chmod(0o700)
            doing, fix = "run a program in", "Mount it without `noexec`."
            subprocess.run([program], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        return failed(HOME, f"Cannot {doing} {home}: {getattr(error, 'strerror', error)}.", fix)
    return passed(HOME, f"{home} can be read, written and executed in.")


def home_space(home: Path, least_bytes: float) -> Check:
    disk = os.statvfs(home)
    free = disk.f_bavail * disk.f_frsize
    detail = f"Its file system has {size(free)} free, and {size(least_bytes)} is needed."
    if free < least_bytes:
        return failed(SPACE, detail, "Free some space, or give the account a larger home.")
    return passed(SPACE, f"{detail} A quota may allow less.")


def home_inodes(home: Path, least: int) -> Check:
    disk = os.statvfs(home)
    if not disk.f_files:
        return skipped(
            INODES, "Its file system does not count inodes.", "Check its quota of files."
        )
    detail = f"Its file system has {disk.f_favail:,} inodes free, and {least:,} are needed."
    if disk.f_favail < least:
        return failed(INODES, detail, "Delete some files, or give the account a larger home.")
    return passed(INODES, detail)


def addresses_of(host: str) -> list[ipaddress.IPv4Address | ipaddress.IPv6Address]:
    """Returns a host's IP addresses, or none if the lookup fails or takes too long."""
    try:
        found = in_background(socket.getaddrinfo, host, None).result(_LOOKUP_SECONDS)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(ipaddress.ip_address(entry[4][0]) for entry in found))


def public_address(host: str) -> Check:
    """Checks that the host's name resolves to a public address."""
    addresses = addresses_of(host)
    if public := [address for address in addresses if address.is_global]:
        return passed(ADDRESS, f"{host} resolves to {', '.join(map(str, public))}.")
    found = f"only to {', '.join(map(str, addresses))}, which is not public"
    return failed(
        ADDRESS,
        f"From here, {host} resolves {found if addresses else 'to no address'}.",
        "Give it a public address in the DNS, or use a jump host that has one. If it has another "
        "name outside, give that with --host.",
    )
