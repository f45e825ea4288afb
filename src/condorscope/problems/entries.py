"""A problem as one viewer may see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.model.problems import Acknowledgement, Problem, SubjectKind, Telling
from condorscope.problems.catalog import BUILT_IN
from condorscope.problems.rule import Rule

_SEVERITIES = ("critical", "warning", "info")


class ProblemState(StrEnum):
    """Whether a problem holds now."""

    OPEN = "open"
    # It was open, and what would show it cannot be read now.
    UNKNOWN = "unknown"
    ENDED = "ended"


@dataclass(frozen=True)
class ProblemEntry:
    """One spell in which a rule held for a subject. What is hidden from the viewer is null."""

    id: str
    rule: str
    subject: str | None
    subject_kind: SubjectKind
    pool: str | None
    severity: str
    state: ProblemState
    summary: str
    evidence: list[str] | None
    link: str | None
    since: datetime
    # Null until it has ended. With `unknown_since` too, it is only the latest that it can be.
    until: datetime | None
    # It is known to have held until then, and not what it did afterwards.
    unknown_since: datetime | None
    # Why its end was no recovery.
    ending: str | None
    recurrences: int
    silenced: bool
    acknowledged: bool
    acknowledgement: Acknowledgement | None
    told: list[Telling] | None


def gravity(severity: str) -> int:
    """Orders severities, the gravest first."""
    return _SEVERITIES.index(severity) if severity in _SEVERITIES else len(_SEVERITIES)


def rule_named(name: str, rules: Mapping[str, Rule]) -> Rule | None:
    """The log outlasts a rule that was turned off or, if it was the site's own, removed."""
    return rules.get(name) or BUILT_IN.get(name)


def entry_of(problem: Problem, rules: Mapping[str, Rule], viewer: Viewer) -> ProblemEntry:
    """Takes out of a problem what the viewer may not see."""
    is_named = policy.sees_problem_subject(viewer, problem.owner, problem.link)
    has_evidence = is_named and policy.sees_evidence(viewer, problem.has_private_evidence)
    is_admin, rule = policy.manages_problems(viewer), rule_named(problem.rule, rules)
    state = ProblemState.UNKNOWN if problem.unknown_since else ProblemState.OPEN
    return ProblemEntry(
        id=problem.id,
        rule=problem.rule,
        subject=problem.subject if is_named else None,
        subject_kind=problem.subject_kind,
        pool=problem.pool,
        severity=problem.severity,
        state=ProblemState.ENDED if problem.until else state,
        summary=problem.summary if is_named else (rule and rule.of_one) or problem.rule,
        evidence=problem.evidence if has_evidence else None,
        link=problem.link if has_evidence else None,
        since=problem.since,
        until=problem.until,
        unknown_since=problem.unknown_since,
        ending=problem.ending,
        recurrences=problem.recurrences,
        silenced=problem.silenced,
        acknowledged=problem.acknowledged is not None,
        acknowledgement=problem.acknowledged if is_admin else None,
        told=problem.told if is_admin else None,
    )
