"""Reads a DAG's run from its files, in a worker that keeps its readers between calls."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
from cachetools import LRUCache
from pydantic import TypeAdapter

from condorscope.model.ads.ad import text
from condorscope.model.errors import NotFound
from condorscope.model.workflow import WorkflowRun
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.dagman.arguments import split_arguments, values_of
from condorscope.sources.dagman.reader import DagReader
from condorscope.sources.files.user_files import Files, within

_RUN = TypeAdapter(WorkflowRun)


@dataclass(frozen=True)
class DagPlace:
    """Where a DAG file is, and which of its runs is meant."""

    files: Files
    path: str
    folder: str
    cluster_id: int | None
    # A later run has taken the files over.
    is_earlier: bool = False


class OtherRun(NotFound):
    """The DAG's files are those of another run than the one that was asked for."""


# A run's files, or what `pack_run` made of them.
RunSource = DagPlace | bytes
READERS_KEPT = 8
_readers: LRUCache[str, DagReader] = LRUCache(READERS_KEPT)


def dag_place(files: Files, ad: Mapping[str, str]) -> DagPlace | None:
    """Finds the DAG file in the arguments of a DAGMan job."""
    job = bound_ad(dict(ad))
    words = split_arguments(text(job, "Arguments") or text(job, "Args") or "")
    folder, cluster = text(job, "Iwd") or "", job.get("ClusterId")
    if not (named := values_of("-dag", words)):
        return None
    path = within(folder, named[0])
    return DagPlace(files, path, folder, cluster if isinstance(cluster, int) else None)


def pack_run(place: DagPlace) -> tuple[bytes, bool, dict[int, int]]:
    """Returns a run in its stored form, whether it is over, and its POST results by cluster."""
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


def read_run(source: RunSource) -> WorkflowRun:
    """Reads a run, and of its files only what is new since the last call."""
    if isinstance(source, bytes):
        return _RUN.validate_json(pa.CompressedInputStream(pa.BufferReader(source), "zstd").read())
    if (key := repr(source)) not in _readers:
        earlier = source.cluster_id if source.is_earlier else None
        _readers[key] = DagReader(source.files, source.path, source.folder, earlier_run=earlier)
    run = _readers[key].read()
    if run.cluster_id != source.cluster_id:
        if run.cluster_id:
            raise OtherRun("They are those of another run.")
        raise NotFound("Its dagman.out cannot be read yet.")
    return run
