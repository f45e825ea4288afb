"""Sorts a run's nodes into stages: sets of nodes that do like work, going by their names."""

import re
from collections import defaultdict
from collections.abc import Iterator

from condorscope.model.workflow import Node, NodeGraph

SERVICE_STAGE = "service nodes"
_MOST_STAGES = 24
_RANDOM_PART = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}_?")
_SEPARATORS = re.compile(r"[-_.+]+")
_DIGITS = "0123456789"
Words = tuple[str, ...]


def depths_of(graph: NodeGraph) -> list[int]:
    """For each node, the length of the longest chain of parents above it."""
    depths, of_link = [0] * len(graph.into), [0] * len(graph.links)
    for node in graph.in_order():
        depths[node] = max((of_link[link] for link in graph.into[node]), default=0)
        for link in graph.out_of[node]:
            of_link[link] = max(of_link[link], depths[node] + 1)
    return depths


class _NameSplitter:
    """Splits nodes by each word of their names in turn, while the words name kinds of work."""

    def __init__(self, names: dict[int, list[str]], depths: list[int], keeps_digits: bool) -> None:
        self._names, self._depths, self._keeps_digits = names, depths, keeps_digits

    def _by_word(self, members: list[int], place: int) -> dict[str, list[int]]:
        """Groups nodes by the word at `place` in their names.

        A trailing number names a stage in step1_a, step1_b, step2_a and step2_b. In fit1 and fit2
        it only numbers the items of one stage.
        """
        stems: dict[str, dict[str, list[int]]] = {}
        words: dict[str, list[int]] = defaultdict(list)
        for node in members:
            name = self._names[node]
            words[name[place] if place < len(name) else ""].append(node)
        for word, nodes in words.items():
            stems.setdefault(word.rstrip(_DIGITS), {})[word] = nodes
        parts: dict[str, list[int]] = {}
        for stem, by_word in stems.items():
            with_stem = [node for nodes in by_word.values() for node in nodes]
            names_stages = self._keeps_digits and stem and len(by_word) <= len(with_stem) // 2
            parts |= by_word if names_stages else {stem: with_stem}
        return parts

    def split(
        self, members: list[int], label: Words, place: int
    ) -> Iterator[tuple[Words, list[int]]]:
        if (label and len(members) == 1) or all(len(self._names[n]) <= place for n in members):
            yield label, members
            return
        parts = self._by_word(members, place)
        # Many words side by side, such as the names of samples, are one stage's items.
        is_level = len({self._depths[node] for node in members}) == 1
        if label and len(parts) > (max(3, len(members) // 2) if is_level else _MOST_STAGES):
            yield label, members
            return
        for word, with_word in parts.items():
            yield from self.split(with_word, (*label, word) if word else label, place + 1)


def _by_name(nodes: list[Node], depths: list[int], most: int) -> dict[int, str] | None:
    names = {
        number: _SEPARATORS.split(_RANDOM_PART.sub("", node.name), maxsplit=12)
        for number, node in enumerate(nodes)
        if not node.category and node.kind != "service"
    }
    first_words = {number: words[:1] for number, words in names.items()}
    for words, keeps_digits in ((names, True), (names, False), (first_words, False)):
        stages = list(_NameSplitter(words, depths, keeps_digits).split(list(names), (), 0))
        labels = {label for label, _ in stages}
        # One first word for nodes on several levels says nothing of their stages.
        says_nothing = words is first_words and len(labels) == 1 and any(depths)
        if len(labels) <= most and not says_nothing:
            common = _common_words(labels)
            return {n: "_".join(label[common:]) or "nodes" for label, part in stages for n in part}
    return None


def _common_words(labels: set[Words]) -> int:
    """Counts the leading words that all labels share, leaving each label at least one."""
    shortest = min(map(len, labels), default=0)
    differing = (n for n in range(shortest) if len({label[n] for label in labels}) > 1)
    return next(differing, max(0, shortest - 1)) if len(labels) > 1 else 0


def stage_names(nodes: list[Node], depths: list[int]) -> list[str]:
    """Names each node's stage by its category or name, or by depth if those give too many."""
    most = min(_MOST_STAGES, max(8, len(nodes) // 2))
    named = _by_name(nodes, depths, most)
    names = [node.category or (named or {}).get(n, "") for n, node in enumerate(nodes)]
    if named is None or len(set(names)) > most + 1:
        width = max(depths) // _MOST_STAGES + 1
        names = [f"level {d // width * width + 1}" + ("" if width == 1 else " on") for d in depths]
    return [SERVICE_STAGE if n.kind == "service" else s for n, s in zip(nodes, names, strict=True)]
