"""Finds the earlier runs that a run rescues, and puts together each node's attempts in one run."""

import os
from dataclasses import replace

from condorscope.model.workflow import NodeAttempt
from condorscope.sources.dagman.attempts import NodeAttempts
from condorscope.sources.dagman.run_section import RunSection


def written_at(run: RunSection, path: str) -> float | None:
    """Returns when the run last wrote a rescue or save file with the same name as `path`."""
    name = os.path.basename(path)
    return next((at for own, at in run.written.items() if os.path.basename(own) == name), None)


def lineage(sections: list[RunSection]) -> list[int]:
    """Returns the positions of the last run and of those whose work it keeps, oldest first."""
    found = [len(sections) - 1] if sections else []
    while found and found[0] > 0 and (loaded := sections[found[0]].launch.loaded) is not None:
        earlier = range(found[0] - 1, -1, -1)
        writer = next((n for n in earlier if written_at(sections[n], loaded)), None)
        # With another writer on record for each file, this one came from somewhere else.
        if writer is None and loaded and sections[earlier[0]].written:
            break
        found.insert(0, earlier[0] if writer is None else writer)
    return found


def _merged(logged: list[NodeAttempt], unlogged: list[NodeAttempt]) -> list[NodeAttempt]:
    """Merges one node's PRE scripts and failed submits, from dagman.out, with its logged jobs.

    A PRE script that passed belongs to the next job. One that failed is an attempt by itself, as a
    submit that failed is, along with a POST script that then ran with no job.
    """
    merged, rest = [], logged[::-1]
    for own in unlogged:
        has_failed = bool(own.pre_result) or own.submit_failed
        # With no PRE script to count them by, the jobs of earlier tries are told by their times.
        while (
            own.pre_started is None and rest and 0 < (rest[-1].submitted or 0) <= (own.ended or 0)
        ):
            merged.append(rest.pop())
        if rest and has_failed and rest[-1].submitted is None:
            post = rest.pop()
            merged.append(replace(own, post_ended=post.post_ended, post_result=post.post_result))
        elif rest and not has_failed and own.pre_result == 0:
            job = rest.pop()
            merged.append(
                replace(job, pre_started=own.pre_started, pre_ended=own.pre_ended, pre_result=0)
            )
        else:
            merged.append(own)
    return merged + rest[::-1]


def attempts_of_run(
    run: RunSection | None, logged: NodeAttempts, cluster: int | None
) -> dict[str, list[NodeAttempt]]:
    """Returns each node's attempts in one run.

    These make no new attempt: a PRE script that is deferred or run again after a restart, an
    eviction, and DAGMan's own further efforts to submit.
    """
    tries = dict(logged.by_node)
    for name, unlogged in run.unlogged.items() if run else ():
        tries[name] = _merged(tries.get(name, []), unlogged)
    for name in logged.skipped:
        tries[name] = tries.get(name) or [NodeAttempt(jobs=0)]
    for own in tries.values():
        for each in own:
            each.run = cluster
    return tries
