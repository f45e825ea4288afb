"""What a rescue or save file said, worked out from the runs before it once that file is gone."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from condorscope.model.workflow import Node, NodeAttempt
from condorscope.sources.dagman.dag_file import Dag
from condorscope.sources.dagman.lineage import written_at
from condorscope.sources.dagman.node_status import failed_too_many
from condorscope.sources.dagman.rescue_file import Rescue
from condorscope.sources.dagman.run_files import LoggedDagRun


def _succeeded(node: Node, last: NodeAttempt, settings: Mapping[str, str]) -> bool:
    if last.post_result is not None or node.has_post:
        return last.post_result == 0
    return last.job_result is not None and not failed_too_many(node, last, settings)


def _failed(last: NodeAttempt) -> bool:
    return bool(last.post_result or last.job_result or last.pre_result or last.submit_failed)


def _weak_parents(dag: Dag) -> set[str]:
    """Returns the nodes whose links to children are all WEAK. They count as done if they fail."""
    weak = set(dag.weak_links)
    found = {parent for link in weak for parent in dag.links[link][0]}
    for link, (parents, _) in enumerate(dag.links):
        if link not in weak:
            found.difference_update(parents)
    return {dag.nodes[number].name for number in found}


def reconstruct_rescue(dag: Dag, runs: Sequence[LoggedDagRun]) -> Rescue:
    """Works out the rescue file that the last of these runs started from."""
    rescue, done_if_failed = Rescue(), _weak_parents(dag)
    nodes = {node.name: node for node in dag.nodes}
    for run, following in pairwise(runs):
        assert run.section
        assert following.section
        until = written_at(run.section, following.section.launch.loaded or "") or float("inf")
        settings = run.section.launch.settings
        resets = settings.get("DAGMAN_RESET_RETRIES_UPON_RESCUE") != "False"
        rescue.done.update(run.section.skipped)
        for name, tries in run.tries.items():
            node, last = nodes.get(name) or Node(name), tries[-1]
            if (last.finished or 0) > until:
                continue
            if _succeeded(node, last, settings) or (name in done_if_failed and _failed(last)):
                rescue.done.add(name)
            elif not resets:
                left = rescue.retries.get(name, node.retries)
                rescue.retries[name] = max(0, left - (len(tries) - 1))
    return rescue
