"""What to watch: the pools, how they are asked, and what else goes with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from condorscope.collect.files.agents import AgentRegistry
from condorscope.collect.hosts.reads import HostReading, read_hosts
from condorscope.collect.snapshot import Mode
from condorscope.model.causes import Cause
from condorscope.model.directory import DirectoryEntry
from condorscope.model.errors import SourceError
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings
from condorscope.settings.sections.pools import PoolSettings
from condorscope.sources.htcondor.live import LivePool, configured_collectors
from condorscope.sources.htcondor.pool_access import PoolAccess
from condorscope.sources.htcondor.replay import ReplayedPool

REPLAY_DEADLINE = 3600.0


@dataclass(frozen=True)
class WatchPlan:
    """All that differs between real pools, saved dumps and any other source of ads."""

    mode: Mode
    access: PoolAccess
    pools: tuple[PoolSettings, ...]
    # None to watch whichever schedds the pools list.
    schedds: tuple[str, ...] | None = None
    warnings: tuple[str, ...] = ()
    # Reads the workers' own metrics, with the arguments of `read_hosts`. None if nothing does.
    read_hosts: Callable[..., HostReading] | None = None
    # Sites and projects that are known without a file of names.
    names: tuple[DirectoryEntry, ...] = ()
    # What every page says at its top, where the pool is not a live one.
    banner: str | None = None
    # Titles, reports and pictures then say so, since they can be passed on without the page.
    is_simulated: bool = False
    agents: AgentRegistry = field(default_factory=AgentRegistry)


def plan_live(settings: Settings, workers: WorkerPool) -> WatchPlan:
    """Plans to watch the pools in the settings, or the one in this host's configuration."""
    pools = settings.pools or (_configured_pool(workers),)
    tokens = {
        name: pool.token_file
        for pool in pools
        if pool.token_file
        for name in (pool.name, *pool.collectors)
    }
    hosts = read_hosts if settings.hosts.are_read else None
    return WatchPlan(Mode.LIVE, LivePool(tokens), pools, settings.schedds or None, read_hosts=hosts)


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


def plan_replay(paths: Sequence[Path], workers: WorkerPool) -> WatchPlan:
    """Plans to show saved dumps, which are read here once to find their schedds."""
    access = ReplayedPool(tuple(paths))
    schedds, problems = workers.call(access.survey, deadline=REPLAY_DEADLINE).value
    pool = PoolSettings(name="replay", collectors=("dumps",))
    return WatchPlan(
        Mode.REPLAY,
        access,
        (pool,),
        tuple(schedds),
        tuple(map(str, problems)),
        banner="Replay of saved dumps",
    )
