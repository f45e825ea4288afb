"""Everything that a question can be answered from."""

from collections.abc import Callable
from dataclasses import dataclass

from condorscope.collect.on_demand import OnDemand
from condorscope.collect.snapshot import Snapshot
from condorscope.collect.workers import Workers
from condorscope.settings.schema import Settings
from condorscope.store.store import Store


@dataclass(frozen=True)
class Backend:
    settings: Settings
    store: Store
    workers: Workers
    # For a command that runs with no server, the snapshot has no pool, and there is no one to ask.
    snapshot: Callable[[], Snapshot]
    on_demand: OnDemand | None = None
