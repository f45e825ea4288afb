"""A DAG's files, for the server. It runs in a worker that keeps its readers between calls."""

import time
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
from pydantic import TypeAdapter

from condorscope.analysis.workflows.from_ads import Row, dag_status
from condorscope.analysis.workflows.node_story import NodeStory, node_story
from condorscope.analysis.workflows.summary import UNDER_WAY, Workflow, summarize
from condorscope.model.ads.ad import text
from condorscope.model.errors import NotFound
from condorscope.model.workflow import WorkflowRun
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.dagman.arguments import split_arguments, values_of
from condorscope.sources.dagman.reader import DagReader
from condorscope.sources.files.user_files import Files, within

_READERS_KEPT, _SUMMARY_SECONDS = 8, 30
_RUN = TypeAdapter(WorkflowRun)


@dataclass(frozen=True)
class DagPlace:
    files: Files
    path: str
    folder: str
    cluster_id: int | None
    # A later run has taken the files over.
    is_earlier: bool = False


class OtherRun(NotFound):
    pass


def dag_place(files: Files, ad: Mapping[str, str]) -> DagPlace | None:
    job = bound_ad(dict(ad))
    words = split_arguments(text(job, "Arguments") or text(job, "Args") or "")
    folder, cluster = text(job, "Iwd") or "", job.get("ClusterId")
    if not (named := values_of("-dag", words)):
        return None
    path = within(folder, named[0])
    return DagPlace(files, path, folder, cluster if isinstance(cluster, int) else None)


class _Summary(NamedTuple):
    run: WorkflowRun
    # That of DAGMan's job.
    status: str
    made_at: float
    workflow: Workflow


_readers: OrderedDict[str, DagReader] = OrderedDict()
_summaries: dict[str, _Summary] = {}


def read_run(place: DagPlace) -> WorkflowRun:
    key = repr(place)
    _readers[key] = reader = _readers.pop(key, None) or DagReader(
        place.files,
        place.path,
        place.folder,
        earlier_run=place.cluster_id if place.is_earlier else None,
    )
    while len(_readers) > _READERS_KEPT:
        _summaries.pop(_readers.popitem(last=False)[0], None)
    run = reader.read()
    if run.cluster_id != place.cluster_id:
        if run.cluster_id:
            raise OtherRun("They are those of another run.")
        raise NotFound("Its dagman.out cannot be read yet.")
    return run


def as_the_schedd_has_it(run: WorkflowRun, dagman: Row) -> WorkflowRun:
    """The schedd knows whether DAGMan lives, which its files do not always tell."""
    if run.status not in UNDER_WAY:
        return run
    status = dag_status(dagman)
    # DAGMan renews its ad only every few minutes, and 23.x never notes a halt in it.
    if status == "running" and run.status == "halted":
        status = "halted"
    return replace(run, status=status, ended=dagman["finished_at"], heard_at=None)


def summary_from_files(place: DagPlace, dagman: Row) -> Workflow:
    run, now = read_run(place), time.time()
    known = _summaries.get(key := repr(place))
    is_same = known is not None and known.run is run and known.status == dag_status(dagman)
    if not known or not is_same or (now - known.made_at > _SUMMARY_SECONDS and not run.ended):
        summary = summarize(as_the_schedd_has_it(run, dagman), now)
        known = _summaries[key] = _Summary(run, dag_status(dagman), now, summary)
    return known.workflow


def node_from_files(place: DagPlace, dagman: Row, name: str) -> NodeStory | None:
    return node_story(as_the_schedd_has_it(read_run(place), dagman), name, time.time())


def run_to_keep(place: DagPlace) -> tuple[bytes, bool, dict[int, int]]:
    """Packed; whether it is over; and its POST results by cluster."""
    run, sink = read_run(place), pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as packing:
        packing.write(_RUN.dump_json(run, exclude_defaults=True))
    results = {
        int(each.job_id.partition(".")[0]): each.post_result
        for node in run.nodes
        for each in node.tries
        if each.job_id and each.post_result is not None
    }
    return sink.getvalue().to_pybytes(), run.ended is not None, results


def _unpacked(packed: bytes) -> WorkflowRun:
    return _RUN.validate_json(pa.CompressedInputStream(pa.BufferReader(packed), "zstd").read())


def summary_from_kept(packed: bytes, dagman: Row) -> Workflow:
    return summarize(as_the_schedd_has_it(_unpacked(packed), dagman), time.time())


def node_from_kept(packed: bytes, dagman: Row, name: str) -> NodeStory | None:
    return node_story(as_the_schedd_has_it(_unpacked(packed), dagman), name, time.time())
