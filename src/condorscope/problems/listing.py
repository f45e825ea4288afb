"""Answers questions about the problem log: what is wrong now, and what happened in a range."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from condorscope.analysis.pool.conditions import Finding
from condorscope.analysis.pool.trends import Chart
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.snapshot import Snapshot
from condorscope.model.errors import NotFound, StoreError, Unavailable, UsageError, about_field
from condorscope.model.problems import Problem, Silence
from condorscope.model.units.times import DAY, parse_range
from condorscope.problems.attention import attention
from condorscope.problems.catalog import BUILT_IN, nearest_rule
from condorscope.problems.checking import RuleChecker
from condorscope.problems.entries import ProblemEntry, ProblemState, entry_of, gravity, rule_named
from condorscope.problems.log import ProblemLog
from condorscope.problems.rule import Outcome, Symptom, on_schedd
from condorscope.problems.timeline import ChartMarks, Period, chart_marks

MOST_ROWS = 10_000
_MOST_SPELLS = 20
_NO_STORE = "The store cannot be used, so this has only the problems that the server has in memory."
_NO_SERVER = "No server is testing the rules, so what is wrong now is unknown."


def _shortfalls(followed: bool, shortfall: str | None) -> list[str]:
    return list(filter(None, [None if followed else _NO_SERVER, shortfall]))


@dataclass(frozen=True)
class ProblemFilter:
    """Which problems are asked for. `subject` is any part of one, in either case."""

    rule: str | None = None
    pool: str | None = None
    subject: str | None = None

    def passes(self, rule: str, pool: str | None, subject: str | None) -> bool:
        # The server's own problems bear on every pool.
        is_in_pool = not self.pool or pool in (None, self.pool)
        has_subject = (self.subject or "").strip().lower() in (subject or "").lower()
        return (not self.rule or rule == self.rule) and is_in_pool and has_subject


@dataclass(frozen=True)
class ProblemList:
    """Problems: the open ones by severity, and then the ended ones, the latest first."""

    generated_at: datetime
    # The range in which they were open. Both are null where only the open ones were asked for.
    since: datetime | None
    until: datetime | None
    problems: list[ProblemEntry]
    # How many there are, before `limit` and `offset`.
    found: int
    # What holds now, and has not yet held for its rule's delay.
    pending: list[Finding]
    # Those in force. Null for others than admins.
    silences: list[Silence] | None
    # False if no server tests the rules, so that what is wrong now is unknown.
    followed: bool
    # Set if the store cannot be used. Problems may then be missing.
    shortfall: str | None

    @property
    def shortfalls(self) -> list[str]:
        """What this answer lacks, in sentences."""
        lines = _shortfalls(self.followed, self.shortfall)
        if len(self.problems) < self.found:
            lines.append(
                f"This has {len(self.problems):,} of {self.found:,}. Ask for a shorter range."
            )
        return lines


@dataclass(frozen=True)
class ProblemDetail:
    """One problem, with its rule's runbook and its other spells."""

    generated_at: datetime
    problem: ProblemEntry
    # When the rule holds, and what to do. Null for a rule that is no longer in the settings.
    meaning: str | None
    runbook: str | None
    # False if the admin is sent no notice under this rule.
    notifies: bool | None
    # The silences that cover it. Null for others than admins.
    silences: list[Silence] | None
    # Of the same rule and subject: the latest ones, and how many there are.
    other_spells: list[ProblemEntry]
    other_spells_found: int
    followed: bool
    shortfall: str | None

    @property
    def shortfalls(self) -> list[str]:
        """What this answer lacks, in sentences."""
        return _shortfalls(self.followed, self.shortfall)


@dataclass(frozen=True)
class SubjectProblems:
    """The open problems of one machine or schedd, and then those that it had in a period."""

    generated_at: datetime
    name: str
    # The period's start, as it was asked for.
    since: str | None
    period: Period
    entries: list[ProblemEntry]
    followed: bool
    shortfall: str | None


def _at(epoch_seconds: float) -> datetime:
    return datetime.fromtimestamp(int(epoch_seconds), UTC)


def _order(entry: ProblemEntry) -> tuple[object, ...]:
    rank = 0 if entry.until else gravity(entry.severity)
    return entry.until is not None, rank, -entry.since.timestamp(), entry.subject or "", entry.id


def is_about(entry: ProblemEntry, name: str) -> bool:
    """Whether a problem is about the machine or schedd of that name, or about something on it."""
    return entry.subject == name or (entry.subject or "").endswith(on_schedd("", name))


def checked_rule(name: str, names: Iterable[str]) -> str:
    """Returns a rule's name as it is spelled, or raises UsageError with the nearest one."""
    known = {*names, *BUILT_IN}
    if name in known:
        return name
    if (nearest := nearest_rule(name[:100], sorted(known))).lower() == name.lower():
        return nearest
    with about_field("rule"):
        raise UsageError(f"There is no rule {name[:100]}. Did you mean {nearest}?")


