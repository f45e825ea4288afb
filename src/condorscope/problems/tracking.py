"""Turns what the rules find, round by round, into problems with a start and an end."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from condorscope.analysis.machines.presence import reporting_machines
from condorscope.collect.snapshot import Snapshot
from condorscope.model.problems import Problem, Silence, SubjectKind
from condorscope.problems.rule import CannotTell, Outcome, Rule, RuleInputs, Symptom
from condorscope.sources.files.node_list import MAINTENANCE

# A problem that comes back within this is the same one. A daemon's outages are each their own.
REJOIN_SECONDS = 1800
_OWN_SPELLS = (SubjectKind.COLLECTOR, SubjectKind.SCHEDD, SubjectKind.SERVER)
_MOST_EVIDENCE = 6
_Key = tuple[str, str | None, str, str | None]


def _at(epoch_seconds: float) -> datetime:
    return datetime.fromtimestamp(int(epoch_seconds), UTC)


def _joined(symptoms: Sequence[Symptom]) -> Symptom:
    """One subject can show a rule in several ways, as a machine does with two GPUs."""
    first = symptoms[0]
    others = (each.summary + "." for each in symptoms if each.summary != first.summary)
    evidence = dict.fromkeys([*others, *(line for each in symptoms for line in each.evidence)])
    return replace(first, evidence=list(evidence)[:_MOST_EVIDENCE])


def _marks(snapshot: Snapshot, problem: Problem) -> str | None:
    """Whether the problem's machine is `retired` or in `maintenance`."""
    machine = snapshot.expected.machines.get(problem.subject)
    return machine.mark if machine and problem.subject_kind is SubjectKind.MACHINE else None


def _why_no_recovery(rule: Rule, problem: Problem, inputs: RuleInputs) -> str | None:
    """Says why a problem's end is no recovery, if it is none."""
    snapshot = inputs.snapshot
    if rule.is_event:
        return "It is no longer recent."
    if problem.subject_kind is SubjectKind.SCHEDD:
        is_watched = any(schedd.name == problem.subject for schedd in snapshot.schedds)
    elif problem.subject_kind is SubjectKind.COLLECTOR:
        is_watched = any(problem.subject in pool.collectors for pool in snapshot.pools)
    elif problem.subject_kind is SubjectKind.MACHINE:
        readings = filter(None, (pool.fresh_slots(inputs.now) for pool in snapshot.pools))
        is_watched = any(problem.subject in reporting_machines(each) for each in readings)
        if not is_watched and (mark := _marks(snapshot, problem)):
            return f"It is now marked as {'in maintenance' if mark == MAINTENANCE else mark}."
        if not is_watched:
            return "The machine is no longer in the pool."
    else:
        is_watched = True
    return None if is_watched else "It is no longer watched."


