"""Lets a short command call the bindings in its own process, and still never hang.

A worker would cost it a quarter of its time. So the command first runs in a child process that
makes its calls itself, under an alarm that kills it. Only if it dies within a call does the parent
run the command again, with workers, which can then say what went wrong.
"""

import ctypes
import mmap
import os
import signal
import threading
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_PR_SET_PDEATHSIG = 1
# What a hang costs beyond its deadline. Hardly any call that ends takes longer.
_PATIENCE_SECONDS = 10
# In the child, a byte that the parent sees too: 1 while a call runs.
_is_calling: mmap.mmap | None = None
# A process has one alarm.
_one_at_a_time = threading.Lock()


def die_with_parent() -> None:
    """Has the kernel kill this process when its parent dies. One stuck in C runs no Python."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def first_try_inline() -> None:
    """Returns in a child, for the first try. It returns in the parent only for a second try."""
    global _is_calling
    flag = mmap.mmap(-1, 1)
    try:
        child = os.fork()
    except OSError:
        return
    if not child:
        die_with_parent()
        _is_calling = flag
        return
    try:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except KeyboardInterrupt:
        os._exit(130)
    if not flag[0]:
        os._exit(status if status >= 0 else 128 - status)


def may_call_inline() -> bool:
    return _is_calling is not None


def call_inline(function: Callable[..., T], *arguments: object, deadline: float) -> tuple[T, float]:
    """Returns a function's result and its seconds. If it takes too long, this process dies."""
    assert _is_calling is not None
    with _one_at_a_time:
        started, _is_calling[0] = time.monotonic(), 1
        signal.setitimer(signal.ITIMER_REAL, min(deadline, _PATIENCE_SECONDS))
        try:
            return function(*arguments), time.monotonic() - started
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            _is_calling[0] = 0
