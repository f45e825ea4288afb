"""Adds to an answer about the past the problems that were open then."""

from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

from condorscope.analysis.past.machine import PastMachine
from condorscope.analysis.past.overview import PastOverview, PastProblem
from condorscope.problems.entries import gravity
from condorscope.problems.listing import ProblemFilter, ProblemReader, is_about

Answer = TypeVar("Answer", PastOverview, PastMachine)


def with_problems(answer: Answer, reader: ProblemReader) -> Answer:
    """Fills in the `problems` of the answer's pools or machine, the gravest first."""
    at = answer.at
    assert at is not None
    pool = answer.pool if isinstance(answer, PastOverview) else None
    problems = [
        PastProblem(
            *(entry.id, entry.rule, entry.subject, entry.pool, entry.severity, entry.since),
            is_certain=not (
                entry.recurrences or (entry.unknown_since and entry.unknown_since <= at)
            ),
        )
        for entry in reader.within(at, at + timedelta(seconds=1), ProblemFilter(pool=pool))
        if entry.since <= at and (entry.until is None or at < entry.until)
        if isinstance(answer, PastOverview) or is_about(entry, answer.name)
    ]
    problems.sort(key=lambda each: (gravity(each.severity), each.since, each.id))
    shortfalls = [*answer.shortfalls, *filter(None, [reader.shortfall])]
    return replace(answer, problems=problems, shortfalls=shortfalls)
