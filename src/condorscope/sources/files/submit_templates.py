"""Reads a submit file as templates, and finds the values of its variables that give a job's ad.

HTCondor's own parser cannot do that, and would open and run what an `include` line names. This
reads plain files with one `queue` statement, and declines all others.
"""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

_ASSIGNMENT = re.compile(r"([+\w.]+)\s*=(.*)", re.DOTALL)
_QUEUE = re.compile(r"queue\b\s*([0-9]{1,9}\b|\$\(\w+\))?(.*)", re.IGNORECASE | re.DOTALL)
_KEYWORD = re.compile(r"\b(in|from|matching)\b", re.IGNORECASE)
_MACRO = re.compile(r"\$\((\w+)\)")
_ANY_USE = re.compile(r"\$\w*\(\s*(\w+)")
_SEPARATOR = re.compile(r"[,\s]")
_QUOTED_WORD = re.compile(r"(?:'(?:[^']|'')*'|[^\s'])+")
_LONGEST_TEMPLATE, _DEEPEST_MACRO, _MOST_VARIABLES = 10_000, 8, 32
# By attribute, the submit command that sets it, and then its other names.
COMMANDS = {
    "Cmd": ("executable",),
    "Iwd": ("initialdir", "initial_dir", "iwd"),
    "In": ("input", "stdin"),
    "Out": ("output", "stdout"),
    "Err": ("error", "stderr"),
    "TransferInput": ("transfer_input_files",),
    "TransferOutput": ("transfer_output_files",),
    "Args": ("arguments", "args"),
}
# HTCondor numbers these itself, and so would number a list of failed items afresh.
COUNTERS = ("Process", "ProcId", "Step", "Row", "ItemIndex")
Values = Mapping[str, Any]


class Part(NamedTuple):
    """A piece of a template: literal text, or the name of a variable in lower case."""

    text: str
    is_variable: bool


@dataclass(frozen=True)
class SubmitTemplates:
    """A submit file's commands, and what its `queue` statement says."""

    # By name in lower case.
    commands: dict[str, str]
    variables: list[str]
    # The jobs for each item, if that is a plain number.
    count: int | None
    # What follows `from`, `in` or `matching`, with the lines of a list in brackets.
    items: str
    keyword: str | None

    def used(self, names: Sequence[str]) -> list[str]:
        """Those of the names that some command refers to."""
        found = {n.lower() for value in self.commands.values() for n in _ANY_USE.findall(value)}
        return [name for name in names if name.lower() in found]


def parse_submit_file(content: str) -> SubmitTemplates | None:
    """Reads a plain submit file. None if it has conditions, includes, or several `queue` lines."""
    joined = re.sub(r"\\[ \t]*\n[ \t]*", "", re.sub(r"(?m)^[ \t]*#.*\n?", "", content))
    lines, commands = [line.strip() for line in joined.split("\n") if line.strip()], {}
    for number, line in enumerate(lines):
        if assigned := _ASSIGNMENT.fullmatch(line):
            commands[assigned[1].lower()] = assigned[2].strip()
        elif queue := _QUEUE.fullmatch("\n".join(lines[number:])):
            return _with_queue(commands, queue[1], queue[2].strip())
        else:
            break
    return None


def _with_queue(commands: dict[str, str], count: str | None, rest: str) -> SubmitTemplates | None:
    each = 1 if count is None else int(count) if count.isdigit() else None
    if (keyword := _KEYWORD.search(rest.partition("\n")[0])) is None:
        return None if rest else SubmitTemplates(commands, [], each, "", None)
    names, items = rest[: keyword.start()], rest[keyword.end() :].strip()
    variables = names.replace(",", " ").split() or ["Item"]
    is_one_statement = "\n" not in items or (items.endswith(")") and "\n)\n" not in items)
    is_plain = all(re.fullmatch(r"\w+", name) for name in variables)
    if not (is_one_statement and is_plain) or len(variables) > _MOST_VARIABLES:
        return None
    return SubmitTemplates(commands, variables, each, items, keyword[1].lower())


def split_item(line: str, variables: int) -> list[str]:
    """Splits a line of items as `queue ... from` does. The last variable takes all the rest."""
    values = re.split(r"[ \t]*,[ \t]*|[ \t]+", line.strip(), maxsplit=variables - 1)
    return [line.strip()] if variables == 1 else values + [""] * (variables - len(values))


def _parts(
    template: str, commands: Mapping[str, str], variables: Sequence[str], depth: int = 0
) -> list[Part] | None:
    """Expands a template down to the variables. None if it uses a function or an unknown macro."""
    parts: list[Part] = []
    for place, piece in enumerate(_MACRO.split(template)):
        name = piece.lower()
        if place % 2 == 0:
            if "$" in piece:
                return None
            parts.append(Part(piece, False))
        elif name in variables:
            parts.append(Part(name, True))
        elif name in commands and depth < _DEEPEST_MACRO:
            if (inner := _parts(commands[name], commands, variables, depth + 1)) is None:
                return None
            parts += inner
        else:
            return None
        if sum(len(part.text) + 1 for part in parts) > _LONGEST_TEMPLATE:
            return None
    return parts


def _filled(parts: Sequence[Part], values: Mapping[str, str]) -> list[Part]:
    """Puts the known values in, and joins neighbouring text. Text and variables then alternate."""
    filled = [Part("", False)]
    for text, is_variable in parts:
        if is_variable and text not in values:
            filled += Part(text, True), Part("", False)
        else:
            filled[-1] = Part(filled[-1].text + (values[text] if is_variable else text), False)
    return filled


