"""The machines that should be there, as an admin lists them: a name and a core count a line."""

import re
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path

from condorscope.sources.files.decoding import DamagedFile, Problem, clean_chunks, lines_of

RETIRED, MAINTENANCE = "retired", "maintenance"
_MARKS = {"retired": RETIRED, "maintenance": MAINTENANCE, "maint": MAINTENANCE, "active": None}
_MOST_NAMES, _MOST_CORES = 100_000, 100_000
_FIELD = re.compile(r"""(?:\[[^\]]*\]|[^\s,;|="'\[])+|\[""")
_RANGE = re.compile(r"\[([^\]]*)\]")
_HOST = re.compile(r"(?=.*[a-z])[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?|[0-9]+(\.[0-9]+){3}")
_CORES = re.compile(r"([0-9]{1,6})(?:\.0+)?")
_CORE_WORDS = r"(n|num_?|total_?)?(cores?|cpus?|threads|slots)(_?count)?"
_HEADER_WORDS = rf"{_CORE_WORDS}|(node|host|machine|worker|server)s?(_?name)?|name|fqdn"


@dataclass(frozen=True)
class ListedNode:
    name: str
    cores: int | None = None
    mark: str | None = None


def expand(pattern: str) -> list[str]:
    """`node[01-03,7]` and the like. Raises ValueError, with the fix."""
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


def parse_node_list(lines: list[str], file: str) -> tuple[list[ListedNode], list[Problem]]:
    rows = [
        (number, fields)
        for number, line in enumerate(lines, 1)
        if (fields := _FIELD.findall(re.split(r"#|//|```", line.lower())[0]))
        if re.search(r"\w", line) and fields != ["sep"]
    ]
    # A header, and any title above it, end before the first line that has a count.
    counted = next(
        (n for n, (_, f) in enumerate(rows) if f[1:] and _CORES.fullmatch(f[1])), len(rows)
    )
    headers = [n for n, (_, f) in enumerate(rows[:counted]) if _is_header(f)]
    nodes: dict[str, ListedNode] = {}
    problems = []
    for number, fields in rows[headers[-1] + 1 if headers else 0 :]:
        if _is_header(fields) or fields[0] in ("total", "sum"):
            continue
        try:
            nodes |= {node.name: node for node in _nodes(fields)}
        except ValueError as error:
            problems.append(Problem(file, number, f"{error}; this line is left out"))
    return list(nodes.values()), problems


def _is_header(fields: list[str]) -> bool:
    has_count = any(map(_CORES.fullmatch, fields))
    return (
        not has_count
        and bool(re.fullmatch(_HEADER_WORDS, fields[0]))
        and (len(fields) == 1 or fields[-1] not in _MARKS)
    )


def read_node_list(path: Path) -> tuple[list[ListedNode], list[Problem]]:
    try:
        with path.open("rb") as stream:
            return parse_node_list(list(lines_of(clean_chunks(stream))), str(path))
    except (OSError, DamagedFile) as error:
        reason = getattr(error, "strerror", None) or error
        return [], [Problem(str(path), 1, f"the node list cannot be read: {reason}")]
