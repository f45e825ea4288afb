"""A worker process: runs the calls that arrive on its socket, one at a time."""

import ctypes
import importlib
import os
import signal
import sys
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

from condorscope.model.failure import Cause, SourceError, UserError

_PR_SET_PDEATHSIG = 1


def main(descriptor: int, parent: int) -> None:
    libc = ctypes.CDLL(None)
    # The kernel must do this: a worker stuck in the bindings runs no Python.
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Now, so that no later call has to wait for it.
    importlib.import_module("condorscope.collect.readings")
    connection = Connection(descriptor)
    with suppress(EOFError, OSError):
        while True:
            _answer(connection)
            if hasattr(libc, "malloc_trim"):
                libc.malloc_trim(0)


def _answer(connection: Connection) -> None:
    function, arguments = connection.recv()
    # The first call imports much, which is not the source's time.
    connection.send(None)
    started = time.monotonic()
    try:
        outcome = function(*arguments)
    except (SourceError, UserError) as error:
        outcome = error
    except Exception as error:
        traceback.print_exc()
        outcome = SourceError(Cause.OTHER, f"{type(error).__name__}: {error}")
    connection.send((outcome, time.monotonic() - started))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
