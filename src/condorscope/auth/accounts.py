"""Users, tokens and shares. They are kept in the store, and read from a copy in memory."""

import difflib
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
from condorscope.auth.seen_names import SeenNames
from condorscope.auth.shares import Shares, WorkflowShare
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
MOST_TOKENS, _ID_LENGTH = 50, 12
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

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at < time.time()


@dataclass(frozen=True)
class Belongings:
    """How much hung on a login, and was removed."""

    tokens: int = 0
    shares_given: int = 0
    shares_received: int = 0
    subscriptions: int = 0


def checked_name(name: str) -> str:
    """Returns the name of a user, group or schedd as it is, or raises UsageError."""
    if not _NAME.fullmatch(name) or not name.isprintable():
        raise UsageError(f"{name!r} is not a name. It has no space, comma or semicolon.")
    return name


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def token_id_of(secret: str) -> str:
    """The id under which the token with this secret is listed and revoked."""
    return _digest(secret)[:_ID_LENGTH]


class Accounts:
    """The users, tokens and shares of one store. Each change is written through at once.

    `has_proxy` is true where a proxy signs people in, so that no list of all users exists here.
    """

    def __init__(
        self, store: AccountStore, settings: SignInSettings, has_proxy: bool = False
    ) -> None:
        self._store, self.settings, self._lock = store, settings, threading.RLock()
        self.users: dict[str, User] = {}
        # By the digest of the secret, which is itself never kept.
        self._tokens: dict[str, Token] = {}
        self._shares, self._seen = Shares(store), SeenNames(store.seen_names)
        self._has_proxy = has_proxy
        self._is_loaded = False
        self.refresh()

    def _read(self, records: Records, shape: type[T]) -> dict[str, T]:
        adapter = TypeAdapter(shape)
        return {key: adapter.validate_python(it) for key, it in records.load().items()}

    def _load(self) -> None:
        with self._lock:
            self.users = self._read(self._store.users, User)
            self._tokens = self._read(self._store.tokens, Token)
            self._shares.load()
            self._is_loaded = True

    def refresh(self) -> None:
        """Reads the accounts again. While the store is down, the copy in memory stands."""
        with suppress(StoreError), self._lock:
            self._load()
            self._seen.sync()

    def require_loaded(self) -> None:
        if not self._is_loaded:
            raise Unavailable("Nobody can sign in until the store answers.")

    def _put(self, records: Records, key: str, value: Any) -> None:
        with self._lock:
            records.save(key, value and asdict(value))
            self._load()

    def set_user(self, login: str, user: User) -> None:
        self._put(self._store.users, login, user)

    def _logins(self) -> set[str]:
        """The logins that have a password or a token here, or that the proxy has named."""
        with_token = {token.login for token in self._tokens.values() if token.login}
        return {*self.users, *with_token, *(n for n in self._seen.all() if n[0] != "@")}

    def is_known(self, login: str) -> bool:
        """Whether anyone has this login. It reads the store, which another server may change."""
        with self._lock:
            self._load()
            self._seen.sync()
            return login in self._logins()

    def _owners_of(self, login: str) -> frozenset[str]:
        return frozenset(self.settings.owners.get(login, (login,)))

    def owners_only_of(self, login: str) -> frozenset[str]:
        """The job owners that this login is, and that no other login is too."""
        others = self._logins() | set(self.settings.owners if self._has_proxy else ())
        return self._owners_of(login).difference(*map(self._owners_of, others - {login}))

    def remove_user(self, login: str) -> Belongings:
        """Removes all that is kept here under a login, so that its next user inherits nothing."""
        with self._lock:
            self._load()
            # The user goes last, so that the command can be repeated if the store fails.
            received = self._shares.remove_reader(login)
            given = self._shares.take_back_all_of(self.owners_only_of(login))
            tokens = [key for key, token in self._tokens.items() if token.login == login]
            self._store.tokens.save_many(dict.fromkeys(tokens))
            self._seen.forget(login)
            self._put(self._store.users, login, None)
        return Belongings(len(tokens), given, received)

    def _names_of(self, login: str, more_groups: Collection[str]) -> set[str]:
        listed = (group for group, logins in self.settings.groups.items() if login in logins)
        groups = {f"@{group}" for group in (*more_groups, *listed)}
        # A login that looks like a group is not that group.
        return groups if login[0] == "@" else groups | {login}

    def viewer_of(self, login: str, more_groups: Collection[str] = ()) -> Viewer:
        """The rights of a login. `more_groups` are those that a proxy has named."""
        names = self._names_of(login, more_groups)
        if not names.isdisjoint(self.settings.admins):
            return member(owners=None, login=login)
        return member(
            owners=self._owners_of(login),
            grants=self._shares.grants_to(names),
            ended_grants=self._shares.ended_grants_to(names),
            login=login,
        )

    def viewer_named_by_proxy(self, login: str, groups: Collection[str]) -> Viewer:
        """Does what `viewer_of` does, and notes that this login and these groups exist."""
        self._seen.note(self._names_of(login, groups))
        return self.viewer_of(login, groups)

    def viewer_with(self, secret: str) -> Viewer:
        """The rights of whoever presents a token's secret."""
        self.require_loaded()
        if (token := self._tokens.get(_digest(secret))) is None:
            raise NotSignedIn("This token is not known, and may have been revoked. Make a new one.")
        if token.has_expired:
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
                token := Token(
                    token_id_of(secret), name, purpose, login, tuple(schedds), now, ends
                ),
            )
        return token, secret

    def revoke(self, viewer: Viewer, token_id: str) -> None:
        if token_id not in (token.id for token in self.tokens_of(viewer)):
            raise NotFound(f"You have no token {token_id}.")
        self._put(
            self._store.tokens, next(k for k, t in self._tokens.items() if t.id == token_id), None
        )

    def shares_of(self, viewer: Viewer) -> list[WorkflowShare]:
        return [share for share in self._shares.all() if policy.owns(viewer, share.grant.owner)]

    def shares_with(self, viewer: Viewer) -> list[WorkflowShare]:
        """The shares that others have given to a viewer, or to one of their groups."""
        return [share for share in self._shares.all() if policy.has_grant(viewer, share.grant)]

    def readers_of(self, schedd: str, owner: str | None, workflow: str) -> tuple[str, ...]:
        return self._shares.readers_of(schedd, owner, workflow)

    def known_readers(self) -> set[str]:
        """The logins, and the groups after an @, that are known to exist."""
        own = self.settings
        known = self._logins() | {f"@{group}" for group in own.groups}
        if not self._has_proxy:
            return known
        return known.union(self._seen.all(), own.admins, own.owners, *own.groups.values())

    def _require_possible(self, readers: Collection[str]) -> None:
        """Refuses a name that nobody has. Behind a proxy, its user may just not have come yet."""
        known = self.known_readers()
        for name in (name for name in readers if name not in known):
            is_group = name.startswith("@")
            if self._has_proxy and (self.settings.groups_header or not is_group):
                continue
            nearest = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.7)
            fix = f"Did you mean {nearest[0]}?" if nearest else "Check the spelling."
            raise UsageError(
                f"There is no {'group' if is_group else 'user'} {name} here, so nothing was "
                f"changed. {fix}"
            )

    def share(self, grant: Grant, workflow: str, readers: Collection[str]) -> WorkflowShare:
        """Sets who may see a workflow. With no readers, the share is taken back."""
        names = tuple(dict.fromkeys(checked_name(self.settings.login_of(r)) for r in readers))
        share = WorkflowShare(grant, workflow, names)
        with self._lock:
            self._load()
            self._require_possible(names)
            self._shares.set(share)
        return share
