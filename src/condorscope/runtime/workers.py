"""Long-lived worker processes, bounded in number, and killed when a call passes its deadline."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from multiprocessing import Pipe
from typing import Any, Generic, Self, TypeVar

from condorscope.model.errors import Cause, LimitExceeded, SourceError, Unavailable
from condorscope.runtime.memory import PLAIN_ALLOCATOR

WORKER_MEMORY_MB = 8000

T = TypeVar("T")
_START_SECONDS = 60
_IDLE_SECONDS = 45


class Lane(Enum):
    """Each has its own places, so that one kind of call never waits behind another."""

    HEALTHY = auto()
    FAILING = auto()
    BULK = auto()
    HISTORY = auto()
    HOSTS = auto()
    FEEDS = auto()
    # What a viewer asked for: about one job or machine, and about many.
    LOOKUP = auto()
    SEARCH = auto()


_WAIT_SECONDS = {Lane.HEALTHY: 0.2, Lane.LOOKUP: 0.2, Lane.SEARCH: 0.5}
# These give way to the others, and to the server, when the cores are all busy.
_GIVING_WAY = (Lane.BULK, Lane.HISTORY, Lane.FEEDS, Lane.SEARCH)


@dataclass(frozen=True)
class TimedResult(Generic[T]):
    value: T
    seconds: float


class _Worker:
    def __init__(self, environment: dict[str, str], memory_mb: int) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-m", "condorscope.runtime.worker_main"]
            self.process = subprocess.Popen(
                [*command, str(theirs.fileno()), str(os.getpid()), str(memory_mb)],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=environment,
            )
        self.idle_since = 0.0
        self.timed_out = False

    def receive(self, seconds: float) -> Any:
        # A timer, not poll: a worker can also stop halfway through its answer.
        timer = threading.Timer(seconds, self.time_out)
        timer.daemon = True
        timer.start()
        try:
            return self.connection.recv()
        finally:
            timer.cancel()

    def time_out(self) -> None:
        self.timed_out = True
        self.process.kill()

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


class WorkerPool:
    def __init__(
        self,
        size: int = 4,
        environment: dict[str, str] | None = None,
        memory_mb: int = WORKER_MEMORY_MB,
    ) -> None:
        self._memory_mb = memory_mb
        self._places = {
            Lane.HEALTHY: threading.Semaphore(size),
            Lane.FAILING: threading.Semaphore(size),
            Lane.BULK: threading.Semaphore(max(1, size // 2)),
            Lane.HISTORY: threading.Semaphore(max(1, size // 2)),
            Lane.LOOKUP: threading.Semaphore(max(1, size // 2)),
            Lane.SEARCH: threading.Semaphore(max(1, size // 2)),
            Lane.HOSTS: threading.Semaphore(1),
            # One for each feed that uses a worker, so that none waits for another.
            Lane.FEEDS: threading.Semaphore(4),
        }
        self._overdue_places = threading.Semaphore(2 * size)
        self._environment = {**os.environ, **PLAIN_ALLOCATOR, "OPENBLAS_NUM_THREADS": "1"}
        self._environment |= environment or {}
        # A worker dies with the thread that started it, so one lasting thread starts them all.
        self._starter = ThreadPoolExecutor(1, "worker-starter")
        self._lock = threading.Condition()
        self._starting: _Worker | None = None
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._closed = False
        self._companion: WorkerPool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        deadline: float,
        lane: Lane = Lane.HEALTHY,
        patience: float | None = None,
    ) -> TimedResult[T]:
        """Raises what the function raises, or SourceError if it hangs or its worker dies.

        A call that outlasts `patience` gives its place in the lane to the next. If too many
        have done so, it ends as timed out.
        """
        held, order = [self._places[lane]], (function, arguments, lane in _GIVING_WAY)
        held[0].acquire()
        try:
            try:
                return self._run(self._take(lane), order, deadline, patience, held)
            except SourceError as error:
                if error.failure.cause is not Cause.CRASHED:
                    raise
                # Whoever killed the worker, it says nothing about the source.
                return self._run(self._take(lane), order, deadline, None, held)
        finally:
            held[0].release()

    @property
    def companion(self) -> "WorkerPool":
        """A set of one, for calls that keep something in their worker. It closes with this."""
        with self._lock:
            self._companion = self._companion or WorkerPool(1, self._environment, self._memory_mb)
            return self._companion

    def for_viewer(
        self,
        function: Callable[..., T],
        /,
        *arguments: object,
        deadline: float,
        lane: Lane = Lane.SEARCH,
    ) -> T:
        try:
            return self.call(function, *arguments, deadline=deadline, lane=lane).value
        except SourceError as error:
            if error.failure.cause is Cause.TOO_LARGE:
                raise LimitExceeded(
                    f"This {error}. Narrow it, or raise `worker_memory_mb`."
                ) from None
            if error.failure.cause is Cause.TIMED_OUT:
                raise LimitExceeded(
                    "This took too long. Narrow or simplify it, or raise `search.seconds`."
                ) from None
            raise Unavailable(f"This could not be answered ({error}).") from None

    def _run(
        self,
        worker: _Worker,
        order: tuple[Callable[..., T], tuple[object, ...], bool],
        deadline: float,
        patience: float | None,
        held: list[threading.Semaphore],
    ) -> TimedResult[T]:
        started, answered = time.monotonic(), False
        try:
            worker.connection.send(order)
            worker.receive(_START_SECONDS)
            self._has_started(worker)
            started = time.monotonic()
            if patience and patience < deadline and not worker.connection.poll(patience):
                if self._overdue_places.acquire(blocking=False):
                    held[0].release()
                    held[0] = self._overdue_places
                else:
                    worker.time_out()
            outcome, seconds = worker.receive(started + deadline - time.monotonic())
            answered = True
        except (EOFError, OSError):
            if worker.timed_out:
                waited = time.monotonic() - started
                raise SourceError(Cause.TIMED_OUT, f"no answer in {waited:.0f} s") from None
            worker.end()
            raise SourceError(Cause.CRASHED, f"status {worker.process.returncode}") from None
        finally:
            self._give_back(worker, reusable=answered and not worker.timed_out)
        if isinstance(outcome, Exception):
            raise outcome
        return TimedResult(outcome, seconds)

    def _has_started(self, worker: _Worker) -> None:
        with self._lock:
            if self._starting is worker:
                self._starting = None
                self._lock.notify_all()

    def _take(self, lane: Lane) -> _Worker:
        """A new worker takes a second and some 70 MB, so it is better to wait a little for one."""
        with self._lock:
            while (
                not self._lock.wait_for(
                    lambda: self._idle or not self._busy or self._closed, _WAIT_SECONDS.get(lane, 3)
                )
                and self._starting
            ):
                self._lock.wait_for(lambda: self._idle or not self._starting)
            if self._closed:
                raise SourceError(Cause.OTHER, "shutting down")
            while self._idle and self._idle[-1].process.poll() is not None:
                self._idle.pop().end()
            try:
                worker = self._idle.pop() if self._idle else self._start()
            except OSError as error:
                raise SourceError(Cause.OTHER, f"cannot start a worker: {error}") from error
            self._busy.add(worker)
            return worker

    def _start(self) -> _Worker:
        self._starting = self._starter.submit(_Worker, self._environment, self._memory_mb).result()
        return self._starting

    def _give_back(self, worker: _Worker, reusable: bool) -> None:
        with self._lock:
            self._busy.discard(worker)
            self._has_started(worker)
            self._lock.notify_all()
            worker.idle_since = now = time.monotonic()
            unwanted = [
                idle
                for idle in self._idle
                if now - idle.idle_since > _IDLE_SECONDS or idle.process.poll() is not None
            ]
            self._idle = [idle for idle in self._idle if idle not in unwanted]
            (self._idle if reusable and not self._closed else unwanted).append(worker)
        for spare in unwanted:
            spare.end()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, self._idle, busy = self._idle, [], list(self._busy)
        for worker in idle:
            worker.end()
        for worker in busy:
            worker.process.kill()
            worker.process.wait()
        self._starter.shutdown()
        if self._companion:
            self._companion.close()
