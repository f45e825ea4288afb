"""What a test needs beyond Python. Without it the test skips, except in CI, where it fails."""

import os
import shutil
import socket
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name, package):
    path = shutil.which(name)
    need(path, f"{name} (Debian's package {package})")
    return path


def conda_prefix(variable, package, holds):
    prefix = Path(os.environ.get(variable, "/nonexistent"))
    how = f"`micromamba create -p DIR -c conda-forge {package}`, and {variable}=DIR"
    need((prefix / holds).exists(), f"{package}: {how}")
    return prefix


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def eventually_passes(check, seconds=60, pause=0.2):
    """Repeats `check` until it no longer fails its own assertions, and returns its result."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)


def eventually(check, seconds=60, pause=0.2):
    """Repeats `check` until it returns something true, and returns that. None is not true."""

    def is_true():
        result = check()
        assert result, f"{check} stayed {result!r}"
        return result

    return eventually_passes(is_true, seconds, pause)
