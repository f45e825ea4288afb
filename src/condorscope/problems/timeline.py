"""Problems along an axis of time: a lane for each rule, and marks for the charts."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from condorscope.analysis.pool.trends import MOST_POINTS
from condorscope.collect.trend_samples import JOBS
from condorscope.model.problems import SubjectKind
from condorscope.problems.entries import ProblemEntry, gravity
from condorscope.problems.grouping import grouped
from condorscope.problems.rule import Rule
from condorscope.store.trends import TrendQuery, TrendStore

# Bars that are closer than this share of the axis cannot be told apart, and become one.
_FINEST_SHARE = 0.004
_MOST_MARKS = 40
Period = tuple[datetime, datetime]


@dataclass(frozen=True)
class TimelineBar:
    """A time in which some problems of a rule held, or in which that is unknown."""

    since: datetime
    until: datetime
    problems: list[ProblemEntry]
    is_unknown: bool = False


@dataclass(frozen=True)
class TimelineLane:
    """One rule's problems in a period."""

    rule: str
    severity: str
    problems: int
    bars: list[TimelineBar]


def _merged(bars: Iterable[TimelineBar], period: Period) -> list[TimelineBar]:
    start, end = period
    merged: list[TimelineBar] = []
    for bar in sorted(bars, key=lambda each: each.since):
        if bar.until < start or bar.since > end:
            continue
        until = min(bar.until, end)
        if merged and bar.since - merged[-1].until <= (end - start) * _FINEST_SHARE:
            merged[-1].problems.extend(bar.problems)
            merged[-1] = replace(merged[-1], until=max(merged[-1].until, until))
        else:
            merged.append(replace(bar, since=max(bar.since, start), until=until))
    return merged


def lanes(entries: Iterable[ProblemEntry], period: Period) -> list[TimelineLane]:
    """Lays out the problems of a period, the gravest rule first."""
    by_rule: dict[str, list[ProblemEntry]] = {}
    for entry in sorted(entries, key=lambda each: (gravity(each.severity), each.rule)):
        by_rule.setdefault(entry.rule, []).append(entry)
    found, end = [], period[1]
    for rule, own in by_rule.items():
        held = (TimelineBar(e.since, e.unknown_since or e.until or end, [e]) for e in own)
        unseen = (
            TimelineBar(e.unknown_since, e.until or end, [e], True) for e in own if e.unknown_since
        )
        bars = _merged(unseen, period) + _merged(held, period)
        found.append(TimelineLane(rule, own[0].severity, len(own), bars))
    return found


def unrecorded(
    trends: TrendStore, period: Period, pool: str | None, sample_seconds: float
) -> list[TimelineBar]:
    """The times of which nothing was recorded, in which no problem would have been seen either."""
    start, end = (each.timestamp() for each in period)
    # The empty name selects only the rows that record when the pool was watched.
    rows = trends.means(replace(TrendQuery(JOBS, start, end, MOST_POINTS, pool), name=""))
    # The latest sample may not be stored yet.
    last = min(end, datetime.now(UTC).timestamp() - rows.step - 2 * sample_seconds)

    def gaps() -> Iterator[TimelineBar]:
        # A step that began before the range may have been recorded only there.
        for step in range(math.ceil(start / rows.step) * rows.step, int(last), rows.step):
            if step not in rows.whole:
                since, until = (datetime.fromtimestamp(t, UTC) for t in (step, step + rows.step))
                yield TimelineBar(since, until, [], True)

    return _merged(gaps(), period)


@dataclass(frozen=True)
class ChartMark:
    """The start of a problem, or of several that came together, and the last of their ends."""

    since: datetime
    # Where the end is unknown, the last time at which it is known to have held. Null if it holds.
    until: datetime | None
    severity: str
    summary: str


@dataclass(frozen=True)
class ChartMarks:
    """The marks of a chart. Of very many only the gravest are kept, and `more` counts the rest."""

    marks: list[ChartMark]
    more: int


def chart_marks(
    entries: Sequence[ProblemEntry], rules: Mapping[str, Rule], period: Period
) -> ChartMarks:
    """Marks the problems that began in a period. One user's troubles explain no chart of a pool."""
    personal = SubjectKind.WORKFLOW, SubjectKind.USER
    began = (e for e in entries if period[0] <= e.since <= period[1])
    groups = grouped((e for e in began if e.subject_kind not in personal), rules, by_start=True)
    groups.sort(key=lambda group: gravity(group.first.severity))
    marks = []
    for group in groups[:_MOST_MARKS]:
        ends = filter(None, (member.unknown_since or member.until for member in group.members))
        first = group.first
        marks.append(ChartMark(first.since, max(ends, default=None), first.severity, group.summary))
    return ChartMarks(marks, len(groups) - len(marks))
