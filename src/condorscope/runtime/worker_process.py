"""The server's handle on one worker process. `worker_main` is the other end of the socket."""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from multiprocessing import Pipe
from typing import Any


class WorkerProcess:
    """A child process and the socket to it. Linux kills it when the thread that made it ends."""

    def __init__(
        self, environment: Mapping[str, str], memory_mb: int, preload: Sequence[str]
    ) -> None:
        self.connection, child_end = Pipe()
        with child_end:
            command = [sys.executable, "-P", "-m", "condorscope.runtime.worker_main"]
            self.process = subprocess.Popen(
                [*command, str(child_end.fileno()), str(os.getpid()), str(memory_mb), *preload],
                pass_fds=[child_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=environment,
            )
        self.idle_since = 0.0
        self.timed_out = False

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
