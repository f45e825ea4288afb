"""An outbox and its dispatcher without a server, on a clock that the test moves."""

from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import StoreError
from condorscope.problems.notices.delivery import send_here
from condorscope.problems.notices.dispatch import Dispatcher
from condorscope.problems.notices.outbox import Outbox
from condorscope.store.records import ProblemStore

PUBLIC_URL = "https://scope.example.org"


class Clock:
    def __init__(self, date=1_800_000_000.0):
        self.date = date

    def __call__(self):
        return self.date


class InProcess:
    """Stands in for `DeliveryWorkers`, and spares a test the start of a worker."""

    def send(self, address, message, already, is_failing):
        return send_here(address, message, PUBLIC_URL, already)

    def end_if_idle(self):
        pass


class Sender:
    """What a server has for sending. Make a second on the same store to restart it."""

    def __init__(self, problem_store, addresses=(), clock=None, workers=None):
        self.clock = clock or Clock()
        self.outbox = Outbox(problem_store, addresses, date=self.clock)
        workers = workers or InProcess()
        self.dispatcher = Dispatcher(self.outbox, problem_store.leases, workers, date=self.clock)

    def deliver(self, after_seconds=0):
        """Moves the clock, and sends what is due then."""
        self.clock.date += after_seconds
        self.dispatcher.step()
        self.dispatcher.finish(100)


class MemoryStore(ProblemStore):
    """A problem store in memory, which fails while `is_down` is set."""

    is_shared = False

    def __init__(self):
        self.is_down, self.kinds = False, {}
        super().__init__(lambda kind: _MemoryRecords(self, kind), self)

    def of_kind(self, kind):
        if self.is_down:
            raise StoreError(Failure(Cause.OTHER, "it is down"))
        return self.kinds.setdefault(kind, {})

    def claim(self, name, seconds):
        self.of_kind("lease")[name] = seconds
        return True

    def held(self):
        return set(self.of_kind("lease"))


class _MemoryRecords:
    def __init__(self, store, kind):
        self._store, self._kind = store, kind

    def load(self):
        return dict(self._store.of_kind(self._kind))

    def save(self, key, value):
        self.save_many({key: value})

    def save_many(self, values):
        for key, value in values.items():
            stored = self._store.of_kind(self._kind)
            stored[key] = value
            if value is None:
                del stored[key]
