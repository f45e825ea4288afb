"""The server's handle on one worker process. `worker_main` is the other end of the socket."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection, Pipe
from typing import Any, Self

from condorscope.runtime import worker_main


class _ForkedChild:
    """The part of `subprocess.Popen` that a worker needs, for a child made by `os.fork`."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None
        # Once it is reaped, its id may become another process's.
        self._lock = threading.Lock()

    def _reap(self, flags: int) -> int | None:
        with self._lock:
            if self.returncode is None:
                pid, status = os.waitpid(self.pid, flags)
                self.returncode = os.waitstatus_to_exitcode(status) if pid else None
            return self.returncode

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self) -> int | None:
        return self._reap(0)

    def kill(self) -> None:
        with self._lock:
            if self.returncode is None:
                os.kill(self.pid, signal.SIGKILL)


class WorkerProcess:
    """A child process and the socket to it. Linux kills it when the thread that made it ends."""

    def __init__(
        self, connection: Connection, process: "subprocess.Popen[bytes] | _ForkedChild"
    ) -> None:
        self.connection, self.process = connection, process
        self.idle_since = 0.0
        self.timed_out = False

    @classmethod
    def spawned(
        cls, environment: Mapping[str, str], memory_mb: int, preload: Sequence[str]
    ) -> Self:
        """Starts a new interpreter, which imports all that it needs."""
        connection, child_end = Pipe()
        with child_end:
            process = worker_main.launch(
                worker_main.__name__, child_end.fileno(), environment, memory_mb, preload
            )
        return cls(connection, process)

    @classmethod
    def copied(cls, copy: Callable[[int], int]) -> Self:
        """Has a `WorkerTemplate` copy itself. Raises OSError."""
        connection, child_end = Pipe()
        with child_end:
            return cls(connection, _ForkedChild(copy(child_end.fileno())))

    @classmethod
    def forked(cls, memory_mb: int) -> Self:
        """Copies this process with all that it has imported. It must have no other thread."""
        (connection, child_end), parent = Pipe(), os.getpid()
        if pid := os.fork():
            child_end.close()
            return cls(connection, _ForkedChild(pid))
        try:
            connection.close()
            with open(os.devnull, "r+b") as nothing:
                os.dup2(nothing.fileno(), 0)
                os.dup2(nothing.fileno(), 1)
            worker_main.main(child_end.fileno(), parent, memory_mb, ())
        finally:
            os._exit(0)

    @property
    def has_exited(self) -> bool:
        return self.process.poll() is not None

    def receive(self, seconds: float) -> Any:
        """Returns the next message. If it takes over `seconds`, kills the worker and raises."""
        # A timer, not poll: a worker can also stop halfway through its answer.
        timer = threading.Timer(seconds, self.time_out)
        timer.daemon = True
        timer.start()
        try:
            return self.connection.recv()
        finally:
            timer.cancel()

    def time_out(self) -> None:
        """Kills the worker for being late, which makes `receive` raise EOFError or OSError."""
        self.timed_out = True
        self.process.kill()

    def kill(self) -> None:
        """Ends the process, but leaves the socket to the thread that may be reading it."""
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.kill()
        self.connection.close()
