"""Finds the trend samples that cover a moment, and says what kind of record they are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

import pyarrow.compute as pc

from condorscope.model.errors import NotFound, UsageError
from condorscope.model.tables import Row, rows_of
from condorscope.model.units.formatting import date
from condorscope.model.units.times import DAY, moment, parse_time
from condorscope.store.sql.trends import THINNING
from condorscope.store.trends import EXPECTED, KNOWN, TrendStore

# A caller's clock may be a little ahead of ours.
_CLOCK_SLACK = 5
_HOUR = 3600


@dataclass(frozen=True)
class Then:
    """The moment that is asked about, in epoch seconds, as seen from `now`."""

    at: float
    now: float
    # Seconds between the samples that the server takes at present.
    trend_step: int

    @classmethod
    def of(cls, written: str, now: float, trend_step: int) -> "Then":
        """Reads a time, in UTC unless it has an offset. One in the future raises UsageError."""
        if (at := parse_time(written, now)) > now + _CLOCK_SLACK:
            raise UsageError(
                f"{date(moment(at))} is in the future: it is {date(moment(now))} now. "
                "Give an earlier time."
            )
        return cls(int(min(at, now)), now, trend_step)


class RecordKind(StrEnum):
    """What the trends hold of a moment."""

    SAMPLE = "sample"
    # The samples around it have been thinned, and only their mean is left.
    MEAN = "mean"
    GAP = "gap"
    BEFORE_RECORDS = "before_records"


@dataclass(frozen=True)
class PastRecord:
    """The stored record that an answer about the past comes from."""

    kind: RecordKind
    # A sample was taken between these, and a mean is over them. For a gap, they are the end of the
    # record before and the start of the next, and null where there is none.
    since: datetime | None
    until: datetime | None

    @property
    def shortfalls(self) -> list[str]:
        """Says why the figures of the moment itself are unknown, unless they are known."""
        since, until = date(self.since), date(self.until)
        if self.kind is RecordKind.MEAN:
            return [
                f"The samples of that moment have been thinned. Only their mean from {since} "
                f"until {until} is left, over the time in which each source answered. "
                "The moment itself may have differed."
            ]
        if self.kind is RecordKind.GAP:
            end = f"until {until}" if self.until else "on"
            return [f"Nothing was recorded from {since} {end}, so the figures are unknown."]
        if self.kind is RecordKind.BEFORE_RECORDS:
            start = f"The records begin at {until}" if self.until else "Nothing is recorded yet"
            return [f"{start}, so the figures of that moment are unknown."]
        return []


class SampledSource(NamedTuple):
    """What gave a sample: in the topics of jobs a schedd, or with no name the list of schedds."""

    pool: str
    name: str


@dataclass(frozen=True)
class TopicSample:
    """One topic at one moment, summed over the sources that answered."""

    # By name and series. What is absent is zero for those sources.
    values: dict[tuple[str, str], float]
    by_source: dict[SampledSource, dict[tuple[str, str], float]]
    # The sources that were watched, and did not answer.
    missing: list[SampledSource]

    def total(self, series: str) -> float:
        """Sums a series over all names."""
        return sum(value for (_, own), value in self.values.items() if own == series)


@dataclass(frozen=True)
class PastSamples:
    """Some topics at one moment."""

    record: PastRecord
    topics: dict[str, TopicSample]
    # Those that were watched then, whichever was asked about.
    pools: list[str]


def _key(row: Row) -> tuple[str, str, str, bool]:
    return row["topic"], row["pool"], row["source"], row["shared"]


def _covering(store: TrendStore, topics: Sequence[str], at: float) -> list[Row]:
    """Returns for each topic and source the row that says that it was watched at that time."""
    # A step divides an hour, or is a whole day.
    day = at // DAY * DAY
    for since, until in ((at // _HOUR * _HOUR, at + 1), (day, day + 1)):
        rows = rows_of(store.merged_samples(topics, since, until, 1, [""]))
        rows = [r for r in rows if r["series"] == EXPECTED and at < r["start"] + r["step"]]
        if rows:
            return list({_key(r): r for r in sorted(rows, key=lambda r: -r["step"])}.values())
    return []


def _is_thinned(marker: Row, now: float) -> bool:
    return any(
        marker["step"] == step
        and marker["start"] < now - age
        and marker["topic"].startswith(topics)
        for age, step, topics in THINNING
    )


def _gap_around(store: TrendStore, topic: str, then: Then, pool: str | None) -> PastRecord:
    def markers(since: float, until: float, step: int) -> list[Row]:
        rows = rows_of(store.merged_samples([topic], since, until, step, [""]))
        return [r for r in rows if r["series"] == EXPECTED and pool in (None, r["pool"])]

    later = min((row["start"] for row in markers(then.at + 1, then.now + 1, 0)), default=None)
    if not (days := [row["start"] // DAY for row in markers(0, then.at + 1, DAY)]):
        return PastRecord(RecordKind.BEFORE_RECORDS, None, moment(later))
    ends = (row["start"] + row["step"] for row in markers(max(days) * DAY, then.at + 1, 1))
    return PastRecord(RecordKind.GAP, moment(max(ends, default=None)), moment(later))


def _topic_sample(markers: Sequence[Row], rows: Sequence[Row]) -> TopicSample:
    amounts: dict[object, dict[tuple[str, str], float]] = defaultdict(dict)
    for row in rows:
        amounts[_key(row), row["start"]][row["name"], row["series"]] = row["amount"]
    watched = max((marker["amount"] / marker["step"] for marker in markers), default=1)
    sample = TopicSample({}, {}, [])
    for marker in markers:
        own = amounts[_key(marker), marker["start"]]
        source = SampledSource(marker["pool"], marker["source"])
        own.pop(("", EXPECTED), None)
        if not (known := own.pop(("", KNOWN), None)):
            sample.missing.append(source)
            continue
        # As in a chart, a source counts for the part of a mean's time in which it was expected.
        share = marker["amount"] / marker["step"] / watched
        sample.by_source[source] = {key: amount / known * share for key, amount in own.items()}
        for key, value in sample.by_source[source].items():
            sample.values[key] = sample.values.get(key, 0) + value
    return sample


def samples_at(
    store: TrendStore,
    topics: Sequence[str],
    then: Then,
    pool: str | None,
    pools: Sequence[str],
    name: str | None = None,
) -> PastSamples:
    """Reads topics at a moment, for one pool or all, and with `name` only that name's series.

    `pools` are those watched now. A pool that was watched neither then nor now raises NotFound.
    """
    markers = _covering(store, topics, then.at)
    if not markers and then.at // then.trend_step == then.now // then.trend_step:
        # The present step has yet to be sampled.
        markers = _covering(store, topics, then.at - then.trend_step)
    pools = list(dict.fromkeys([*pools, *sorted(marker["pool"] for marker in markers)]))
    if pool and pools and pool not in pools:
        raise NotFound(f"No pool is named {pool}. The pools are: {', '.join(pools)}.")
    markers = [m for m in markers if (m["pool"] == pool if pool else not m["shared"])]
    if not markers:
        empty = {topic: _topic_sample([], []) for topic in topics}
        return PastSamples(_gap_around(store, topics[0], then, pool), empty, pools)
    starts = [marker["start"] for marker in markers]
    table = store.merged_samples(
        topics, min(starts), max(starts) + 1, 1, ["", name] if name else ()
    )
    found = {
        topic: _topic_sample(
            [marker for marker in markers if marker["topic"] == topic],
            rows_of(table.filter(pc.field("topic") == topic)),
        )
        for topic in topics
    }
    is_mean = any(_is_thinned(marker, then.now) for marker in markers)
    record = PastRecord(
        RecordKind.MEAN if is_mean else RecordKind.SAMPLE,
        moment(min(starts)),
        moment(max(marker["start"] + marker["step"] for marker in markers)),
    )
    return PastSamples(record, found, pools)
