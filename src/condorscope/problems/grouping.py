"""Joins problems that came together, so that 500 missing machines are one row and one mark."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from condorscope.problems.entries import ProblemEntry, ProblemState, gravity, rule_named
from condorscope.problems.rule import Rule

# Fewer than this are clearer one by one.
_LEAST_IN_A_GROUP = 3
# Past problems came together if they began within this of the first.
_TOGETHER_SECONDS = 900


@dataclass(frozen=True)
class ProblemGroup:
    """One problem, or several of one rule, pool and state, in the order of their starts."""

    summary: str
    members: list[ProblemEntry]

    @property
    def first(self) -> ProblemEntry:
        return self.members[0]

    @property
    def until(self) -> datetime | None:
        """The last of their ends, or None if they have not ended."""
        return max(filter(None, (member.until for member in self.members)), default=None)


def _bursts(entries: Sequence[ProblemEntry]) -> Iterator[list[ProblemEntry]]:
    burst: list[ProblemEntry] = []
    for entry in entries:
        if burst and (entry.since - burst[0].since).total_seconds() > _TOGETHER_SECONDS:
            yield burst
            burst = []
        burst.append(entry)
    yield burst


def _summary(members: Sequence[ProblemEntry], rule: Rule | None) -> str:
    # One subject can have several spells in a burst, and is then no count of machines.
    subjects = {(member.subject or member.id) for member in members}
    if rule and rule.of_several and len(subjects) == len(members):
        return f"{len(members):,} {rule.of_several}"
    return f"{len(members):,} problems under {members[0].rule}"


def grouped(
    entries: Iterable[ProblemEntry], rules: Mapping[str, Rule], by_start: bool
) -> list[ProblemGroup]:
    """Groups problems. With `by_start` only those that began together, and the latest come first.

    Otherwise the gravest come first.
    """
    alike: dict[tuple[str, str | None, str, ProblemState], list[ProblemEntry]] = {}
    for entry in sorted(entries, key=lambda each: (each.since, each.subject or "")):
        alike.setdefault((entry.rule, entry.pool, entry.severity, entry.state), []).append(entry)
    groups = []
    for (rule, *_), same in alike.items():
        for members in _bursts(same) if by_start else [same]:
            if len(members) >= _LEAST_IN_A_GROUP:
                groups.append(ProblemGroup(_summary(members, rule_named(rule, rules)), members))
            else:
                groups += (ProblemGroup(member.summary, [member]) for member in members)
    groups.sort(key=lambda group: group.first.since, reverse=True)
    return groups if by_start else sorted(groups, key=lambda group: gravity(group.first.severity))
