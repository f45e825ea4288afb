"""A worker process: runs the calls that arrive on its socket, one at a time.

For each call it receives `(function, arguments, is_low_priority)`, sends None to acknowledge it,
and then sends `(result or exception, seconds)`.
"""

import importlib
import os
import resource
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError, UserError
from condorscope.runtime.inline import die_with_parent
from condorscope.runtime.memory import collect_seldom, do_without_pandas, return_freed_memory

T = TypeVar("T")
_NICENESS = 7


def launch(
    module: str,
    descriptor: int,
    environment: Mapping[str, str],
    memory_mb: int,
    preload: Sequence[str],
) -> "subprocess.Popen[bytes]":
    """Runs a module's `main` in a new interpreter."""
    arguments = str(descriptor), str(os.getpid()), str(memory_mb), *preload
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        pass_fds=[descriptor],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        env=environment,
    )


def prepare(parent_pid: int, preload: Sequence[str]) -> bool:
    """Ties this process to its parent, and imports. Returns False if the parent has ended."""
    die_with_parent()
    if os.getppid() != parent_pid:
        return False
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    do_without_pandas()
    for module in preload:
        importlib.import_module(module)
    return True


def main(descriptor: int, parent_pid: int, memory_mb: int, preload: Sequence[str]) -> None:
    if not prepare(parent_pid, preload):
        return
    _limit_memory(memory_mb)
    collect_seldom()
    connection = Connection(descriptor)
    # On Linux each thread has its own priority, and only root can raise one again.
    nice_thread = ThreadPoolExecutor(1, initializer=os.nice, initargs=(_NICENESS,))
    with suppress(EOFError, OSError):
        while True:
            _answer(connection, nice_thread)
            return_freed_memory()


def _limit_memory(megabytes: int) -> None:
    """Lets the process grow by `megabytes`, and has the OOM killer take it before the server."""
    data_pages = int(Path("/proc/self/statm").read_text().split()[5])
    wanted = data_pages * resource.getpagesize() + megabytes * 10**6
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (wanted, wanted))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("500")


@cache
def _print_once(*frames: str) -> None:
    """Prints the traceback being handled, unless one with the same frames was printed before."""
    traceback.print_exc()


def guarded(function: Callable[..., T], *arguments: object) -> T:
    """Calls a function, and turns any fault that is not meant for users into a SourceError."""
    try:
        return function(*arguments)
    except MemoryError:
        raise SourceError(Cause.TOO_LARGE) from None
    except (SourceError, UserError):
        raise
    except Exception as error:
        _print_once(*traceback.format_tb(error.__traceback__))
        raise SourceError(Cause.OTHER, f"{type(error).__name__}: {error}") from None


def _answer(connection: Connection, nice_thread: ThreadPoolExecutor) -> None:
    function, arguments, is_low_priority = connection.recv()
    # Unpickling imports modules. The caller starts its clock at this acknowledgement.
    connection.send(None)
    started, call = time.monotonic(), partial(guarded, function, *arguments)
    try:
        outcome = nice_thread.submit(call).result() if is_low_priority else call()
    except (SourceError, UserError) as error:
        # Its traceback would keep all that the call had made.
        outcome = error.with_traceback(None)
        outcome.__context__ = None
    connection.send((outcome, time.monotonic() - started))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
