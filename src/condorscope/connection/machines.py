"""Lists machines: through a running server, or else by asking the collectors."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace

from condorscope.analysis.machines.listing import (
    CLOSURES,
    MachineFilter,
    MachineList,
    list_machines,
)
from condorscope.analysis.machines.presence import Presence
from condorscope.analysis.pool.caveats import caveats_of
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.direct import open_direct_pool
from condorscope.collect.freshness import clock
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.once.pools import poller_of, read_collectors
from condorscope.connection.target import Target
from condorscope.model.caveats import Caveat
from condorscope.model.errors import Unavailable, UsageError
from condorscope.sources.classad.constraints import parse_constraint

# The most that the route gives at once.
_PER_REQUEST = 100_000


def ask_for_machines(
    target: Target, wanted: MachineFilter, sort: str, columns: Sequence[str] = ()
) -> tuple[MachineList, list[Caveat]]:
    """Returns all machines that pass the filters, and what the answer's data lacks."""
    if wanted.constraint and wanted.constraint.strip():
        parse_constraint(wanted.constraint)
    states = (*Presence, *CLOSURES)
    if unknown := [state for state in wanted.presence if state not in states]:
        raise UsageError(f"No machine is {unknown[0]}. The states are: {', '.join(states)}.")
    asked = asdict(wanted) | {"sort": sort, "columns": list(columns)}
    with ExitStack() as stack:
        if client := target.running_server(stack):
            found = client.get(MachineList, "machines", limit=_PER_REQUEST, **asked)
            for offset in range(_PER_REQUEST, found.found, _PER_REQUEST):
                more = client.get(
                    MachineList, "machines", limit=_PER_REQUEST, offset=offset, **asked
                )
                values = {name: own + more.values[name] for name, own in found.values.items()}
                found = replace(found, machines=found.machines + more.machines, values=values)
            return found, client.caveats
        settings = target.settings
        direct = stack.enter_context(open_direct_pool(settings))
        snapshot = read_collectors(direct, settings)
        if (failure := snapshot.pools[0].ads.failure) and not any(
            p.ads.last for p in snapshot.pools
        ):
            raise Unavailable(f"The collector gives no answer ({failure}). {failure.advice}")
        found = list_machines(
            snapshot,
            OnDemand(poller_of(direct, settings)),
            settings.mosaic,
            LOCAL_USER,
            wanted,
            sort,
            columns,
            range(2**31),
        )
        return found, caveats_of(snapshot, clock(), settings.interval, with_history=False)
