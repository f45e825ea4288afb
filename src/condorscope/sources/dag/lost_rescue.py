"""What a rescue or save file said, worked out from the runs before it once that file is gone."""

from collections.abc import Sequence
from itertools import pairwise

from condorscope.model.workflow import Try
from condorscope.sources.dag.dag_file import Dag
from condorscope.sources.dag.lineage import written_at
from condorscope.sources.dag.run_files import LoggedRun
from condorscope.sources.dag.snapshots import Rescue


def _succeeded(last: Try) -> bool:
    return last.post_result == 0 or (last.post_result is None and last.job_result == 0)


def _failed(last: Try) -> bool:
    return bool(last.post_result or last.job_result or last.pre_result or last.submit_failed)


def _weak_parents(dag: Dag) -> set[str]:
    """The nodes all of whose children are weak ones. DAGMan writes them as done if they fail."""
    weak = set(dag.weak_links)
    found = {parent for link in weak for parent in dag.links[link][0]}
    for link, (parents, _) in enumerate(dag.links):
        if link not in weak:
            found.difference_update(parents)
    return {dag.nodes[number].name for number in found}


def lost_rescue(dag: Dag, runs: Sequence[LoggedRun]) -> Rescue:
    """The one that the last of these runs started from."""
    rescue, spared = Rescue(), _weak_parents(dag)
    allowed = {node.name: node.retries for node in dag.nodes}
    for run, following in pairwise(runs):
        assert run.section
        assert following.section
        until = written_at(run.section, following.section.launch.loaded or "") or float("inf")
        resets = run.section.launch.settings.get("DAGMAN_RESET_RETRIES_UPON_RESCUE") != "False"
        rescue.done.update(run.section.skipped)
        for name, tries in run.tries.items():
            last = tries[-1]
            if (last.finished or 0) > until:
                continue
            if _succeeded(last) or (name in spared and _failed(last)):
                rescue.done.add(name)
            elif not resets:
                left = rescue.retries.get(name, allowed.get(name, 0))
                rescue.retries[name] = max(0, left - (len(tries) - 1))
    return rescue
