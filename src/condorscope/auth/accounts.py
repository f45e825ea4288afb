"""Users, tokens and shares. They are kept in the store, and read from a copy in memory."""

import hashlib
import re
import secrets
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter

from condorscope.auth import policy
from condorscope.auth.viewer import Grant, Viewer, member
from condorscope.model.errors import (
    LimitExceeded,
    NotFound,
    NotSignedIn,
    StoreError,
    Unavailable,
    UsageError,
)
from condorscope.model.units.times import DAY
from condorscope.settings.sections.sign_in import SignInSettings
from condorscope.store.records import AccountStore, Records

T = TypeVar("T")
TOKEN_START = "cst_"
MOST_TOKENS, MOST_SHARES, MOST_READERS = 50, 1000, 100
Purpose = Literal["user", "metrics", "agent"]
_NAME = re.compile(r"@?[^\s,;@][^\s,;]{0,199}")


@dataclass(frozen=True)
class User:
    """Someone who signs in with a password."""

    password_hash: str
    # Signs their sessions, so a new one ends them all.
    session_key: str = field(default_factory=lambda: secrets.token_hex(32))


@dataclass(frozen=True)
class Token:
    """What is known of a bearer token. Its secret is stored only as a digest."""

    id: str
    name: str
    purpose: Purpose
    # None for a token of the site, rather than of a person.
    login: str | None
    schedds: tuple[str, ...]
    created_at: float
    expires_at: float | None


@dataclass(frozen=True)
class WorkflowShare:
    """One workflow, and those whom its owner lets see it."""

    grant: Grant
    # The id in its address.
    workflow: str
    # Logins, and groups after an @.
    readers: tuple[str, ...]


def checked_name(name: str) -> str:
    """Returns the name of a user, group or schedd as it is, or raises UsageError."""
    if not _NAME.fullmatch(name) or not name.isprintable():
        raise UsageError(f"{name!r} is not a name. It has no space, comma or semicolon.")
    return name


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Accounts:
    """The users, tokens and shares of one store. Each change is written through at once."""

    def __init__(self, store: AccountStore, settings: SignInSettings) -> None:
        self._store, self.settings, self._lock = store, settings, threading.RLock()
        self.users: dict[str, User] = {}
        # By the digest of the secret, which is itself never kept.
        self._tokens: dict[str, Token] = {}
        self._shares: dict[str, WorkflowShare] = {}
        self._is_loaded = False
        self.refresh()

    def _read(self, records: Records, shape: type[T]) -> dict[str, T]:
        adapter = TypeAdapter(shape)
        return {key: adapter.validate_python(it) for key, it in records.load().items()}

    def _load(self) -> None:
        with self._lock:
            self.users = self._read(self._store.users, User)
            self._tokens = self._read(self._store.tokens, Token)
            self._shares = self._read(self._store.shares, WorkflowShare)
            self._is_loaded = True

    def refresh(self) -> None:
        """Reads the accounts again. While the store is down, the copy in memory stands."""
        with suppress(StoreError):
            self._load()

    def require_loaded(self) -> None:
        if not self._is_loaded:
            raise Unavailable("Nobody can sign in until the store answers.")

    def _put(self, records: Records, key: str, value: Any) -> None:
        with self._lock:
            records.save(key, value and asdict(value))
            self._load()

    def set_user(self, login: str, user: User) -> None:
        self._put(self._store.users, login, user)

    def remove_user(self, login: str) -> None:
        """Removes a user and their tokens. A login of the proxy's has only tokens here."""
        own = [key for key, token in self._tokens.items() if token.login == login]
        if login not in self.users and not own:
            raise NotFound(f"There is no user {login}.")
        for key in own:
            self._put(self._store.tokens, key, None)
        self._put(self._store.users, login, None)

    def viewer_of(self, login: str, more_groups: Collection[str] = ()) -> Viewer:
        """The rights of a login. `more_groups` are those that a proxy has named."""
        settings = self.settings
        groups = {*more_groups, *(group for group, own in settings.groups.items() if login in own)}
        # A login that looks like a group is not that group.
        names = {f"@{group}" for group in groups} | ({login} if login[0] != "@" else set())
        if not names.isdisjoint(settings.admins):
            return member(owners=None, login=login)
        shares = (share for share in self._shares.values() if not names.isdisjoint(share.readers))
        owners = frozenset(settings.owners.get(login, (login,)))
        return member(owners=owners, grants=tuple(share.grant for share in shares), login=login)

    def viewer_with(self, secret: str) -> Viewer:
        """The rights of whoever presents a token's secret."""
        self.require_loaded()
        if (token := self._tokens.get(_digest(secret))) is None:
            raise NotSignedIn("This token is not known, and may have been revoked. Make a new one.")
        if token.expires_at is not None and token.expires_at < time.time():
            raise NotSignedIn("This token has expired. Make a new one.")
        if token.purpose == "user" and token.login:
            return replace(self.viewer_of(token.login), by_token=True)
        return Viewer(
            sees_metrics=token.purpose == "metrics", speaks_for=token.schedds, by_token=True
        )

    def tokens_of(self, viewer: Viewer) -> list[Token]:
        own = (t for t in self._tokens.values() if policy.manages_token_of(viewer, t.login))
        return sorted(own, key=lambda token: token.created_at)

    def add_token(
        self,
        name: str,
        purpose: Purpose,
        login: str | None,
        schedds: Collection[str],
        days: float | None,
    ) -> tuple[Token, str]:
        """Creates a token. Returns it with its secret, which is never stored."""
        secret, now = TOKEN_START + secrets.token_urlsafe(32), time.time()
        key, ends = _digest(secret), now + days * DAY if days else None
        with self._lock:
            if (
                login
                and sum(token.login == login for token in self._tokens.values()) >= MOST_TOKENS
            ):
                raise LimitExceeded(f"A user can have {MOST_TOKENS} tokens. Revoke one first.")
            self._put(
                self._store.tokens,
                key,
                token := Token(key[:12], name, purpose, login, tuple(schedds), now, ends),
            )
        return token, secret

    def revoke(self, viewer: Viewer, token_id: str) -> None:
        if token_id not in (token.id for token in self.tokens_of(viewer)):
            raise NotFound(f"You have no token {token_id}.")
        self._put(
            self._store.tokens, next(k for k, t in self._tokens.items() if t.id == token_id), None
        )

    def shares_of(self, viewer: Viewer) -> list[WorkflowShare]:
        return [share for share in self._shares.values() if policy.owns(viewer, share.grant.owner)]

    def readers_of(self, schedd: str, owner: str | None, workflow: str) -> tuple[str, ...]:
        share = self._shares.get(f"{schedd} {owner} {workflow}")
        return share.readers if share else ()

    def share(self, grant: Grant, workflow: str, readers: Collection[str]) -> WorkflowShare:
        """Sets who may see a workflow. With no readers, the share is taken back."""
        names = tuple(dict.fromkeys(checked_name(self.settings.login_of(r)) for r in readers))
        key = f"{grant.schedd} {grant.owner} {workflow}"
        others = sum(s.grant.owner == grant.owner for k, s in self._shares.items() if k != key)
        if len(names) > MOST_READERS or (names and others >= MOST_SHARES):
            raise LimitExceeded(
                f"An owner can share {MOST_SHARES:,} workflows, each with {MOST_READERS} names. "
                "Take some back, or name a group."
            )
        share = WorkflowShare(grant, workflow, names)
        self._put(self._store.shares, key, share if names else None)
        return share
