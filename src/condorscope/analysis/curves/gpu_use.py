"""Each job's use of its GPUs, by the workers' own exporters."""

from collections import defaultdict
from collections.abc import Iterable

from condorscope.analysis.gpus.cards import Gpu
from condorscope.model.curves.points import ExportedGpuUse


def _use_of(gpu: Gpu, job: str) -> ExportedGpuUse | None:
    """A driver measures a whole card, so its figure is a job's only if no other works there."""
    if gpu.utilization is None:
        return None
    if gpu.processes is None:
        return ExportedGpuUse(gpu.utilization, gpu.used_bytes) if len(gpu.holders) == 1 else None
    is_alone = len(gpu.holders) == 1
    # From within a container, a process cannot always be told to be the job's.
    own = [
        process
        for process in gpu.processes
        if process.global_job_id == job
        or (is_alone and not process.global_job_id and process.origin != "outside")
    ]
    sizes = [process.used_bytes for process in own]
    memory = None if None in sizes else sum(filter(None, sizes))
    if gpu.utilization == 0 or len(own) == len(gpu.processes):
        return ExportedGpuUse(gpu.utilization, memory)
    are_all_named = all(each.global_job_id or each.origin == "outside" for each in gpu.processes)
    return ExportedGpuUse(0.0, 0.0) if are_all_named and not own else None


def exported_gpu_use(gpus: Iterable[Gpu]) -> dict[str, ExportedGpuUse]:
    """By GlobalJobId, for the jobs whose use of each of their cards is known."""
    cards: defaultdict[str, list[ExportedGpuUse | None]] = defaultdict(list)
    for gpu in gpus:
        for job in filter(None, {holder.global_job_id for holder in gpu.holders}):
            cards[job].append(_use_of(gpu, job))
    found = {}
    for job, uses in cards.items():
        if len(known := [use for use in uses if use is not None]) == len(uses):
            sizes = [use.memory_bytes for use in known]
            memory = None if None in sizes else sum(filter(None, sizes))
            found[job] = ExportedGpuUse(sum(use.busy_gpus for use in known), memory)
    return found
