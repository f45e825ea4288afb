"""Sets and checks passwords, and slows down whoever guesses."""

import threading
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from condorscope.auth.accounts import Accounts, User, checked_name
from condorscope.model.errors import NotSignedIn, RateLimited, UsageError

SHORTEST = 10
# For one login from one address.
_TRIES = parse("10 per 5 minutes")
# OWASP's least for Argon2id.
_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
# Each hash takes a core and 19 MB.
_hashing = threading.Semaphore(2)


@cache
def _nobodys_hash() -> str:
    return _hasher.hash("")


def check_credentials(login: str, password: str) -> None:
    """Raises UsageError unless a user can have this login and this password."""
    if len(password) < SHORTEST:
        raise UsageError(f"A password has at least {SHORTEST} characters.")
    if checked_name(login).startswith("@"):
        raise UsageError("A name that starts with @ is a group's.")


class Passwords:
    """The passwords of the users in `accounts`, which holds only their hashes."""

    def __init__(self, accounts: Accounts) -> None:
        self._accounts, self._limiter = accounts, MovingWindowRateLimiter(MemoryStorage())

    def set(self, login: str, password: str) -> None:
        """Adds a user, or changes their password, which also ends their sessions."""
        check_credentials(login, password)
        with _hashing:
            self._accounts.set_user(login, User(_hasher.hash(password)))

    def check(self, login: str, password: str, address: str) -> None:
        """Raises NotSignedIn for a wrong name or password, and RateLimited after many."""
        self._accounts.require_loaded()
        if not self._limiter.hit(_TRIES, address, login[:200]):
            raise RateLimited("That was tried too often. Wait five minutes.")
        user = self._accounts.users.get(login)
        wrong = NotSignedIn("That name or password is wrong.")
        try:
            # An unknown name takes as long.
            with _hashing:
                _hasher.verify(user.password_hash if user else _nobodys_hash(), password)
        except (VerificationError, InvalidHashError):
            raise wrong from None
        if user is None:
            raise wrong
        self._limiter.clear(_TRIES, address, login[:200])
