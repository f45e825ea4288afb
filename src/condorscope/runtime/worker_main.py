"""A worker process: runs the calls that arrive on its socket, one at a time."""

import ctypes
import importlib
import os
import resource
import signal
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from condorscope.model.errors import Cause, SourceError, UserError
from condorscope.runtime.memory import collect_seldom, return_freed_memory

_PR_SET_PDEATHSIG = 1
_NICENESS = 7


def main(descriptor: int, parent: int, memory_mb: int) -> None:
    # The kernel must do this: a worker stuck in the bindings runs no Python.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Now, so that no later call has to wait for it.
    importlib.import_module("condorscope.collect.pool.reads")
    _limit_memory(memory_mb)
    collect_seldom()
    connection = Connection(descriptor)
    # On Linux each thread has its own priority, and only root can raise one again.
    humble = ThreadPoolExecutor(1, initializer=os.nice, initargs=(_NICENESS,))
    with suppress(EOFError, OSError):
        while True:
            _answer(connection, humble)
            return_freed_memory()


def _limit_memory(megabytes: int) -> None:
    """Beyond what it has now. If the machine runs out first, a worker goes before the server."""
    wanted = psutil.Process().memory_info().data + megabytes * 10**6
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (wanted, wanted))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("500")


@cache
def _print_once(*frames: str) -> None:
    """The server logs the fault's message, whenever it is new."""
    traceback.print_exc()


def _answer(connection: Connection, humble: ThreadPoolExecutor) -> None:
    function, arguments, gives_way = connection.recv()
    # The first call imports much, which is not the source's time.
    connection.send(None)
    started = time.monotonic()
    try:
        outcome = (
            humble.submit(function, *arguments).result() if gives_way else function(*arguments)
        )
    except MemoryError:
        outcome = SourceError(Cause.TOO_LARGE)
    except (SourceError, UserError) as error:
        outcome = error
    except Exception as error:
        _print_once(*traceback.format_tb(error.__traceback__))
        outcome = SourceError(Cause.OTHER, f"{type(error).__name__}: {error}")
    connection.send((outcome, time.monotonic() - started))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
