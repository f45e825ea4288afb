"""A pool of long-lived worker processes, each killed when its call passes a deadline.

A call into a C library can hang where no signal or exception reaches it. In a process of its own
it can be killed, and its memory limited.

A worker is in one of these states. Only the thread that took it reads or writes its socket.

    starting  Taken by a call, and still importing. It is busy once it has acknowledged the call.
    busy      Running a call. It is idle if it answers in time, and otherwise ended.
    idle      Waiting. A call takes the one that was used last. When any call ends, those that
              have died or have waited for over 45 s are ended.
    ended     Killed and reaped. `close` takes a worker here from any state.

Locks are taken in this order, and released in reverse:

    1. A permit of the call's lane, held for the whole call. An overdue call exchanges it for one
       of the overdue permits, which it never waits for.
    2. `_lock`, held to take or return a worker, and never while waiting for a worker's answer.

The starter thread and the timers take neither. A companion's locks are never held with these.
"""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, Self, TypeVar

from condorscope.model.causes import Cause
from condorscope.model.errors import LimitExceeded, SourceError, Unavailable
from condorscope.runtime.inline import call_inline, may_call_inline
from condorscope.runtime.loop import ShuttingDown
from condorscope.runtime.memory import PLAIN_ALLOCATOR
from condorscope.runtime.worker_main import guarded
from condorscope.runtime.worker_process import WorkerProcess
from condorscope.runtime.worker_template import WorkerTemplate, adopt_orphans

WORKER_MEMORY_MB = 8000

T = TypeVar("T")
# The function, its arguments, and whether to run it at a low priority.
_Request = tuple[Callable[..., T], tuple[object, ...], bool]
_START_SECONDS = 60
_IDLE_SECONDS = 45


