"""Makes the worker pool that reads HTCondor."""

from condorscope.runtime.workers import WORKER_MEMORY_MB, WorkerPool

# These bring in Arrow and the bindings. Imported first, they delay no call, and do not count
# against a worker's memory limit.
_PRELOAD = tuple(f"condorscope.collect.{kind}.reads" for kind in ("pool", "schedd", "history"))


def worker_pool(size: int, memory_mb: int = WORKER_MEMORY_MB) -> WorkerPool:
    """Returns a pool whose workers are ready to read ads as soon as they have started."""
    return WorkerPool(size, memory_mb=memory_mb, preload=_PRELOAD)
