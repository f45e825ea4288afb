"""The machines that should be there, as an admin lists them: a name and a core count a line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import product
from math import prod
from pathlib import Path

from condorscope.sources.files.decoding import DamagedFile, clean_chunks, lines_of
from condorscope.sources.files.node_sheet import NodeSheet, SheetRow, is_word_for_cores
from condorscope.sources.files.problems import FileProblem
from condorscope.sources.files.saved_text import WORKBOOK_STARTS

RETIRED, MAINTENANCE = "retired", "maintenance"
_MARKS = {
    **dict.fromkeys(("retired", "decommissioned"), RETIRED),
    **dict.fromkeys(("maintenance", "maint", "in maintenance"), MAINTENANCE),
    **dict.fromkeys(("", "active", "online", "up", "ok", "production", "in service"), None),
}
_MOST_NAMES, _MOST_CORES = 100_000, 100_000
_FIELD = re.compile(r"""(?:\[[^\]]*\]|[^\s,;|="'\[])+|\[""")
_RANGE = re.compile(r"\[([^\]]*)\]")
_HOST = re.compile(r"(?=.*[a-z])[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?|[0-9]+(\.[0-9]+){3}")
_CORES = re.compile(r"([0-9]{1,6})(?:\.0+)?")
_NO_VALUE = re.compile(r"[-?\N{EN DASH}]*|n/a")


@dataclass(frozen=True)
class ListedNode:
    """A machine in the node list. `mark` is `retired`, `maintenance` or None."""

    name: str
    cores: int | None = None
    mark: str | None = None


def expand(pattern: str) -> list[str]:
    """Returns the host names that a range such as `node[01-03,7]` stands for. Raises ValueError."""
    parts = _RANGE.split(pattern.lower().replace("\N{EN DASH}", "-").rstrip("."))
    choices = [_numbers(part) if n % 2 else [part] for n, part in enumerate(parts)]
    if prod(map(len, choices)) > _MOST_NAMES:
        raise ValueError(f"{pattern} stands for more than {_MOST_NAMES:,} machines")
    names = ["".join(chosen) for chosen in product(*choices)]
    if not _HOST.fullmatch(names[0]):
        raise ValueError(f"{pattern} is not a host name, or a range such as node[01-20]")
    return names


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for part in ranges.split(","):
        found = re.fullmatch(r" *([0-9]{1,9}) *(?:(?:-|:|\.\.) *([0-9]{1,9}))? *", part)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (1, 0)
        if not found or not 0 <= last - first < _MOST_NAMES - len(numbers):
            raise ValueError(f"[{ranges}] is not a range such as [01-20] or [1-4,7]")
        numbers += (str(number).zfill(len(found[1])) for number in range(first, last + 1))
    return numbers


def _core_count(written: str) -> int:
    found = _CORES.fullmatch(written)
    if not found or not 0 < int(found[1]) <= _MOST_CORES:
        raise ValueError(f"{written} is not a number of cores")
    return int(found[1])


def _fields(text: str) -> list[str]:
    """Splits typed text into names, figures and words, up to a comment."""
    return _FIELD.findall(re.split(r"#|//|```", text.lower())[0])


def _typed_nodes(fields: list[str]) -> Iterator[ListedNode | str]:
    """Yields the machines of a line with no header, and what was passed over. Raises ValueError."""
    name, *rest = (field for n, field in enumerate(fields) if not (n and is_word_for_cores(field)))
    counts = [field for field in rest if _CORES.fullmatch(field)]
    marks = [field for field in rest if field in _MARKS]
    others = [field for field in rest if field not in (*counts, *marks)]
    if len(counts) > 1 or len(marks) > 1 or (others and rest[0] not in counts):
        raise ValueError(
            "write a name, a core count, and then at most `retired` or `maintenance`. "
            "For more columns, begin the list with a header such as name,cores,rack"
        )
    cores, mark = _core_count(counts[0]) if counts else None, _MARKS[marks[0]] if marks else None
    yield from [ListedNode(each, cores, mark) for each in expand(name)]
    if meant := [w for other in others for w in get_close_matches(other, (RETIRED, MAINTENANCE))]:
        yield f"{name} has no mark. Did you mean `{meant[0]}`?"
    elif others:
        yield (
            "what follows the core count is passed over. "
            "To name the columns, begin the list with a header such as name,cores,rack"
        )


