"""Collects what a check finds, so that a fault which many jobs share is said once."""

from dataclasses import dataclass, field, replace

from condorscope.analysis.check.answer import SubmitProblem
from condorscope.model.units.formatting import short_list
from condorscope.sources.submit.lines import Place

MOST_LISTED = 200
_NAMED = 3


@dataclass
class _Repeated:
    first: SubmitProblem
    # The other files or values that are wrong in the same way on the same line.
    others: dict[str, None]


@dataclass
class FindingList:
    """Findings, with one entry for each kind of fault on each line."""

    _found: dict[tuple[Place, str], _Repeated] = field(default_factory=dict)

    def add(
        self, place: Place, kind: str, message: str, subject: str = "", node: str | None = None
    ) -> None:
        """`subject` is the file or value that is at fault, where a line can have several."""
        first = SubmitProblem(place.file, place.line, message, kind, node)
        self._found.setdefault((place, kind), _Repeated(first, {})).others[subject] = None

    def listed(self) -> list[SubmitProblem]:
        """Returns the findings by file and line, with a last one for those over the limit."""
        found = []
        for each in self._found.values():
            others = list(each.others)[1:]
            more = f" The same goes for {short_list(others, _NAMED)}." if others else ""
            found.append(replace(each.first, message=_readable(each.first.message + more)))
        files = list(dict.fromkeys(problem.file for problem in found))
        order = {file: number for number, file in enumerate(files)}
        found.sort(key=lambda problem: (order[problem.file], problem.line or 0))
        if len(found) > MOST_LISTED:
            message = f"{len(found) - MOST_LISTED:,} more are not listed, from here on."
            found[MOST_LISTED:] = [replace(found[MOST_LISTED], message=message, kind="more")]
        return [replace(problem, file=_readable(problem.file)) for problem in found]


def _readable(text: str) -> str:
    """Spells out the bytes of a file's name that are not UTF-8, which JSON cannot hold."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


@dataclass
class SubmitFindings:
    """The problems of a file, and the notes on it, which do not fail the check."""

    problems: FindingList = field(default_factory=FindingList)
    notes: FindingList = field(default_factory=FindingList)
