"""What was the pool doing then? The answer behind the overview with `at`.

Its figures have the paths that they have in the present's `Overview`. What is not stored is absent.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

from condorscope.analysis.past.samples import (
    PastRecord,
    RecordKind,
    Then,
    TopicSample,
    samples_at,
)
from condorscope.analysis.pool.capacity import ResourceUse
from condorscope.analysis.pool.queues import ALL_STATUSES
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.trend_samples import JOBS, JOBS_BY_OWNER
from condorscope.model.units.formatting import short_list
from condorscope.model.units.times import moment
from condorscope.model.vocabulary import RESOURCES
from condorscope.store.trends import TrendStore

T = TypeVar("T")
_NOT_KEPT = (
    *("hold reasons", "the longest wait", "CPU use by user", "slots by state"),
    *("free and stranded cores", "the daemons' load", "why a source was down"),
)


@dataclass(frozen=True)
class PastTally:
    """Counts of queued jobs. They are whole numbers, except in a mean."""

    jobs: int | float
    by_status: dict[str, int | float]


@dataclass(frozen=True)
class PastOwner:
    """One owner's queued jobs."""

    owner: str
    jobs: PastTally


@dataclass(frozen=True)
class PastQueueTotals:
    """The jobs in a set of queues. `owners` is null for a viewer who sees only totals."""

    jobs: PastTally
    owners: list[PastOwner] | None


@dataclass(frozen=True)
class PastCapacity:
    """What the slots offered, and how much of it was allocated."""

    cores: ResourceUse
    memory_bytes: ResourceUse
    disk_bytes: ResourceUse
    gpus: ResourceUse


@dataclass(frozen=True)
class UnreadSource:
    """A schedd that did not answer then, or a pool, whose name it then has."""

    pool: str
    name: str


@dataclass(frozen=True)
class PastQueues:
    """The queued jobs. At most one of the three figures is set, and none in a gap."""

    total: PastQueueTotals | None
    # Of the sources other than the `missing` ones, as a mean is too.
    partial: PastQueueTotals | None
    mean: PastQueueTotals | None
    missing: list[UnreadSource]


@dataclass(frozen=True)
class PastSlots:
    """The slots. At most one of the three figures is set, and none in a gap."""

    total: PastCapacity | None
    partial: PastCapacity | None
    mean: PastCapacity | None
    missing: list[UnreadSource]


@dataclass(frozen=True)
class PastSchedd:
    """One schedd's number of jobs. It is null if it did not answer, or only a mean is left."""

    name: str
    pool: str
    jobs: int | None


@dataclass(frozen=True)
class PastProblem:
    """A problem that was open then. It has no summary, since the log keeps only the latest."""

    id: str
    rule: str
    subject: str | None
    pool: str | None
    severity: str
    since: datetime
    # False if it could not be tested then, or came and went.
    is_certain: bool


@dataclass(frozen=True)
class PastOverview:
    """The pools' queues, slots and problems at a moment in the past."""

    at: datetime | None
    record: PastRecord
    pool: str | None
    pools: list[str]
    queues: PastQueues
    slots: PastSlots
    schedds: list[PastSchedd]
    # What this answer lacks, in sentences, and what is never stored.
    shortfalls: list[str]
    not_kept: list[str] = field(default_factory=lambda: list(_NOT_KEPT))
    # Null for a viewer who may not open the problem log.
    problems: list[PastProblem] | None = None


def _placed(
    figures: T | None, record: PastRecord, missing: list[UnreadSource]
) -> tuple[T | None, T | None, T | None, list[UnreadSource]]:
    """Returns figures as the total, the part or the mean, whichever they are."""
    if record.kind is RecordKind.MEAN:
        return None, None, figures, missing
    return (None, figures, None, missing) if missing else (figures, None, None, missing)


def _tally(by_status: Mapping[str, float], record: PastRecord) -> PastTally:
    digits = 3 if record.kind is RecordKind.MEAN else None
    counts = {status: round(by_status.get(status, 0), digits) for status in ALL_STATUSES}
    return PastTally(round(sum(by_status.values()), digits), counts)


def _queues(
    jobs: TopicSample, owned: TopicSample, record: PastRecord, viewer: Viewer
) -> PastQueues:
    missing = [UnreadSource(pool, name or pool) for pool, name in sorted(jobs.missing)]
    by_owner: dict[str, dict[str, float]] = defaultdict(dict)
    for (owner, status), number in owned.values.items():
        by_owner[owner][status] = number
    owners = [PastOwner(owner, _tally(counts, record)) for owner, counts in by_owner.items()]
    owners.sort(key=lambda row: (-row.jobs.jobs, row.owner))
    overall = _tally({status: number for (_, status), number in jobs.values.items()}, record)
    totals = PastQueueTotals(overall, policy.detail_or(viewer, owners, None))
    is_known = any(source.name or not missing for source in jobs.by_source)
    return PastQueues(*_placed(totals if is_known else None, record, missing))


def _slots(topics: Mapping[str, TopicSample], record: PastRecord) -> PastSlots:
    # A pool that answered lacks a resource if some slot's ad did not say how much it had left.
    answered = {source for name in RESOURCES for source in topics[name].by_source}
    down = {source.pool for source in topics["cores"].missing if source not in answered}

    def use(sample: TopicSample) -> ResourceUse:
        if answered - set(sample.by_source):
            return ResourceUse(None, None)
        return ResourceUse(*(round(sample.total(part), 3) for part in ("capacity", "allocated")))

    found = PastCapacity(**{name: use(topics[name]) for name in RESOURCES}) if answered else None
    return PastSlots(*_placed(found, record, [UnreadSource(pool, pool) for pool in sorted(down)]))


def _schedds(jobs: TopicSample, record: PastRecord) -> list[PastSchedd]:
    counts = {source: round(sum(own.values())) for source, own in jobs.by_source.items()}
    known = counts if record.kind is RecordKind.SAMPLE else {}
    sources = sorted(source for source in (*counts, *jobs.missing) if source.name)
    return [PastSchedd(source.name, source.pool, known.get(source)) for source in sources]


def past_overview(
    store: TrendStore, then: Then, viewer: Viewer, pool: str | None, pools: Sequence[str]
) -> PastOverview:
    """Describes all pools or one as they were. The caller fills in `problems`."""
    samples = samples_at(store, [JOBS, JOBS_BY_OWNER, *RESOURCES], then, pool, pools)
    record, topics = samples.record, samples.topics
    queues = _queues(topics[JOBS], topics[JOBS_BY_OWNER], record, viewer)
    slots = _slots(topics, record)
    lacking = [
        f"The {what} of {short_list([source.name for source in missing], 5)} were not known then."
        for what, missing in (("queued jobs", queues.missing), ("slots", slots.missing))
        if missing
    ]
    return PastOverview(
        at=moment(then.at),
        record=record,
        pool=pool,
        pools=samples.pools,
        queues=queues,
        slots=slots,
        schedds=_schedds(topics[JOBS], record),
        shortfalls=[*record.shortfalls, *lacking],
    )
