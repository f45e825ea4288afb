"""What a test needs beyond Python. Without it the test skips, except in CI, where it fails."""

import os
import shutil
import socket
import time

import pytest


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name, package):
    path = shutil.which(name)
    need(path, f"{name} (Debian's package {package})")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=60):
    """Repeats until `check` returns something true, or no longer fails its assertions."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = check()
            assert result is None or result, f"{check} stayed {result!r}"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.2)
