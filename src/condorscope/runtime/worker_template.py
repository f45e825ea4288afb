"""A process that has imported what workers need, and is copied for each new one.

A copy starts at once, and shares the imports' memory. It is forked through a child that ends at
once, so that the server adopts it, and can kill and reap it like any worker of its own.
"""

import ctypes
import gc
import os
import pickle
import socket
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from condorscope.runtime import worker_main

_PR_SET_CHILD_SUBREAPER = 36
_ANSWER_SECONDS, _LONGEST_REQUEST = 60, 4096


def adopt_orphans() -> bool:
    """Makes this process the parent of its orphaned descendants. Returns False if it cannot."""
    return not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


class WorkerTemplate:
    """The server's handle on a template. Linux kills it when the thread that made it ends."""

    def __init__(
        self, environment: Mapping[str, str], memory_mb: int, preload: Sequence[str]
    ) -> None:
        self._socket, own = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.settimeout(_ANSWER_SECONDS)
        with own:
            self._process = worker_main.launch(
                __name__, own.fileno(), environment, memory_mb, preload
            )

    def prepare(self, function: Callable[[], object]) -> None:
        """Has the template call a function, so that later copies find what that leaves cached."""
        self._socket.send(pickle.dumps(function))

    def copy(self, descriptor: int) -> int:
        """Starts a worker on a socket, and returns its process id. Raises OSError."""
        socket.send_fds(self._socket, [b"."], [descriptor])
        if not (answer := self._socket.recv(32)):
            raise OSError("the template of workers has ended")
        return int(answer)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()


def _fork_worker(requests: socket.socket, descriptor: int, server: int, memory_mb: int) -> bytes:
    """Returns the worker's process id once the server is its parent."""
    reading, writing = os.pipe()
    if not (between := os.fork()):
        try:
            between = os.getpid()
            if worker := os.fork():
                os.write(writing, b"%d" % worker)
            else:
                for unneeded in (requests.detach(), reading, writing):
                    os.close(unneeded)
                while os.getppid() == between:
                    time.sleep(0.001)
                worker_main.main(descriptor, server, memory_mb, ())
        finally:
            os._exit(0)
    os.close(writing)
    os.waitpid(between, 0)
    with open(reading, "rb", buffering=0) as pipe:
        return pipe.read(32)


def main(descriptor: int, server: int, memory_mb: int, preload: Sequence[str]) -> None:
    if not worker_main.prepare(server, preload):
        return
    # A collection writes to each object that it visits, and so would copy the shared memory.
    gc.freeze()
    with socket.socket(fileno=descriptor) as requests, suppress(OSError):
        while True:
            request, descriptors, *_ = socket.recv_fds(requests, _LONGEST_REQUEST, 1)
            if not request:
                return
            if not descriptors:
                pickle.loads(request)()
                gc.freeze()
                continue
            if not (worker := _fork_worker(requests, descriptors[0], server, memory_mb)):
                return
            os.close(descriptors[0])
            requests.sendall(worker)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
