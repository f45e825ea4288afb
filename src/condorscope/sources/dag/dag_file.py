"""A DAG file, with its splices and includes, as nodes and links."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from condorscope.model.failure import Forbidden, UserError
from condorscope.model.workflow import Graph, Link, Node
from condorscope.sources.files.decoding import DamagedFile, clean_chunks, lines_of
from condorscope.sources.user_files import Files, within

MOST_NODES, _DEEPEST = 2_000_000, 50
_NODE_KINDS = {"JOB": "job", "NODE": "job", "FINAL": "final", "SERVICE": "service"}
_NODE_KINDS |= {"PROVISIONER": "provisioner", "SUBDAG": "subdag"}
_WITHOUT_BEARING = {
    *("VARS", "PRIORITY", "ABORT-DAG-ON", "DOT", "CONFIG", "SET-JOB-ATTR", "JOBSTATE-LOG"),
    *("PRE-SKIP", "REJECT", "ENV", "SAVE-POINT-FILE", "TOLERANCE"),
}
_WORD = re.compile(r'"([^"]*)"|(\S+)')


class BadDag(UserError):
    pass


@dataclass
class Dag:
    nodes: list[Node] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    done: set[int] = field(default_factory=set)
    # By node: its DAG file, and the folder that it runs in.
    subdags: dict[int, tuple[str, str]] = field(default_factory=dict)
    # Where each of those is defined.
    places: dict[int, str] = field(default_factory=dict)
    status_file: str | None = None
    throttles: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


@dataclass
class _Scope:
    """The top file, or one splice."""

    prefix: str
    folder: str
    names: dict[str, int] = field(default_factory=dict)
    # Each splice's first and last nodes.
    splices: dict[str, tuple[list[int], list[int]]] = field(default_factory=dict)
    # A line may name a node that a later line defines.
    later: list[tuple[str, str, list[str]]] = field(default_factory=list)


def _statements(path: str, lines: Iterator[str]) -> Iterator[tuple[str, list[str]]]:
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        place, line = f"{path}:{number}", line.strip()
        if line.startswith("#"):
            continue
        parts = [line]
        while parts[-1].endswith("\\"):
            more = next(
                (text.strip() for _, text in numbered if not text.lstrip().startswith("#")), None
            )
            if more is None:
                raise BadDag(f"{place}: this line goes on, and the file ends. Is it cut off?")
            parts[-1:] = parts[-1][:-1], more
        line = "".join(parts)
        words = (
            [a or b for a, b in _WORD.findall(line)]
            if '"' in line and line[:4].upper() != "VARS"
            else line.split()
        )
        if len(words) > 2 and (words[2] == "{" or words[2].startswith("@=")):
            closing = "}" if words[2] == "{" else "@" + words[2][2:]
            last = next((w for _, text in numbered if (w := text.split())[:1] == [closing]), None)
            if last is None:
                raise BadDag(
                    f"{place}: this submit description has no closing {closing}. Is the "
                    "file cut off?"
                )
            words = [*words[:3], *last[1:]]
        if words:
            yield place, words


def _option(words: list[str], name: str) -> str | None:
    return next((value for key, value in pairwise(words) if key.upper() == name), None)


class _Parser:
    def __init__(self, files: Files, top_folder: str) -> None:
        self.dag, self._files, self._top_folder = Dag(), files, top_folder
        self._reading: list[tuple[int, int]] = []
        self._link_places: list[str] = []

    def read(self, path: str, scope: _Scope, place: str | None) -> None:
        try:
            file = self._files.open(
                find_moved(self._files, path, self._top_folder) if place else path
            )
        except (FileNotFoundError, Forbidden) as error:
            if place is None:
                raise
            reason = error if isinstance(error, Forbidden) else f"{path} is not there."
            raise BadDag(f"{place}: {reason}") from None
        with file:
            facts = os.fstat(file.fileno())
            if (facts.st_dev, facts.st_ino) in self._reading or len(self._reading) > _DEEPEST:
                raise BadDag(f"{place}: {path} includes itself from here. Remove this line.")
            self._reading.append((facts.st_dev, facts.st_ino))
            self.dag.files.append(path)
            try:
                for at, words in _statements(path, lines_of(clean_chunks(file))):
                    self._statement(at, words, scope)
            except DamagedFile as error:
                raise BadDag(f"{path}:1: {error}.") from None
            self._reading.pop()

    def _statement(self, place: str, words: list[str], scope: _Scope) -> None:
        keyword = words[0].upper().replace("_", "-")
        needed = {"SUBDAG": 4, "SPLICE": 3, "INCLUDE": 2, "NODE-STATUS-FILE": 2}
        if len(words) < needed.get(keyword, 3 if keyword in _NODE_KINDS else 0):
            raise BadDag(
                f"{place}: this {keyword} line lacks a name or a file. Is the file cut off?"
            )
        if keyword in _NODE_KINDS:
            self._node(place, _NODE_KINDS[keyword], words[2 if keyword == "SUBDAG" else 1 :], scope)
        elif keyword == "INCLUDE":
            self.read(within(scope.folder, words[1]), scope, place)
        elif keyword == "SPLICE":
            self._splice(place, words, scope)
        elif keyword == "NODE-STATUS-FILE":
            self.dag.status_file = self.dag.status_file or (None if scope.prefix else words[1])
        elif keyword == "MAXJOBS" and len(words) > 2 and words[2].isdecimal():
            self.dag.throttles[words[1] if words[1][0] == "+" else scope.prefix + words[1]] = int(
                words[2][:9]
            )
        elif keyword in ("PARENT", "WEAK", "RETRY", "SCRIPT", "CATEGORY", "DONE"):
            scope.later.append((place, keyword, words[2 if keyword == "WEAK" else 1 :]))
        elif keyword in ("CONNECT", "PIN-IN", "PIN-OUT"):
            self.dag.warnings.append(f"{place}: dependencies made by {words[0]} are not shown")
        elif keyword not in _WITHOUT_BEARING and keyword != "SUBMIT-DESCRIPTION":
            self.dag.warnings.append(
                f"{place}: {words[0][:40]} is not a keyword that is known here, and is ignored"
            )

    def _node(self, place: str, kind: str, words: list[str], scope: _Scope) -> None:
        name, number = words[0], len(self.dag.nodes)
        if name in scope.names or number >= MOST_NODES:
            fault = (
                f"the node {name} is defined twice"
                if name in scope.names
                else "there are too many nodes"
            )
            raise BadDag(f"{place}: {fault}.")
        scope.names[name] = number
        self.dag.nodes.append(Node(scope.prefix + name, kind))
        if len(words) > 2 and "DONE" in map(str.upper, words[2:]):
            self.dag.done.add(number)
        if kind == "subdag":
            folder = within(scope.folder, _option(words[2:], "DIR") or "").rstrip("/")
            self.dag.subdags[number] = within(folder, words[1]), folder
            self.dag.places[number] = place

    def _splice(self, place: str, words: list[str], scope: _Scope) -> None:
        folder = within(scope.folder, _option(words[3:], "DIR") or "").rstrip("/")
        inner, first, first_link = (
            _Scope(f"{scope.prefix}{words[1]}+", folder),
            len(self.dag.nodes),
            len(self.dag.links),
        )
        self.read(within(folder, words[2]), inner, place)
        self.settle(inner)
        own, links = range(first, len(self.dag.nodes)), self.dag.links[first_link:]
        parents, children = ({node for link in links for node in link[side]} for side in (0, 1))
        scope.splices[words[1]] = (
            [n for n in own if n not in children],
            [n for n in own if n not in parents],
        )

    def settle(self, scope: _Scope) -> None:
        for place, keyword, words in scope.later:
            try:
                if keyword in ("PARENT", "WEAK"):
                    self._link(place, words, scope)
                else:
                    self._property(place, keyword, words, scope)
            except (IndexError, ValueError, StopIteration):
                raise BadDag(
                    f"{place}: this {keyword} line is not whole. Is the file cut off?"
                ) from None

    def _named(self, place: str, name: str, scope: _Scope, end: int = 0) -> list[int]:
        if name in scope.names:
            return [scope.names[name]]
        if name in scope.splices:
            return scope.splices[name][end]
        if name.upper() == "ALL_NODES":
            return [n for n in scope.names.values() if self.dag.nodes[n].kind in ("job", "subdag")]
        raise BadDag(
            f"{place}: there is no node {name}. Check its spelling, and whether the "
            "file is cut off."
        )

    def _link(self, place: str, words: list[str], scope: _Scope) -> None:
        middle = next(n for n, word in enumerate(words) if word.upper() == "CHILD")
        if middle in (0, len(words) - 1):
            raise ValueError
        parents, children = (
            list(dict.fromkeys(n for name in names for n in self._named(place, name, scope, end)))
            for names, end in ((words[:middle], 1), (words[middle + 1 :], 0))
        )
        if parents and children:
            self.dag.links.append((parents, children))
            self._link_places.append(place)

    def _property(self, place: str, keyword: str, words: list[str], scope: _Scope) -> None:
        when = ""
        if keyword == "SCRIPT":
            at = next(n for n, word in enumerate(words) if word.upper() in ("PRE", "POST", "HOLD"))
            when, words = words[at].upper(), [words[at + 1], words[at + 2]]
        for number in self._named(place, words[0], scope):
            node = self.dag.nodes[number]
            node.has_post |= when == "POST"
            if keyword == "RETRY":
                unless = _option(words, "UNLESS-EXIT")
                node.retries, node.unless_exit = int(words[1]), int(unless) if unless else None
            elif keyword == "CATEGORY":
                node.category = words[1] if words[1][0] == "+" else scope.prefix + words[1]
            elif keyword == "DONE":
                self.dag.done.add(number)

    def refuse_cycles(self) -> None:
        graph = Graph(len(self.dag.nodes), self.dag.links)
        stuck = set(range(len(self.dag.nodes))) - set(graph.in_order())
        path: dict[int, int] = {}
        node = min(stuck, default=None)
        while node is not None and node not in path:
            path[node], node = next(
                (link, p) for link in graph.into[node] for p in graph.links[link][0] if p in stuck
            )
        if node is not None:
            cycle = list(path)[list(path).index(node) :]
            names = " -> ".join(self.dag.nodes[n].name for n in [node, *cycle[::-1]][:12])
            place = self._link_places[max(path[n] for n in cycle)]
            raise BadDag(
                f"{place}: this line closes a cycle: {names}. Remove one of those dependencies."
            )


def find_moved(files: Files, path: str, folder: str) -> str:
    """In a folder that was copied elsewhere, a path may be right only in its last parts."""
    parts = path.replace("\\", "/").split("/")
    for candidate in (path, *(within(folder, "/".join(parts[n:])) for n in range(1, len(parts)))):
        try:
            files.open(candidate).close()
        except FileNotFoundError:
            continue
        return candidate
    raise FileNotFoundError(path)


def parse_dag(files: Files, path: str, folder: str) -> Dag:
    """`folder` is where DAGMan runs. Raises BadDag, or what opening the file itself raises."""
    parser, scope = _Parser(files, os.path.dirname(path)), _Scope("", folder)
    parser.read(path, scope, None)
    parser.settle(scope)
    parser.refuse_cycles()
    return parser.dag
