"""Makes what the server's analyses take from the pools that a command has opened."""

from condorscope.collect.direct import DirectPool
from condorscope.collect.plan import WatchPlan
from condorscope.collect.polling import SourcePoller
from condorscope.collect.pool.expected_machines import MachineRoster
from condorscope.collect.snapshot import Mode, Snapshot
from condorscope.settings.schema import Settings


def poller_of(direct: DirectPool, settings: Settings) -> SourcePoller:
    """A poller that uses the direct pool's workers and tokens. It has no pool to watch."""
    return SourcePoller(WatchPlan(Mode.LIVE, direct.access, ()), settings, direct.workers)


def read_collectors(direct: DirectPool, settings: Settings) -> Snapshot:
    """Returns a snapshot with the pools' slots and no schedd. It asks only the collectors."""
    pools = direct.pool_states()
    expected = MachineRoster(settings.machines, None).update(pools)
    return Snapshot(Mode.LIVE, pools, (), expected=expected)
