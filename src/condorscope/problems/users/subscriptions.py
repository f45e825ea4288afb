"""What users have asked to be told, and where."""

import secrets
import threading
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Literal, get_args

from pydantic import TypeAdapter

from condorscope.auth import policy
from condorscope.auth.accounts import Accounts
from condorscope.auth.viewer import LOCAL_USER, Viewer
from condorscope.model.errors import (
    LimitExceeded,
    NotFound,
    StoreError,
    UsageError,
    UserError,
    about_field,
)
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.outbox import Outbox
from condorscope.problems.users.addresses import address_of_user
from condorscope.settings.schema import Settings
from condorscope.store.records import ProblemStore

# `ends` is any end, and `fails` only one in which something did not succeed.
UserEvent = Literal["ends", "fails", "sticks", "held"]
EVENTS: tuple[UserEvent, ...] = get_args(UserEvent)
_MOST_IN_ALL = 10_000


@dataclass(frozen=True)
class WatchedWorkflow:
    """The one workflow that a subscription is for."""

    schedd: str
    id: str
    name: str


@dataclass(frozen=True)
class Subscription:
    """One user's wish to be told of some events, at one address."""

    id: str
    # None if it was made with no sign-in.
    login: str | None
    # Whose jobs it is about.
    owners: tuple[str, ...]
    events: tuple[UserEvent, ...]
    # As the user wrote it. A URL's path is a secret.
    address: str
    created_at: float
    # None for all workflows of those owners.
    workflow: WatchedWorkflow | None = None
    # It was made on the server itself, and so needs no login.
    by_store_owner: bool = False

    @property
    def user(self) -> object:
        """Whose limit it counts against."""
        return self.login or self.owners


_SUBSCRIPTION = TypeAdapter(Subscription)


class Subscriptions:
    """All subscriptions of a store. Any thread may use it, and any call may raise StoreError."""

    def __init__(
        self, store: ProblemStore, accounts: Accounts, outbox: Outbox, settings: Settings
    ) -> None:
        self._store, self._accounts, self._settings = store, accounts, settings
        self._outbox = outbox
        self._lock = threading.RLock()
        self._known: list[Subscription] | None = None

    def all(self) -> list[Subscription]:
        """Every subscription, the oldest first. Only a shared store is read again for that."""
        with self._lock:
            if self._known is None or self._store.leases.is_shared:
                stored = map(
                    _SUBSCRIPTION.validate_python, self._store.subscriptions.load().values()
                )
                self._known = sorted(stored, key=lambda each: each.created_at)
            return self._known

    def of(self, viewer: Viewer) -> list[Subscription]:
        """A viewer's own, or for an admin everyone's."""
        try:
            known = self.all()
        except StoreError:
            # The account page stays open while the store is down, as it does for tokens.
            if (last_read := self._known) is None:
                raise
            known = last_read
        return [each for each in known if policy.manages_notices_of(viewer, each.login)]

    def reader_of(self, subscription: Subscription) -> Viewer | None:
        """The rights that its user has now, or None if there is no such user any more."""
        access, login = self._settings.access, subscription.login
        if login is None:
            return LOCAL_USER if subscription.by_store_owner or access == "local" else None
        self._accounts.require_loaded()
        if access == "users" and login not in self._accounts.users:
            return None
        return self._accounts.viewer_of(login)

    def lasting_rights(self, viewer: Viewer) -> Viewer:
        """A viewer's rights less those of a proxy's groups, which are known only in a request."""
        return self._accounts.viewer_of(viewer.login) if viewer.login else viewer

    def address_of(self, subscription: Subscription) -> NoticeAddress | None:
        """Where it is sent, or None if the admin no longer allows that."""
        with suppress(UserError):
            return address_of_user(self._settings.user_notices, subscription.address)
        return None

    def add(
        self,
        viewer: Viewer,
        owners: Sequence[str],
        events: Collection[UserEvent],
        address: str,
        workflow: WatchedWorkflow | None = None,
    ) -> Subscription:
        """Subscribes. For the same work and address, it changes the events of the earlier one."""
        limits = self._settings.user_notices
        with about_field("to"):
            address_of_user(limits, address)
        if not all(owners):
            raise UsageError("There is no sign-in, so name the owner of the jobs.")
        if not events:
            raise UsageError(f"Choose at least one event: {', '.join(EVENTS)}.")
        wish = viewer.login, tuple(owners), address, workflow
        with self._lock:
            known = self.all()
            same = next(
                (s for s in known if (s.login, s.owners, s.address, s.workflow) == wish), None
            )
            new = Subscription(
                same.id if same else secrets.token_hex(4),
                *wish[:2],
                tuple(event for event in EVENTS if event in events),
                address,
                same.created_at if same else time.time(),
                workflow,
                policy.needs_no_login(viewer),
            )
            if not same and sum(each.user == new.user for each in known) >= limits.most_per_user:
                raise LimitExceeded(
                    f"A user can have {limits.most_per_user} subscriptions. Stop one first, or "
                    "subscribe once to all your workflows."
                )
            if not same and len(known) >= _MOST_IN_ALL:
                raise LimitExceeded(f"This server has {_MOST_IN_ALL:,} subscriptions already.")
            self._known = None
            self._store.subscriptions.save(new.id, asdict(new))
        return new

    def stop(self, viewer: Viewer, subscription_id: str) -> None:
        if subscription_id not in (each.id for each in self.of(viewer)):
            raise NotFound(f"You have no subscription {subscription_id}.")
        self.remove([subscription_id])

    def remove(self, ids: Iterable[str]) -> None:
        """Removes subscriptions, with their messages that have not been delivered yet."""
        if gone := dict.fromkeys(ids):
            with self._lock:
                self._known = None
                self._store.subscriptions.save_many(gone)
            self._outbox.withdraw(gone)

    def remove_user(self, login: str) -> int:
        """Removes a user's subscriptions, and returns their number.

        Those that were made for their jobs with no sign-in go too. They would tell the old
        address of the next user's work.
        """
        owners = self._accounts.owners_only_of(login)
        own = [
            each.id
            for each in self.all()
            if each.login == login or (each.login is None and owners.issuperset(each.owners))
        ]
        self.remove(own)
        return len(own)
