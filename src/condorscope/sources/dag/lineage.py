"""Which runs a run goes on from, and each node's tries in one run."""

import os
from dataclasses import replace

from condorscope.model.workflow import Try
from condorscope.sources.dag.sections import Section
from condorscope.sources.dag.tries import Tries


def written_at(run: Section, path: str) -> float | None:
    """When that run last wrote a rescue or save file of that name."""
    name = os.path.basename(path)
    return next((at for own, at in run.written.items() if os.path.basename(own) == name), None)


def lineage(sections: list[Section]) -> list[int]:
    """The positions of the last run and of those whose work it keeps, the oldest first."""
    found = [len(sections) - 1] if sections else []
    while found and found[0] > 0 and (loaded := sections[found[0]].launch.loaded) is not None:
        earlier = range(found[0] - 1, -1, -1)
        writer = next((n for n in earlier if written_at(sections[n], loaded)), None)
        # With another writer on record for each file, this one came from somewhere else.
        if writer is None and loaded and sections[earlier[0]].written:
            break
        found.insert(0, earlier[0] if writer is None else writer)
    return found


def _with_pre(logged: list[Try], scripts: list[Try]) -> list[Try]:
    """A PRE script that passed belongs to the next job. One that failed is a try by itself,
    along with the POST script where that always runs."""
    joined, position = [], 0
    for script in scripts:
        following = logged[position] if position < len(logged) else None
        is_post_alone = following is not None and following.submitted is None
        if following and (script.pre_result == 0 or (script.pre_result and is_post_alone)):
            joined.append(
                replace(
                    following,
                    pre_started=script.pre_started,
                    pre_ended=script.pre_ended,
                    pre_result=script.pre_result,
                )
            )
            position += 1
        else:
            joined.append(script)
    return joined + logged[position:]


def tries_of_run(run: Section | None, logged: Tries, cluster: int | None) -> dict[str, list[Try]]:
    """By node. A PRE script that is put off or run again after a restart is no new try, and nor
    are an eviction or DAGMan's own further efforts to submit."""
    tries = dict(logged.by_node)
    for name, scripts in run.pre.items() if run else ():
        tries[name] = _with_pre(tries.get(name, []), scripts)
    for name in run.unsubmittable if run else ():
        if not (own := tries.get(name, [])) or own[-1].submitted or own[-1].pre_result:
            tries[name] = [*own, Try(jobs=0)]
    for name in logged.skipped:
        tries[name] = tries.get(name) or [Try(jobs=0)]
    for own in tries.values():
        for each in own:
            each.run = cluster
    return tries