def _solve(parts: Sequence[Part], actual: str, words: Sequence[str]) -> dict[str, str]:
    """The values that the text leaves no doubt of. The variables in `words` have no separator."""
    texts, names = [p.text for p in parts[::2]], [p.text for p in parts[1::2]]
    if not names or not actual.startswith(texts[0]):
        return {}
    rest = actual[len(texts[0]) :]
    if len(set(names)) == 1:
        return {names[0]: rest[: max(0, len(rest) - sum(map(len, texts[1:]))) // len(names)]}
    following = texts[1]
    if names[0] in words and (cut := _SEPARATOR.search(following)):
        end = _SEPARATOR.search(rest)
        return {names[0]: rest[: max(0, end.start() - cut.start())]} if end else {}
    if following and rest.count(following) == sum(text.count(following) for text in texts[1:]):
        return {names[0]: rest.partition(following)[0]}
    return {}


def quoted_words(arguments: str) -> list[str]:
    """Splits arguments in the newer syntax, in which single quotes keep spaces."""
    return [
        re.sub(r"'((?:[^']|'')*)'", lambda quoted: quoted[1].replace("''", "'"), word)
        for word in _QUOTED_WORD.findall(arguments)
    ]


def _written_words(arguments: str) -> list[str]:
    """Splits the value of an `arguments` command, in either syntax."""
    if arguments.startswith('"'):
        return quoted_words(arguments[1:-1].replace('""', '"'))
    return arguments.replace('\\"', '"').split()


def argument_words(ad: Values) -> list[str]:
    """A job's arguments. Where an ad has both syntaxes, HTCondor runs it with the newer one."""
    return quoted_words(str(ad["Arguments"])) if ad["Arguments"] else str(ad["Args"] or "").split()


class ItemSolver:
    """Finds for a job the values of the variables with which a submit file gives its ad."""

    def __init__(self, submit: SubmitTemplates, folder: str) -> None:
        """`folder` is where the file was submitted from."""
        self._submit, self._folder = submit, folder
        self._own = [name.lower() for name in submit.variables]
        self._words = [*self._own[:-1], *map(str.lower, COUNTERS)]
        names = [*self._words, *self._own, "cluster", "clusterid"]
        self._templates: dict[str, list[Part]] = {}
        for attribute, spellings in COMMANDS.items():
            written = next((f"$({n})" for n in spellings if n in (*submit.commands, *names)), "")
            parts = _parts(written, submit.commands, names)
            # HTCondor adds to these, or looks for them elsewhere, so a constant proves nothing.
            is_loose = attribute in ("Cmd", "TransferInput", "TransferOutput")
            if parts is not None and (any(p.is_variable for p in parts) or not is_loose):
                self._templates[attribute] = parts

    def _counters(self, ad: Values) -> dict[str, str]:
        proc, each = int(ad["ProcId"]), self._submit.count
        known = dict.fromkeys(("cluster", "clusterid"), int(ad["ClusterId"]))
        known |= {"process": proc, "procid": proc}
        if each and not self._submit.items.startswith("["):
            known |= {"step": proc % each, "row": proc // each, "itemindex": proc // each}
        return {name: str(value) for name, value in known.items() if name not in self._own}

    def _comparable(self, attribute: str, parts: list[Part], ad: Values) -> tuple[list[Part], str]:
        """A template and the ad's value, without what HTCondor changes on the way between them."""
        actual, texts = str(ad[attribute] or ""), [part.text for part in parts[::2]]
        if attribute == "Args":
            actual = " ".join(argument_words(ad))
            if texts[0].startswith('"'):
                texts = [re.sub(r"""(["'])\1|["']""", r"\1", text) for text in texts]
            texts = [re.sub(r"\s+", " ", text) for text in texts]
        elif attribute.startswith("Transfer"):
            texts = [re.sub(r"\s*,\s*", ",", text) for text in texts]
        elif attribute in ("Cmd", "Iwd") and not texts[0].startswith("/"):
            actual = posixpath.normpath(actual).removeprefix(self._folder + "/")
            texts[0] = texts[0].removeprefix("./")
        plain = list(parts)
        plain[::2] = [Part(text, False) for text in texts]
        return plain, actual

    def _gives(self, attribute: str, written: str, ad: Values) -> bool:
        actual = str(ad[attribute] or "")
        if attribute == "Args":
            return _written_words(written) == argument_words(ad)
        if attribute in ("Cmd", "Iwd"):
            paths = (posixpath.join(self._folder, path) for path in (written, actual))
            return len(set(map(posixpath.normpath, paths))) == 1
        if attribute.startswith("Transfer"):
            return re.split(r"\s*,\s*", written) == re.split(r"\s*,\s*", actual)
        return (written or "/dev/null") == (actual or "/dev/null")

    def values(self, ad: Values) -> dict[str, str] | None:
        """The variables that an ad settles, in lower case. None if the file contradicts it."""
        values, before = self._counters(ad), -1
        while len(values) > before:
            before = len(values)
            # A path is copied to the letter, where arguments lose their quotes and spaces.
            for attribute, parts in self._templates.items():
                if len(filled := _filled(parts, values)) > 1:
                    values |= _solve(*self._comparable(attribute, filled, ad), self._words)
        return values if self.agrees(values, ad) else None

    def agrees(self, values: Mapping[str, str], ad: Values) -> bool:
        """Whether each command whose variables are all known gives what the ad has."""
        filled = ((name, _filled(parts, values)) for name, parts in self._templates.items())
        return all(len(parts) > 1 or self._gives(name, parts[0].text, ad) for name, parts in filled)
