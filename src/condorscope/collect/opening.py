"""Opens the store that the settings name."""

from condorscope.settings.schema import Settings
from condorscope.sources.evaluated import EvaluatedAds
from condorscope.store.embedded import EmbeddedStore
from condorscope.store.folder import REAL, Folder
from condorscope.store.store import Store
from condorscope.store.whole_ads import Runner, in_this_process


def open_store(
    folder: Folder,
    settings: Settings,
    run: Runner = in_this_process,
    memory_mb: int | None = None,
    as_it_is: bool = False,
) -> Store:
    """A demo or a replay never reaches the cluster. `as_it_is` is for `verify`."""
    evaluate = None if as_it_is else EvaluatedAds
    if (endpoint := settings.store.endpoint) and folder.mode == REAL:
        from condorscope.store.cluster.store import ClusterStore

        return ClusterStore(folder, endpoint, settings.store.index_prefix, run, evaluate)
    return EmbeddedStore(folder, memory_mb or settings.store.memory_mb, run, evaluate, as_it_is)
