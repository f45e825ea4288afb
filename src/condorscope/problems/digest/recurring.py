"""Runs a send each time that it falls due: once, whatever restarts and however many servers."""

import logging
import time
from collections.abc import Callable

from condorscope.collect.snapshot import Snapshot
from condorscope.model.errors import StoreError, UserError
from condorscope.problems.digest.schedule import Schedule
from condorscope.runtime.loop import Loop
from condorscope.store.records import ProblemStore

_STEP_SECONDS, _LEASE_SECONDS, _RETRY_SECONDS = 30, 900, 600
# A history that is still behind after so long is named as a gap instead.
_LONGEST_WAIT = 3600

log = logging.getLogger(__name__)


class RecurringSend:
    """Calls `send` with the last time that it was done for, and the time that is due now.

    After an outage it calls it once, for all that was missed. If the server dies in between it
    calls it again with the same due time, which `send` therefore puts into the outbox's key.
    """

    def __init__(
        self,
        name: str,
        schedule: Schedule,
        send: Callable[[int, int], None],
        store: ProblemStore,
        snapshot: Callable[[], Snapshot],
    ) -> None:
        self._name, self._schedule, self._send = name, schedule, send
        self._store, self._snapshot = store, snapshot
        self._done_until, self._retry_at = 0, 0.0
        self._waiting_since: float | None = None
        self.loop = Loop(name, self.step, _STEP_SECONDS)

    def _has_caught_up(self, due: int, now: float) -> bool:
        snapshot = self._snapshot()
        self._waiting_since = self._waiting_since or now
        return now - self._waiting_since >= _LONGEST_WAIT or (
            snapshot.ready
            and all(pool.schedds_known for pool in snapshot.pools)
            and all(s.history_read_from() >= due for s in snapshot.schedds if s.history)
        )

    def step(self) -> None:
        now = time.time()
        if (due := self._schedule.latest(now)) <= self._done_until or now < self._retry_at:
            return
        try:
            self._catch_up(due, now)
        except StoreError:
            # The rule for the store tells of that, and the next step tries again.
            pass
        except UserError as error:
            self._retry_at = now + _RETRY_SECONDS
            log.warning("The %s could not be sent, and will be tried again: %s", self._name, error)

    def _catch_up(self, due: int, now: float) -> None:
        records = self._store.schedules
        last = records.load().get(self._name)
        # A schedule that is new has missed nothing, so its first send is at its next time.
        is_new = not last or last["schedule"] != str(self._schedule)
        if not is_new and last and last["due"] < due:
            if not self._has_caught_up(due, now):
                return
            if not self._store.leases.claim(self._name, _LEASE_SECONDS):
                return
            self._send(last["due"], due)
        if is_new or (last and last["due"] < due):
            records.save(self._name, {"schedule": str(self._schedule), "due": due})
        self._done_until, self._waiting_since = due, None
