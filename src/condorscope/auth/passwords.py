"""Signing in with a password, and the signed cookie that follows."""

import base64
import hmac
import threading
import time
from collections import OrderedDict
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from condorscope.auth.accounts import Accounts, User, checked_name
from condorscope.model.errors import NotSignedIn, RateLimited, UsageError
from condorscope.model.units.times import DAY

SHORTEST = 10
_TRIES, _PAUSE_SECONDS, _REMEMBERED = 10, 300, 10_000
# OWASP's least for Argon2id.
_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
_hashing = threading.Semaphore(2)


@cache
def _nobodys_hash() -> str:
    return _hasher.hash("")


def _signature(user: User, claim: str) -> str:
    return hmac.new(user.session_key.encode(), claim.encode(), "sha256").hexdigest()


class Passwords:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts, self._lock = accounts, threading.Lock()
        self._tries: OrderedDict[tuple[str, str], list[float]] = OrderedDict()

    def set(self, login: str, password: str) -> None:
        if len(password) < SHORTEST:
            raise UsageError(f"A password has at least {SHORTEST} characters.")
        if checked_name(login).startswith("@"):
            raise UsageError("A name that starts with @ is a group's.")
        with _hashing:
            self._accounts.set_user(login, User(_hasher.hash(password)))

    def _count_try(self, key: tuple[str, str]) -> None:
        with self._lock:
            now = time.monotonic()
            self._tries[key] = [at for at in self._tries.pop(key, []) if now - at < _PAUSE_SECONDS]
            if len(self._tries[key]) >= _TRIES:
                raise RateLimited("That was tried too often. Wait five minutes.")
            self._tries[key].append(now)
            if len(self._tries) > _REMEMBERED:
                self._tries.popitem(last=False)

    def check(self, login: str, password: str, address: str) -> None:
        self._accounts.require_loaded()
        self._count_try(key := (login[:200], address))
        user, wrong = (
            self._accounts.users.get(login),
            NotSignedIn("That name or password is wrong."),
        )
        try:
            # An unknown name takes as long.
            with _hashing:
                _hasher.verify(user.password_hash if user else _nobodys_hash(), password)
        except (VerificationError, InvalidHashError):
            raise wrong from None
        if user is None:
            raise wrong
        with self._lock:
            self._tries.pop(key, None)

    def session_for(self, login: str) -> str:
        ends = int(time.time() + self._accounts.settings.session_days * DAY)
        claim = f"{base64.b16encode(login.encode()).decode()}.{ends}"
        return f"{claim}.{_signature(self._accounts.users[login], claim)}"

    def login_in(self, session: str) -> str | None:
        try:
            name, ends, signature = session.split(".")
            login = base64.b16decode(name).decode()
            expected = _signature(self._accounts.users[login], f"{name}.{ends}")
            return (
                login
                if hmac.compare_digest(signature, expected) and time.time() < int(ends)
                else None
            )
        except (ValueError, KeyError, TypeError):
            return None

    def end_sessions(self, login: str) -> None:
        if user := self._accounts.users.get(login):
            self._accounts.set_user(login, User(user.password_hash))
