"""What a command with no server needs of the settings. It can do without any."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from condorscope.collect.intake import AdIntake

if TYPE_CHECKING:
    from condorscope.settings.schema import Settings
    from condorscope.settings.sections.hosts import HostSettings


@dataclass(frozen=True)
class DirectOptions:
    """Which pools and schedds to ask, and for how long. The defaults are those of the settings."""

    # Each pool's collectors, by its name. With none, this host's own pool is meant.
    pools: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    token_files: Mapping[str, Path] = field(default_factory=dict)
    schedds: tuple[str, ...] = ()
    deadline: float = 30
    search_seconds: float = 60
    update_interval: float | None = None
    # None unless the workers' own metrics are read.
    hosts: HostSettings | None = None
    intake: AdIntake = field(default_factory=AdIntake)

    @classmethod
    def of(cls, settings: Settings | None) -> DirectOptions:
        if settings is None:
            return cls()
        return cls(
            pools={pool.name: pool.collectors for pool in settings.pools},
            token_files=settings.token_files,
            schedds=settings.schedds,
            deadline=settings.query_deadline,
            search_seconds=settings.search.seconds,
            update_interval=settings.machines.update_interval,
            hosts=settings.hosts if settings.hosts.are_read else None,
            intake=AdIntake.of(settings),
        )
