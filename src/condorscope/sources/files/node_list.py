"""The machines that should be there, as an admin lists them: a name and a core count a line."""

import csv
import re
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path

from condorscope.sources.files.decoding import DamagedFile, clean_chunks, lines_of
from condorscope.sources.files.problems import FileProblem

RETIRED, MAINTENANCE = "retired", "maintenance"
_MARKS = {"retired": RETIRED, "maintenance": MAINTENANCE, "maint": MAINTENANCE, "active": None}
_MOST_NAMES, _MOST_CORES = 100_000, 100_000
_FIELD = re.compile(r"""(?:\[[^\]]*\]|[^\s,;|="'\[])+|\[""")
_RANGE = re.compile(r"\[([^\]]*)\]")
_HOST = re.compile(r"(?=.*[a-z])[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?|[0-9]+(\.[0-9]+){3}")
_CORES = re.compile(r"([0-9]{1,6})(?:\.0+)?")
_CORE_WORDS = r"(n|num_?|total_?)?(cores?|cpus?|threads|slots)(_?count)?"
_NAME_WORDS = r"(node|host|machine|worker|server)s?(_?name)?|name|fqdn"
_MARK_WORDS = r"mark|state|status"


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


def _nodes(fields: list[str]) -> list[ListedNode]:
    name, *rest = fields
    counts = [int(found[1]) for field in rest if (found := _CORES.fullmatch(field))]
    words = [f for f in rest if not _CORES.fullmatch(f) and not re.fullmatch(_CORE_WORDS, f)]
    if len(counts) > 1 or len(words) > 1 or not set(words) <= _MARKS.keys():
        raise ValueError(
            "write a name, a core count, and then at most `retired` or `maintenance`; "
            "put anything else after a #"
        )
    if counts and not 0 < counts[0] <= _MOST_CORES:
        raise ValueError(f"{counts[0]} is not a number of cores")
    cores, mark = counts[0] if counts else None, _MARKS[words[0]] if words else None
    return [ListedNode(each, cores, mark) for each in expand(name)]


def _without_comment(line: str) -> str:
    return re.split(r"#|//|```", line.lower())[0]


@dataclass(frozen=True)
class _Table:
    """The positions of the columns that a header names. Others, such as a rack, are ignored."""

    separator: str
    width: int
    name: int
    cores: int | None
    mark: int | None

    @classmethod
    def from_header(cls, header: str) -> "_Table | None":
        separator = next((sign for sign in "\t;,|" if sign in header), " ")
        titles = [re.sub(r"[ -]", "_", cell) for cell in _cells(header, separator)]
        name, cores, mark = (
            next((n for n, title in enumerate(titles) if re.fullmatch(words, title)), None)
            for words in (_NAME_WORDS, _CORE_WORDS, _MARK_WORDS)
        )
        return None if name is None else cls(separator, len(titles), name, cores, mark)

    def fields(self, line: str) -> list[str] | None:
        """Returns a line's name, count and mark, or None if it does not follow the header."""
        cells = _cells(line, self.separator)
        if len(cells) != self.width or not cells[self.name]:
            return None
        own = [cells[n] for n in (self.name, self.cores, self.mark) if n is not None]
        # Under any title, `retired` and `maintenance` still count, and a lone figure may be cores.
        others = [c for n, c in enumerate(cells) if n not in (self.name, self.cores, self.mark)]
        if self.cores is None and any(map(_CORES.fullmatch, others)):
            return None
        return _FIELD.findall(" ".join([*own, *(cell for cell in others if _MARKS.get(cell))]))


def _cells(line: str, separator: str) -> list[str]:
    text = _without_comment(line).strip(" \r")
    try:
        return [
            c.strip() for c in next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error:
        return []


def parse_node_list(lines: list[str], file: str) -> tuple[list[ListedNode], list[FileProblem]]:
    """Returns the machines in a list, with or without a header, and the lines left out."""
    rows = [
        (number, fields)
        for number, line in enumerate(lines, 1)
        if (fields := _FIELD.findall(_without_comment(line)))
        if re.search(r"\w", line) and fields != ["sep"]
    ]
    # A header, and any title above it, end before the first line that has a count.
    counted = next(
        (n for n, (_, f) in enumerate(rows) if f[1:] and _CORES.fullmatch(f[1])), len(rows)
    )
    headers = [n for n, (_, f) in enumerate(rows[:counted]) if _is_header(f)]
    nodes: dict[str, ListedNode] = {}
    problems = []
    table = _Table.from_header(lines[rows[headers[-1]][0] - 1]) if headers else None
    for number, fields in rows[headers[-1] + 1 if headers else 0 :]:
        if _is_header(fields) or fields[0] in ("total", "sum"):
            continue
        try:
            own = table.fields(lines[number - 1]) if table else None
            nodes |= {node.name: node for node in _nodes(own or fields)}
        except ValueError as error:
            problems.append(FileProblem(file, number, f"{error}; this line is left out"))
    return list(nodes.values()), problems


def _is_header(fields: list[str]) -> bool:
    has_count = any(map(_CORES.fullmatch, fields))
    return (
        not has_count
        and bool(
            re.fullmatch(f"{_NAME_WORDS}|{_CORE_WORDS}", fields[0])
            or all(
                any(re.fullmatch(words, f) for f in fields) for words in (_NAME_WORDS, _CORE_WORDS)
            )
        )
        and (len(fields) == 1 or fields[-1] not in _MARKS)
    )


def read_node_list(path: Path) -> tuple[list[ListedNode], list[FileProblem]]:
    """Reads the node list. A file that cannot be read gives a problem, and does not raise."""
    try:
        with path.open("rb") as stream:
            return parse_node_list(list(lines_of(clean_chunks(stream))), str(path))
    except (OSError, DamagedFile) as error:
        reason = getattr(error, "strerror", None) or error
        return [], [FileProblem(str(path), 1, f"the node list cannot be read: {reason}")]
