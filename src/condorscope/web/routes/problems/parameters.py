"""What a route that shows problems can ask for, here or on another page."""

from typing import Annotated

from fastapi import Depends, Query

from condorscope.problems.listing import ProblemFilter, ProblemReader
from condorscope.web.context import TheProblems, TheRules, TheSnapshot, TheViewer


async def _reader(
    log: TheProblems, rules: TheRules, snapshot: TheSnapshot, viewer: TheViewer
) -> ProblemReader:
    return ProblemReader(log, rules, snapshot, viewer)


TheProblemReader = Annotated[ProblemReader, Depends(_reader)]


def _filter(
    reader: TheProblemReader,
    rule: Annotated[str | None, Query(description="Such as HTCondorScheddDown.")] = None,
    pool: str | None = None,
    subject: Annotated[str | None, Query(description="Part of it.")] = None,
) -> ProblemFilter:
    return reader.checked(ProblemFilter(rule, pool, subject))


WantedProblems = Annotated[ProblemFilter, Depends(_filter)]
