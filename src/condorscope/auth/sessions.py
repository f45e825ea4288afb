"""The signed cookie that a user gets for a password. Each user's has a key of its own."""

from hashlib import sha256

from itsdangerous import BadData, TimestampSigner, base64_decode, base64_encode

from condorscope.auth.accounts import Accounts, User
from condorscope.model.units.times import DAY


def _signer(user: User) -> TimestampSigner:
    return TimestampSigner(user.session_key, digest_method=sha256)


def start_session(accounts: Accounts, login: str) -> str:
    """Returns the cookie's value for a user whose password was just checked."""
    return _signer(accounts.users[login]).sign(base64_encode(login)).decode()


def login_of_session(accounts: Accounts, cookie: str) -> str | None:
    """Whose session a cookie is. None if it is forged, has expired or was ended."""
    try:
        login = base64_decode(cookie.partition(".")[0]).decode()
        _signer(accounts.users[login]).unsign(cookie, int(accounts.settings.session_days * DAY))
    except (BadData, KeyError, UnicodeError):
        return None
    return login


def end_sessions(accounts: Accounts, login: str) -> None:
    """Signs a user out everywhere, by giving them a new key."""
    if user := accounts.users.get(login):
        accounts.set_user(login, User(user.password_hash))