class ProblemTracker:
    """Knows since when each symptom has held, and so when it becomes a problem.

    `server` tells this server's own problems from those of others on the same store.
    """

    def __init__(self, server: str | None) -> None:
        self._server = server
        self._holding_since: dict[_Key, float] = {}

    def _opened(
        self, rule: Rule, key: _Key, symptom: Symptom, since: float, date: float
    ) -> Problem:
        start = _at(min(symptom.since or since, since))
        return Problem(
            id=hashlib.sha256(repr((key, int(date))).encode()).hexdigest()[:12],
            rule=rule.name,
            subject=symptom.subject,
            subject_kind=symptom.subject_kind or rule.about,
            pool=symptom.pool,
            severity=rule.severity,
            summary=symptom.summary,
            evidence=list(symptom.evidence),
            link=symptom.link,
            since=start,
            opened_at=_at(date),
            owner=symptom.owner,
            has_private_evidence=rule.has_private_evidence,
            server=key[3],
        )

    def _holding(
        self, rule: Rule, key: _Key, symptom: Symptom, last: Problem | None, date: float
    ) -> Problem | None:
        """The problem that a symptom is part of, or None while its delay has not passed."""
        since = self._holding_since.setdefault(key, date)
        if last and last.until is None:
            seen = replace(last, summary=symptom.summary, evidence=list(symptom.evidence))
            return replace(seen, severity=rule.severity, unknown_since=None)
        if date - since < rule.after_seconds:
            return None
        is_back = last and last.until and since - last.until.timestamp() < REJOIN_SECONDS
        if last and is_back and last.subject_kind not in _OWN_SPELLS:
            again = replace(last, until=None, ending=None, recurrences=last.recurrences + 1)
            return self._holding(rule, key, symptom, again, date)
        return self._opened(rule, key, symptom, since, date)

    def advanced(
        self,
        known: Iterable[Problem],
        outcomes: Iterable[tuple[Rule, list[Outcome]]],
        inputs: RuleInputs,
        silences: Sequence[Silence],
    ) -> list[Problem]:
        """Returns the problems that are open now or have just ended, given the `known` ones."""
        latest = {problem.key: problem for problem in sorted(known, key=lambda p: p.opened_at)}
        date, changed = inputs.date, list[Problem]()
        symptoms: dict[_Key, list[Symptom]] = {}
        rules: dict[str, Rule] = {}
        blind: dict[str, list[CannotTell]] = {}
        for rule, own in outcomes:
            rules[rule.name] = rule
            blind[rule.name] = [each for each in own if isinstance(each, CannotTell)]
            for each in (each for each in own if isinstance(each, Symptom)):
                server = None if each.pool else self._server
                symptoms.setdefault((rule.name, each.pool, each.subject, server), []).append(each)
        self._holding_since = {
            k: since for k, since in self._holding_since.items() if k in symptoms
        }
        for key, found in symptoms.items():
            problem = self._holding(rules[key[0]], key, _joined(found), latest.get(key), date)
            changed += [problem] if problem else []
        is_blind = _Blindness(blind, inputs)
        for key, problem in latest.items():
            if problem.until or key in symptoms:
                continue
            if problem.rule in rules and is_blind(problem):
                changed.append(replace(problem, unknown_since=problem.unknown_since or _at(date)))
                continue
            ending: str | None = "Its rule is turned off."
            if problem.rule in rules:
                ending = _why_no_recovery(rules[problem.rule], problem, inputs)
            changed.append(replace(problem, until=_at(date), ending=ending))
        return [replace(p, silenced=_is_silenced(p, inputs, silences)) for p in changed]


class _Blindness:
    """Tells whether a problem's source cannot be read. A lost collector can make that thousands."""

    def __init__(self, blind: Mapping[str, Sequence[CannotTell]], inputs: RuleInputs) -> None:
        self._named = {(rule, c.pool, c.subject) for rule, own in blind.items() for c in own}
        self._wide = {rule: [c for c in own if c.subject is None] for rule, own in blind.items()}
        snapshot = inputs.snapshot
        # Until a pool has answered, the schedds and machines that it has are not known.
        self._unlisted = {pool.name for pool in snapshot.pools if not pool.schedds_known}
        self._unread = {each.pool for each in inputs.unread_pools()}
        self._schedds = {schedd.name for schedd in snapshot.schedds}
        self._is_starting = not snapshot.ready

    def __call__(self, problem: Problem) -> bool:
        rule, pool, subject, kind = (
            problem.rule,
            problem.pool,
            problem.subject,
            problem.subject_kind,
        )
        if {(rule, pool, subject), (rule, None, subject)} & self._named:
            return True
        if any(each.covers(pool, subject) for each in self._wide[rule]):
            return True
        if kind is SubjectKind.MACHINE:
            return pool in self._unread or self._is_starting
        if kind is SubjectKind.SCHEDD:
            return subject not in self._schedds and (pool in self._unlisted or self._is_starting)
        return kind in (SubjectKind.WORKFLOW, SubjectKind.USER) and pool in self._unlisted


def _is_silenced(problem: Problem, inputs: RuleInputs, silences: Sequence[Silence]) -> bool:
    is_covered = any(silence.covers(problem.rule, problem.subject) for silence in silences)
    return is_covered or _marks(inputs.snapshot, problem) is not None
