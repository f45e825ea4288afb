"""Follows a submit description to each of its queue statements. It runs only in a worker.

HTCondor's parser decides what each assignment, condition and template means. But it would also
run the program in an `include command` line, and it does not say on which line a command is.
So it is given only the lines that are known to be harmless, and includes are followed here.
"""

import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import Any

from condorscope.model.errors import Forbidden
from condorscope.sources.htcondor.live import bindings
from condorscope.sources.submit.lines import (
    Place,
    SubmitLine,
    SubmitRefusal,
    read_bounded,
    submit_lines,
)

_FLAGS = re.IGNORECASE | re.ASCII | re.DOTALL
_NAME = r"[^\s=:]+"
_QUEUE = re.compile(r"(?:queue|iter(?:a|at|ate)?(?!\s*=))(?:\s+(.*))?", _FLAGS)
_CONDITION = re.compile(r":?(if|elif|else|endif)(?:\s+(.*))?", _FLAGS)
_ASSIGNMENT = re.compile(rf"({_NAME})(\s*=|\s+\+[,;|&*]{{0,2}}=)(.*)", _FLAGS)
_MULTI_LINE = re.compile(r"([\w.]+)\s+@=\s*(.*)", _FLAGS)
_KEYWORD = re.compile(r"@?(include|use|error|warning)((?:\s[^:=@+]*)?):\s*(.*)", _FLAGS)
_PROBE = "condorscope_probe"
_MOST_DEPTH, _MOST_INCLUDES = 19, 1000


@dataclass(frozen=True)
class QueueStatement:
    """A queue statement, with the commands that are in force there."""

    place: Place
    # What follows the word `queue`, with macros expanded, and any lines of items after it.
    arguments: str
    item_lines: list[str]
    # The values have their macros still in them.
    commands: dict[str, str]
    # By each command's name in lower case.
    places: dict[str, Place]
    # The lines above it that take commands from a program, which was not run.
    unread: list[Place]


@dataclass
class _Branch:
    place: Place
    is_active: bool
    # True once no later branch of this `if` can be taken.
    is_settled: bool
    is_last: bool = False


@dataclass
class _Assignments:
    """The lines that are in force, as the parser is given them."""

    lines: dict[object, str] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=count)

    def add(self, place: Place, name: str, text: str, replaces: bool = False) -> None:
        """With `replaces`, the line does not depend on an earlier one for the same name."""
        name = re.sub(r"^[+-]", "my.", name.lower())
        # A file with thousands of queue statements would otherwise take quadratic time.
        key = name if replaces else next(self.numbers)
        self.lines.pop(key, None)
        self.lines[key], self.places[name] = text, place

    def parsed(self, *more: str) -> Any:
        """Returns an `htcondor2.Submit`, or raises ValueError. It has a character for a byte."""
        text = "\n".join((*self.lines.values(), *more, ""))
        return bindings().Submit(os.fsencode(text).decode("latin-1"))

    def expanded(self, value: str) -> str:
        if "$" not in value:
            return value
        try:
            return _restored(self.parsed(f"{_PROBE} = {value}").expand(_PROBE))
        except KeyError:
            return ""


def _restored(text: str) -> str:
    return os.fsdecode(text.encode("latin-1", "replace"))


