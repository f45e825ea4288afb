"""The points of jobs' curves. Each is one report of a startd on one job."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from condorscope.model.rows import schema_of

JobKeys = NDArray[np.int64]


class CurvePoint(NamedTuple):
    """What a job used at one time, and what its slot had."""

    # From `job_keys`.
    job: int
    # When the attempt began, by the worker's clock. It tells one attempt from another.
    started_at: int
    # When the collector heard of it.
    time: int
    cpu_cores: float | None = None
    # HTCondor gives these two as the peak of the attempt so far.
    memory_bytes: float | None = None
    disk_bytes: float | None = None
    # The GPUs that it has kept busy since the point before, by the worker's own exporter.
    busy_gpus: float | None = None
    # The same since the attempt began, by HTCondor's monitor.
    mean_busy_gpus: float | None = None
    gpu_memory_bytes: float | None = None
    slot_cores: float | None = None
    slot_memory_bytes: float | None = None
    slot_gpus: float | None = None
    # It changes when the job writes to stdout or stderr, or makes a file in its sandbox.
    write_mark: float | None = None
    # It is suspended, is being stopped, or has not begun, so that no use is expected.
    is_paused: bool = False


class ExportedGpuUse(NamedTuple):
    """What a worker's own exporter says of one job's GPUs."""

    busy_gpus: float
    memory_bytes: float | None


POINT_SCHEMA = schema_of(CurvePoint)
# By a point's field, the column of `Slot` that has it.
_FROM_SLOT = {
    "cpu_cores": "used_cores",
    "memory_bytes": "used_memory_bytes",
    "disk_bytes": "used_disk_bytes",
    "mean_busy_gpus": "mean_busy_gpus",
    "gpu_memory_bytes": "used_gpu_memory_bytes",
    "slot_cores": "size_cores",
    "slot_memory_bytes": "size_memory_bytes",
    "slot_gpus": "size_gpus",
    "write_mark": "write_mark",
}
_LARGEST = 2.0**56
_NEEDED = ("global_job_id", "job_started_at", "heard_at")


def job_keys(global_job_ids: Iterable[str]) -> JobKeys:
    """The numbers under which curves are stored, since a GlobalJobId would outweigh its curve."""
    digests = (
        blake2b(each.encode(errors="replace"), digest_size=8).digest() for each in global_job_ids
    )
    return np.frombuffer(b"".join(digests), "<i8")


def floats(table: pa.Table, name: str) -> NDArray[np.float64]:
    """Returns a column with NaN for unknown, of which every comparison is false."""
    return np.asarray(table[name].cast(pa.float64(), safe=False).fill_null(np.nan))


def points_of_slots(slots: pa.Table) -> pa.Table:
    """Makes a point for each job that runs in these rows of `Slot`, sorted by job."""
    keep = pc.and_not(slots["runs_job"], slots["offline"])
    for name in _NEEDED:
        keep = pc.and_(keep, slots[name].is_valid())
    used = (*_NEEDED, *_FROM_SLOT.values(), "activity", "job_is_parallel")
    slots = slots.select(used).filter(keep)
    if not len(slots):
        return POINT_SCHEMA.empty_table()
    keys, started = job_keys(slots["global_job_id"].to_pylist()), floats(slots, "job_started_at")
    # An earlier attempt's slot can linger in the collector, so the latest comes first.
    order = np.lexsort((-started, keys))
    is_first = np.concatenate([[True], keys[order][1:] != keys[order][:-1]])
    order = order[counts := is_first | np.asarray(slots["job_is_parallel"])[order]]
    firsts = np.flatnonzero(is_first[counts])

    def over_slots(how: np.ufunc, values: NDArray[np.generic]) -> pa.Array:
        return pa.array(how.reduceat(values[order], firsts), from_pandas=True)

    def believable(name: str) -> NDArray[np.float64]:
        values = floats(slots, name)
        return np.where(np.abs(values) < _LARGEST, values, np.nan)

    is_active = np.asarray(pc.is_in(slots["activity"], pa.array(["busy", "retiring"])))
    # The starter reports no memory until it has fetched the input and started the job.
    has_begun = floats(slots, "used_memory_bytes") > 0
    columns = {name: over_slots(np.add, believable(own)) for name, own in _FROM_SLOT.items()}
    memory = columns["memory_bytes"]
    columns |= {
        "job": over_slots(np.minimum, keys),
        "started_at": over_slots(np.minimum, started.astype(np.int64)),
        "time": over_slots(np.minimum, floats(slots, "heard_at").astype(np.int64)),
        "memory_bytes": pc.if_else(pc.greater(memory, 0), memory, None),
        "busy_gpus": pa.nulls(len(firsts), pa.float64()),
        "is_paused": over_slots(np.logical_or, ~(is_active & has_begun)),
    }
    return pa.table(columns, schema=POINT_SCHEMA)


def with_exported_use(points: pa.Table, exported: Mapping[int, ExportedGpuUse]) -> pa.Table:
    """Adds what the workers' exporters say, by job key. Their figure for memory is the finer."""
    places = pc.index_in(points["job"], pa.array(exported.keys(), pa.int64()))
    busy = pa.array((use.busy_gpus for use in exported.values()), pa.float64())
    memory = pa.array((use.memory_bytes for use in exported.values()), pa.float64())
    columns = dict(zip(points.column_names, points.columns, strict=True)) | {
        "busy_gpus": busy.take(places),
        "gpu_memory_bytes": pc.coalesce(memory.take(places), points["gpu_memory_bytes"]),
    }
    return pa.table(columns, schema=POINT_SCHEMA)
