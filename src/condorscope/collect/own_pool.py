"""The pool that this host's own HTCondor configuration names."""

from condorscope.model.address import parse_address
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.runtime.workers import WorkerPool
from condorscope.sources.htcondor.live import configured_collectors


def own_collectors(workers: WorkerPool) -> tuple[str, ...]:
    """Returns the collectors of this host's pool, or raises SourceError."""
    try:
        collectors = workers.call(configured_collectors, deadline=30).value
    except SourceError as error:
        if error.failure.cause is not Cause.CRASHED:
            raise
        detail = "HTCondor rejects this host's configuration, as printed above"
    else:
        if all(map(parse_address, collectors)):
            return tuple(collectors)
        detail = f"COLLECTOR_HOST is {', '.join(collectors)}, which is not HOST[:PORT]"
    raise SourceError(Cause.NO_CONFIGURATION, detail)
