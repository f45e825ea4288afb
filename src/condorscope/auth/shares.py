"""The workflows that their owners share, and the shares that were taken back lately."""

import time
from collections.abc import Collection, Mapping, Set
from dataclasses import asdict, dataclass, replace

from pydantic import TypeAdapter

from condorscope.auth.viewer import Grant
from condorscope.model.errors import LimitExceeded
from condorscope.model.units.times import DAY
from condorscope.store.records import AccountStore

MOST_SHARES, MOST_READERS = 1000, 100
# For how long a former reader is told that a share has ended, and for how many shares.
_ENDED_SECONDS, _MOST_ENDED = 30 * DAY, 5000


@dataclass(frozen=True)
class WorkflowShare:
    """One workflow, and those whom its owner lets see it."""

    grant: Grant
    # The id in its address.
    workflow: str
    # Logins, and groups after an @.
    readers: tuple[str, ...]

    @property
    def key(self) -> str:
        return _key(self.grant.schedd, self.grant.owner, self.workflow)


@dataclass(frozen=True)
class EndedShare:
    """A workflow, and the readers from whom its share was taken back."""

    grant: Grant
    readers: tuple[str, ...]
    ended_at: float


_SHARES, _ENDED = TypeAdapter(dict[str, WorkflowShare]), TypeAdapter(dict[str, EndedShare])


def _key(schedd: str, owner: str | None, workflow: str) -> str:
    return f"{schedd} {owner} {workflow}"


class Shares:
    """The shares of one store, read from a copy in memory. `Accounts` locks each change."""

    def __init__(self, store: AccountStore) -> None:
        self._store = store
        self._current: dict[str, WorkflowShare] = {}
        self._ended: dict[str, EndedShare] = {}

    def load(self) -> None:
        self._current = _SHARES.validate_python(self._store.shares.load())
        self._ended = _ENDED.validate_python(self._store.ended_shares.load())

    def all(self) -> list[WorkflowShare]:
        return list(self._current.values())

    def readers_of(self, schedd: str, owner: str | None, workflow: str) -> tuple[str, ...]:
        share = self._current.get(_key(schedd, owner, workflow))
        return share.readers if share else ()

    def grants_to(self, names: Set[str]) -> tuple[Grant, ...]:
        """What is shared with any of these logins and groups."""
        return tuple(s.grant for s in self._current.values() if not names.isdisjoint(s.readers))

    def ended_grants_to(self, names: Set[str]) -> tuple[Grant, ...]:
        """What was shared with any of these logins and groups, and was taken back lately."""
        oldest = time.time() - _ENDED_SECONDS
        recent = (ended for ended in self._ended.values() if ended.ended_at > oldest)
        return tuple(ended.grant for ended in recent if not names.isdisjoint(ended.readers))

    def set(self, share: WorkflowShare) -> None:
        """Adds or replaces a share. One with no readers is taken back."""
        owner = share.grant.owner
        others = sum(s.grant.owner == owner and s.key != share.key for s in self.all())
        if len(share.readers) > MOST_READERS or (share.readers and others >= MOST_SHARES):
            raise LimitExceeded(
                f"An owner can share {MOST_SHARES:,} workflows, each with {MOST_READERS} names. "
                "Take some back, or name a group."
            )
        self._save([share], {share.key: self._ending(share)})

    def take_back_all_of(self, owners: Collection[str]) -> int:
        """Takes back every share of these job owners' workflows, and returns their number."""
        emptied = [replace(s, readers=()) for s in self.all() if s.grant.owner in owners]
        self._save(emptied, {share.key: self._ending(share) for share in emptied})
        return len(emptied)

    def remove_reader(self, login: str) -> int:
        """Takes a login off every share, and returns their number.

        Nothing records that it was a reader, since the next user of that name is someone else.
        """

        def others(readers: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(reader for reader in readers if reader != login)

        shares = [replace(s, readers=others(s.readers)) for s in self.all() if login in s.readers]
        ended = {
            key: replace(each, readers=others(each.readers))
            for key, each in self._ended.items()
            if login in each.readers
        }
        self._save(shares, ended)
        return len(shares)

    def _ending(self, new: WorkflowShare) -> EndedShare:
        """The record of who loses a workflow by this change, or had lost it before."""
        before = self._ended.get(new.key), self._current.get(new.key)
        former = dict.fromkeys(name for each in before if each for name in each.readers)
        lost = [name for name in former if name not in new.readers]
        return EndedShare(new.grant, tuple(lost[-MOST_READERS:]), time.time())

    def _save(self, shares: Collection[WorkflowShare], ended: Mapping[str, EndedShare]) -> None:
        # The rights go first, in case the store fails in between.
        self._store.shares.save_many({s.key: asdict(s) if s.readers else None for s in shares})
        oldest = time.time() - _ENDED_SECONDS
        by_age = sorted(self._ended, key=lambda key: -self._ended[key].ended_at)
        expired = [
            key
            for place, key in enumerate(by_age)
            if place >= _MOST_ENDED or self._ended[key].ended_at < oldest
        ]
        self._store.ended_shares.save_many(
            dict.fromkeys(expired)
            | {key: asdict(each) if each.readers else None for key, each in ended.items()}
        )
        self.load()
