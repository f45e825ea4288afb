"""Decides what one address is to be told, and when. What it was told is in `Problem.told`.

The first news of a rule waits only for `group_seconds`. What follows of the same rule in the same
pool waits for a lull, so that a failure that spreads is a few messages. Whenever a message goes,
all that is waiting goes with it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from condorscope.model.problems import Problem, SubjectKind, Telling
from condorscope.problems.rule import Rule
from condorscope.problems.tracking import REJOIN_SECONDS
from condorscope.settings.sections.notify import NotifySettings

OPENED, REPEATED, ENDED = "opened", "repeated", "ended"

_CAN_BE_MANY = (SubjectKind.MACHINE, SubjectKind.WORKFLOW, SubjectKind.USER)
# Earlier messages count for so long, and news waits no longer.
_WAVE_SECONDS = 4 * 3600
# The log files a problem away two hours after its end.
_LONGEST_RECOVERY_WAIT = 5400
_FEWEST_FOR_ONE_RECOVERY = 5


class _Wait(NamedTuple):
    """How long a lull must last, and the longest wait for one. Both count in `group_seconds`."""

    lull: float
    longest: float


_FOR_DAEMONS, _FOR_MANY, _FOR_MANY_TO_RECOVER = _Wait(4, 20), _Wait(20, 120), _Wait(60, 180)


@dataclass(frozen=True)
class Due:
    """What an address is to be told now."""

    # The kind of telling, by the problem's id.
    kinds: dict[str, str]
    # A daemon that comes and goes is told of once. Each new outage takes over that telling.
    inherited: dict[str, Telling]


@dataclass
class _Group:
    """One rule's problems in one pool, sorted by what the address has yet to hear."""

    rule: Rule
    members: list[Problem] = field(default_factory=list)
    untold: list[Problem] = field(default_factory=list)
    # Each with when it was last told.
    repeatable: list[tuple[Problem, float]] = field(default_factory=list)
    recovered: list[Problem] = field(default_factory=list)

    @property
    def can_be_many(self) -> bool:
        return self.members[0].subject_kind in _CAN_BE_MANY


def _end(problem: Problem) -> float:
    assert problem.until
    return problem.until.timestamp()


def _spells(problems: Iterable[Problem]) -> Iterable[list[Problem]]:
    by_key = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: problem.opened_at):
        by_key[problem.key].append(problem)
    return by_key.values()


def returns_of(problems: Iterable[Problem]) -> dict[str, int]:
    """How often each problem has come back soon after it ended, by its id."""
    returns = {}
    for spells in _spells(problems):
        returns[spells[0].id] = spells[0].recurrences
        for earlier, later in pairwise(spells):
            is_soon = earlier.until and later.since.timestamp() - _end(earlier) < REJOIN_SECONDS
            returns[later.id] = later.recurrences + (returns[earlier.id] + 1 if is_soon else 0)
    return returns


