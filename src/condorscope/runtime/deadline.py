"""Waiting with a limit. A dead driver or file system blocks a call in a way that no signal ends."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class ProgramResult:
    """The exit status and the output of a program that has ended."""

    status: int
    out: str
    err: str

    @property
    def last_line(self) -> str:
        """The last line of its errors or else its output, which usually says why it failed."""
        lines = (self.err.strip() or self.out.strip()).splitlines()
        return lines[-1].strip()[:300] if lines else f"exit status {self.status}"


def run_program(
    command: Sequence[str], seconds: float, environment: Mapping[str, str] | None = None
) -> ProgramResult:
    """Runs a program in the C locale. After `seconds`, kills it and raises TimeoutError.

    It does not wait for the killed program, which may never end.
    """
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "LC_ALL": "C", **(environment or {})},
        start_new_session=True,
    )
    try:
        out, err = process.communicate(timeout=max(seconds, 0.01))
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    finally:
        if process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
    return ProgramResult(
        process.returncode, out.decode(errors="replace"), err.decode(errors="replace")
    )


def in_background(function: Callable[..., T], *arguments: object) -> Future[T]:
    """Runs a function on a thread that, unlike an executor's, does not hold up the exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
