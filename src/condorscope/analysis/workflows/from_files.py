"""Sums up a DAG's run from its files, in the worker that has read them."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from cachetools import LRUCache

from condorscope.analysis.workflows.from_ads import dag_status
from condorscope.analysis.workflows.node_story import NodeStory, node_story
from condorscope.analysis.workflows.summary import UNDER_WAY, Workflow, summarize
from condorscope.collect.files.dag_runs import READERS_KEPT, RunSource, read_run
from condorscope.model.tables import Row
from condorscope.model.workflow import WorkflowRun

# A running DAG's times and estimates move on, even while its files stand still.
_SUMMARY_SECONDS = 30

T = TypeVar("T")


class _Summary(NamedTuple):
    run: WorkflowRun
    dagman_status: str
    made_at: float
    workflow: Workflow


_summaries: LRUCache[str, _Summary] = LRUCache(READERS_KEPT)


def _as_the_schedd_has_it(run: WorkflowRun, dagman: Row) -> WorkflowRun:
    """Takes an unfinished run's status from the schedd, which knows whether DAGMan lives."""
    if run.status not in UNDER_WAY:
        return run
    status = dag_status(dagman)
    # DAGMan renews its ad only every few minutes, and 23.x never notes a halt in it.
    if status == "running" and run.status == "halted":
        status = "halted"
    return replace(run, status=status, ended=dagman["finished_at"], heard_at=None)


def summary_from_files(source: RunSource, dagman: Row) -> Workflow:
    """Summarizes a run, or returns the last summary if its files have not changed since."""
    run, now, status = read_run(source), time.time(), dag_status(dagman)
    if isinstance(source, bytes):
        return summarize(_as_the_schedd_has_it(run, dagman), now)
    known = _summaries.get(key := repr(source))
    is_same = known is not None and known.run is run and known.dagman_status == status
    if not known or not is_same or (now - known.made_at > _SUMMARY_SECONDS and not run.ended):
        summary = summarize(_as_the_schedd_has_it(run, dagman), now)
        known = _summaries[key] = _Summary(run, status, now, summary)
    return known.workflow


def applied_to_files(
    source: RunSource, dagman: Row, function: Callable[..., T], *more: object
) -> T:
    """Calls a function with the run that the files tell of."""
    return function(_as_the_schedd_has_it(read_run(source), dagman), *more)


def node_from_files(source: RunSource, dagman: Row, name: str) -> NodeStory | None:
    """Describes one node from a run's files, or returns None if the run has no such node."""
    return node_story(_as_the_schedd_has_it(read_run(source), dagman), name, time.time())
