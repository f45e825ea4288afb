"""A DAG file's lines as commands, by the rules of DAGMan's own lexer."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from condorscope.model.errors import UserError

NODE_COMMANDS = ("JOB", "NODE", "FINAL", "SERVICE", "PROVISIONER")
_MAY_HAVE_A_DESCRIPTION = (*NODE_COMMANDS, "SUBMIT-DESCRIPTION")
# How a submit description within the DAG file begins.
_INLINE = ("{", "@=")
# The rest of these lines is not made of words.
_FREE_TEXT = ("VARS", "SET-JOB-ATTR", "ENV")
_QUOTED = r'"(?:[^"\\]|\\.)*"' + r"|'(?:[^'\\]|\\.)*'"
# A quote that is never closed is an error from 25.x on, and an ordinary letter before.
_WORD = re.compile(rf"(?:{_QUOTED}|\S)+")


class BadDag(UserError):
    """A DAG file that DAGMan would refuse. The message names the file and the line."""


class Statement(NamedTuple):
    """One command of a DAG file, with its continued lines joined."""

    # file:line
    place: str
    # In capitals, with a hyphen for an underscore.
    command: str
    words: list[str]
    # The numbered lines of a submit description within the DAG file.
    description: Sequence[tuple[int, str]] = ()


@lru_cache(maxsize=256)
def keyword(word: str) -> str:
    """Returns a word in the form in which keywords are compared."""
    return word.upper().replace("_", "-")


def unquoted(word: str) -> str:
    """Removes the quotes from a file's name. It is not for nodes' names, which keep theirs."""
    return re.sub(_QUOTED, lambda part: re.sub(r"\\(.)", r"\1", part[0][1:-1]), word)


def _words(line: str) -> list[str]:
    return _WORD.findall(line) if '"' in line or "'" in line else line.split()


def _continued(place: str, first: str, following: Iterator[tuple[int, str]]) -> str:
    """Joins a line that ends in a backslash with those that continue it."""
    parts = [first]
    while parts[-1].endswith("\\"):
        if (more := next(following, None)) is None:
            raise BadDag(f"{place}: this line goes on, and the file ends. Is it cut off?")
        parts[-1:] = parts[-1][:-1], more[1]
    return " ".join(parts)


def _description(
    place: str, opening: str, following: Iterator[tuple[int, str]]
) -> tuple[list[tuple[int, str]], str]:
    """Returns the lines of an inline submit description, and the line that closes it."""
    closing, lines = "}" if opening[0] == "{" else "@" + opening[2:], list[tuple[int, str]]()
    for number, line in following:
        if line.split()[0] == closing:
            return lines, line
        lines.append((number, line))
    raise BadDag(f"{place}: this submit description has no closing {closing}. Is the file cut off?")


def statements(path: str, lines: Iterator[str], with_vars: bool = False) -> Iterator[Statement]:
    """Yields a file's commands. It skips comments and blank lines, even in a continued line.

    With `with_vars` it yields VARS too, whose words are the node and the rest of the line.
    """
    stripped = enumerate(map(str.strip, lines), 1)
    numbered = ((n, line) for n, line in stripped if line and not line.startswith(("#", "//")))
    for number, first in numbered:
        place = f"{path}:{number}"
        whole = _continued(place, first, numbered) if first[-1] == "\\" else first
        written, *rest = whole.split(maxsplit=1)
        if (command := keyword(written)) in _FREE_TEXT:
            if with_vars and command == "VARS":
                yield Statement(place, command, "".join(rest).split(maxsplit=1))
            continue
        words = _words(rest[0]) if rest else []
        if command in _MAY_HAVE_A_DESCRIPTION and len(words) > 1 and words[1].startswith(_INLINE):
            description, last = _description(place, words[1], numbered)
            yield Statement(place, command, [*words[:2], *_words(last)[1:]], description)
        else:
            yield Statement(place, command, words)
