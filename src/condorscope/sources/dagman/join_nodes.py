"""The nodes that DAGMan adds between many parents and many children, and counts as any other."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from condorscope.model.workflow import Node, WorkflowRun
from condorscope.sources.dagman.dag_file import Dag
from condorscope.sources.dagman.run_section import RunSection

JOIN_NODE = "_condor_join_node"


def join_names(dag: Dag, section: RunSection | None, seen: Collection[str]) -> list[str]:
    """Returns the name of each joined link's join node, or nothing if this run made none."""
    settings = section.launch.settings if section else {}
    joins_seen = [name for name in seen if JOIN_NODE in name] if dag.joined_links else []
    # 23.x does not log the setting, but its total shows it.
    size = len(dag.joined_links) + sum(node.kind != "service" for node in dag.nodes)
    are_counted = section and section.totals and sum(section.totals) == size
    if not (settings.get("DAGMAN_USE_JOIN_NODES") == "True" or joins_seen or are_counted):
        return []
    # The parser of 25.x counts them from 0, and the one before it from 1.
    is_new_parser = settings.get("DAGMAN_USE_OLD_FILE_PARSER") == "False"
    first = 0 if is_new_parser or any(n.endswith(f"{JOIN_NODE}0") for n in joins_seen) else 1
    return [f"{prefix}{JOIN_NODE}{n}" for n, (_, prefix) in enumerate(dag.joined_links, first)]


@contextmanager
def with_join_nodes(run: WorkflowRun, dag: Dag, names: list[str]) -> Iterator[None]:
    """Inserts DAGMan's join nodes into the run's graph. After the block they are only counted."""
    size, links = len(run.nodes), run.links
    run.links = list(links)
    for (link, _), name in zip(dag.joined_links, names, strict=False):
        parents, children = links[link]
        run.links[link] = parents, [len(run.nodes)]
        run.links.append(([len(run.nodes)], children))
        run.nodes.append(Node(name, "join"))
    yield
    run.unlisted, run.join_nodes = dict(Counter(n.status for n in run.nodes[size:])), len(names)
    run.nodes, run.links = run.nodes[:size], links
