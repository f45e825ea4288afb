"""Small JSON values by key: accounts, known schedds, and how far feeds and agents have come."""

from collections.abc import Callable
from typing import Any, Protocol


class Records(Protocol):
    """The records of one kind."""

    def load(self) -> dict[str, Any]:
        """Returns all of them by key."""

    def save(self, key: str, value: Any) -> None:
        """Adds or replaces one. A value of None deletes it."""


# The text given to `records_of` is the kind under which they are stored, so it never changes.
class AccountStore:
    """Keeps who can sign in and what they share. `auth` gives the values their meaning."""

    def __init__(self, records_of: Callable[[str], Records]) -> None:
        self.users = records_of("user")
        self.tokens = records_of("token")
        self.shares = records_of("share")


class PositionStore:
    """Keeps how far each feed has sent, and how far each agent has read a history."""

    def __init__(self, records_of: Callable[[str], Records]) -> None:
        self.feeds = records_of("feed")
        self.agents = records_of("agent cursor")
