"""DAG files, with their splices and includes, as nodes and links.

As DAGMan does, it reads each file in two passes: first the nodes and splices, and then, in the
order of their lines, the includes and what is said of the nodes.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from condorscope.model.errors import Forbidden
from condorscope.model.workflow import Link, Node, NodeGraph
from condorscope.sources.dagman.node_options import NODE_OPTIONS, node_named_in, set_option
from condorscope.sources.dagman.statements import (
    NODE_COMMANDS,
    BadDag,
    Statement,
    keyword,
    statements,
    unquoted,
)
from condorscope.sources.files.decoding import DamagedFile, clean_chunks, lines_of
from condorscope.sources.files.user_files import Files, within

MOST_NODES, _MAX_DEPTH = 2_000_000, 50
_IGNORED_COMMANDS = {
    *("PRIORITY", "DOT", "CONFIG", "JOBSTATE-LOG", "PRE-SKIP", "SAVE-POINT-FILE"),
    "SUBMIT-DESCRIPTION",
}
_FIRST_PASS = {*NODE_COMMANDS, "SUBDAG", "SPLICE"}
_SUBMIT_FILE = ".condor.sub"


@dataclass
class Dag:
    """What the DAG files of one submit define. Nodes are referred to by position in `nodes`."""

    nodes: list[Node] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    weak_links: list[int] = field(default_factory=list)
    # The links for which DAGMan makes a join node, in its order, each with its splice's prefix.
    joined_links: list[tuple[int, str]] = field(default_factory=list)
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
class NodeScope:
    """A namespace of nodes: that of the files that were submitted, or that of one splice."""

    prefix: str
    folder: str
    # Such as `1.` for the second of several files in one submit. It goes before each name.
    file_number: str = ""
    names: dict[str, int] = field(default_factory=dict)
    splices: dict[str, "NodeScope"] = field(default_factory=dict)
    # Of a splice: the nodes with no parent in it, and those with no child.
    ends: tuple[list[int], list[int]] = field(default_factory=lambda: ([], []))
    # The nodes at each PIN-IN and PIN-OUT.
    pins: dict[tuple[str, int], list[int]] = field(default_factory=dict)

    def category(self, name: str) -> str:
        return name if name[0] == "+" else self.prefix + name


class DagParser:
    """Adds the nodes and links of DAG files to `dag`."""

    def __init__(self, files: Files, top_folder: str) -> None:
        self.dag, self._files, self._top_folder = Dag(), files, top_folder
        self._reading: list[tuple[int, int]] = []
        self._link_places: list[str] = []

    def read(self, path: str, scope: NodeScope, place: str | None) -> None:
        """Adds one file to the DAG. `place` is the line that names it, and None for the first."""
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
            stat = os.fstat(file.fileno())
            if (stat.st_dev, stat.st_ino) in self._reading or len(self._reading) > _MAX_DEPTH:
                raise BadDag(f"{place}: {path} includes itself from here. Remove this line.")
            self._reading.append((stat.st_dev, stat.st_ino))
            self.dag.files.append(path)
            later = []
            try:
                for statement in self._statements(path, lines_of(clean_chunks(file))):
                    if statement.command in _FIRST_PASS:
                        self._apply(statement, scope)
                    elif statement.command not in _IGNORED_COMMANDS:
                        later.append(statement)
            except DamagedFile as error:
                raise BadDag(f"{path}:1: {error}.") from None
            for statement in later:
                self._apply(statement, scope)
            self._reading.pop()

    def _statements(self, path: str, lines: Iterator[str]) -> Iterator[Statement]:
        return statements(path, lines)

    def _apply(self, statement: Statement, scope: NodeScope) -> None:
        try:
            self._command(statement, scope)
        except (IndexError, ValueError, StopIteration):
            raise BadDag(
                f"{statement.place}: this {statement.command} line lacks a part, or has a word "
                "where a number belongs. Is the file cut off?"
            ) from None

    def _command(self, statement: Statement, scope: NodeScope) -> None:
        place, command, words, _ = statement
        if command in NODE_COMMANDS:
            self._node(place, "job" if command == "NODE" else command.lower(), words, scope)
        elif command in NODE_OPTIONS:
            for number in self._nodes_named(place, node_named_in(statement), scope):
                set_option(self.dag.nodes[number], statement)
        elif command in ("PARENT", "WEAK"):
            self._dependency(statement, scope)
        elif command == "SUBDAG":
            self._node(place, "subdag", words[1:], scope)
        elif command == "SPLICE":
            self._splice(place, words, scope)
        elif command == "INCLUDE":
            self.read(within(scope.folder, unquoted(words[0])), scope, place)
        elif command == "CATEGORY":
            for number in self._nodes_named(place, words[0], scope):
                self.dag.nodes[number].category = scope.category(words[1])
        elif command == "MAXJOBS":
            self.dag.throttles[scope.category(words[0])] = int(words[1][:9])
        elif command == "DONE":
            self.dag.done.update(self._nodes_named(place, words[0], scope))
        elif command == "NODE-STATUS-FILE":
            named = unquoted(words[0])
            self.dag.status_file = self.dag.status_file or (None if scope.prefix else named)
        elif command in ("PIN-IN", "PIN-OUT"):
            pinned = self._nodes_named(place, words[0], scope)
            scope.pins.setdefault((command, int(words[1])), []).extend(pinned)
        elif command == "CONNECT":
            self._connect(place, words, scope)
        elif command == "REJECT":
            self.dag.warnings.append(f"{place}: DAGMan refuses to run a DAG that says REJECT")
        else:
            self.dag.warnings.append(
                f"{place}: {command[:40]} is not a keyword that is known here, and is ignored"
            )

    def _node(self, place: str, kind: str, words: list[str], scope: NodeScope) -> None:
        name, file, number = scope.file_number + words[0], words[1], len(self.dag.nodes)
        if name in scope.names or number >= MOST_NODES:
            fault = (
                f"the node {name} is defined twice"
                if name in scope.names
                else "there are too many nodes"
            )
            raise BadDag(f"{place}: {fault}.")
        scope.names[name] = number
        self.dag.nodes.append(Node(scope.prefix + name, kind))
        flags, folder = node_flags(words[2:], scope)
        if "DONE" in flags and kind in ("job", "subdag"):
            self.dag.done.add(number)
        is_dag = kind == "subdag" or (kind == "final" and file.endswith(_SUBMIT_FILE))
        if is_dag and "NOOP" not in flags:
            path = within(folder, unquoted(file).removesuffix(_SUBMIT_FILE))
            self.dag.subdags[number], self.dag.places[number] = (path, folder), place

    def _splice(self, place: str, words: list[str], scope: NodeScope) -> None:
        name, folder = scope.file_number + words[0], node_flags(words[2:], scope)[1]
        inner = NodeScope(f"{scope.prefix}{name}+", folder, scope.file_number)
        first, first_link = len(self.dag.nodes), len(self.dag.links)
        self.read(within(folder, unquoted(words[1])), inner, place)
        own = [n for n in range(first, len(self.dag.nodes)) if self.dag.nodes[n].kind != "service"]
        links = self.dag.links[first_link:]
        parents, children = ({node for link in links for node in link[side]} for side in (0, 1))
        inner.ends = [n for n in own if n not in children], [n for n in own if n not in parents]
        scope.splices[name] = inner

    def _nodes_named(self, place: str, name: str, scope: NodeScope, end: int = 0) -> list[int]:
        """Returns the nodes that a name stands for.

        A splice stands for its first nodes, or with `end=1` for its last.
        """
        if (own := scope.file_number + name) in scope.names:
            return [scope.names[own]]
        if own in scope.splices:
            return scope.splices[own].ends[end]
        if name.upper() == "ALL_NODES":
            return [n for n in scope.names.values() if self.dag.nodes[n].kind in ("job", "subdag")]
        raise BadDag(
            f"{place}: there is no node {name}. Check its spelling, and whether the "
            "file is cut off."
        )

    def _all_named(self, place: str, names: list[str], scope: NodeScope, end: int) -> list[int]:
        found: list[int] = []
        for name in names:
            found += self._nodes_named(place, name, scope, end)
        return list(dict.fromkeys(found)) if len(found) > 1 else found

    def _dependency(self, statement: Statement, scope: NodeScope) -> None:
        place, is_weak = statement.place, statement.command == "WEAK"
        words = statement.words[1:] if is_weak else statement.words
        middle = list(map(str.upper, words)).index("CHILD")
        if middle in (0, len(words) - 1):
            raise ValueError
        parents = self._all_named(place, words[:middle], scope, end=1)
        children = self._all_named(place, words[middle + 1 :], scope, end=0)
        if not (parents and children):
            return
        if is_weak:
            self.dag.weak_links.append(len(self.dag.links))
        if len(parents) > 1 and len(children) > 1:
            self.dag.joined_links.append((len(self.dag.links), scope.prefix))
        self._link(place, parents, children)

    def _connect(self, place: str, words: list[str], scope: NodeScope) -> None:
        above, below = (scope.splices.get(scope.file_number + words[n]) for n in (0, 1))
        if not (above and below):
            raise BadDag(f"{place}: CONNECT joins two splices. Check the spelling of both.")
        for (command, pin), parents in above.pins.items():
            if command == "PIN-OUT" and (children := below.pins.get(("PIN-IN", pin))):
                self._link(place, parents, children)

    def _link(self, place: str, parents: list[int], children: list[int]) -> None:
        self.dag.links.append((parents, children))
        self._link_places.append(place)

    def refuse_cycles(self) -> None:
        """Raises BadDag, naming the line that closes a cycle, if there is one."""
        graph = NodeGraph(len(self.dag.nodes), self.dag.links)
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


def node_flags(words: list[str], scope: NodeScope) -> tuple[set[str], str]:
    """Returns the flags that follow a node's or a splice's file, and the folder that it runs in."""
    flags, folder, rest = set(), scope.folder, iter(words)
    for word in map(keyword, rest):
        if word == "DIR":
            folder = within(scope.folder, unquoted(next(rest))).rstrip("/")
        else:
            flags.add(word)
    return flags, folder


def find_moved(files: Files, path: str, folder: str) -> str:
    """Returns where `path` is now, if the DAG's folder was copied to `folder`.

    It tries the path itself, and then ever shorter endings of it under `folder`.
    """
    parts = path.replace("\\", "/").split("/")
    for candidate in (path, *(within(folder, "/".join(parts[n:])) for n in range(1, len(parts)))):
        try:
            files.open(candidate).close()
        except FileNotFoundError:
            continue
        return candidate
    raise FileNotFoundError(path)


def parse_dag(files: Files, paths: Sequence[tuple[str, str]], munge_names: bool = True) -> Dag:
    """Reads the files of one submit, each with the folder that its own paths start from.

    With several files and `munge_names`, each node's name starts with its file's number.
    Raises BadDag, or what opening the first file raises.
    """
    primary = paths[0][0]
    parser, scope = DagParser(files, os.path.dirname(primary)), NodeScope("", "")
    for number, (path, folder) in enumerate(paths):
        scope.folder = folder
        scope.file_number = f"{number}." if munge_names and len(paths) > 1 else ""
        parser.read(path, scope, f"{primary} was submitted with another file" if number else None)
    parser.refuse_cycles()
    return parser.dag
