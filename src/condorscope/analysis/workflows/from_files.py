"""A DAG's files, for the server. It runs in a worker that keeps its readers between calls."""

import os
import shlex
import time
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa
from pydantic import TypeAdapter

from condorscope.analysis.workflows.summary import NodeStory, Workflow, node_story, summarize
from condorscope.model.ad import text
from condorscope.model.failure import NotFound
from condorscope.model.workflow import Run
from condorscope.sources.dag.reader import DagReader
from condorscope.sources.texts import bound_ad
from condorscope.sources.user_files import Files, within

_READERS_KEPT, _SUMMARY_SECONDS = 8, 30
_RUN = TypeAdapter(Run)


@dataclass(frozen=True)
class DagPlace:
    files: Files
    path: str
    folder: str
    cluster_id: int | None


def dag_place(files: Files, ad: Mapping[str, str]) -> DagPlace | None:
    job = bound_ad(dict(ad))
    arguments = (text(job, "Arguments") or text(job, "Args") or "").replace("\\", "\\\\")
    try:
        words = shlex.split(arguments)
    except ValueError:
        words = arguments.split()
    named = next((b for a, b in pairwise(words) if a.lower() == "-dag"), None)
    folder, cluster = text(job, "Iwd") or "", job.get("ClusterId")
    if named is None:
        return None
    path = within(folder, named.replace("\\\\", "\\"))
    folder = os.path.dirname(path) if "-usedagdir" in map(str.lower, words) else folder
    return DagPlace(files, path, folder, cluster if isinstance(cluster, int) else None)


_readers: OrderedDict[str, DagReader] = OrderedDict()
_summaries: dict[str, tuple[Run, float, Workflow]] = {}


def read_run(place: DagPlace) -> Run:
    key = repr(place)
    _readers[key] = reader = _readers.pop(key, None) or DagReader(
        place.files, place.path, place.folder
    )
    while len(_readers) > _READERS_KEPT:
        _summaries.pop(_readers.popitem(last=False)[0], None)
    run = reader.read()
    if run.cluster_id != place.cluster_id:
        raise NotFound(
            "Its files are those of another run."
            if run.cluster_id
            else "Its dagman.out cannot be read yet."
        )
    return run


def summary_from_files(place: DagPlace) -> Workflow:
    run, now = read_run(place), time.time()
    known = _summaries.get(repr(place))
    if (
        known is None
        or known[0] is not run
        or (now - known[1] > _SUMMARY_SECONDS and not run.ended)
    ):
        known = _summaries[repr(place)] = run, now, summarize(run, now)
    return known[2]


def node_from_files(place: DagPlace, name: str) -> NodeStory | None:
    return node_story(read_run(place), name, time.time())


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


def _unpacked(packed: bytes) -> Run:
    return _RUN.validate_json(pa.CompressedInputStream(pa.BufferReader(packed), "zstd").read())


def summary_from_kept(packed: bytes) -> Workflow:
    return summarize(_unpacked(packed), time.time())


def node_from_kept(packed: bytes, name: str) -> NodeStory | None:
    return node_story(_unpacked(packed), name, time.time())
