"""Opens the store that the settings name."""

from condorscope.settings.schema import Settings
from condorscope.sources.classad.evaluated_ads import EvaluatedAds
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.duckdb.whole_ads import Runner, in_this_process
from condorscope.store.folder import REAL, DataFolder
from condorscope.store.store import Store


def open_store(
    folder: DataFolder,
    settings: Settings,
    run: Runner = in_this_process,
    memory_mb: int | None = None,
    as_it_is: bool = False,
) -> Store:
    """A demo or a replay never reaches the cluster. `as_it_is` is for `verify`."""
    evaluate = None if as_it_is else EvaluatedAds
    if (endpoint := settings.store.endpoint) and folder.mode == REAL:
        from condorscope.store.opensearch.store import OpenSearchStore

        return OpenSearchStore(folder, endpoint, settings.store.index_prefix, run, evaluate)
    return EmbeddedStore(folder, memory_mb or settings.store.memory_mb, run, evaluate, as_it_is)