class _Reader:
    def __init__(self) -> None:
        self.assignments, self._unread, self._includes = _Assignments(), list[Place](), 0

    def read(self, lines: Iterable[SubmitLine], depth: int = 0) -> Iterator[QueueStatement]:
        branches: list[_Branch] = []
        rest = iter(lines)
        for line in rest:
            if found := _CONDITION.fullmatch(line.text):
                self._branch(line.place, found[1].lower(), found[2] or "", branches)
            elif branches and not branches[-1].is_active:
                continue
            elif found := _QUEUE.fullmatch(line.text):
                yield self._queue(line.place, found[1] or "", rest)
            elif found := _KEYWORD.fullmatch(line.text):
                self._keyword(line, found[1].lower(), found[2], found[3], depth)
            else:
                self._assign(line, rest)
        if branches:
            raise SubmitRefusal(branches[-1].place, "This `if` has no `endif`.")

    def _branch(self, place: Place, word: str, condition: str, branches: list[_Branch]) -> None:
        if word == "if":
            is_skipped = bool(branches) and not branches[-1].is_active
            branches.append(_Branch(place, False, is_skipped))
        elif not branches or (word != "endif" and branches[-1].is_last):
            raise SubmitRefusal(place, f"This `{word}` belongs to no `if`.")
        if word == "endif":
            branches.pop()
            return
        branch = branches[-1]
        branch.is_last = word == "else"
        branch.is_active = not branch.is_settled and (
            branch.is_last or self._holds(place, condition)
        )
        branch.is_settled |= branch.is_active

    def _holds(self, place: Place, condition: str) -> bool:
        try:
            return _PROBE in self.assignments.parsed(f"if {condition}", f"{_PROBE} = 1", "endif")
        except ValueError:
            if self._unread:
                return False
            raise SubmitRefusal(place, f"HTCondor cannot decide `{condition}` here.") from None

    def _assign(self, line: SubmitLine, rest: Iterator[SubmitLine]) -> None:
        place, text = line
        if found := _MULTI_LINE.fullmatch(text):
            body = _lines_until(rest, re.escape(f"@{found[2]}") + "$")
            if body is None:
                raise SubmitRefusal(place, f"This value has no closing @{found[2]}.")
            # No line of the value can be taken for its end, and what follows for a statement.
            tag = secrets.token_hex(8)
            whole = "\n".join([f"{found[1]} @={tag}", *body, f"@{tag}"])
            self.assignments.add(place, found[1], whole)
        elif found := _ASSIGNMENT.fullmatch(text):
            name, sign, value = found.groups()
            if not re.fullmatch(r"[+-].*|[A-Za-z0-9_./]+", name):
                self._try(line)
            own = re.escape(name.lstrip("+-"))
            is_cumulative = "+" in sign or ("$" in value and re.search(own, value, re.IGNORECASE))
            self.assignments.add(place, name, text, replaces=not is_cumulative)
        else:
            message = f"`{text[:80]}` is neither `name = value` nor a queue statement."
            raise SubmitRefusal(place, message)

    def _try(self, line: SubmitLine) -> set[str]:
        """Returns the names that have a value once this line is added."""
        try:
            return set(self.assignments.parsed(line.text))
        except ValueError:
            raise SubmitRefusal(line.place, f"HTCondor cannot read `{line.text[:80]}`.") from None

    def _keyword(self, line: SubmitLine, word: str, options: str, value: str, depth: int) -> None:
        if word == "include":
            self._include(line.place, options.lower().split(), value, depth)
        elif word == "use":
            for name in self._try(line):
                self.assignments.places.setdefault(name.lower(), line.place)
            self.assignments.add(line.place, "", line.text)
        elif word == "error" and not self._unread:
            said = self.assignments.expanded(value)
            raise SubmitRefusal(line.place, f"This `error :` line stops the submit: {said}")

    def _include(self, place: Place, options: list[str], written: str, depth: int) -> None:
        path = self.assignments.expanded(written)
        if "|" in path or {"command", "into"} & set(options) or self._unread:
            self._unread.append(place)
            return
        if set(options) - {"ifexist", "ifexists"}:
            raise SubmitRefusal(place, f"`include` has no option `{' '.join(options)}`.")
        self._includes += 1
        if depth >= _MOST_DEPTH or self._includes > _MOST_INCLUDES:
            raise SubmitRefusal(place, f"Includes nest too deeply. Does {path} include itself?")
        try:
            content = read_bounded(path)
        except (FileNotFoundError, Forbidden) as error:
            if options or path == os.devnull:
                return
            reason = str(error) if isinstance(error, Forbidden) else f"{path} does not exist."
            raise SubmitRefusal(place, f"The file cannot be included: {reason}") from None
        for statement in self.read(submit_lines(path, content), depth + 1):
            raise SubmitRefusal(statement.place, "An included file may have no queue statement.")

    def _queue(self, place: Place, written: str, rest: Iterator[SubmitLine]) -> QueueStatement:
        arguments, items = self.assignments.expanded(written), list[str]()
        if "(" in arguments and arguments.count("(") > arguments.count(")"):
            if (found := _lines_until(rest, r"\)")) is None:
                raise SubmitRefusal(place, "This list of items has no closing `)` on its own line.")
            items = found
        return self.statement(place, arguments, items)

    def statement(self, place: Place, arguments: str, items: list[str]) -> QueueStatement:
        try:
            parsed = self.assignments.parsed()
        except ValueError:
            raise SubmitRefusal(place, "HTCondor cannot read the lines above this one.") from None
        commands = {_restored(name): _restored(value) for name, value in parsed.items()}
        places = dict(self.assignments.places)
        if circle := _circle(commands):
            message = f"The macros {' and '.join(circle[:5])} refer to each other without end."
            raise SubmitRefusal(places.get(circle[0], place), message)
        return QueueStatement(place, arguments, items, commands, places, list(self._unread))


def _circle(commands: Mapping[str, str]) -> list[str]:
    """Names macros that refer to each other, which HTCondor would expand for ever."""
    uses = {
        name.lower(): re.findall(r"(?<!\$)\$\(([\w.]+)[:)]", value.lower())
        for name, value in commands.items()
        if "$(" in value
    }
    try:
        TopologicalSorter({name: set(used) - {name} for name, used in uses.items()}).prepare()
    except CycleError as error:
        return sorted(set(error.args[1]))
    return []


def _lines_until(rest: Iterator[SubmitLine], closing: str) -> list[str] | None:
    lines: list[str] = []
    for _, text in rest:
        if re.match(closing, text):
            return lines
        lines.append(text)
    return None


def queue_statements(
    lines: Sequence[SubmitLine], whole: Place, given: Mapping[str, str], needs_queue: bool = True
) -> Iterator[QueueStatement]:
    """Yields a description's queue statements, and raises SubmitRefusal at a line that is wrong.

    `given` has the macros that are set before its first line. Without `needs_queue`, one that
    has no queue statement stands for one job.
    """
    reader, is_queued = _Reader(), False
    for name, value in given.items():
        reader.assignments.lines[name.lower()] = f"{name} = {value}".replace("\n", " ").rstrip("\\")
    for statement in reader.read(lines):
        is_queued = True
        yield statement
    if is_queued:
        return
    last = reader.statement(lines[-1].place if lines else whole, "", [])
    yield last
    if needs_queue and not last.unread:
        message = "It has no queue statement. Add `queue` as its last line."
        raise SubmitRefusal(last.place, message)
