"""What each node of a DAG submits and runs: its description, its macros and its scripts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from condorscope.model.errors import LimitExceeded
from condorscope.sources.dagman.dag_file import Dag, DagParser, NodeScope, node_flags
from condorscope.sources.dagman.node_options import script_of
from condorscope.sources.dagman.statements import (
    BadDag,
    Statement,
    keyword,
    statements,
    unquoted,
)
from condorscope.sources.files.user_files import OwnFiles
from condorscope.sources.submit.lines import Place, SubmitLine, joined_lines

MOST_CHECKED_NODES = 200_000
_PAIR = re.compile(r"""\s*([^\s="']+)\s*=\s*((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s"'])+)""")


class NodeScript(NamedTuple):
    """A PRE, POST or HOLD script, with its arguments."""

    place: Place
    kind: str
    command: list[str]


@dataclass
class NodeJob:
    """What a DAG file says of one node's job."""

    place: Place
    # Its submit file, its DAG file, or the name of a SUBMIT-DESCRIPTION.
    file: str
    # Where it is submitted from, or "" for the folder of the DAG's own submit.
    folder: str
    # True for a node that is NOOP, which submits nothing but runs its scripts.
    is_noop: bool
    description: list[SubmitLine] | None
    # Its VARS: those that are set before its description is read, and those that are set after.
    prepended: dict[str, str] = field(default_factory=dict)
    appended: dict[str, str] = field(default_factory=dict)
    # Where each of those is set, by its name in lower case.
    places: dict[str, Place] = field(default_factory=dict)
    scripts: list[NodeScript] = field(default_factory=list)


def place_of(written: str) -> Place:
    """Splits `file:line`."""
    file, _, line = written.rpartition(":")
    return Place(file, int(line))


def _inline(statement: Statement) -> list[SubmitLine]:
    return list(joined_lines(place_of(statement.place).file, statement.description))


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    """Yields the names and values of a VARS line. Raises ValueError if anything else is in it."""
    position = 0
    while position < len(text) or not position:
        if not (pair := _PAIR.match(text, position)) or pair[1].lower().startswith("queue"):
            raise ValueError
        position = pair.end()
        yield re.sub(r"^\+", "MY.", pair[1]), unquoted(pair[2])


class _JobParser(DagParser):
    def __init__(self) -> None:
        super().__init__(OwnFiles(), "")
        self.jobs: list[NodeJob] = []
        self.descriptions: dict[str, list[SubmitLine]] = {}

    def _statements(self, path: str, lines: Iterator[str]) -> Iterator[Statement]:
        for statement in statements(path, lines, with_vars=True):
            if statement.command == "SUBMIT-DESCRIPTION" and statement.words:
                self.descriptions[statement.words[0]] = _inline(statement)
            yield statement

    def _command(self, statement: Statement, scope: NodeScope) -> None:
        if statement.command == "VARS":
            self._vars(statement, scope)
            return
        super()._command(statement, scope)
        place = place_of(statement.place)
        if statement.command == "SCRIPT":
            kind, node, command = script_of(statement.words)
            for number in self._nodes_named(statement.place, node, scope):
                self.jobs[number].scripts.append(NodeScript(place, kind, command))
        elif len(self.jobs) < len(self.dag.nodes):
            _, file, *rest = statement.words[statement.command == "SUBDAG" :]
            flags, folder = node_flags(rest, scope)
            inline = _inline(statement) if file.startswith(("{", "@=")) else None
            self.jobs.append(NodeJob(place, unquoted(file), folder, "NOOP" in flags, inline))
        if len(self.jobs) > MOST_CHECKED_NODES:
            raise LimitExceeded(f"A DAG of over {MOST_CHECKED_NODES:,} nodes is not checked.")

    def _vars(self, statement: Statement, scope: NodeScope) -> None:
        node, text = statement.words
        first, *rest = text.split(maxsplit=1)
        has_order = keyword(first) in ("APPEND", "PREPEND") and not rest[0].startswith("=")
        try:
            pairs = dict(_pairs(rest[0] if has_order else text))
        except ValueError:
            raise BadDag(
                f'{statement.place}: VARS takes pairs such as name="value", and no name that '
                "starts with `queue`."
            ) from None
        is_appended = has_order and keyword(first) == "APPEND"
        for number in self._nodes_named(statement.place, node, scope):
            job = self.jobs[number]
            (job.appended if is_appended else job.prepended).update(pairs)
            job.places |= dict.fromkeys(map(str.lower, pairs), place_of(statement.place))


def read_node_jobs(path: str) -> tuple[Dag, Sequence[NodeJob]]:
    """Reads a DAG that is submitted from the current folder. The jobs are in its nodes' order.

    Raises BadDag, LimitExceeded, or what opening the file raises.
    """
    parser = _JobParser()
    parser.read(path, NodeScope("", ""), None)
    parser.refuse_cycles()
    for job in parser.jobs:
        if job.description is None:
            job.description = parser.descriptions.get(job.file)
    return parser.dag, parser.jobs
