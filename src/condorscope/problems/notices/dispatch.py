"""Empties the outbox: a thread for each address, with retries, so that none waits for another."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from condorscope.model.errors import StoreError
from condorscope.model.problems import AddressState
from condorscope.model.units.times import moment
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.delivery import PRELOAD, DeliveryAttempt, send
from condorscope.problems.notices.message import Message
from condorscope.problems.notices.outbox import GIVE_UP_SECONDS, Departure, Outbox, WaitingNotice
from condorscope.runtime.loop import Loop, ShuttingDown
from condorscope.runtime.workers import WorkerPool
from condorscope.store.records import Leases

_FIRST_PAUSE, _LONGEST_PAUSE = 2, 300
# From this failure on, the next notice is tried too, in case the fault is in the first one.
_FAILURES_BEFORE_NEXT = 6
# Besides the admin's addresses, which never wait for a thread.
_MOST_THREADS = 8
# It is renewed at each step, also while a delivery is under way.
_LEASE_SECONDS = 30
_IDLE_SECONDS, _TIDY_SECONDS = 60, 600

log = logging.getLogger(__name__)


@dataclass
class _Progress:
    delivered_at: float | None = None
    failing_since: float | None = None
    failure: str | None = None
    failures: int = 0
    retry_at: float = 0
    # The notices that waited at the last try. A new one ends the pause.
    tried: frozenset[str] = frozenset()
    is_busy: bool = False


class DeliveryWorkers:
    """Worker processes for notices alone, which exist only while there is something to send."""

    def __init__(self, public_url: str) -> None:
        self._public_url, self._lock = public_url, threading.Lock()
        self._pool: WorkerPool | None = None
        self._users, self._used_at, self._is_closed = 0, 0.0, False

    @contextmanager
    def _borrowed(self) -> Iterator[WorkerPool]:
        with self._lock:
            if self._is_closed:
                raise ShuttingDown("shutting down")
            pool = self._pool = self._pool or WorkerPool(preload=PRELOAD)
            self._users += 1
        try:
            yield pool
        finally:
            with self._lock:
                self._users, self._used_at = self._users - 1, time.monotonic()

    def send(
        self, address: NoticeAddress, message: Message, already: Collection[str], is_failing: bool
    ) -> DeliveryAttempt:
        with self._borrowed() as pool:
            return send(pool, address, message, self._public_url, already, is_failing)

    def end_if_idle(self) -> None:
        with self._lock:
            if self._pool and not self._users and time.monotonic() - self._used_at > _IDLE_SECONDS:
                self._pool.close()
                self._pool = None

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._pool:
                self._pool.close()


class Dispatcher:
    """Delivers what waits in the outbox. Of several servers, one holds each address's lease."""

    def __init__(
        self,
        outbox: Outbox,
        leases: Leases,
        workers: DeliveryWorkers,
        step_seconds: float = 5,
        date: Callable[[], float] = time.time,
    ) -> None:
        self._outbox, self._leases, self._workers, self._date = outbox, leases, workers, date
        self._progress: dict[NoticeAddress, _Progress] = {}
        self._threads: list[threading.Thread] = []
        self._tidy_at, self._is_closing = date() + _TIDY_SECONDS, False
        # Since this server started: `delivered`, `failed` and `given_up`.
        self.counts = Counter[str]()
        self.loop = Loop("outbox", self.step, step_seconds)
        outbox.on_put = self.loop.wake

    def _queues(self) -> dict[NoticeAddress, list[WaitingNotice]]:
        queues, urls = dict[NoticeAddress, list[WaitingNotice]](), self._outbox.urls()
        for notice in self._outbox.waiting():
            if url := urls.get(notice.url_id):
                queues.setdefault(NoticeAddress(url, notice.recipient), []).append(notice)
        return queues

    def step(self) -> None:
        """Starts a delivery for each address that has a notice due."""
        self._workers.end_if_idle()
        try:
            self._outbox.refresh()
            self._tidy()
            queues = self._queues()
            url_ids = {address.url_id for address in queues}
            own = {it for it in url_ids if self._leases.claim(f"notices {it}", _LEASE_SECONDS)}
            queues = {address: due for address, due in queues.items() if address.url_id in own}
        except StoreError:
            queues = {
                address: list(filter(self._is_only_here, notices))
                for address, notices in self._queues().items()
            }
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        for address, notices in queues.items():
            progress = self._progress.setdefault(address, _Progress())
            ids = [notice.id for notice in notices]
            is_due = self._date() >= progress.retry_at or not progress.tried.issuperset(ids)
            if ids and is_due and self._has_thread_for(address, progress):
                progress.is_busy, progress.tried = True, frozenset(ids)
                thread = threading.Thread(target=self._deliver, args=(address, ids), daemon=True)
                thread.start()
                self._threads.append(thread)

    def _is_only_here(self, notice: WaitingNotice) -> bool:
        return self._outbox.is_unsaved(notice) or not self._leases.is_shared

    def _has_thread_for(self, address: NoticeAddress, progress: _Progress) -> bool:
        if progress.is_busy or self._is_closing:
            return False
        # Those that fail have threads of their own, so that they cannot take all.
        busy = [bool(each.failure) for each in list(self._progress.values()) if each.is_busy]
        is_admins = address in self._outbox.admin_addresses
        return is_admins or busy.count(bool(progress.failure)) < _MOST_THREADS

    def _tidy(self) -> None:
        now = self._date()
        for notice in self._outbox.waiting():
            if now - notice.queued_at > GIVE_UP_SECONDS:
                self._outbox.remove(notice.id, Departure(now, is_delivered=False))
                self.counts["given_up"] += 1
                log.warning("A notice was given up, since it could not be delivered for a week.")
        if now >= self._tidy_at:
            self._tidy_at = now + _TIDY_SECONDS
            self._outbox.forget_old_keys(int(now // _TIDY_SECONDS))

    def _deliver(self, address: NoticeAddress, ids: list[str]) -> None:
        progress = self._progress[address]
        try:
            for notice_id, following in zip(ids, [*ids[1:], None], strict=True):
                left = None if self._is_closing else self._try(address, notice_id)
                # If it reached some recipients, they need not wait for the others.
                if left is None or left.reached:
                    continue
                is_suspect = progress.failures >= _FAILURES_BEFORE_NEXT
                if following and is_suspect and self._try(address, following) is None:
                    self._outbox.revise(replace(left, is_set_aside=True))
                break
        except ShuttingDown:
            pass
        finally:
            progress.is_busy = False
        if not progress.failure:
            self.loop.wake()

    def _try(self, address: NoticeAddress, notice_id: str) -> WaitingNotice | None:
        """Delivers a notice, unless that was done already. Returns it if it still waits."""
        with suppress(StoreError):
            if departure := self._outbox.departure_of(notice_id):
                self._outbox.remove(notice_id, departure)
        notice = next((each for each in self._outbox.waiting() if each.id == notice_id), None)
        if notice is None:
            return None
        attempt = self.send_now(address, notice.message, notice.reached)
        if not attempt.failure:
            self._outbox.remove(notice.id, Departure(self._date(), is_delivered=True))
            return None
        if attempt.reached != notice.reached:
            notice = replace(notice, reached=attempt.reached)
            self._outbox.revise(notice)
        return notice

    def send_now(
        self, address: NoticeAddress, message: Message, already: Collection[str] = ()
    ) -> DeliveryAttempt:
        """Tries once, past the outbox, and waits for the outcome. That suits a test message."""
        if not self._outbox.is_sending:
            return DeliveryAttempt("only a server that watches a real pool sends notices")
        progress = self._progress.setdefault(address, _Progress())
        attempt = self._workers.send(address, message, already, bool(progress.failure))
        now = self._date()
        self.counts["failed" if attempt.failure else "delivered"] += 1
        if attempt.failure:
            if attempt.failure != progress.failure:
                log.warning("A notice to the %s failed: %s.", address.shown, attempt.failure)
            pause = min(_FIRST_PAUSE * 2 ** min(progress.failures, 20), _LONGEST_PAUSE)
            progress.failures, progress.retry_at = progress.failures + 1, now + pause
            progress.failing_since = progress.failing_since or now
        else:
            progress.delivered_at, progress.failing_since = now, None
            progress.failures, progress.retry_at = 0, 0
        progress.failure = attempt.failure
        return attempt

    def states(self) -> list[AddressState]:
        """The admin's addresses, and the others for which notices wait."""
        admins = self._outbox.admin_addresses
        waiting = Counter((each.url_id, each.recipient) for each in self._outbox.waiting())
        others = (each for each in list(self._progress) if waiting[each.url_id, each.recipient])
        return [
            AddressState(
                *(each.id, each.name, each.shown, each in admins),
                waiting=waiting[each.url_id, each.recipient],
                last_delivered_at=moment(progress.delivered_at),
                failing_since=moment(progress.failing_since),
                failure=progress.failure,
            )
            for each in dict.fromkeys([*admins, *others])
            for progress in [self._progress.get(each) or _Progress()]
        ]

    def finish(self, seconds: float) -> None:
        """Waits at most so long for the deliveries that are under way."""
        deadline = time.monotonic() + seconds
        for thread in list(self._threads):
            thread.join(max(0, deadline - time.monotonic()))

    def close(self) -> None:
        """Lets the deliveries under way end, since one that is cut off may be sent again."""
        self._is_closing = True
        self.finish(3)
        self._workers.close()
