"""Words for a problem's times and standing, which the pages and the commands share."""

from datetime import datetime

from condorscope.model.problems import Silence
from condorscope.model.units.formatting import date, plural, span
from condorscope.problems.entries import ProblemEntry, ProblemState
from condorscope.problems.grouping import ProblemGroup


def length(entry: ProblemEntry, now: datetime) -> str:
    """How long it has held. If it was out of sight, only a bound is known."""
    end, bound = entry.until or now, ""
    if entry.unknown_since:
        end, bound = (
            (entry.until, "at most ") if entry.until else (entry.unknown_since, "at least ")
        )
    return bound + span(int((end - entry.since).total_seconds()))


def group_length(group: ProblemGroup, now: datetime) -> str:
    """How long its one problem has held, or the longest of several."""
    if len(group.members) == 1 or group.first.state is ProblemState.UNKNOWN:
        return length(group.first, now)
    longest = max(group.members, key=lambda member: (member.until or now) - member.since)
    return f"up to {length(longest, now).removeprefix('at most ')}"


def remarks(entry: ProblemEntry) -> list[str]:
    """What sets it apart from a plain problem, in a word or three each."""
    said = {
        "silenced": entry.silenced,
        "acknowledged": entry.acknowledged,
        f"came back {plural(entry.recurrences, 'time')}": entry.recurrences,
        "no recovery": entry.ending,
    }
    return [words for words, holds in said.items() if holds]


def course(entry: ProblemEntry, now: datetime) -> str:
    """Its start and its end, in sentences."""
    began = f"It began at {date(entry.since)}"
    if entry.state is ProblemState.OPEN:
        return f"{began}, {length(entry, now)} ago."
    if entry.state is ProblemState.UNKNOWN:
        return (
            f"{began}, and is known to have held until {date(entry.unknown_since)}. "
            "Whether it still does cannot be seen now."
        )
    end = f"at {date(entry.until)}, after {length(entry, now)}"
    if entry.unknown_since:
        end = f"unseen, between {date(entry.unknown_since)} and {date(entry.until)}"
    return f"{began}, and ended {end}. {entry.ending or ''}".rstrip()


def scope(silence: Silence) -> str:
    """What a silence covers, as in `HTCondorScheddDown for ap1`."""
    return f"{silence.rule or 'every rule'} for {silence.subject or 'every subject'}"
