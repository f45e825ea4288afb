"""A node list as a table under a header, such as a spreadsheet saves."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# Each is in order of preference: beside "Cores", "CPUs" counts sockets.
_NAME_HEADINGS = (
    r"(compute|worker)?(node|host|machine|worker|server)s?(name|fqdn)?|fqdn",
    "name",
)
_CORE_HEADINGS = tuple(
    rf"(n|(no|nr|num|number)(of)?|total|cpu|logical|physical)?{unit}(count|total|pernode)?"
    for unit in ("cores?", "cpus?", "slots", "threads")
)
_MARK_HEADINGS = ("mark", "state|status")


def _column(headings: Sequence[str], patterns: Sequence[str]) -> int | None:
    bare = [re.sub(r"\(.*\)|[\W_]", "", heading.lower()) for heading in headings]
    matches = (n for words in patterns for n, text in enumerate(bare) if re.fullmatch(words, text))
    return next(matches, None)


def is_word_for_cores(word: str) -> bool:
    return _column([word], _CORE_HEADINGS) is not None


@dataclass(frozen=True)
class SheetRow:
    """The cells of one row. A cell that the sheet lacks is empty."""

    name: str
    cores: str
    mark: str
    others: list[str]


@dataclass(frozen=True)
class NodeSheet:
    """The positions of the columns that a header names. Others, such as a rack, are passed over."""

    separator: str
    headings: list[str]
    name: int
    cores: int | None
    mark: int | None

    @classmethod
    def from_header(cls, line: str) -> "NodeSheet | None":
        """Returns the sheet that a line begins, or None if the line is no header."""
        separator = next((sign for sign in "\t;,|" if sign in line), " ")
        headings = next(_records([line.strip(" \r")], separator), [])
        name = _column(headings, _NAME_HEADINGS)
        if name is None or any(heading.isdecimal() for heading in headings):
            return None
        cores, mark = _column(headings, _CORE_HEADINGS), _column(headings, _MARK_HEADINGS)
        return cls(separator, headings, name, cores, mark)

    def row_at(self, lines: Sequence[str], start: int) -> tuple[SheetRow | None, int]:
        """Returns the row that starts at a line, and how many lines it takes.

        The row is None if the line does not follow the header.
        """
        cells = next(_records([lines[start].strip(" \r")], self.separator), [])
        length = 1
        if lines[start].count('"') % 2:
            # A quoted cell, such as a note, can run over several lines.
            ends = (n for n, line in enumerate(lines[start + 1 : start + 50], 2) if '"' in line)
            joined = "\n".join(lines[start : start + (last := next(ends, 1))])
            whole = next(_records([joined], self.separator, strict=True), [])
            if len(whole) == len(self.headings):
                cells, length = whole, last
        missing = len(self.headings) - len(cells)
        # Where spaces separate them, a missing cell may be any of them.
        is_too_short = missing > 0 and (self.separator == " " or len(cells) == 1)
        if is_too_short or any(cells[len(self.headings) :]):
            return None, 1
        cells += [""] * missing
        known = self.name, self.cores, self.mark
        name, cores, mark = ("" if n is None else cells[n] for n in known)
        others = [cell for n, cell in enumerate(cells) if n not in known]
        return SheetRow(name, cores, mark, others), length


def _records(lines: list[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
            yield [cell.strip() for cell in cells]
    except csv.Error:
        return
