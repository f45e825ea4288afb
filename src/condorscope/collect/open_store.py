"""Opens the store that the settings name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from condorscope.model.errors import UserError
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.settings.schema import Settings
from condorscope.sources.classad.bulk_evaluation import settled_values
from condorscope.sources.classad.evaluated_ads import EvaluatedAds
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DATABASE_FILE, REAL, DataFolder
from condorscope.store.jobs import Runner, in_this_process
from condorscope.store.store import Store

if TYPE_CHECKING:
    from condorscope.store.opensearch.store import OpenSearchStore


def open_store(
    folder: DataFolder,
    settings: Settings,
    run: Runner = in_this_process,
    memory_mb: int | None = None,
    as_it_is: bool = False,
) -> Store:
    """Opens OpenSearch if `store.url` is set and the data is a real pool's, or else DuckDB.

    `as_it_is` is for `verify`: it accepts missing files of ads, and recomputes no job.
    """
    evaluate = None if as_it_is else EvaluatedAds
    if (endpoint := settings.store.endpoint) and folder.mode == REAL:
        # Imported only here, since its client library takes time to load.
        from condorscope.store.opensearch.store import OpenSearchStore

        return OpenSearchStore(
            folder, endpoint, settings.store.index_prefix, run, evaluate, settled_values
        )
    return EmbeddedStore(folder, memory_mb or settings.store.memory_mb, run, evaluate, as_it_is)


def open_scratch_store(folder: Path, settings: Settings) -> Store:
    """Opens an embedded store in a temporary folder, whichever store the settings name."""
    return EmbeddedStore(DataFolder(folder), settings.store.memory_mb, evaluate=EvaluatedAds)


@contextmanager
def open_both_stores(
    settings: Settings, endpoint: Endpoint
) -> Iterator[tuple[EmbeddedStore, "OpenSearchStore"]]:
    """Opens the data folder's embedded store, which must exist, and OpenSearch, for `migrate`."""
    from condorscope.store.opensearch.store import OpenSearchStore

    nothing = UserError(f"Nothing is stored in {settings.data_folder}. Name it with --data DIR.")
    if not os.path.isdir(settings.data_folder):
        raise nothing
    folder = DataFolder(settings.data_folder, REAL)
    folder.require_database()
    if not os.path.exists(folder.path / DATABASE_FILE):
        raise nothing
    with (
        EmbeddedStore(folder, settings.store.memory_mb, evaluate=EvaluatedAds) as source,
        OpenSearchStore(
            folder, endpoint, settings.store.index_prefix, settle=settled_values
        ) as target,
    ):
        yield source, target