class Lane(Enum):
    """A kind of call. Lanes share the worker processes, but each has its own limit."""

    HEALTHY = auto()  # Polls of sources that answered last time.
    FAILING = auto()  # Polls of sources that did not, and so may hang.
    BULK = auto()  # Slow reads, such as every job of a queue.
    HISTORY = auto()
    HOSTS = auto()
    FEEDS = auto()
    LOOKUP = auto()  # A viewer's question about one job or machine.
    SEARCH = auto()  # A viewer's question about many.

    def limit(self, pool_size: int) -> int:
        """Returns how many calls may run in this lane at once."""
        # Each feed that uses a worker has a permit, so that none waits for another.
        limits = {Lane.HEALTHY: pool_size, Lane.FAILING: pool_size, Lane.HOSTS: 1, Lane.FEEDS: 4}
        return limits.get(self, max(1, pool_size // 2))

    @property
    def is_low_priority(self) -> bool:
        """Whether its calls give way to the others, and to the server, when the cores are busy."""
        return self in (Lane.BULK, Lane.HISTORY, Lane.FEEDS, Lane.SEARCH)

    @property
    def wait_seconds(self) -> float:
        """How long a call waits for a busy worker to come free before it starts a new one."""
        return {Lane.HEALTHY: 0.2, Lane.LOOKUP: 0.2, Lane.SEARCH: 0.5}.get(self, 3)


class _Permit:
    """One call's right to run: a unit of its lane's semaphore, or later of the overdue calls'."""

    def __init__(self, lane: threading.Semaphore) -> None:
        lane.acquire()
        self._held = lane

    def exchange(self, other: threading.Semaphore) -> bool:
        """Takes a unit of `other` in place of the one held. Returns False if none is free."""
        if not other.acquire(blocking=False):
            return False
        self._held.release()
        self._held = other
        return True

    def release(self) -> None:
        self._held.release()


@dataclass(frozen=True)
class TimedResult(Generic[T]):
    """What a function returned, and how long it ran in its worker."""

    value: T
    seconds: float


class WorkerPool:
    """Runs picklable functions in worker processes, which it starts as they are needed.

    `size` sets the lanes' limits. A worker imports the modules in `preload` as it starts, and may
    then grow by `memory_mb`.
    """

    def __init__(
        self,
        size: int = 4,
        environment: dict[str, str] | None = None,
        memory_mb: int = WORKER_MEMORY_MB,
        preload: Sequence[str] = (),
    ) -> None:
        self._size, self._memory_mb, self._preload = size, memory_mb, preload
        self._environment = {**os.environ, **PLAIN_ALLOCATOR, "OPENBLAS_NUM_THREADS": "1"}
        self._environment |= environment or {}
        self._lane_permits = {lane: threading.Semaphore(lane.limit(size)) for lane in Lane}
        self._overdue_permits = threading.Semaphore(2 * size)
        # A worker dies with the thread that started it, so one lasting thread starts them all.
        self._starter = ThreadPoolExecutor(1, "worker-starter")
        # It guards all that follows.
        self._lock = threading.Condition()
        self._idle: list[WorkerProcess] = []
        self._taken: set[WorkerProcess] = set()  # The starting and the busy ones.
        self._starting: WorkerProcess | None = None  # The newest, until it is busy.
        self._closed = self._is_inline = False
        self._companion: WorkerPool | None = None
        # Only the starter thread uses it, until that has been shut down.
        self._template: WorkerTemplate | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start_for_server(self) -> None:
        """Has workers copied from a template, which a process that starts many does best."""
        if adopt_orphans():
            self._starter.submit(self._start_template).result()

    def prepare_new_workers(self, function: Callable[[], object]) -> None:
        """Has the template, if there is one, work out once what each worker would for itself."""

        def tell() -> None:
            with suppress(OSError):
                if self._template:
                    self._template.prepare(function)

        self._starter.submit(tell)

    def _start_template(self) -> None:
        if self._template:
            self._template.close()
        with suppress(OSError):
            self._template = WorkerTemplate(self._environment, self._memory_mb, self._preload)

    def _new_worker(self) -> WorkerProcess:
        if self._template:
            try:
                return WorkerProcess.copied(self._template.copy)
            except OSError:
                # It was killed from outside. The next worker is a copy again.
                self._start_template()
        return WorkerProcess.spawned(self._environment, self._memory_mb, self._preload)

    def start_for_command(self, is_serial: bool) -> None:
        """Spares a command the second that a new worker takes to import everything.

        While it `is_serial`, calls run in this process, where `inline` allows that. Otherwise the
        first worker is a copy of this process, which is safe only while it has no other thread.
        """
        self._is_inline = is_serial and may_call_inline()
        if not (self._is_inline or self._idle) and threading.active_count() == 1:
            with suppress(OSError):
                self._idle.append(WorkerProcess.forked(self._memory_mb))

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        deadline: float,
        lane: Lane = Lane.HEALTHY,
        patience: float | None = None,
    ) -> TimedResult[T]:
        """Runs `function(*arguments)` in a worker, for at most `deadline` seconds.

        After `patience` seconds the call is overdue, and makes room in its lane for the next. If
        too many calls are overdue already, it times out there and then.

        Passes on the function's UserError or SourceError. Any other fault, a timeout and a second
        crash raise SourceError. Once the pool is closed, it raises ShuttingDown.
        """
        if self._is_inline:
            return TimedResult(*call_inline(guarded, function, *arguments, deadline=deadline))
        request = (function, arguments, lane.is_low_priority)
        permit = _Permit(self._lane_permits[lane])
        try:
            return self._run(self._take(lane), request, permit, deadline, patience)
        except SourceError as error:
            if error.failure.cause is not Cause.CRASHED:
                raise
            # The worker may have been killed from outside, which says nothing about the source.
            return self._run(self._take(lane), request, permit, deadline, None)
        finally:
            permit.release()

    def for_viewer(
        self,
        function: Callable[..., T],
        /,
        *arguments: object,
        deadline: float,
        lane: Lane = Lane.SEARCH,
    ) -> T:
        """Runs a call that a person is waiting for, and words its failure as a UserError."""
        try:
            return self.call(function, *arguments, deadline=deadline, lane=lane).value
        except ShuttingDown as error:
            raise Unavailable(f"This could not be answered ({error}).") from None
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

    @property
    def companion(self) -> "WorkerPool":
        """A second pool, of size one, for functions that keep a cache in their worker.

        Few workers serve it, so a call usually finds what the last one left. It closes with this.
        """
        with self._lock:
            if self._companion is None and not self._closed:
                self._companion = WorkerPool(1, self._environment, self._memory_mb, self._preload)
            return self._companion or self

    def close(self) -> None:
        """Ends every worker. Calls that are running or waiting raise ShuttingDown."""
        with self._lock:
            self._closed = True
            idle, self._idle, taken = self._idle, [], list(self._taken)
        for worker in idle:
            worker.close()
        for worker in taken:
            worker.kill()
        self._starter.shutdown()
        if self._template:
            self._template.close()
        if self._companion:
            self._companion.close()

    def _take(self, lane: Lane) -> WorkerProcess:
        """Returns an idle worker, or else a new one."""
        with self._lock:
            # Calls last longer when the cores are busy, and then more workers would not help.
            self._wait_for_idle(lane.wait_seconds * (1 + max(0, len(self._taken) - self._size)))
            if self._closed:
                raise ShuttingDown("shutting down")
            while self._idle and self._idle[-1].has_exited:
                self._idle.pop().close()
            worker = self._idle.pop() if self._idle else self._start()
            self._taken.add(worker)
            return worker

    def _wait_for_idle(self, seconds: float) -> None:
        """Waits a little for a worker to come free, since a new one costs time and memory.

        While a worker is starting, the wait goes on, so that a burst of calls starts few.
        """
        while not self._lock.wait_for(
            lambda: self._idle or not self._taken or self._closed, seconds
        ):
            if not self._starting:
                return
            self._lock.wait_for(lambda: self._idle or not self._starting)

    def _start(self) -> WorkerProcess:
        try:
            self._starting = self._starter.submit(self._new_worker).result()
        except OSError as error:
            raise SourceError(Cause.OTHER, f"cannot start a worker: {error}") from error
        return self._starting

    def _run(
        self,
        worker: WorkerProcess,
        request: _Request[T],
        permit: _Permit,
        deadline: float,
        patience: float | None,
    ) -> TimedResult[T]:
        """Makes one attempt at a call, and returns the worker to the pool whatever happens."""
        started, answered = time.monotonic(), False
        try:
            worker.connection.send(request)
            # The deadline counts from the acknowledgement, so that imports are not held against it.
            worker.receive(_START_SECONDS)
            self._mark_started(worker)
            started = time.monotonic()
            is_overdue = patience and patience < deadline and not worker.connection.poll(patience)
            if is_overdue and not permit.exchange(self._overdue_permits):
                worker.time_out()
            outcome, seconds = worker.receive(started + deadline - time.monotonic())
            answered = True
        except (EOFError, OSError):
            if self._closed:
                raise ShuttingDown("shutting down") from None
            if worker.timed_out:
                waited = time.monotonic() - started
                raise SourceError(Cause.TIMED_OUT, f"no answer in {waited:.0f} s") from None
            worker.kill()
            raise SourceError(Cause.CRASHED, f"status {worker.process.returncode}") from None
        finally:
            self._give_back(worker, reusable=answered and not worker.timed_out)
        if isinstance(outcome, Exception):
            raise outcome
        return TimedResult(outcome, seconds)

    def _mark_started(self, worker: WorkerProcess) -> None:
        with self._lock:
            if self._starting is worker:
                self._starting = None
                self._lock.notify_all()

    def _give_back(self, worker: WorkerProcess, reusable: bool) -> None:
        """Makes the worker idle or ends it, and ends the idle ones that are no longer needed."""
        with self._lock:
            self._taken.discard(worker)
            self._mark_started(worker)
            self._lock.notify_all()
            worker.idle_since = now = time.monotonic()
            to_end = [w for w in self._idle if now - w.idle_since > _IDLE_SECONDS or w.has_exited]
            self._idle = [w for w in self._idle if w not in to_end]
            (self._idle if reusable and not self._closed else to_end).append(worker)
        for unneeded in to_end:
            unneeded.close()