def _row_nodes(row: SheetRow, sheet: NodeSheet) -> Iterator[ListedNode | str]:
    """Yields the machines of a row under a header, and what was passed over. Raises ValueError."""
    if not row.name:
        raise ValueError("it has no name")
    names, figures = expand(row.name), [f for f in _fields(row.cores) if not is_word_for_cores(f)]
    cores = None
    try:
        cores = None if _NO_VALUE.fullmatch(row.cores.lower()) else _core_count(" ".join(figures))
    except ValueError:
        yield f"{row.cores!r} is not a number of cores, so those of {row.name} are unknown"
    if sheet.cores is None and any(map(_CORES.fullmatch, row.others)):
        yield "no column is headed `cores`, so the cores are unknown"
    if (state := " ".join(_fields(row.mark))) not in _MARKS and not _NO_VALUE.fullmatch(state):
        yield f"the state {row.mark!r} is neither `retired` nor `maintenance`, and is passed over"
    # Under any heading, `retired` and `maintenance` still count.
    marks = (_MARKS.get(cell.lower()) for cell in (state, *row.others))
    mark = next(filter(None, marks), None)
    yield from (ListedNode(name, cores, mark) for name in names)


def _header(line: str) -> NodeSheet | None:
    # A column of row numbers is headed "#", which begins no comment.
    is_comment = re.match(r"\s*(#(?![\t;,|])|//)", line)
    fields = _fields(line)
    is_marked_machine = len(fields) == 2 and fields[1] in _MARKS
    sheet = None if is_comment or is_marked_machine else NodeSheet.from_header(line)
    # A title, such as "Our worker nodes", has a heading's word too.
    is_prose = sheet and sheet.separator == " " and sheet.name and sheet.cores is None
    return None if is_prose or any(map(_CORES.fullmatch, fields[1:2])) else sheet


def _title_lines(lines: list[str]) -> int:
    """Counts the lines above the header, if there is one and no machine comes before it."""
    for number, line in enumerate(lines):
        if _header(line):
            return number
        name, count, *_ = *_fields(line), "", ""
        if _CORES.fullmatch(count) and not name.isalpha():
            break
    return 0


def _records(lines: list[str]) -> Iterator[tuple[int, Iterator[ListedNode | str]]]:
    """Yields the number of each line that is about machines, and a reading of it."""
    sheet: NodeSheet | None = None
    following = _title_lines(lines)
    while following < len(lines):
        line, number = lines[following], following + 1
        row, length = sheet.row_at(lines, following) if sheet else (None, 1)
        following += length
        fields, header = _fields(line), _header(line)
        # In a sheet, a cell such as "Server" under "Type" makes no header.
        if header and (header.cores is not None or not row or header == sheet):
            sheet = header
        elif re.search(r"\w", "".join(fields)) and fields[0] not in ("sep", "total", "sum"):
            if sheet and row and len(_fields(row.name)) <= 1 and "#" not in row.name:
                yield number, _row_nodes(row, sheet)
            else:
                yield number, _typed_nodes(fields)


def parse_node_list(lines: list[str], file: str) -> tuple[list[ListedNode], list[FileProblem]]:
    """Returns the machines in a list, with or without a header, and what could not be used."""
    nodes: dict[str, ListedNode] = {}
    problems: list[FileProblem] = []
    # What holds for many rows is said at the first.
    remarks: dict[str, int] = {}
    for number, found in _records(lines):
        try:
            for item in found:
                if isinstance(item, str):
                    remarks.setdefault(item, number)
                else:
                    nodes[item.name] = item
        except ValueError as error:
            problems.append(FileProblem(file, number, f"{error}; this line is left out"))
    problems += (FileProblem(file, number, remark) for remark, number in remarks.items())
    return list(nodes.values()), sorted(problems, key=lambda problem: problem.line)


def read_node_list(path: Path) -> tuple[list[ListedNode], list[FileProblem]]:
    """Reads the node list. A file that cannot be read gives a problem, and does not raise."""
    try:
        with path.open("rb") as stream:
            if stream.peek(4).startswith(WORKBOOK_STARTS):
                return [], [FileProblem(str(path), 1, "it is a workbook. Save its sheet as CSV")]
            nodes, problems = parse_node_list(list(lines_of(clean_chunks(stream))), str(path))
        is_empty = not nodes and not problems
        return nodes, [FileProblem(str(path), 1, "it lists no machine")] if is_empty else problems
    except (OSError, DamagedFile) as error:
        reason = getattr(error, "strerror", None) or error
        return [], [FileProblem(str(path), 1, f"the node list cannot be read: {reason}")]