class NoticeSchedule:
    """The schedule of the address with that id."""

    def __init__(self, address_id: str, notify: NotifySettings, rules: Mapping[str, Rule]) -> None:
        self._address_id, self._rules = address_id, rules
        self._group_seconds, self._repeat = notify.group_seconds, notify.repeat
        # When each untold problem became news. One that came back was opened long before that.
        self._news_at: dict[str, float] = {}

    def _tellings(self, problem: Problem) -> list[Telling]:
        return [each for each in problem.told if each.address_id == self._address_id]

    def _last_open_telling(self, problem: Problem) -> Telling | None:
        """The last telling, if the address takes the problem to be open."""
        tellings = self._tellings(problem)
        return tellings[-1] if tellings and tellings[-1].kind != ENDED else None

    def due(self, problems: Sequence[Problem], now: float) -> Due:
        """`problems` are all the current ones that are routed to this address."""
        returns = returns_of(problems)
        # A daemon's second outage is still told in full.
        flapping = {p.id for p in problems if p.recurrences or returns[p.id] >= 2}
        inherited, superseded = dict[str, Telling](), set[str]()
        for earlier, later in (pair for spells in _spells(problems) for pair in pairwise(spells)):
            telling = inherited.get(earlier.id) or self._last_open_telling(earlier)
            taken = [each.notice_key for each in self._tellings(later)]
            if telling and not taken and {earlier.id, later.id} <= flapping:
                inherited[later.id] = telling
            if telling and (later.id in inherited or telling.notice_key in taken):
                superseded.add(earlier.id)
        settled = (p for p in problems if p.id not in superseded and p.id not in inherited)
        groups = self._groups(settled, flapping, now)
        self._news_at = {
            p.id: self._news_at.get(p.id, now if p.recurrences else p.opened_at.timestamp())
            for group in groups
            for p in group.untold
        }
        is_due = any(now >= at for group in groups for at in self._due_times(group, now))
        return Due(dict(self._contents(groups, now)) if is_due else {}, inherited)

    def _groups(self, problems: Iterable[Problem], flapping: set[str], now: float) -> list[_Group]:
        groups: dict[tuple[str, str | None], _Group] = {}
        for problem in problems:
            rule, last = self._rules[problem.rule], self._last_open_telling(problem)
            group = groups.setdefault((rule.name, problem.pool), _Group(rule))
            group.members.append(problem)
            if problem.silenced:
                continue
            if problem.until:
                calm = min(REJOIN_SECONDS + rule.after_seconds, _LONGEST_RECOVERY_WAIT)
                may_return = problem.id in flapping and now - _end(problem) < calm
                if last and not rule.is_event and not may_return:
                    group.recovered.append(problem)
            elif problem.unknown_since:
                # To say that it is open would be a guess.
                continue
            elif last is None:
                group.untold.append(problem)
            elif last.delivered_at and not (problem.acknowledged or rule.is_event):
                group.repeatable.append((problem, last.delivered_at.timestamp()))
        return list(groups.values())

    def _due_times(self, group: _Group, now: float) -> Iterator[float]:
        if group.untold:
            yield self._news_due(group, now)
        if group.recovered:
            yield self._recovery_due(group)
        if group.repeatable and self._repeat:
            yield min(told_at for _, told_at in group.repeatable) + self._repeat

    def _news_due(self, group: _Group, now: float) -> float:
        times, unit = [self._news_at[p.id] for p in group.untold], self._group_seconds
        told = [
            each.queued_at.timestamp()
            for problem in group.members
            for each in self._tellings(problem)
            if each.kind == OPENED and now - each.queued_at.timestamp() < _WAVE_SECONDS
        ]
        messages = len(set(told))
        if messages < (1 if group.can_be_many else 2):
            return min(times) + unit
        wait, growth = (_FOR_MANY if group.can_be_many else _FOR_DAEMONS), 1
        # Each further message waits longer, unless things have become far worse.
        if group.can_be_many and len(times) < 10 * len(told):
            growth = 3 ** min(messages - 1, 2)
        lull_ends = max(times) + wait.lull * unit * growth
        latest = max(told) + min(wait.longest * unit * growth, _WAVE_SECONDS)
        return max(min(times) + unit, min(lull_ends, latest))

    def _recovery_due(self, group: _Group) -> float:
        ends, unit = list(map(_end, group.recovered)), self._group_seconds
        is_over = all(problem.until or problem.silenced for problem in group.members)
        if is_over or len(group.members) < _FEWEST_FOR_ONE_RECOVERY:
            return min(ends) + unit
        wait = _FOR_MANY_TO_RECOVER if group.can_be_many else _FOR_DAEMONS
        longest = min(wait.longest * unit, _LONGEST_RECOVERY_WAIT)
        return min(max(ends) + wait.lull * unit, min(ends) + longest)

    def _contents(self, groups: Sequence[_Group], now: float) -> Iterator[tuple[str, str]]:
        ages = [[now - told_at for _, told_at in group.repeatable] for group in groups]
        is_reminder = any(age >= self._repeat for own in ages for age in own)
        for group, own in zip(groups, ages, strict=True):
            yield from ((problem.id, OPENED) for problem in group.untold)
            yield from ((problem.id, ENDED) for problem in group.recovered)
            # Reminders go together, so that their times do not drift apart into many messages.
            is_nearly_due = is_reminder and max(own, default=0) >= self._repeat / 2
            if self._repeat and (is_nearly_due or (group.untold and group.can_be_many)):
                yield from ((problem.id, REPEATED) for problem, _ in group.repeatable)
