"""What showing problems needs worked out. Other pages have this module as `views.problems`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from condorscope.model import pages
from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import date, plural
from condorscope.problems.entries import ProblemEntry, ProblemState
from condorscope.problems.grouping import ProblemGroup
from condorscope.problems.rule import PREFIX
from condorscope.problems.timeline import Period, TimelineBar
from condorscope.problems.wording import course as course
from condorscope.problems.wording import group_length as group_length
from condorscope.problems.wording import length as length
from condorscope.problems.wording import remarks as remarks
from condorscope.problems.wording import scope as scope
from condorscope.web import time_axis

MOST_OPEN_ROWS, MOST_MEMBERS, MOST_IN_A_SECTION = 200, 500, 10
_TONES = {"critical": "down", "warning": "stale", "info": "going"}
_SUBJECT_PAGES = {SubjectKind.MACHINE: pages.machine, SubjectKind.SCHEDD: pages.schedd}
_MOST_TICKS = 5


def severity_tone(severity: str) -> str:
    return _TONES.get(severity, "")


def standing(entry: ProblemEntry) -> tuple[str, str]:
    """The CSS class and the word for a problem: its severity while it holds, or else its state."""
    if entry.state is ProblemState.OPEN:
        return severity_tone(entry.severity), entry.severity
    return "", entry.state


def short_rule(rule: str) -> str:
    return rule.removeprefix(PREFIX)


def rule_options(rules: Iterable[str]) -> dict[str, str]:
    return {"": "Every rule", **{rule: short_rule(rule) for rule in rules}}


def tally(entries: Iterable[ProblemEntry]) -> str:
    """Counts the problems that have not ended, as in `3 open, 500 unknown`."""
    states = Counter(entry.state for entry in entries)
    return ", ".join(f"{states[state]:,} {state}" for state in ProblemState if states[state])


def group_remarks(group: ProblemGroup) -> list[str]:
    """The remarks on one problem, or how many of a group are silenced and acknowledged."""
    if len(group.members) == 1:
        return remarks(group.first)
    counts = {
        "silenced": sum(member.silenced for member in group.members),
        "acknowledged": sum(member.acknowledged for member in group.members),
        "with no recovery": sum(bool(member.ending) for member in group.members),
    }
    return [f"{number:,} {word}" for word, number in counts.items() if number]


def subject_page(entry: ProblemEntry) -> str | None:
    page = _SUBJECT_PAGES.get(entry.subject_kind)
    return page(entry.subject) if page and entry.subject else None


def position(when: datetime, period: Period) -> float:
    """Where a time lies on the axis, in percent."""
    start, end = period
    return round(100 * ((when - start) / (end - start)), 2) if end > start else 0


def ticks(period: Period) -> Iterator[tuple[float, str]]:
    """Yields a few round times of a period, each with its position and its label."""
    start, end = period
    for seconds, text in time_axis.ticks(start.timestamp(), end.timestamp(), _MOST_TICKS):
        # A label at the very edge would be cut.
        if 3 < (left := position(datetime.fromtimestamp(seconds, UTC), period)) < 97:
            yield left, text


def bar_title(bar: TimelineBar) -> str:
    when, number = f"from {date(bar.since)} to {date(bar.until)}", len(bar.problems)
    if not number:
        return f"Nothing was recorded {when}"
    what = bar.problems[0].summary if number == 1 else plural(number, "problem")
    return f"{what}, {'unknown ' if bar.is_unknown else ''}{when}"


def bar_address(bar: TimelineBar, pool: str | None, subject: str | None) -> str:
    """The page of a bar's one problem, or else the log for the bar's rule and time."""
    if len(bar.problems) == 1:
        return pages.problem(bar.problems[0].id)
    since, until = (
        f"{when:%Y-%m-%dT%H:%M:%SZ}" for when in (bar.since, bar.until + timedelta(seconds=1))
    )
    filters = {"rule": bar.problems[0].rule, "pool": pool, "subject": subject}
    return pages.with_query("/problems", **filters, since=since, until=until)
