"""The types of an answer to why a job is not running, and of the facts behind it."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from condorscope.analysis.forecasts.answer import Forecast
from condorscope.collect.pool.match_reads import NegotiatorLimits, SlotAds
from condorscope.collect.pool.match_schedd import ScheddPolicy
from condorscope.collect.pool.shares import LimitUse, SubmitterShare


class Verdict(StrEnum):
    """The broad reason why a job is or is not waiting."""

    NO_MATCH = "no_match"
    BUSY = "busy"
    REFUSED = "refused"
    LIMIT = "limit"
    WILL_START = "will_start"
    HELD = "held"
    NOT_WAITING = "not_waiting"
    UNKNOWN = "unknown"


# With any other verdict something else keeps a job waiting, and its start has no forecast.
WAITS_ITS_TURN = Verdict.BUSY, Verdict.WILL_START


@dataclass(frozen=True)
class ClauseMatches:
    """One clause of a job's Requirements, and how many slots and machines it admits."""

    text: str
    # Partitionable slots are tested at their full size.
    slots: int
    machines: int
    blocking: bool


@dataclass(frozen=True)
class SlotCounts:
    """How many static and partitionable slots pass each step of matching and all before it."""

    total: int
    admitted_by_job: int
    willing: int
    free_now: int


@dataclass(frozen=True)
class Diagnosis:
    """Why a job waits, with the evidence and what to change."""

    verdict: Verdict
    # Finer than the verdict, such as concurrency_limit or deferred.
    cause: str
    summary: str
    blocking: list[str] = field(default_factory=list)
    suggestions: list[str] = field(default_factory=list)
    # Attributes whose new values would let it match or run.
    edits: dict[str, int] = field(default_factory=dict)
    evidence: list[str] = field(default_factory=list)
    # Whose side a hold is on: user, infrastructure, either or nobody.
    side: str | None = None
    clauses: list[ClauseMatches] = field(default_factory=list)
    slots: SlotCounts | None = None
    # The Requirements with which, together with `edits`, it would match.
    new_requirements: str | None = None


@dataclass(frozen=True, kw_only=True)
class WhyAnswer(Diagnosis):
    """Why one job is not running, with the evidence and what to change."""

    job_id: str | None
    global_job_id: str | None
    schedd: str | None
    status: str
    slots_as_of: datetime | None = None
    # If a cluster of several jobs was asked about, how many have each status or outcome.
    cluster_jobs: dict[str, int] | None = None
    # Only from a server, and only for work that runs or waits its turn.
    forecasts: list[Forecast] = field(default_factory=list)


@dataclass(frozen=True)
class PoolFacts:
    """What a diagnosis needs to know of one pool: its slots, fair shares and limits."""

    name: str
    collector: str
    slot_ads: SlotAds
    # Startds that have fallen silent, by their slots' names.
    silent_slots: frozenset[str]
    # Why no negotiator runs, if none does.
    no_negotiator: str | None
    shares: list[SubmitterShare]
    limits: list[LimitUse]
    # None if no negotiator has given its settings.
    negotiator: NegotiatorLimits | None
    # From the start of one negotiation cycle to that of the next, at the most.
    cycle_seconds: float = 60
    # False if the last cycle that is known of made no match.
    is_matching: bool = True
    # How long ago the last cycle ended, if that is far longer than cycles take.
    stalled_seconds: float | None = None
    # The cores of all slots, and of the smallest one.
    cores: float = 0
    smallest_slot: float = 1
    # The submitters whose ads have SkipMatchmaking, each by its schedd and its name.
    skipped_submitters: frozenset[tuple[str, str]] = frozenset()


@dataclass(frozen=True)
class Situation:
    """What a diagnosis needs to know of a job's schedd and the pools that it reports to."""

    now: float
    schedd: ScheddPolicy
    pools: list[PoolFacts]
    # Pools that its schedd reports to, and that could not be read, each with the reason.
    unread_pools: list[str] = field(default_factory=list)
