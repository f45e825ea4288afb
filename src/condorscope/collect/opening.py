"""Opens the store that the settings name."""

from condorscope.settings.schema import Settings
from condorscope.sources.evaluated import EvaluatedAds
from condorscope.store.embedded import EmbeddedStore
from condorscope.store.folder import REAL, Folder
from condorscope.store.store import Store
from condorscope.store.whole_ads import Runner, in_this_process


def open_store(
    folder: Folder, settings: Settings, run: Runner = in_this_process, memory_mb: int | None = None
) -> Store:
    """A demo or a replay never reaches the cluster."""
    if (endpoint := settings.store.endpoint) and folder.mode == REAL:
        from condorscope.store.cluster.store import ClusterStore

        return ClusterStore(folder, endpoint, settings.store.index_prefix, run, EvaluatedAds)
    return EmbeddedStore(folder, memory_mb or settings.store.memory_mb, run, EvaluatedAds)
