"""Checks that a public key is installed as sshd demands."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from condorscope.model.errors import UsageError
from condorscope.node.site_check.checks import Check, failed, passed

KEY, MODES = "key_installed", "key_permissions"
_KEY = re.compile(r"(?:^|[ \t])((?:ssh|ecdsa|sk)-[\w@.-]+)[ \t]+(AAAA[A-Za-z0-9+/]+=*)(?!\S)")
_MOST_BYTES = 1 << 22


@dataclass(frozen=True)
class PublicKey:
    """An SSH public key: its type, such as `ssh-ed25519`, and its decoded body."""

    kind: str
    body: bytes

    @property
    def fingerprint(self) -> str:
        digest = base64.b64encode(hashlib.sha256(self.body).digest()).decode().rstrip("=")
        return f"{self.kind} SHA256:{digest}"


def keys_in(content: str) -> Iterator[tuple[str, PublicKey]]:
    """Yields each public key in a text, after the options that stand before it on its line."""
    for line in map(str.strip, content.split("\n")):
        if not line.startswith("#") and (found := _KEY.search(line)):
            with suppress(ValueError):
                yield line[: found.start()], PublicKey(found[1], base64.b64decode(found[2]))


def _start_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_MOST_BYTES)


def read_public_key(path: Path) -> PublicKey:
    """Reads the one public key in a file, or raises UsageError."""
    try:
        start = _start_of(path)
    except OSError as error:
        raise UsageError(f"Cannot read the key {path}: {error.strerror}.") from None
    # A key is ASCII, but PowerShell saves it as UTF-16. chardet is too large for workers.
    content = start.decode(json.detect_encoding(start), "replace")
    if "PRIVATE KEY" in content:
        raise UsageError(f"{path} is a private key. Give its public half, which ends in .pub.")
    keys = {key for _, key in keys_in(content.replace("\r", "\n"))}
    if len(keys) != 1:
        raise UsageError(f"{path} must hold one public key, on a line like `ssh-ed25519 AAAA...`.")
    return keys.pop()


def _permissions(file: Path, home: Path) -> Check:
    """Checks owner and mode as sshd does: of the file, and of each folder up to the home folder."""
    faults, fixes, file = [], [], file.resolve()
    for path in (file, *file.parents):
        status = path.stat()
        if status.st_uid not in (0, os.getuid()):
            faults.append(f"{path} belongs to another account.")
            fixes.append(f"chown {os.getuid()} {quote(str(path))}")
        if status.st_mode & 0o022:
            faults.append(f"Others may write to {path}.")
            fixes.append(f"chmod go-w {quote(str(path))}")
        if path == home.resolve():
            break
    if faults:
        return failed(
            MODES, " ".join(faults), f"Run `{'; '.join(fixes)}`, or sshd ignores the key."
        )
    return passed(MODES, f"Only its owner may write to {file}, and to the folders above it.")


def key_checks(key: PublicKey, home: Path, named: Path | None) -> list[Check]:
    """Checks that the key is authorized and, if it is there, that sshd accepts the file's modes."""
    files = [named] if named else [home / ".ssh/authorized_keys", home / ".ssh/authorized_keys2"]
    trouble = f"{files[0]} has no line with the key {key.fingerprint}."
    for file in files:
        try:
            # Not as the given key is read: sshd knows no byte order mark.
            lines = keys_in(_start_of(file).decode(errors="replace"))
        except OSError as error:
            trouble = f"Cannot read {file}: {error.strerror}." if file == files[0] else trouble
            continue
        for options in (options for options, found in lines if found == key):
            if re.search(r'(?i)(^|,)(command="|cert-authority)', options):
                detail = f"In {file}, the key may not run commands of its own choice."
                installed = failed(KEY, detail, "Remove the options at the start of its line.")
            else:
                limits = f" Its line has the options {options}." if options else ""
                installed = passed(KEY, f"{file} has the key {key.fingerprint}.{limits}")
            return [installed, _permissions(file, home)]
    fix = "Add the key to it, as one line. If sshd reads another file, give --authorized-keys."
    return [failed(KEY, trouble, fix)]
