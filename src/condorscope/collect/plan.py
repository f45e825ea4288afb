"""What to watch: the real pools, the simulated one, or saved dumps."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from condorscope.collect.agents import AgentRegistry
from condorscope.collect.snapshot import Mode
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings
from condorscope.settings.sections.pools import PoolSettings
from condorscope.sources.demo.daemons import CENTRAL_MANAGER
from condorscope.sources.demo.pool import SimulatedPool
from condorscope.sources.htcondor.live import LivePool, configured_collectors
from condorscope.sources.htcondor.pool_access import PoolAccess
from condorscope.sources.htcondor.replay import ReplayedPool

REPLAY_DEADLINE = 3600.0


@dataclass(frozen=True)
class WatchPlan:
    mode: Mode
    access: PoolAccess
    pools: tuple[PoolSettings, ...]
    # None to watch whichever schedds the pools list.
    schedds: tuple[str, ...] | None = None
    warnings: tuple[str, ...] = ()
    agents: AgentRegistry = field(default_factory=AgentRegistry)


def plan_live(settings: Settings, workers: WorkerPool) -> WatchPlan:
    pools = settings.pools or (_configured_pool(workers),)
    tokens = {
        name: pool.token_file
        for pool in pools
        if pool.token_file
        for name in (pool.name, *pool.collectors)
    }
    return WatchPlan(Mode.LIVE, LivePool(tokens), pools, settings.schedds or None)


def _configured_pool(workers: WorkerPool) -> PoolSettings:
    try:
        collectors = workers.call(configured_collectors, deadline=30).value
        return PoolSettings(name=collectors[0], collectors=tuple(collectors))
    except SourceError as error:
        if error.failure.cause is not Cause.CRASHED:
            raise
        detail = "HTCondor rejects this host's configuration, as printed above"
    except ValueError:
        detail = f"COLLECTOR_HOST is {', '.join(collectors)}, which is not HOST[:PORT]"
    raise SourceError(Cause.NO_CONFIGURATION, detail)


def plan_demo(settings: Settings) -> WatchPlan:
    pool = PoolSettings(name="demo", collectors=(CENTRAL_MANAGER,))
    return WatchPlan(Mode.DEMO, SimulatedPool(settings.demo.cores, settings.demo.seed), (pool,))


def plan_replay(paths: Sequence[Path], workers: WorkerPool) -> WatchPlan:
    access = ReplayedPool(tuple(paths))
    schedds, problems = workers.call(access.survey, deadline=REPLAY_DEADLINE).value
    pool = PoolSettings(name="replay", collectors=("dumps",))
    return WatchPlan(Mode.REPLAY, access, (pool,), tuple(schedds), tuple(map(str, problems)))
