"""Makes a silence from what an admin typed, and says what it covers."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

from condorscope.model.errors import UsageError, about_field
from condorscope.model.problems import Silence
from condorscope.model.units.times import parse_age
from condorscope.problems.listing import checked_rule
from condorscope.problems.log import ProblemLog

_LONGEST_SUBJECT = 500


@dataclass(frozen=True)
class SilenceResult:
    """A new silence. It may cover nothing yet, as before planned work."""

    silence: Silence
    # How many open problems it covers.
    covers: int
    # If it covers none, the subject of an open problem that may have been meant.
    nearest_subject: str | None


def parse_length(written: str) -> float:
    """Reads how long a silence is to last, such as `2h`, or raises UsageError."""
    try:
        return parse_age(written[:100])
    except ValueError:
        raise UsageError("Say for how long, such as 30m, 12h or 7d.") from None


def add_silence(
    log: ProblemLog,
    rules: Iterable[str],
    rule: str | None,
    subject: str | None,
    seconds: float,
    by: str,
    note: str,
) -> SilenceResult:
    """Silences a rule, a subject, or one subject of a rule. `rules` are those that can be named."""
    rule, subject = (rule or "").strip() or None, (subject or "").strip() or None
    with about_field("subject"):
        if not (rule or subject):
            raise UsageError("Name a rule, a subject or both.")
        if subject and not (len(subject) <= _LONGEST_SUBJECT and subject.isprintable()):
            raise UsageError(f"A subject is one line of up to {_LONGEST_SUBJECT} characters.")
    still_open = [problem for problem in log.current() if problem.until is None]
    # With no server, the settings at hand may lack the site's own rules.
    rule = rule and checked_rule(rule, {*rules, *(problem.rule for problem in still_open)})
    made = log.silence(rule, subject, seconds, by, note)
    covers = sum(made.covers(problem.rule, problem.subject) for problem in still_open)
    near = []
    if subject and not covers:
        subjects = sorted({p.subject for p in still_open if rule in (None, p.rule)})
        near = [each for each in subjects if subject.lower() in each.lower()]
        near = near or difflib.get_close_matches(subject, subjects, n=1, cutoff=0.8)
    return SilenceResult(made, covers, near[0] if near else None)
