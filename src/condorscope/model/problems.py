"""A problem, as the log keeps it."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum


class SubjectKind(StrEnum):
    """What a problem is about."""

    POOL = "pool"
    COLLECTOR = "collector"
    SCHEDD = "schedd"
    MACHINE = "machine"
    WORKFLOW = "workflow"
    USER = "user"
    # A part of Condorscope itself, such as its disk or a feed.
    SERVER = "server"


@dataclass(frozen=True)
class Telling:
    """One notice about a problem, to one address."""

    # opened, repeated or ended
    kind: str
    # The address without its secrets.
    to: str
    queued_at: datetime
    # None while it is still in the outbox.
    delivered_at: datetime | None = None
    # What the outbox knows the address and the notice by.
    address_id: str = ""
    notice_key: str = ""


@dataclass(frozen=True)
class AddressState:
    """How delivery to one address is going, as far as this server has seen since it started."""

    id: str
    # It does not say where the address leads.
    name: str
    # The address without its secrets.
    shown: str
    is_admins: bool
    waiting: int
    last_delivered_at: datetime | None
    # Both are None unless the last try failed.
    failing_since: datetime | None
    failure: str | None


@dataclass(frozen=True)
class Acknowledgement:
    """An admin's word that they know of a problem. It stops the repeats."""

    by: str
    at: datetime
    note: str = ""


@dataclass(frozen=True)
class Silence:
    """A time for which no notice is sent about a rule, or about one subject of it."""

    id: str
    # None for every rule, and for every subject.
    rule: str | None
    subject: str | None
    since: datetime
    until: datetime
    by: str
    note: str = ""

    def covers(self, rule: str, subject: str) -> bool:
        return self.rule in (None, rule) and (self.subject or subject).lower() == subject.lower()


@dataclass(frozen=True)
class Problem:
    """One spell in which a rule held for one subject."""

    id: str
    rule: str
    subject: str
    subject_kind: SubjectKind
    # None for what belongs to no pool.
    pool: str | None
    severity: str
    # As last seen while it held.
    summary: str
    evidence: list[str]
    # The address of the page that shows more, without the server's own.
    link: str
    # When it began to hold, and when it had held for the rule's delay.
    since: datetime
    opened_at: datetime
    until: datetime | None = None
    # It ended without a recovery, for this reason, such as that its subject is no longer watched.
    ending: str | None = None
    # Set while the source that would show it cannot be read. If an ended problem has it, it
    # ended unseen, and `until` is only the latest that it can have.
    unknown_since: datetime | None = None
    # How often it came back soon after it had ended.
    recurrences: int = 0
    # Set if its subject and words tell of this user's work, which others may not see.
    owner: str | None = None
    # True if its evidence can quote any user's paths or reasons, and so is for admins alone.
    has_private_evidence: bool = False
    # The server whose own part it is about, where several share a store.
    server: str | None = None
    # By a silence, or since its machine is in maintenance. For an ended one, as it was at its end.
    silenced: bool = False
    acknowledged: Acknowledgement | None = None
    told: list[Telling] = field(default_factory=list)

    def overlaps(self, since: float | None, until: float | None) -> bool:
        """Whether it was open at any time in a range of epoch seconds, whose ends may be open."""
        has_begun = until is None or self.since.timestamp() < until
        return has_begun and (self.until is None or self.until.timestamp() >= (since or 0))

    @property
    def key(self) -> tuple[str, str | None, str, str | None]:
        """What its other spells have in common with it."""
        return self.rule, self.pool, self.subject, self.server
