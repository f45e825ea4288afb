"""Notices that wait in the store to be delivered, and the keys of those that were.

    outbox.put("digest 2026-03-01", address, Message("Title", "Text"))

An address's URL is never stored. So that notices still go out after a restart, whoever uses other
addresses than the admin's gives `add_addresses` a function that lists them.
"""

import hashlib
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import ConfigDict, TypeAdapter, with_config

from condorscope.model.errors import LimitExceeded, StoreError
from condorscope.model.units.times import DAY
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.message import Message
from condorscope.problems.notices.text import printable_lines
from condorscope.store.records import ProblemStore

GIVE_UP_SECONDS = 7 * DAY
_REMEMBER_SECONDS = 100 * DAY
_MOST_FOR_ADDRESS, _MOST_NOTICES = 200, 5000
_MOST_BYTES, _MOST_BYTES_EACH = 50_000_000, 10_000_000
# Urgent notices may pass those limits by this factor, so that the others cannot crowd them out.
_RESERVE = 1.2


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
@dataclass(frozen=True)
class WaitingNotice:
    """A message for one address."""

    id: str
    url_id: str
    recipient: str | None
    message: Message
    queued_at: float
    # As in `delivery.DeliveryAttempt`.
    reached: tuple[str, ...] = ()
    # The receiver refused it and took a later one, so it no longer holds up the rest.
    is_set_aside: bool = False
    # The id of the user's subscription that it was written for, if any.
    subscription: str | None = None

    @property
    def size(self) -> int:
        files = sum(len(each.content) for each in self.message.attachments)
        return len(self.message.text) + len(self.message.html or "") + files


@dataclass(frozen=True)
class Departure:
    """When a notice left the outbox, in epoch seconds, and whether it was delivered or given up."""

    at: float
    is_delivered: bool


_NOTICE = TypeAdapter(WaitingNotice)


def _id_of(key: str, address: NoticeAddress) -> str:
    return hashlib.sha256(repr((key, address.id)).encode()).hexdigest()[:24]


def _storable(message: Message) -> Message:
    title, text = printable_lines(message.title), printable_lines(message.text)
    html = message.html and message.html.encode(errors="replace").decode()
    return replace(message, title=title, text=text, html=html)


