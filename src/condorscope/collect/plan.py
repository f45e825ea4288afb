"""What to watch: the pools, how they are asked, and what else goes with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from condorscope.collect.files.agents import AgentRegistry
from condorscope.collect.history.catching_up import HistoryPasses
from condorscope.collect.hosts.reads import read_hosts
from condorscope.collect.own_pool import own_collectors
from condorscope.collect.snapshot import Mode
from condorscope.model.directory import DirectoryEntry
from condorscope.model.hosts import HostReading
from condorscope.model.tour import TourStop
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings
from condorscope.settings.sections.pools import PoolSettings
from condorscope.sources.files.user_files import Files
from condorscope.sources.htcondor.live import LivePool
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
    # By schedd and owner, the users' files, where the source has its own and this host has none.
    owners_files: Callable[[str, str], Files] | None = None
    # What the overview suggests to a newcomer.
    tour: tuple[TourStop, ...] = ()
    # Works out what every worker needs to ask `access`, and leaves it cached.
    prepare_workers: Callable[[], object] | None = None
    agents: AgentRegistry = field(default_factory=AgentRegistry)
    history_passes: HistoryPasses = field(default_factory=HistoryPasses)


def plan_live(settings: Settings, workers: WorkerPool) -> WatchPlan:
    """Plans to watch the pools in the settings, or the one in this host's configuration."""
    pools = settings.pools or (_configured_pool(workers),)
    hosts = read_hosts if settings.hosts.are_read else None
    access = LivePool(settings.token_files)
    return WatchPlan(Mode.LIVE, access, pools, settings.schedds or None, read_hosts=hosts)


def _configured_pool(workers: WorkerPool) -> PoolSettings:
    collectors = own_collectors(workers)
    return PoolSettings(name=collectors[0], collectors=collectors)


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