class ProblemReader:
    """The log as one viewer sees it, for one request. Filters see only what the viewer does."""

    def __init__(
        self, log: ProblemLog, checker: RuleChecker, snapshot: Snapshot, viewer: Viewer
    ) -> None:
        self._log, self._checker, self._viewer = log, checker, viewer
        self._snapshot, self.rules, self.now = snapshot, checker.rules, _at(time.time())
        self.shortfall = _NO_STORE if snapshot.store and snapshot.store.failure else None

    def _current(self) -> list[Problem]:
        try:
            return self._log.current()
        except StoreError:
            self.shortfall = _NO_STORE
            return self._log.own()

    def _between(self, since: float | None, until: float | None) -> list[Problem]:
        try:
            return self._log.between(since, until)
        except StoreError:
            self.shortfall = _NO_STORE
            return [problem for problem in self._current() if problem.overlaps(since, until)]

    def _entries(self, problems: Sequence[Problem], wanted: ProblemFilter) -> list[ProblemEntry]:
        entries = (entry_of(problem, self.rules, self._viewer) for problem in problems)
        return sorted((e for e in entries if wanted.passes(e.rule, e.pool, e.subject)), key=_order)

    def checked(self, wanted: ProblemFilter) -> ProblemFilter:
        """Refuses a mistyped rule or pool, under which all would seem to be well."""
        rule, pool = wanted.rule, wanted.pool
        pools = [each.name for each in self._snapshot.pools]
        # The log outlasts a rule and a pool.
        if rule and rule not in self.rules:
            rule = checked_rule(rule, {*self.rules, *(p.rule for p in self._between(None, None))})
        if (
            pool
            and pools
            and pool not in pools
            and all(p.pool != pool for p in self._between(None, None))
        ):
            raise NotFound(f"No pool is named {pool}. The pools are: {', '.join(pools)}.")
        return replace(wanted, rule=rule)

    def open_now(self, wanted: ProblemFilter) -> list[ProblemEntry]:
        """Those that have not ended, the unknown ones among them."""
        entries = self._entries(self._current(), wanted)
        return [entry for entry in entries if entry.state is not ProblemState.ENDED]

    def within(self, since: datetime, until: datetime, wanted: ProblemFilter) -> list[ProblemEntry]:
        """Those that were open at any time in a range."""
        # Times are in whole seconds, and one that began in this very second belongs to it.
        end = None if until >= self.now else until.timestamp()
        return self._entries(self._between(since.timestamp(), end), wanted)

    def range_of(self, since: str | None, until: str | None) -> Period:
        """Reads a range, which is by default the last day, and ends now at the latest."""
        now = self.now.timestamp()
        start, end = parse_range(since, until, now)
        end = now if end is None else min(end, now)
        return _at(max(0, end - DAY) if start is None else min(start, end)), _at(end)

    def about(self, name: str, since: str | None, until: str | None) -> SubjectProblems:
        """The open problems of one machine or schedd, and those that it had in a range."""
        wanted, period = ProblemFilter(subject=name), self.range_of(since, until)
        entries = [*self.open_now(wanted), *self.within(*period, wanted)]
        own = {entry.id: entry for entry in entries if is_about(entry, name)}
        followed = self._log.is_followed
        return SubjectProblems(
            self.now, name, since, period, list(own.values()), followed, self.shortfall
        )

    def marks(self, entries: Sequence[ProblemEntry], chart: Chart) -> ChartMarks:
        """Marks those of some problems that began on a chart's axis."""
        steps = max((len(series.values) for series in chart.series), default=0)
        start = chart.start or self.now
        end = start + timedelta(seconds=steps * chart.step_seconds)
        return chart_marks(entries, self.rules, (start, end))

    def pending(self, wanted: ProblemFilter) -> list[Finding]:
        """What the overview lists, less what is in the log."""
        logged = {problem.key[:3] for problem in self._current() if problem.until is None}
        inputs = replace(self._checker.inputs(), snapshot=self._snapshot, viewer=self._viewer)

        def is_pending(rule: str, each: Outcome) -> bool:
            if not isinstance(each, Symptom) or (rule, each.pool, each.subject) in logged:
                return False
            is_named = policy.sees_problem_subject(self._viewer, each.owner, each.link)
            return wanted.passes(rule, each.pool, each.subject if is_named else None)

        outcomes = (
            (rule, [each for each in own if is_pending(rule.name, each)])
            for rule, own in self._checker.outcomes(inputs)
        )
        return attention(outcomes, inputs)

    def silences(self) -> list[Silence] | None:
        """Those in force, the first to end first. None for a viewer who may not see them."""
        if not policy.manages_problems(self._viewer):
            return None
        return sorted(self._log.silences(), key=lambda silence: silence.until)

    def listing(self, wanted: ProblemFilter, period: Period | None, rows: range) -> ProblemList:
        """Lists the problems of a period, or with None the open ones."""
        entries = self.within(*period, wanted) if period else self.open_now(wanted)
        since, until = period or (None, None)
        pending = self.pending(wanted)
        return ProblemList(
            generated_at=self.now,
            since=since,
            until=until,
            problems=entries[rows.start : rows.stop],
            found=len(entries),
            pending=pending,
            silences=self.silences(),
            followed=self._log.is_followed,
            shortfall=self.shortfall,
        )

    def detail(self, problem_id: str) -> ProblemDetail:
        """Describes one problem, or raises NotFound."""
        problems = self._between(None, None)
        if not (problem := next((each for each in problems if each.id == problem_id), None)):
            if self.shortfall:
                raise Unavailable("The store cannot be used, so that problem cannot be looked up.")
            raise NotFound(
                f"There is no problem {problem_id[:100]}. Retention may have deleted it."
            )
        entry, rule = (
            entry_of(problem, self.rules, self._viewer),
            rule_named(problem.rule, self.rules),
        )
        others = [
            p for p in problems if p.key == problem.key and p is not problem and entry.subject
        ]
        silences = self.silences()
        # That of a site's own rule quotes its constraint.
        has_meaning = problem.rule in BUILT_IN or entry.evidence is not None
        return ProblemDetail(
            generated_at=self.now,
            problem=entry,
            meaning=rule.meaning if rule and has_meaning else None,
            runbook=rule.runbook if rule else None,
            notifies=rule.notifies if rule else None,
            silences=silences and [s for s in silences if s.covers(problem.rule, problem.subject)],
            other_spells=self._entries(others, ProblemFilter())[:_MOST_SPELLS],
            other_spells_found=len(others),
            followed=self._log.is_followed,
            shortfall=self.shortfall,
        )