class Outbox:
    """Takes each notice once, also across restarts and servers. Any thread may use it.

    Unless it `is_sending`, as in the demo and in a replay, it drops all that it is given.
    """

    def __init__(
        self,
        store: ProblemStore,
        admin_addresses: Iterable[NoticeAddress] = (),
        is_sending: bool = True,
        date: Callable[[], float] = time.time,
    ) -> None:
        self._store, self.is_sending, self._date = store, is_sending, date
        self.admin_addresses = list({each.id: each for each in admin_addresses}.values())
        # It is called when a notice is put in.
        self.on_put: Callable[[], None] = lambda: None
        self._listers: list[Callable[[], Iterable[NoticeAddress]]] = []
        self._lock = threading.RLock()
        self._urls = {each.url_id: each.url for each in self.admin_addresses}
        self._waiting: dict[str, WaitingNotice] = {}
        # What the store has not taken yet: notices that wait, and those that have left.
        self._unsaved: set[str] = set()
        self._departed: dict[str, Departure] = {}
        self._is_loaded = False

    def add_addresses(self, lister: Callable[[], Iterable[NoticeAddress]]) -> None:
        """Adds a function that lists addresses for which notices may be waiting."""
        self._listers.append(lister)

    def put(
        self,
        key: str,
        address: NoticeAddress,
        message: Message,
        is_urgent: bool = False,
        subscription: str | None = None,
    ) -> bool:
        """Queues a message, unless this address was given this key in the last 100 days.

        Returns whether it was new. Raises LimitExceeded if the outbox is full, and StoreError if
        the store is down; the caller tries again later. One that `is_urgent` goes out even then.
        """
        if not self.is_sending:
            return False
        notice_id = _id_of(key, address)
        notice = WaitingNotice(
            *(notice_id, address.url_id, address.recipient, _storable(message), self._date()),
            subscription=subscription,
        )
        with self._lock:
            self._urls[address.url_id] = address.url
            try:
                if not self._is_loaded:
                    self.refresh()
                if notice_id in self._waiting or self.departure_of(notice_id):
                    return False
                self._require_room(notice, is_urgent)
                self._store.outbox.save(notice_id, _NOTICE.dump_python(notice, mode="json"))
            except StoreError:
                if not is_urgent:
                    raise
                if notice_id in self._waiting or notice_id in self._departed:
                    return False
                self._require_room(notice, is_urgent)
                self._unsaved.add(notice_id)
            self._waiting = {**self._waiting, notice_id: notice}
        self.on_put()
        return True

    def _require_room(self, notice: WaitingNotice, is_urgent: bool) -> None:
        if notice.size > _MOST_BYTES_EACH:
            raise LimitExceeded(f"A notice can have up to {_MOST_BYTES_EACH // 10**6} MB.")
        waiting, share = self._waiting.values(), _RESERVE if is_urgent else 1
        same = sum((n.url_id, n.recipient) == (notice.url_id, notice.recipient) for n in waiting)
        if (
            same >= _MOST_FOR_ADDRESS * share
            or len(waiting) >= _MOST_NOTICES * share
            or sum(each.size for each in waiting) + notice.size > _MOST_BYTES * share
        ):
            raise LimitExceeded("The outbox is full, since notices are not being delivered.")

    def is_waiting(self, key: str, address: NoticeAddress) -> bool:
        return _id_of(key, address) in self._waiting

    def departure(self, key: str, address: NoticeAddress) -> Departure | None:
        """None for a notice that waits or was never put in. It may raise StoreError."""
        return self.departure_of(_id_of(key, address))

    def departure_of(self, notice_id: str) -> Departure | None:
        if known := self._departed.get(notice_id):
            return known
        stored = self._store.departed_notices(notice_id[:2]).load().get(notice_id)
        return Departure(**stored) if stored else None

    def waiting(self) -> list[WaitingNotice]:
        """The notices that wait, in the order in which they are to be sent. It never blocks."""
        return sorted(self._waiting.values(), key=lambda n: (n.is_set_aside, n.queued_at))

    def urls(self) -> dict[str, str]:
        """The URLs of the addresses that this server knows, by their `url_id`."""
        if any(notice.url_id not in self._urls for notice in self.waiting()):
            for lister in self._listers:
                with suppress(StoreError):
                    self._urls |= {each.url_id: each.url for each in lister()}
        return dict(self._urls)

    def is_unsaved(self, notice: WaitingNotice) -> bool:
        """Whether only this server has a notice, since the store was down."""
        return notice.id in self._unsaved

    def refresh(self) -> None:
        """Saves what is unsaved, and reads what other servers put in. It may raise StoreError."""
        with self._lock:
            self._save_departures()
            self._store.outbox.save_many(
                {k: _NOTICE.dump_python(self._waiting[k], mode="json") for k in self._unsaved}
            )
            self._unsaved.clear()
            if self._store.leases.is_shared or not self._is_loaded:
                stored = self._store.outbox.load()
                self._waiting = {key: _NOTICE.validate_python(it) for key, it in stored.items()}
                self._is_loaded = True

    def revise(self, notice: WaitingNotice) -> None:
        """Notes how far a notice that still waits has come."""
        with self._lock, suppress(StoreError):
            if notice.id in self._waiting:
                self._waiting = {**self._waiting, notice.id: notice}
                self._store.outbox.save(notice.id, _NOTICE.dump_python(notice, mode="json"))

    def remove(self, notice_id: str, departure: Departure) -> None:
        """Takes a notice out. If the store is down, `refresh` records that later."""
        with self._lock, suppress(StoreError):
            self._departed[notice_id] = departure
            self._waiting = {key: it for key, it in self._waiting.items() if key != notice_id}
            self._unsaved.discard(notice_id)
            self._save_departures()

    def withdraw(self, subscriptions: Collection[str]) -> None:
        """Takes out the notices that wait for these subscriptions. It may raise StoreError."""
        with self._lock:
            self.refresh()
            for notice in self.waiting():
                if notice.subscription in subscriptions:
                    self.remove(notice.id, Departure(self._date(), is_delivered=False))

    def _save_departures(self) -> None:
        for notice_id, departure in list(self._departed.items()):
            # In this order, a server that dies in between still knows that it was sent.
            self._store.departed_notices(notice_id[:2]).save(notice_id, vars(departure))
            self._store.outbox.save(notice_id, None)
            del self._departed[notice_id]

    def forget_old_keys(self, part: int) -> None:
        """Deletes the old keys in one of the 256 parts in which they are kept."""
        records, oldest = self._store.departed_notices(f"{part % 256:02x}"), self._date()
        oldest -= _REMEMBER_SECONDS
        records.save_many({key: None for key, it in records.load().items() if it["at"] < oldest})
