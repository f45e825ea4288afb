"""What a rule is. The overview, the log, notices, Prometheus and the runbook all come from it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from condorscope.analysis.curves.findings import JobVerdicts
from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.analysis.failures.incidents import Incident
from condorscope.analysis.gpus.cards import Gpu
from condorscope.analysis.gpus.listing import all_gpus
from condorscope.analysis.pool.health import SourceStatus, lapsed_sources
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.collect.snapshot import ScheddState, Snapshot
from condorscope.model.errors import SourceError, UserError
from condorscope.model.problems import AddressState, SubjectKind
from condorscope.model.units import formatting
from condorscope.settings.schema import Settings
from condorscope.store.machines import MachineStore

PREFIX = "HTCondor"


@dataclass(frozen=True)
class Symptom:
    """A rule holds for a subject now."""

    subject: str
    pool: str | None
    summary: str
    # The page that shows more.
    link: str
    evidence: Sequence[str] = ()
    # Set if the subject or the words tell of one user's work.
    owner: str | None = None
    # In epoch seconds, where it is known to have begun before it was noticed.
    since: float | None = None
    # Where it is another than the rule's.
    subject_kind: SubjectKind | None = None


@dataclass(frozen=True)
class CannotTell:
    """A source cannot be read, so a rule's problems there neither begin nor end. None is any."""

    pool: str | None = None
    subject: str | None = None
    # For the subjects of one schedd, which `on_schedd` names.
    schedd: str | None = None

    def covers(self, pool: str | None, subject: str) -> bool:
        is_on_it = self.schedd is None or subject.endswith(on_schedd("", self.schedd))
        return is_on_it and self.pool in (None, pool) and self.subject in (None, subject)


def on_schedd(name: str, schedd: str) -> str:
    """The subject for a workflow or a user's jobs, whose name holds only on one schedd."""
    return f"{name} on {schedd}"


@dataclass(frozen=True)
class RuleInputs:
    """What a rule may look at. None stands for what is not known now."""

    snapshot: Snapshot
    # By `clock`, and as a date in epoch seconds.
    now: float
    date: float
    viewer: Viewer
    settings: Settings
    black_holes: Sequence[BlackHole] | None = None
    incidents: Sequence[Incident] | None = None
    # The workflows, by schedd and id, whose idle jobs no machine will take.
    unmatched: Collection[tuple[str, str]] | None = None
    addresses: Sequence[AddressState] | None = None
    job_verdicts: JobVerdicts | None = None
    # These are given only to costly rules.
    jobs: JobReader | None = None
    machines: MachineStore | None = None

    @cached_property
    def lapsed(self) -> list[SourceStatus]:
        """The sources that have no fresh reading."""
        return lapsed_sources(self.snapshot, self.now, self.viewer)

    @cached_property
    def gpus(self) -> list[Gpu]:
        if not self.snapshot.hosts:
            return []
        return all_gpus(self.snapshot, self.settings.hosts, date=self.date)

    def unread_pools(self) -> Iterator[CannotTell]:
        pools = self.snapshot.pools
        return (CannotTell(pool.name) for pool in pools if not pool.fresh_slots(self.now))

    def unread_hosts(self) -> Iterator[CannotTell]:
        """Without both the workers' own metrics and the slots, nothing can be told of a GPU."""
        if self.snapshot.hosts and not self.snapshot.hosts.fresh(self.now):
            yield CannotTell()
        yield from self.unread_pools()

    def queues(self) -> Iterator[tuple[ScheddState, pa.Table | None]]:
        """Each schedd with its jobs, or with None if they cannot be read."""
        for schedd in self.snapshot.schedds:
            detail = schedd.fresh_detail(self.now)
            yield schedd, detail.value.jobs if detail else None


def evidence_of(source: SourceStatus) -> list[str]:
    """When a source that has lapsed last answered, and the advice for its cause."""
    last = [f"Its last answer was at {formatting.date(source.as_of)}."] if source.as_of else []
    return [*last, *filter(None, [source.advice])]


class Limit(NamedTuple):
    """A rule's threshold, which an admin can set. An age is in seconds, and is set as `30m`."""

    value: float
    meaning: str
    is_age: bool = False


class Twin(NamedTuple):
    """The same rule for Prometheus. In `expression`, `$name` stands for that limit."""

    expression: str
    summary: str


Limits = Mapping[str, float]
Outcome = Symptom | CannotTell


@dataclass(frozen=True, kw_only=True)
class Rule:
    """One kind of trouble: how it is found, how long it must hold, and what to do about it."""

    name: str
    about: SubjectKind
    # When it holds, in a sentence for the manual.
    meaning: str
    severity: str
    after_seconds: float
    runbook: str
    # None for a rule that only Prometheus can test.
    check: Callable[[RuleInputs, Limits], Iterable[Outcome]] | None
    limits: Mapping[str, Limit] = field(default_factory=dict)
    twin: Twin | None = None
    # For a rule that can have many subjects: words for one that is not named, and for a number of
    # them, with the page that lists those.
    of_one: str | None = None
    of_several: str | None = None
    list_link: str = "/problems"
    # It reads whole queues or the store, and so runs in the background, as often as that allows.
    is_costly: bool = False
    # False for what is a user's own business, unless the admin asks to be told.
    notifies: bool = True
    # It tells of something that happened. Its end is only its growing old, and no recovery.
    is_event: bool = False
    has_private_evidence: bool = False

    @property
    def condition(self) -> str:
        """Its name in the overview's JSON, such as `schedd_down`."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", self.name.removeprefix(PREFIX)).lower()

    def outcomes(self, inputs: RuleInputs) -> list[Outcome]:
        """Tests the rule now. If what it reads fails, nothing can be told."""
        limits = {name: limit.value for name, limit in self.limits.items()}
        try:
            return list(self.check(inputs, limits)) if self.check else []
        except (UserError, SourceError):
            return [CannotTell()]
