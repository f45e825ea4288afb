"""Small JSON values by key: accounts, known schedds, and how far feeds and agents have come."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol


class Records(Protocol):
    """The records of one kind."""

    def load(self) -> dict[str, Any]:
        """Returns all of them by key."""

    def save(self, key: str, value: Any) -> None:
        """Adds or replaces one. A value of None deletes it."""

    def save_many(self, values: Mapping[str, Any]) -> None:
        """Does what `save` does for each key, in one write."""


class Leases(Protocol):
    """Lets one of several servers on a store do a piece of work, and another if that one dies."""

    # Whether another server can be writing to this store at all.
    is_shared: bool

    def claim(self, name: str, seconds: float) -> bool:
        """Takes or renews a lease for so long, unless another server holds it."""

    def held(self) -> set[str]:
        """Returns the names of the leases that any server holds now."""


# The text given to `records_of` is the kind under which they are stored, so it never changes.
class AccountStore:
    """Keeps who can sign in and what they share. `auth` gives the values their meaning."""

    def __init__(self, records_of: Callable[[str], Records]) -> None:
        self.users = records_of("user")
        self.tokens = records_of("token")
        self.shares = records_of("share")
        self.ended_shares = records_of("ended share")
        # The logins and groups that a sign-in proxy has named.
        self.seen_names = records_of("seen name")


class PositionStore:
    """Keeps how far each feed has sent, and how far each agent has read a history."""

    def __init__(self, records_of: Callable[[str], Records]) -> None:
        self.feeds = records_of("feed")
        self.agents = records_of("agent cursor")


class ProblemStore:
    """Keeps the problem log. `problems` gives the values their meaning."""

    def __init__(self, records_of: Callable[[str], Records], leases: Leases) -> None:
        self._records_of, self.leases = records_of, leases
        # Those that are open, or ended so lately that a notice may still be due.
        self.current = records_of("problem")
        # The months in which any problem ended, so that none has to be searched for.
        self.months = records_of("problem month")
        # By lease, when a server last tested the rules for it while a problem was open.
        self.last_rounds = records_of("problem round")
        self.acknowledgements = records_of("acknowledgement")
        self.silences = records_of("silence")
        self.outbox = records_of("notice")
        # By the name of a scheduled send, the last time for which it was done.
        self.schedules = records_of("schedule")
        self.subscriptions = records_of("subscription")
        # By schedd, the time up to which subscribers have been told of the workflows that ended.
        self.notice_cursors = records_of("notice cursor")
        self.advice_sent = records_of("advice sent")
        self.advice_opt_outs = records_of("advice opt-out")
        # The secrets that sign the links in users' messages.
        self.link_keys = records_of("link key")

    def told_users(self, pool: str) -> Records:
        """By subscription, what it has been told of a pool."""
        return self._records_of(f"told user of {pool}")

    def departed_notices(self, part: str) -> Records:
        """The notices that have left the outbox, among those whose id starts with `part`."""
        return self._records_of(f"departed notice {part}")

    def ended_in(self, month: str) -> Records:
        """The problems that ended in a month, which is written as 2026-03."""
        return self._records_of(f"problem of {month}")
