"""How is this schedd doing? The answer behind a schedd's page."""

from dataclasses import dataclass, replace

from condorscope.analysis.pool.health import SourceKind, SourceStatus, named_sources, source_status
from condorscope.analysis.pool.overview import QueueTotals, ScheddHealth, queue_figures, schedd_rows
from condorscope.auth.viewer import Viewer
from condorscope.collect.snapshot import Snapshot
from condorscope.model.errors import NotFound, Unavailable

_OF_A_SCHEDD = (SourceKind.JOB_COUNTS, SourceKind.JOB_DETAILS, SourceKind.HISTORY)


@dataclass(frozen=True)
class ScheddDetail:
    """One schedd: the state of each of its readings, its load and its queue."""

    name: str
    pools: list[str]
    address: str | None
    sources: list[SourceStatus]
    load: ScheddHealth
    # Null while it does not answer, and `missing` then says why.
    queue: QueueTotals | None
    missing: list[SourceStatus]


def schedd_detail(snapshot: Snapshot, now: float, viewer: Viewer, name: str) -> ScheddDetail:
    """Describes a watched schedd. Any other name raises NotFound, if every pool has answered."""
    schedd = next((each for each in snapshot.schedds if each.name == name), None)
    if schedd is None:
        if unlisted := [pool.name for pool in snapshot.pools if not pool.schedds_known]:
            raise Unavailable(
                f"The slots of {', '.join(unlisted)} cannot be read now, nor which schedds it has."
            )
        raise NotFound(f"No watched schedd is named {name}. The overview lists them.")
    alone = replace(snapshot, schedds=(schedd,))
    own = (named for named in named_sources(alone, now) if named.kind in _OF_A_SCHEDD)
    queues = queue_figures(replace(alone, pools=()), now, viewer)
    return ScheddDetail(
        name=name,
        pools=list(schedd.pools),
        address=schedd.address.address if schedd.address else None,
        sources=[source_status(named, now, viewer) for named in own],
        load=schedd_rows(alone, now)[0],
        queue=queues.total,
        missing=queues.missing,
    )
